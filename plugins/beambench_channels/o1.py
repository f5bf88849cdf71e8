"""The DL-HBF paper's set-up: DeepMIMO's O1 street at each of its carriers, and a replica of it at 60 GHz."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from torch import Tensor

import beambench
from beambench.channels import ArrayAxis
from beambench_channels.catalog import find
from beambench_channels.site import Grid, Rows, Site
from beambench_channels.traced import Preset
from beambench_channels.tracer import Plane, trace

# The street runs along y. Positions are in metres. The first user's is that of public lists of O1's users; those of
# the walls and BS1 are assumed. Rounding them would put BS1 midway between two rows, and make rows exact copies.
_BASE_STATION = (235.504, 389.504, 6.0)
_USERS = Grid(first=(242.423, 297.171, 2.0), along=(0.2, 0, 0), across=(0, 0.2, 0), rows=2751, columns=181)
_PLANES = (Plane(0, 234.5, 2.94, 0.02815), Plane(0, 288.5, 2.94, 0.02815), Plane(2, 0.0, 25.0, 0.02))


@dataclass
class _PaperSplit(Site):
    array_axis: ArrayAxis = "x"  # across the street, so that training covers the test users' angles
    fit_rows: Rows | None = (1, 560)
    test_rows: Rows | None = (561, 610)


@dataclass
class O1Replica(_PaperSplit):
    """Simulated: two walls and the ground of O1's main street, traced by beambench from BS1."""

    version = 2

    def describe(self) -> beambench.Description:
        note = (
            "o1_60_replica is a street simulated by beambench, not DeepMIMO's O1_60. "
            "To use the real data, download it with: beambench fetch o1_60"
        )
        return replace(super().describe(), notes=(note,))

    @property
    def carrier_hz(self) -> float:
        return 60e9

    def survey(self) -> tuple[Tensor, Tensor]:
        return _USERS.survey()

    def rays_to(self, positions: Tensor) -> beambench.Rays:
        return trace(_PLANES, _BASE_STATION, _USERS.coordinates(positions), self.carrier_hz, reflections=4)


@dataclass
class O1(_PaperSplit, Preset):
    """The DL-HBF paper's set-up: DeepMIMO's O1_60 where that is installed, or else o1_60_replica."""

    hosted = "o1_60"

    origin: Literal["auto", "deepmimo", "replica"] = "auto"

    def for_task(self, defaults: Mapping[str, Any]) -> beambench.Source:
        if self.origin == "deepmimo" or (self.origin == "auto" and (self.path or find(self._name))):
            return replace(self, origin="deepmimo")
        if self.path or self.receivers or (self.base_station or "BS1").upper() not in ("BS1", "TX_1"):
            raise beambench.BeambenchError(
                "The replica has only BS1 and the main street's users, and reads no folder. "
                f"Leave those settings unset, or get the real data with `{self._fetch_command}`."
            )
        return O1Replica(**{field.name: getattr(self, field.name) for field in fields(O1Replica)})


@dataclass
class O1At3p4(_PaperSplit, Preset):
    """Ray-traced: DeepMIMO's O1 street at 3.4 GHz, split as o1_60 is. Fetch it first."""

    hosted = "o1_3p4"


@dataclass
class O1At3p5(_PaperSplit, Preset):
    """Ray-traced: DeepMIMO's O1 street at 3.5 GHz, split as o1_60 is. Fetch it first."""

    hosted = "o1_3p5"


@dataclass
class O1At28(_PaperSplit, Preset):
    """Ray-traced: DeepMIMO's O1 street at 28 GHz, split as o1_60 is. Fetch it first."""

    hosted = "o1_28"


@dataclass
class O1At140(_PaperSplit, Preset):
    """Ray-traced: DeepMIMO's O1 street at 140 GHz, split as o1_60 is. Fetch it first."""

    hosted = "o1_140"
