"""The few formulas that tasks, algorithms and metrics share. Leading axes are batch axes."""

import math

import torch
from torch import Tensor

from beambench.linalg.batched import interleaved, matmul, solve_positive

# Relative loading that keeps a singular Gram matrix invertible in double precision.
_RIDGE = 1e-13


def abs2(x: Tensor) -> Tensor:
    """Return |x|² of a complex tensor, entry by entry, without the square root that `abs` takes."""
    return x.real.square() + x.imag.square()


def phasor(phase: Tensor) -> Tensor:
    """Return exp(j·phase) for phases in radians, entry by entry. It is faster than `torch.polar`."""
    return torch.complex(phase.cos(), phase.sin())


def equal_power(precoder: Tensor) -> Tensor:
    """Scale each of a precoder's K columns to a power of 1/K, so that ‖F‖² = 1. A zero column stays zero.

    >>> equal_power(torch.tensor([[3j, 1, -2, 5]])).abs()  # [..., antenna, user]
    tensor([[0.5000, 0.5000, 0.5000, 0.5000]])
    """
    columns = precoder.mT.contiguous().resolve_conj()  # torch's norm is fast only along real, contiguous rows
    size: Tensor = torch.linalg.vector_norm(torch.view_as_real(columns).flatten(-2), dim=-1).unsqueeze(-2)
    least = math.sqrt(torch.finfo(size.dtype).tiny)
    return precoder * (size.clamp_min(least) * math.sqrt(precoder.shape[-1])).reciprocal()


def regularized_inverse(channel: Tensor, loading: Tensor | float) -> Tensor:
    """Return Hᴴ(HHᴴ + loading·I)⁻¹, unnormalised. With no loading it is the pseudo-inverse.

    `channel` [..., user, antenna], `loading` [...] -> [..., antenna, user]. The result is complex128, since nearby
    users make HHᴴ too ill-conditioned for single precision. Identical users give a finite result.
    """
    h = interleaved(channel).to(torch.complex128)
    conjugate = h.conj_physical()  # the formula is worked transposed, which takes no second conjugate
    gram = matmul(conjugate, h.mT)
    loading = torch.as_tensor(loading, dtype=torch.float64, device=h.device)
    diagonal = gram.diagonal(dim1=-2, dim2=-1)
    diagonal.mul_(1 + _RIDGE).add_(loading[..., None] + 1e-100)
    return solve_positive(gram, conjugate).contiguous().mT


def mmse(channel: Tensor, noise: Tensor | float) -> Tensor:
    """Return the MMSE precoder Hᴴ(HHᴴ + K·noise·I)⁻¹ for K users, scaled so that each user gets a power of 1/K.

    `channel` [..., user, antenna], `noise` [...] -> [..., antenna, user], in the channel's precision.

    >>> abs2(mmse(torch.tensor([[1, 0j], [1, 1]]), noise=0.5))
    tensor([[0.4000, 0.1000],
            [0.1000, 0.4000]])
    """
    return equal_power(regularized_inverse(channel, channel.shape[-2] * noise)).to(channel.dtype)


def sinr(gains: Tensor, noise: Tensor | float) -> Tensor:
    """Return the SINR |G_kk|² / (Σ_{j≠k} |G_kj|² + noise) of each receiver k, which wants stream k.

    `gains` [..., receiver, stream], such as G = channel @ precoder, `noise` [...] -> [..., receiver], not in dB.

    >>> sinr(torch.tensor([[2, 1j], [0, 1]]), noise=1.0)
    tensor([2., 1.])
    """
    power = abs2(gains)
    others = 1 - torch.eye(*power.shape[-2:], dtype=power.dtype, device=power.device)
    noise = torch.as_tensor(noise, dtype=power.dtype, device=power.device).unsqueeze(-1)
    return power.diagonal(dim1=-2, dim2=-1) / ((power * others).sum(-1) + noise)


def rate(sinr: Tensor) -> Tensor:
    """Return Shannon's rate log2(1 + SINR) in bit/s/Hz, entry by entry, from an SINR that is not in dB."""
    return torch.log1p(sinr) / math.log(2)
