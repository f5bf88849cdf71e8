"""The closed-form precoders, which give each user equal power, and the algebra that iterative ones build on."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

import beambench
from beambench.linalg import abs2, mmse


def mrt(channel: Tensor) -> Tensor:
    """Return the maximum ratio precoder Hᴴ, scaled so that each of the K users gets a power of 1/K.

    `channel` [batch, user, antenna] -> [batch, antenna, user].
    """
    return beambench.equal_power(channel.mH)


def zf(channel: Tensor) -> Tensor:
    """Return the zero-forcing precoder Hᴴ(HHᴴ)⁻¹, scaled so that each of the K users gets a power of 1/K.

    `channel` [batch, user, antenna] -> [batch, antenna, user]. No user hears another's stream:

    >>> channel = torch.tensor([[[1, 0j], [1, 1]]])
    >>> abs2(channel @ zf(channel)).round(decimals=4)
    tensor([[[0.2500, 0.0000],
             [0.0000, 0.5000]]])
    """
    return mmse(channel, 0.0)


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
