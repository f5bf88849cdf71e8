"""The baseband stage behind given analog beams, which need not be orthogonal."""

from collections.abc import Callable

import torch
from torch import Tensor

from beambench.linalg import abs2, mmse


def orthonormalizer(gram: Tensor) -> Tensor:
    """The T that makes the columns of A T orthonormal, from AᴴA: both [..., beam, beam], complex128.

    Beams have a norm of about 1. One that adds next to nothing to those before it becomes a zero column.
    """
    eye = torch.eye(gram.shape[-1], dtype=torch.float64, device=gram.device)
    factor: Tensor = torch.linalg.cholesky_ex(gram * (1 + 1e-8 * eye)).L
    inverse: Tensor = torch.linalg.solve_triangular(factor.mH, eye.to(gram.dtype), upper=True)
    return inverse * (factor.diagonal(dim1=-2, dim2=-1).real > 3e-4)[..., None, :]


def whitening(analog: Tensor) -> Tensor:
    """The `orthonormalizer` of these beams: [..., antenna, beam] -> [..., beam, beam], complex128."""
    beams = analog.to(torch.complex128)
    return orthonormalizer(beams.mH @ beams)


def baseband_of(digital: Callable[[Tensor], Tensor], channel: Tensor, analog: Tensor) -> Tensor:
    """Run a digital precoder on an orthonormal basis of the analog beams. No user gets more power than it gave.

    [batch, user, antenna], [batch, antenna, rf_chain] -> [batch, rf_chain, user]
    """
    beams = analog.to(torch.complex128)
    transform = whitening(beams)
    inner = digital(channel.to(beams.dtype) @ beams @ transform)
    baseband = transform @ inner
    wanted, sent, size = (abs2(x).sum(-2, keepdim=True).sqrt() for x in (inner, beams @ baseband, baseband))
    # Where nearly equal beams cancel, merely rounding either stage moves the power: leave room for that.
    rounding: Tensor = torch.finfo(analog.dtype).eps * analog.shape[-1] ** 0.5 * size
    return (baseband * (wanted / (sent + rounding).clamp_min(1e-300))).to(analog.dtype)


def mmse_baseband(channel: Tensor, analog: Tensor, noise: Tensor) -> Tensor:
    """Return the MMSE baseband (GᴴG + K·noise·F_RFᴴF_RF)⁻¹Gᴴ for G = H F_RF. After F_RF, each user has a power of 1/K.

    [batch, user, antenna], [batch, antenna, rf_chain], [batch] -> [batch, rf_chain, user]
    """
    return baseband_of(lambda effective: mmse(effective, noise), channel, analog)
