"""Eigen-beamforming: a digital precoder and combiner that split a point-to-point link into parallel channels."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

import beambench
from beambench.linalg import phasor

_AT_ONCE = 2**19  # channel entries: a decomposition makes several copies of them


class Modes(NamedTuple):
    """A channel's strongest singular vectors, in descending order: UᴴHV is diagonal."""

    transmit: Tensor  # V: [..., antenna, stream]
    receive: Tensor  # U: [..., user_antenna, stream]
    power: Tensor  # the squared singular values: [..., stream], float64


def eigenmodes(channel: Tensor, streams: int) -> Modes:
    """Return the strongest modes of a channel [..., user_antenna, antenna]. They are orthonormal whatever its rank."""
    if channel.shape[-2] > channel.shape[-1]:
        receive, transmit, power = eigenmodes(channel.mH, streams)
        return Modes(transmit, receive, power)
    # The smaller Gram matrix is faster than an SVD, and in double precision resolves all that the channel holds.
    h = channel.to(torch.complex128)
    power, receive = (part[..., -streams:].flip(-1) for part in torch.linalg.eigh(h @ h.mH))
    # Each device's solver picks its own phases, and the bit error rate feels those between the streams.
    receive = receive * phasor(-receive[..., :1, :].angle())
    transmit = torch.linalg.qr((receive.mH @ h).mH).Q
    return Modes(transmit.to(channel.dtype), receive.to(channel.dtype), power.clamp_min(0))


def water_filling(gain: Tensor) -> Tensor:
    """Return the powers p >= 0 of sum 1 that maximise Σ log(1 + gain·p). Both are [..., stream], in descending order.

    >>> water_filling(torch.tensor([4.0, 2.0, 0.5]))
    tensor([0.6250, 0.3750, 0.0000])
    """
    floor = gain.clamp_min(torch.finfo(gain.dtype).tiny).reciprocal()
    floor = floor - floor[..., :1]  # or at low SNR the budget would be lost in rounding
    level = (1 + floor.cumsum(-1)) / torch.arange(1, gain.shape[-1] + 1, device=gain.device)
    return (level.amin(-1, keepdim=True) - floor).clamp_min(0)


def eigen_beamforming(channel: Tensor, streams: int, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Return the precoder V·√p and the combiner U from each subcarrier's channel H = UΣVᴴ.

    The streams' powers p add up to 1 on each subcarrier. They are equal, or set by water-filling if `noise` is given.
    [batch, subcarrier, user_antenna, antenna], [batch] -> both [batch, subcarrier, its antenna, stream]
    """
    bands = torch.split(channel, max(1, _AT_ONCE // channel[:, 0].numel()), 1)
    modes = zip(*(eigenmodes(band, streams) for band in bands), strict=True)
    transmit, receive, power = (torch.cat(parts, 1) for parts in modes)
    if noise is None:
        return transmit * streams**-0.5, receive
    return transmit * water_filling(power / noise[:, None, None]).sqrt().to(transmit.dtype)[:, :, None], receive


@dataclass
class SVD(beambench.LinkBeamformer):
    """Eigen-beamforming on each subcarrier: the digital reference of a link."""

    water_filling: bool = False  # among each subcarrier's streams, in place of equal power

    @property
    def uses_noise(self) -> bool:
        return self.water_filling

    def design(self, problem: beambench.LinkProblem) -> beambench.Transceiver:
        noise = problem.noise if self.water_filling else None
        return beambench.Transceiver(*eigen_beamforming(problem.channel, problem.setup.streams, noise))
