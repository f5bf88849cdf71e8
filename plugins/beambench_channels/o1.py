"""The DL-HBF paper's set-up: DeepMIMO's O1 street at 60 GHz, or a replica of it."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

import beambench
from beambench_channels.scenario import find
from beambench_channels.site import Rows, Site
from beambench_channels.traced import DeepMIMO
from beambench_channels.tracer import Plane, trace

# The street runs along y. Positions are in metres; those of the walls, BS1 and the first user are assumed.
_BASE_STATION = (235.5, 389.5, 6.0)
_FIRST_USER = (242.4, 297.2, 2.0)
_ROWS, _COLUMNS, _SPACING = 2751, 181, 0.2
_PLANES = (Plane(0, 234.5, 2.94, 0.02815), Plane(0, 288.5, 2.94, 0.02815), Plane(2, 0.0, 25.0, 0.02))


@dataclass
class _PaperSplit(Site):
    array_axis: beambench.Axis = "x"  # across the street, so that training covers the test users' angles
    fit_rows: Rows | None = (1, 560)
    test_rows: Rows | None = (561, 610)


@dataclass
class O1Replica(_PaperSplit):
    """Simulated: two walls and the ground of O1's main street, traced by beambench from BS1."""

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
        rows = torch.arange(_ROWS * _COLUMNS) // _COLUMNS + 1
        return rows, torch.ones_like(rows, dtype=torch.bool)

    def rays_to(self, positions: Tensor) -> beambench.Rays:
        grid = torch.stack([positions % _COLUMNS, positions // _COLUMNS, torch.zeros_like(positions)], -1)
        users = _SPACING * grid.double() + torch.tensor(_FIRST_USER, dtype=torch.float64)
        return trace(_PLANES, _BASE_STATION, users, self.carrier_hz, reflections=4)


@dataclass
class O1(_PaperSplit, DeepMIMO):
    """The DL-HBF paper's set-up: DeepMIMO's O1_60 where that is installed, or else o1_60_replica."""

    origin: Literal["auto", "deepmimo", "replica"] = "auto"

    @property
    def _name(self) -> str:
        return "o1_60"

    @property
    def _fetch_command(self) -> str:
        return "beambench fetch o1_60"

    def resolve(self, task: str) -> beambench.Source:
        if self.scenario is not None:
            raise beambench.BeambenchError("dataset.scenario belongs to dataset=deepmimo. Use that instead.")
        if self.origin == "deepmimo" or (self.origin == "auto" and (self.path or find(self._name))):
            return replace(self, origin="deepmimo")
        if self.path or self.receivers or self.scene > 1 or self.base_station not in (None, "BS1", "TX_1"):
            raise beambench.BeambenchError(
                "The replica has only BS1 and the main street's users, and reads no folder. "
                f"Leave those settings unset, or get the real data with `{self._fetch_command}`."
            )
        return O1Replica(**self.array_settings, fit_rows=self.fit_rows, test_rows=self.test_rows)
