"""Rays, and the one synthesiser that turns them into channels."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from beambench.channels.source import Channels, Request, Source
from beambench.linalg import abs2

Axis = Literal["x", "y", "z"]

_TERMS = 2**21  # rays x antennas held at once


class Rays(NamedTuple):
    """Paths from the base station. Each tensor is [episode, user, ray]; an absent ray has gain 0."""

    gain: Tensor  # complex amplitude, with the carrier's phase
    azimuth: Tensor  # of departure, in radians from x towards y
    zenith: Tensor  # of departure, in radians from z


def synthesise(rays: Rays, antennas: int, axis: Axis) -> Tensor:
    """Σ gain·exp(jπ·n·cos ψ) on a half-wavelength linear array, ψ being a ray's angle to it.

    Returns [episode, user, antenna].
    """
    if axis == "z":
        cosine = rays.zenith.cos()
    else:
        cosine = rays.zenith.sin() * (rays.azimuth.cos() if axis == "x" else rays.azimuth.sin())
    steps = math.pi * torch.arange(antennas, dtype=cosine.dtype)

    def sum_rays(gain: Tensor, cosine: Tensor) -> Tensor:
        phase = cosine[..., None] * steps
        return (gain[..., None, :] @ torch.complex(phase.cos(), phase.sin()))[..., 0, :]

    chunk = max(1, _TERMS // (cosine[0].numel() * antennas))
    return torch.cat(list(map(sum_rays, rays.gain.split(chunk), cosine.split(chunk))))


@dataclass
class RaySource(Source):
    """A source that gives rays. A user's large-scale gain is their total power."""

    array_axis: Axis = "y"

    @abstractmethod
    def rays(self, request: Request) -> Rays: ...

    def large_scale_gain(self, rays: Rays) -> Tensor | float:
        return abs2(rays.gain).sum(-1)

    def draw(self, request: Request) -> Channels:
        rays = self.rays(request)
        channel = synthesise(rays, request.sizes.antennas, self.array_axis)
        return Channels(channel[:, None, None, :, None, :], self.large_scale_gain(rays))
