"""The textbook random channels."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import torch
from pydantic import Field
from scipy.constants import speed_of_light
from scipy.special import j0

import beambench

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
        values, previous = (
            request.random(f"fading {request.slots.start}").complex_normal(*request.shape),
            request.previous,
        )
        if request.motion:
            wavelengths = request.motion.step * (self.carrier_ghz * 1e9 / speed_of_light)
            rho = torch.from_numpy(j0(2 * math.pi * wavelengths.numpy()))[..., None, None, None, None]
            for slot, new in enumerate(values.unbind(1)):
                if previous is not None:
                    new.mul_((1 - rho[:, slot] ** 2).sqrt()).add_(rho[:, slot] * previous)
                previous = new
        return beambench.Channels(values)


# Each task's paper has its own version of the model.
_MODELS: dict[str, dict[str, Any]] = {
    "precoding": {"clusters": 3, "cluster_rays": 1, "spread_deg": 0.0, "sector_deg": 90.0, "unit_power": False},
    "tracking": {"clusters": 1, "cluster_rays": 8, "spread_deg": 10.0, "sector_deg": 60.0, "unit_power": True},
}


@dataclass
class Clustered(beambench.RaySource):
    """Simulated: the papers' geometric model. Settings left unset are those of the task's paper."""

    clusters: Count | None = None
    cluster_rays: Count | None = None
    spread_deg: Degrees | None = None  # standard deviation of a ray about its cluster
    sector_deg: Degrees | None = None  # clusters lie within ± this of the x axis
    unit_power: bool | None = None  # scale each user's Gaussian gains to a total power of exactly 1
    carrier_ghz: Carrier = 3.5

    @property
    def carrier_hz(self) -> float:
        return self.carrier_ghz * 1e9

    def resolve(self, task: str) -> Self:
        return replace(self, **{name: value for name, value in _MODELS[task].items() if getattr(self, name) is None})

    def rays(self, request: beambench.Request) -> beambench.Rays:
        random, shape = request.random("rays"), (request.sizes.users, self.clusters or 1, self.cluster_rays or 1)
        gain = random.complex_normal(*shape).flatten(-2)
        gain = gain / (gain.norm(dim=-1, keepdim=True) if self.unit_power else math.sqrt(gain.shape[-1]))
        centre = (self.sector_deg or 0) * (2 * random.uniform(*shape[:2], 1) - 1)
        departure = (centre + (self.spread_deg or 0) * random.normal(*shape)).flatten(-2).deg2rad()
        level = torch.full_like(departure, math.pi / 2)
        return beambench.Rays(gain, torch.zeros_like(level), departure, level, random.phase(*shape).flatten(-2), level)

    def large_scale_gain(self, rays: beambench.Rays) -> float:
        return 1.0  # the rays' gains are the fading
