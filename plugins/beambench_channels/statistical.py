"""The textbook random channels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import torch
from pydantic import Field
from scipy.constants import speed_of_light
from scipy.special import j0
from torch import Tensor

import beambench
from beambench.linalg import abs2

Carrier = Annotated[float, Field(gt=0, le=10_000)]
Degrees = Annotated[float, Field(ge=0, le=180)]
Count = Annotated[int, Field(ge=1, le=32)]


@dataclass
class Rayleigh(beambench.Source):
    """Simulated: independent CN(0, 1) entries, which age as a Gauss-Markov process."""

    carrier_ghz: Carrier = 3.5

    def describe(self) -> beambench.Description:
        return beambench.Description(motion="simulated", carrier_hz=self.carrier_ghz * 1e9)

    def draw(self, request: beambench.Request) -> beambench.Channels:
        """h ← ρh + √(1 - ρ²)·new, with ρ = J0(2π·f_D·dt)."""
        values = request.random(f"fading {request.slots.start}").complex_normal(*request.shape)
        previous = request.previous
        if request.motion:
            wavelengths = request.motion.step * (self.carrier_ghz * 1e9 / speed_of_light)
            rho = torch.from_numpy(j0(2 * math.pi * wavelengths.numpy()))[..., None, None, None, None]
            for slot, new in enumerate(values.unbind(1)):
                if previous is not None:
                    new.mul_((1 - rho[:, slot] ** 2).sqrt()).add_(rho[:, slot] * previous)
                previous = new
        return beambench.Channels(values)


# The DL-HBF paper's version of the model. A task may have other defaults.
_USUAL = {
    "clusters": 3,
    "cluster_rays": 1,
    "spread_deg": 0.0,
    "sector_deg": 90.0,
    "unit_power": False,
    "two_sided": False,
}


@dataclass
class Clustered(beambench.RaySource):
    """Simulated: the papers' geometric model. Settings left unset are those of the task's paper."""

    clusters: Count | None = None
    cluster_rays: Count | None = None
    spread_deg: Degrees | None = None  # standard deviation of a ray about its cluster
    sector_deg: Degrees | None = None  # clusters lie within ± this of the x axis
    unit_power: bool | None = None  # scale each user's Gaussian gains to a total power of exactly 1
    two_sided: bool | None = None  # Laplacian clusters in azimuth and elevation at both ends, not a flat fan at one
    carrier_ghz: Carrier = 3.5

    @property
    def carrier_hz(self) -> float:
        return self.carrier_ghz * 1e9

    def for_task(self, defaults: Mapping[str, Any]) -> Self:
        usual = {name: defaults.get(name, value) for name, value in _USUAL.items()}
        usual["two_sided"] |= self.array == "planar" or self.array_axis == "z"  # level rays cannot tell rows apart
        return replace(self, **{name: value for name, value in usual.items() if getattr(self, name) is None})

    def rays(self, request: beambench.Request) -> beambench.Rays:
        clusters, cluster_rays = self.clusters, self.cluster_rays
        spread_deg, sector_deg = self.spread_deg, self.sector_deg
        if clusters is None or cluster_rays is None or spread_deg is None or sector_deg is None:
            raise ValueError("Clustered has unset settings. Draw from the source that `for_task` returns.")
        random, shape = request.random("rays"), (request.sizes.users, clusters, cluster_rays)
        gain = random.complex_normal(*shape).flatten(-2)
        gain = gain / (gain.norm(dim=-1, keepdim=True) if self.unit_power else math.sqrt(gain.shape[-1]))

        def angles(limit_deg: float) -> Tensor:
            centre = limit_deg * (2 * random.uniform(*shape[:2], 1) - 1)
            if self.two_sided:  # the difference of two exponentials is Laplacian
                offset = (abs2(random.complex_normal(*shape, 2)).diff() / math.sqrt(2))[..., 0]
            else:
                offset = random.normal(*shape)
            return (centre + spread_deg * offset).flatten(-2).deg2rad()

        departure, sizes = angles(sector_deg), request.sizes
        samples = torch.arange(shape[1], dtype=torch.float64).repeat_interleave(shape[2]).expand_as(departure)
        bandwidth = sizes.subcarriers * sizes.spacing_hz  # each cluster arrives one sample after the last
        delay = samples / bandwidth if bandwidth > 0 else torch.zeros_like(samples)
        if self.two_sided:
            return beambench.Rays(gain, delay, departure, angles(180), angles(180), angles(180))
        level = torch.full_like(departure, math.pi / 2)
        return beambench.Rays(gain, delay, departure, level, random.phase(*shape).flatten(-2), level)

    def large_scale_gain(self, rays: beambench.Rays) -> float:
        return 1.0  # the rays' gains are the fading
