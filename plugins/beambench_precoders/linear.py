"""The closed-form precoders, each with equal power a user."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

import beambench
from beambench.linalg import abs2


def mrt(channel: Tensor) -> Tensor:
    """Hᴴ: [batch, user, antenna] -> [batch, antenna, user]."""
    return beambench.equal_power(channel.mH)


def zf(channel: Tensor) -> Tensor:
    """Hᴴ(HHᴴ)⁻¹: [batch, user, antenna] -> [batch, antenna, user]."""
    return mmse(channel, 0.0)


def mmse(channel: Tensor, noise: Tensor | float) -> Tensor:
    """Hᴴ(HHᴴ + K·noise·I)⁻¹: [batch, user, antenna], [batch] -> [batch, antenna, user]."""
    directions = beambench.regularized_inverse(channel, channel.shape[-2] * noise)
    return beambench.equal_power(directions).to(channel.dtype)


def uplink_receivers(channel: Tensor, power: Tensor, noise: Tensor) -> Tensor:
    """(Hᴴ diag(power) H + noise·I)⁻¹Hᴴ, the form that the beams of every optimal precoder have.

    [batch, user, antenna], [batch, user] > 0, [batch] -> [batch, antenna, user], complex128
    """
    amplitude = power.sqrt()
    return beambench.regularized_inverse(amplitude[:, :, None] * channel, noise) / amplitude[:, None]


def row_space(channel: Tensor) -> tuple[Tensor, Tensor]:
    """H = G Qᴴ with Q orthonormal, so that a precoder X for the smaller G is the precoder Q X for H.

    [batch, user, antenna] -> G [batch, user, rank], Q [batch, antenna, rank], complex128,
    where rank = min(user, antenna).
    """
    basis, triangle = torch.linalg.qr(channel.to(torch.complex128).mH)
    return triangle.mH.resolve_conj().contiguous(), basis


def link_gains(channel: Tensor, beams: Tensor) -> tuple[Tensor, Tensor]:
    """|h_k f_j|², as its diagonal [batch, user] and the rest [batch, user k, user j]."""
    leak = abs2(channel @ beams)
    diagonal = leak.diagonal(dim1=-2, dim2=-1)
    own = diagonal.clone()
    diagonal.zero_()
    return own, leak


def unit_columns(beams: Tensor) -> Tensor:
    """Each column of [..., antenna, user] at unit power. A zero column stays zero."""
    return beambench.equal_power(beams) * math.sqrt(beams.shape[-1])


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
    """(GᴴG + K·noise·F_RFᴴF_RF)⁻¹Gᴴ on G = H F_RF, with equal power a user after F_RF.

    [batch, user, antenna], [batch, antenna, rf_chain], [batch] -> [batch, rf_chain, user]
    """
    return baseband_of(lambda effective: mmse(effective, noise), channel, analog)


@dataclass
class MRT(beambench.Precoder):
    """Maximum ratio transmission."""

    def precode(self, problem: beambench.Problem) -> Tensor:
        return mrt(problem.channel)


@dataclass
class ZF(beambench.Precoder):
    """Zero forcing."""

    def prepare(self, setup: beambench.Setup) -> None:
        if setup.users > setup.antennas:
            raise beambench.UnsupportedError(
                f"{setup.antennas} antennas cannot null {setup.users} users. Lower task.users, or use mmse."
            )

    def precode(self, problem: beambench.Problem) -> Tensor:
        return zf(problem.channel)


@dataclass
class MMSE(beambench.Precoder):
    """Regularised zero forcing: the digital reference."""

    def precode(self, problem: beambench.Problem) -> Tensor:
        return mmse(problem.channel, problem.noise)
