"""An empty room, traced by beambench."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import avg_pool2d

import beambench
from beambench_channels.site import Grid, Rows, Site
from beambench_channels.tracer import Plane, material, trace

# Metres. The access point hangs on the wall at x = 0, and the users' rows run parallel to that wall.
_DEPTH, _WIDTH, _HEIGHT = 10.0, 11.0, 3.0
_ACCESS_POINT = (0.1, 5.5, 2.0)
_USERS = Grid(first=(0.5, 0.5, 1.0), along=(0, 0.1, 0), across=(0.1, 0, 0), rows=91, columns=101)
_REFLECTIONS = 3
_NEIGHBOURS = 5  # positions each way, over which a local mean is taken: a square of 1 m


@dataclass
class Room(Site):
    """Simulated: an empty 10 x 11 x 3 m room with an access point on a wall, traced by beambench."""

    version = 2

    test_rows: Rows | None = (78, 91)  # farthest from the access point
    carrier_ghz: Annotated[float, Field(ge=1, le=100)] = 2.4  # where the materials' figures hold
    walls: Literal["concrete", "plasterboard", "wood", "glass"] = "concrete"

    def describe(self) -> beambench.Description:
        return replace(super().describe(), notes=("room is simulated by beambench's own ray tracer.",))

    @property
    def carrier_hz(self) -> float:
        return self.carrier_ghz * 1e9

    @property
    def planes(self) -> list[Plane]:
        walls = [(axis, position, self.walls) for axis, size in enumerate((_DEPTH, _WIDTH)) for position in (0, size)]
        faces = [*walls, (2, 0, "concrete"), (2, _HEIGHT, "ceiling_board")]
        return [Plane(axis, position, *material(name, self.carrier_ghz)) for axis, position, name in faces]

    def survey(self) -> tuple[Tensor, Tensor]:
        return _USERS.survey()

    @cached_property
    def _rays(self) -> beambench.Rays:
        """To every position: they are fewer than the users that a run draws."""
        users = _USERS.coordinates(torch.arange(_USERS.rows * _USERS.columns))
        return trace(self.planes, _ACCESS_POINT, users, self.carrier_hz, _REFLECTIONS)

    def rays_to(self, positions: Tensor) -> beambench.Rays:
        return beambench.Rays(*(part[positions] for part in self._rays))

    @cached_property
    def _local_mean_power(self) -> Tensor:
        """[position]. It is not the rays' total power, since the wall behind the array reflects them in step."""
        power = beambench.abs2(self.strongest(self._rays).gain.sum(-1)).view(1, _USERS.rows, _USERS.columns)
        return avg_pool2d(power, 2 * _NEIGHBOURS + 1, 1, _NEIGHBOURS, count_include_pad=False).flatten()

    def draw(self, request: beambench.Request) -> beambench.Channels:
        return super().draw(request)._replace(gain=self._local_mean_power[self.positions(request)])
