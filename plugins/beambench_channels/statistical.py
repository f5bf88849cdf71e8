"""The textbook random channels."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field

import beambench


@dataclass
class Rayleigh(beambench.Source):
    """Simulated: independent CN(0, 1) entries."""

    def draw(self, request: beambench.Request) -> beambench.Channels:
        return beambench.Channels(request.random("fading").complex_normal(*request.sizes.shape))


@dataclass
class Clustered(beambench.RaySource):
    """Simulated: the geometric mmWave model, with clusters of Gaussian rays in the horizontal plane."""

    clusters: Annotated[int, Field(ge=1, le=32)] = 3
    cluster_rays: Annotated[int, Field(ge=1, le=32)] = 1
    spread_deg: Annotated[float, Field(ge=0, le=180)] = 0.0  # standard deviation of a ray about its cluster
    sector_deg: Annotated[float, Field(ge=0, le=180)] = 90.0  # clusters lie within ± this of the x axis

    def rays(self, request: beambench.Request) -> beambench.Rays:
        random, shape = request.random("rays"), (request.sizes.users, self.clusters, self.cluster_rays)
        gain = random.complex_normal(*shape).flatten(-2) / math.sqrt(self.clusters * self.cluster_rays)
        centre = self.sector_deg * (2 * random.uniform(*shape[:2], 1) - 1)
        azimuth = (centre + self.spread_deg * random.normal(*shape)).flatten(-2).deg2rad()
        return beambench.Rays(gain, azimuth, torch.full_like(azimuth, math.pi / 2))

    def large_scale_gain(self, rays: beambench.Rays) -> float:
        return 1.0  # the rays' gains are the fading
