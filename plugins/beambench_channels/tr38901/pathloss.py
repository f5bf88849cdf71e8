"""LOS probability and path loss of outdoor users (Tables 7.4.2-1 and 7.4.1-1)."""

import math
from typing import NamedTuple

import torch
from scipy.constants import speed_of_light
from torch import Tensor


class Link(NamedTuple):
    """Lengths are in metres."""

    distance: Tensor  # along the ground
    station_height: float
    user_height: float
    carrier_ghz: float

    @property
    def drop(self) -> float:
        return self.station_height - self.user_height

    @property
    def slant(self) -> Tensor:
        return (self.distance.square() + self.drop**2).sqrt()

    @property
    def wavelength(self) -> float:
        return float(speed_of_light) / (self.carrier_ghz * 1e9)


class Loss(NamedTuple):
    """Without shadowing. Each has the shape of the link's distance."""

    los_probability: Tensor
    los_db: Tensor
    nlos_db: Tensor


def uma(link: Link) -> Loss:
    """The urban macro loss of users up to 13 m high, for whom the environment's height is 1 m."""
    los = _urban_los(link, intercept=28.0, slope=22.0)
    nlos = 13.54 + 39.08 * link.slant.log10() + 20 * math.log10(link.carrier_ghz) - 0.6 * (link.user_height - 1.5)
    return Loss(_urban_los_probability(link, decay=63.0), los, nlos.maximum(los))


def umi(link: Link) -> Loss:
    los = _urban_los(link, intercept=32.4, slope=21.0)
    nlos = 22.4 + 35.3 * link.slant.log10() + 21.3 * math.log10(link.carrier_ghz) - 0.3 * (link.user_height - 1.5)
    return Loss(_urban_los_probability(link, decay=36.0), los, nlos.maximum(los))


def _urban_los_probability(link: Link, decay: float) -> Tensor:
    near = (18 / link.distance).clamp_max(1)
    return near + (1 - near) * (-link.distance / decay).exp()


def _urban_los(link: Link, intercept: float, slope: float) -> Tensor:
    """`slope` dB a decade up to the breakpoint, and 40 past it."""
    knee = 4 * (link.station_height - 1) * (link.user_height - 1) / link.wavelength
    past = (link.slant / math.hypot(knee, link.drop)).log10().clamp_min(0)
    return intercept + slope * link.slant.log10() + 20 * math.log10(link.carrier_ghz) + (40 - slope) * past


def rural_breakpoint(link: Link) -> float:
    return 2 * math.pi * link.station_height * link.user_height / link.wavelength


def rma(link: Link, building_height: float, street_width: float) -> Loss:
    knee, clutter = rural_breakpoint(link), building_height**1.72
    near = torch.where(link.distance < knee, link.slant, knee)
    los = (
        20 * (40 * math.pi * near * link.carrier_ghz / 3).log10()
        + min(0.03 * clutter, 10) * near.log10()
        - min(0.044 * clutter, 14.77)
        + 0.002 * math.log10(building_height) * near
        + 40 * (link.slant / near).log10()
    )
    nlos = (
        161.04
        - 7.1 * math.log10(street_width)
        + 7.5 * math.log10(building_height)
        - (24.37 - 3.7 * (building_height / link.station_height) ** 2) * math.log10(link.station_height)
        + (43.42 - 3.1 * math.log10(link.station_height)) * (link.slant.log10() - 3)
        + 20 * math.log10(link.carrier_ghz)
        - (3.2 * math.log10(11.75 * link.user_height) ** 2 - 4.97)
    )
    return Loss(((10 - link.distance) / 1000).exp().clamp_max(1), los, nlos.maximum(los))
