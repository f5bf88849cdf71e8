"""The datasets uma, umi, rma and cdl: their settings, and where their users stand."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

import beambench
from beambench.channels import Motion, Split, SplitSize
from beambench.linalg import phasor
from beambench_channels.tr38901 import clusters, pathloss, tables
from beambench_channels.tr38901.largescale import LargeScale, large_scale
from beambench_channels.tr38901.profiles import PROFILES
from beambench_channels.tr38901.rays import spread

_LINKS = 512  # whose rays are in memory at once
_BANDWIDTH_SHARE, _BANDWIDTH_HZ = 0.1, 2e9  # the most that is modelled: of the carrier, and outright

# The nearest and the farthest along the ground, or one distance for every user.
Distances = Annotated[tuple[float, ...], Field(min_length=1, max_length=2)]


@dataclass
class _Model(beambench.RaySource):
    credit = (
        'Computed by beambench from 3GPP TR 38.901 V19.2, "Study on channel model for frequencies from 0.5 to 100 GHz".'
    )

    carrier_ghz: float = 3.5
    sector_deg: Annotated[float, Field(ge=0, le=180)] = 60.0  # users lie within ± this of the x axis

    def __post_init__(self) -> None:
        for name, (least, most) in self.valid_ranges().items():
            for value in np.atleast_1d(getattr(self, name)):
                if not least <= value <= most:
                    raise beambench.BeambenchError(
                        f"TR 38.901 does not model {type(self).__name__} at dataset.{name}={value:g}. "
                        f"Choose {least:g} to {most:g}."
                    )

    def valid_ranges(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest value of each setting for which TR 38.901 defines the model."""
        return {"carrier_ghz": (0.5, 100)}

    @property
    def carrier_hz(self) -> float:
        return self.carrier_ghz * 1e9

    def split_size(self, split: Split, sizes: beambench.Sizes) -> SplitSize:
        widest, asked = min(_BANDWIDTH_SHARE * self.carrier_hz, _BANDWIDTH_HZ), sizes.subcarriers * sizes.spacing_hz
        if sizes.subcarriers > 1 and asked > widest:
            raise beambench.UnsupportedError(
                f"The subcarriers span {asked / 1e6:g} MHz, and TR 38.901 models at most {widest / 1e6:g} MHz at "
                f"{self.carrier_ghz:g} GHz. Lower task.subcarriers or task.subcarrier_khz."
            )
        return super().split_size(split, sizes)

    def _azimuth(self, request: beambench.Request) -> Tensor:
        """Each user's azimuth, in degrees: [episode, user]."""
        return self.sector_deg * (2 * request.random("azimuth").uniform(request.sizes.users) - 1)

    def draw(self, request: beambench.Request) -> beambench.Channels:
        """A few episodes at a time, since a link's 400 rays take far more memory than its channel."""
        size, parts = math.ceil(_LINKS / request.sizes.users), []
        for start in range(0, len(request.episodes), size):
            part, motion = slice(start, start + size), request.motion
            if motion is not None:
                motion = Motion(motion.travel[part], motion.step[part])
            parts.append(super().draw(replace(request, episodes=request.episodes[part], motion=motion)))
        return beambench.Channels(*map(torch.cat, zip(*parts, strict=True)))


@dataclass
class _Cell(_Model):
    """One base station, with outdoor users spread evenly over the area of a sector."""

    distance_m: Distances = (10.0, 5000.0)
    los: bool | None = None  # None: by the LOS probability
    user_height_m: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        near, far = self.distance_m[0], self.distance_m[-1]
        self.distance_m = near, far
        if near > far:
            raise beambench.BeambenchError(f"dataset.distance_m is [nearest,farthest]: write [{far:g},{near:g}].")

    @property
    @abstractmethod
    def _station_height(self) -> float: ...

    @abstractmethod
    def _model(self, link: pathloss.Link) -> tuple[pathloss.Loss, tuple[tables.State, tables.State]]: ...

    def rays(self, request: beambench.Request) -> beambench.Rays:
        users, (near, far), azimuth = request.sizes.users, self.distance_m, self._azimuth(request)
        distance = (near**2 + (far**2 - near**2) * request.random("distance").uniform(users)).sqrt()
        link = pathloss.Link(distance, self._station_height, self.user_height_m, self.carrier_ghz)
        loss, states = self._model(link)
        los = request.random("los").uniform(users) < (loss.los_probability if self.los is None else float(self.los))

        def either(with_los: tables.Value, without: tables.Value) -> Tensor:
            return torch.as_tensor(with_los, dtype=torch.float64).where(los, without)

        position, random = distance * phasor(azimuth.deg2rad()), request.random("large scale")
        scale = LargeScale(*map(either, *(large_scale(state, position, random) for state in states)))
        clustering = tables.Clustering(*map(either, *(state.clustering for state in states)))
        most = max(int(state.clustering.clusters) for state in states)

        dip = (link.drop / distance).atan().rad2deg()
        sight = torch.stack([azimuth, 90 + dip, azimuth + 180, 90 - dip], -1)
        phase = -2 * math.pi * link.slant / link.wavelength
        drawn = clusters.drawn(scale, clustering, most, sight, phase, request.random("clusters"))
        gain = clusters.from_db(scale.shadowing_db - either(loss.los_db, loss.nlos_db))
        return spread(drawn, gain.sqrt(), request.random("rays"))


@dataclass
class UMa(_Cell):
    """Simulated: 3GPP's urban macro cell, with outdoor users and a base station 25 m high."""

    distance_m: Distances = (35.0, 289.0)
    _station_height = 25.0

    def valid_ranges(self) -> dict[str, tuple[float, float]]:
        return super().valid_ranges() | {"distance_m": (10, 5000), "user_height_m": (1.5, 13)}

    def _model(self, link: pathloss.Link) -> tuple[pathloss.Loss, tuple[tables.State, tables.State]]:
        return pathloss.uma(link), tables.uma(link)


@dataclass
class UMi(_Cell):
    """Simulated: 3GPP's urban micro cell in a street canyon, with outdoor users and a base station 10 m high."""

    distance_m: Distances = (10.0, 115.0)
    _station_height = 10.0

    def valid_ranges(self) -> dict[str, tuple[float, float]]:
        return super().valid_ranges() | {"distance_m": (10, 5000), "user_height_m": (1.5, 22.5)}

    def _model(self, link: pathloss.Link) -> tuple[pathloss.Loss, tuple[tables.State, tables.State]]:
        return pathloss.umi(link), tables.umi(link)


@dataclass
class RMa(_Cell):
    """Simulated: 3GPP's rural macro cell, with outdoor users who are not in cars."""

    distance_m: Distances = (35.0, 1000.0)
    station_height_m: float = 35.0
    building_height_m: float = 5.0
    street_width_m: float = 20.0

    @property
    def _station_height(self) -> float:
        return self.station_height_m

    def valid_ranges(self) -> dict[str, tuple[float, float]]:
        return {
            "carrier_ghz": (0.5, 7),
            "distance_m": (10, 10_000 if self.los else 5000),
            "user_height_m": (1, 10),
            "station_height_m": (10, 150),
            "building_height_m": (5, 50),
            "street_width_m": (5, 50),
        }

    def _model(self, link: pathloss.Link) -> tuple[pathloss.Loss, tuple[tables.State, tables.State]]:
        return pathloss.rma(link, self.building_height_m, self.street_width_m), tables.rma(link)


@dataclass
class CDL(_Model):
    """Simulated: 3GPP's clustered delay lines A to E, turned towards each user. There is no path loss."""

    profile: Literal["A", "B", "C", "D", "E"] = "C"
    delay_spread_ns: Annotated[float, Field(gt=0, le=10_000)] = 100.0

    def describe(self) -> beambench.Description:
        turned = f"Each user's azimuths are the table's, turned by up to {self.sector_deg:g}° (dataset.sector_deg)."
        return replace(super().describe(), notes=(turned,) if self.sector_deg else ())

    def rays(self, request: beambench.Request) -> beambench.Rays:
        turn, phase = self._azimuth(request), request.random("direct").phase(request.sizes.users)
        line = clusters.delay_line(PROFILES[self.profile], self.delay_spread_ns * 1e-9, turn, phase)
        return spread(line, torch.ones_like(turn), request.random("rays"))
