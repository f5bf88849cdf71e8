"""The few formulas that tasks, algorithms and metrics share. Leading axes are batch axes."""

import math

import torch
from torch import Tensor

from beambench.linalg.batched import interleaved, matmul, solve_positive

# Relative loading that keeps a singular Gram matrix invertible in double precision.
_RIDGE = 1e-13


def abs2(x: Tensor) -> Tensor:
    """|x|² of a complex tensor, without the square root that `abs` takes."""
    return x.real.square() + x.imag.square()


def phasor(phase: Tensor) -> Tensor:
    """exp(j·phase), faster than `torch.polar`."""
    return torch.complex(phase.cos(), phase.sin())


def equal_power(precoder: Tensor) -> Tensor:
    """Give each column of [..., antenna, user] an equal share of unit power. A zero column stays zero."""
    columns = precoder.mT.contiguous().resolve_conj()  # torch's norm is fast only along real, contiguous rows
    size: Tensor = torch.linalg.vector_norm(torch.view_as_real(columns).flatten(-2), dim=-1).unsqueeze(-2)
    least = math.sqrt(torch.finfo(size.dtype).tiny)
    return precoder * (size.clamp_min(least) * math.sqrt(precoder.shape[-1])).reciprocal()


def regularized_inverse(channel: Tensor, loading: Tensor | float) -> Tensor:
    """Hᴴ(HHᴴ + loading·I)⁻¹: [..., user, antenna], [...] -> [..., antenna, user], complex128.

    Nearby users make HHᴴ too ill-conditioned for single precision. Identical ones give a finite result.
    """
    h = interleaved(channel).to(torch.complex128)
    conjugate = h.conj_physical()  # the formula is worked transposed, which takes no second conjugate
    gram = matmul(conjugate, h.mT)
    loading = torch.as_tensor(loading, dtype=torch.float64, device=h.device)
    diagonal = gram.diagonal(dim1=-2, dim2=-1)
    diagonal.mul_(1 + _RIDGE).add_(loading[..., None] + 1e-100)
    return solve_positive(gram, conjugate).contiguous().mT


def sinr(gains: Tensor, noise: Tensor | float) -> Tensor:
    """Each user's SINR, from `gains = channel @ precoder`: [..., user, user], [...] -> [..., user]."""
    power = abs2(gains)
    others = 1 - torch.eye(power.shape[-1], dtype=power.dtype, device=power.device)
    noise = torch.as_tensor(noise, dtype=power.dtype, device=power.device).unsqueeze(-1)
    return power.diagonal(dim1=-2, dim2=-1) / ((power * others).sum(-1) + noise)


def rate(sinr: Tensor) -> Tensor:
    """log2(1 + SINR), in bit/s/Hz."""
    return torch.log1p(sinr) / math.log(2)
