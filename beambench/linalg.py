"""The few formulas that tasks, algorithms and metrics share. Leading axes are batch axes."""

import math

import torch
from torch import Tensor

# Relative loading that keeps a singular Gram matrix invertible in double precision.
_RIDGE = 1e-13


def abs2(x: Tensor) -> Tensor:
    """|x|² of a complex tensor, without the square root that `abs` takes."""
    return x.real.square() + x.imag.square()


def equal_power(precoder: Tensor) -> Tensor:
    """Give each column of [..., antenna, user] an equal share of unit power. A zero column stays zero."""
    power = abs2(precoder).sum(-2, keepdim=True) * precoder.shape[-1]
    return precoder * power.clamp_min(torch.finfo(power.dtype).tiny).rsqrt()


def regularized_inverse(channel: Tensor, loading: Tensor | float) -> Tensor:
    """Hᴴ(HHᴴ + loading·I)⁻¹: [..., user, antenna], [...] -> [..., antenna, user], complex128.

    Nearby users make HHᴴ too ill-conditioned for single precision. Identical ones give a finite result.
    """
    h = channel.to(torch.complex128)
    gram = h @ h.mH
    loading = torch.as_tensor(loading, dtype=torch.float64, device=h.device)
    diagonal = gram.diagonal(dim1=-2, dim2=-1)
    diagonal.mul_(1 + _RIDGE).add_(loading[..., None] + 1e-100)
    inverse: Tensor = h.mH @ torch.linalg.inv_ex(gram).inverse
    return inverse


def sinr(gains: Tensor, noise: Tensor | float) -> Tensor:
    """Each user's SINR, from `gains = channel @ precoder`: [..., user, user], [...] -> [..., user]."""
    power = abs2(gains)
    others = 1 - torch.eye(power.shape[-1], dtype=power.dtype, device=power.device)
    noise = torch.as_tensor(noise, dtype=power.dtype, device=power.device).unsqueeze(-1)
    return power.diagonal(dim1=-2, dim2=-1) / ((power * others).sum(-1) + noise)


def rate(sinr: Tensor) -> Tensor:
    """log2(1 + SINR), in bit/s/Hz."""
    return torch.log1p(sinr) / math.log(2)
