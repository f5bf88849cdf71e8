"""Rays, and the one synthesiser that turns them into channels."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import Field, PositiveInt
from pydantic_core import to_jsonable_python
from scipy.constants import speed_of_light
from torch import Tensor

from beambench.channels.arrays import Array, ArrayAxis, squarest_rows
from beambench.channels.source import Channels, Description, Request, Source
from beambench.common import settings
from beambench.common.errors import BeambenchError, UnsupportedError
from beambench.linalg import abs2, phasor

_TERMS = 2**19  # complex numbers in memory at once, unless one episode has more
_EPISODE_TERMS = 2**24  # past this, an episode's rays are summed a bundle at a time


class Rays(NamedTuple):
    """Rays are the paths from the base station to the users. Each tensor is [episode, user, ray].

    Azimuths run from x towards y and zeniths from z, in radians. An arrival points back along the ray.
    """

    gain: Tensor  # complex amplitude, with the carrier's phase; 0 for an absent ray
    delay: Tensor  # seconds
    departure_azimuth: Tensor
    departure_zenith: Tensor
    arrival_azimuth: Tensor
    arrival_zenith: Tensor


def synthesise(
    rays: Rays,
    station: Array,
    user: Array = Array(1),  # noqa: B008
    offsets_hz: Tensor | None = None,
    travel: Tensor | None = None,
    heading: Tensor | None = None,
) -> Tensor:
    """Return the channel Σ gain·exp(j2π·travel·cos α)·exp(-j2π·offset·delay)·a_user·a_stationᵀ, summed over the rays.

    Each a is an array's `response`, and α is the angle between a ray's arrival and the user's heading. `offsets_hz`
    [subcarrier] are from the carrier. Users move level, by `travel` [episode, slot] wavelengths, towards the azimuth
    `heading` [episode, user]. The result is shaped as `Channels.values`, unnormalised, and as precise as the rays.

    >>> zero = torch.zeros(5, 3, 10)  # [episode, user, ray]
    >>> synthesise(Rays(zero + 1j, zero, zero, zero, zero, zero), Array(8)).shape
    torch.Size([5, 1, 1, 3, 1, 8])
    """
    episodes, users, count = rays.gain.shape
    slots = 1 if travel is None else travel.shape[1]
    subcarriers = 1 if offsets_hz is None else len(offsets_hz)
    ray_terms = users * (station.antennas + slots * subcarriers * user.antennas)
    most = max(1, _EPISODE_TERMS // ray_terms)
    if count > most:
        bundles = map(Rays, *(values.split(most, -1) for values in rays))
        return reduce(Tensor.add_, (synthesise(some, station, user, offsets_hz, travel, heading) for some in bundles))
    channel = rays.gain.new_empty(episodes, slots, subcarriers, users, user.antennas, station.antennas)
    chunk = max(1, _TERMS // (count * ray_terms))
    for start in range(0, episodes, chunk):
        part = slice(start, start + chunk)
        some = Rays(*(values[part] for values in rays))
        weights = some.gain[:, :, None, None, None]  # [episode, user, slot, subcarrier, user_antenna, ray]
        if travel is not None and heading is not None:
            towards = some.arrival_zenith.sin() * (some.arrival_azimuth - heading[part, :, None]).cos()
            cycles = travel[part, None, :, None] * towards[:, :, None]
            weights = weights * _rotation(cycles, some.delay.dtype)[:, :, :, None, None]
        if offsets_hz is not None:
            cycles = -offsets_hz[:, None] * some.delay[:, :, None]
            weights = weights * _rotation(cycles, some.delay.dtype)[:, :, None, :, None]
        if user.antennas > 1:
            weights = weights * user.response(some.arrival_azimuth, some.arrival_zenith).mT[:, :, None, None]
        summed = station.superpose(weights.flatten(2, 4), some.departure_azimuth, some.departure_zenith)
        channel[part] = summed.unflatten(2, weights.shape[2:5]).movedim(1, 3)
    return channel


def _rotation(cycles: Tensor, precision: torch.dtype) -> Tensor:
    """exp(j2π·cycles), using up `cycles`. Whole turns go first, so that single precision is enough for what is left."""
    return phasor(cycles.frac_().to(precision).mul_(2 * math.pi))


@dataclass
class RaySource(Source):
    """A subclass gives `carrier_hz` and `rays`, and gets channels for any array, band and motion from `synthesise`."""

    array: Literal["linear", "planar"] = "linear"
    array_rows: PositiveInt | None = None  # of a planar array; None: as near a square as it can be
    array_axis: ArrayAxis = "y"
    spacing: Annotated[float, Field(gt=0, le=100)] = 0.5  # wavelengths
    bearing_deg: float = 0.0
    tilt_deg: float = 0.0
    user_array: Literal["linear", "planar"] = "linear"  # half a wavelength apart, with rows along y

    @property
    @abstractmethod
    def carrier_hz(self) -> float: ...

    @abstractmethod
    def rays(self, request: Request) -> Rays: ...

    def heading(self, request: Request) -> Tensor:
        """The azimuth towards which each user moves: [episode, user]."""
        return request.random("heading").phase(request.sizes.users)

    def large_scale_gain(self, rays: Rays) -> Tensor | float:
        """By default it is the total power of a user's rays: [episode, user]."""
        return abs2(rays.gain).sum(-1)

    def describe(self) -> Description:
        return Description(motion="simulated", carrier_hz=self.carrier_hz)

    def changed_settings(self, base: type) -> dict[str, Any]:
        """Those of `base`'s settings that are not at its defaults, as JSON. A new setting leaves these alone."""
        changed = [name for name, default in settings.defaults(base).items() if getattr(self, name) != default]
        return {name: to_jsonable_python(getattr(self, name)) for name in changed}

    def rows(self, antennas: int) -> int:
        if self.array_rows not in (None, 1) and self.array == "linear":
            raise BeambenchError("A linear array has one row. Add dataset.array=planar.")
        rows = self.array_rows or (squarest_rows(antennas) if self.array == "planar" else 1)
        if antennas % rows:
            raise UnsupportedError(f"{antennas} antennas do not fill {rows} rows. Change dataset.array_rows.")
        return rows

    def user_rows(self, antennas: int) -> int:
        return squarest_rows(antennas) if self.user_array == "planar" else 1

    def draw(self, request: Request) -> Channels:
        rays, sizes, motion = self.rays(request), request.sizes, request.motion
        if sizes.subcarriers > 1 and not sizes.spacing_hz:
            raise BeambenchError("All subcarriers would be alike. Give the task's `Sizes` a `spacing_hz`.")
        geometry = (self.array_axis, self.spacing, self.bearing_deg, self.tilt_deg)
        carriers = torch.arange(sizes.subcarriers, dtype=torch.float64) - sizes.subcarriers // 2
        values = synthesise(
            rays,
            Array(sizes.antennas, self.rows(sizes.antennas), *geometry),
            Array(sizes.user_antennas, self.user_rows(sizes.user_antennas)),
            carriers * sizes.spacing_hz if sizes.subcarriers > 1 else None,
            None if motion is None else motion.travel * (self.carrier_hz / speed_of_light),
            None if motion is None else self.heading(request),
        )
        return Channels(values, self.large_scale_gain(rays))
