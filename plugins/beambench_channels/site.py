"""Sources whose users stand at a fixed set of positions, split by region."""

import copy
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor

import beambench

Rows = tuple[PositiveInt, PositiveInt]  # the first and the last, counting from 1
Point = tuple[float, float, float]  # metres

_TEST_SHARE, _VALIDATION_SHARE = 0.15, 0.2


class Grid(NamedTuple):
    """Positions counted row by row, all of which a path reaches."""

    first: Point
    along: Point  # the step within a row
    across: Point  # the step from one row to the next
    rows: int
    columns: int

    def survey(self) -> tuple[Tensor, Tensor]:
        rows = torch.arange(self.rows * self.columns) // self.columns + 1
        return rows, torch.ones_like(rows, dtype=torch.bool)

    def coordinates(self, positions: Tensor) -> Tensor:
        """[...] -> [..., 3]"""
        first, along, across = torch.tensor([self.first, self.along, self.across], dtype=torch.float64).unbind()
        return first + positions[..., None] % self.columns * along + positions[..., None] // self.columns * across


@dataclass
class Site(beambench.RaySource):
    """Rows that are left unset are all the others. With neither set, the last 15 % of the users are the test."""

    fit_rows: Rows | None = None
    test_rows: Rows | None = None
    grouping: Literal["random", "consecutive"] = "random"  # an episode's users: from anywhere, or neighbours in a row
    max_paths: PositiveInt | None = None  # each user keeps this many of its strongest; None: all

    def __post_init__(self) -> None:
        for name, rows in self._rows.items():
            if rows and rows[0] > rows[1]:
                raise beambench.BeambenchError(f"dataset.{name} is [first,last]: write [{rows[1]},{rows[0]}].")
        fit, test = self.fit_rows, self.test_rows
        if fit and test and max(fit[0], test[0]) <= min(fit[1], test[1]):
            raise beambench.BeambenchError(
                f"dataset.fit_rows={list(fit)} overlaps dataset.test_rows={list(test)}. Set both, apart."
            )

    @abstractmethod
    def survey(self) -> tuple[Tensor, Tensor]:
        """Each position's row, counting from 1, and whether any path reaches it. Both are [position]."""

    @abstractmethod
    def rays_to(self, positions: Tensor) -> beambench.Rays:
        """The rays to these positions [episode, user] only."""

    @property
    def _rows(self) -> dict[str, Rows | None]:
        return {"fit_rows": self.fit_rows, "test_rows": self.test_rows}

    @property
    def layout(self) -> dict[str, Any]:
        """This class's part of a board's identity. A new setting enters it by itself, once it is changed."""
        always = {name: rows and list(rows) for name, rows in self._rows.items()}
        return self.array_settings | always | self.changed_settings(Site)

    @cached_property
    def _regions(self) -> tuple[Tensor, Tensor]:
        """The positions to fit on, and those to test on, in the grid's order."""
        row, reached = self.survey()
        for name, rows in self._rows.items():
            if rows and rows[1] > row.max():
                raise beambench.BeambenchError(f"dataset.{name} is out of range: the rows are 1 to {int(row.max())}.")
        fit, test = (rows and (row >= rows[0]) & (row <= rows[1]) for rows in self._rows.values())
        if test is None:
            test = reached.cumsum(0) > (1 - _TEST_SHARE) * reached.sum() if fit is None else ~fit
        fit = ~test if fit is None else fit
        if not (test & reached).any():
            raise beambench.BeambenchError(
                "No path reaches any test user. Choose other dataset.test_rows or another dataset.base_station."
            )
        return torch.nonzero(fit & reached)[:, 0], torch.nonzero(test & reached)[:, 0]

    def fold(self, index: int, count: int) -> beambench.Source:
        """The rows to fit and to test on are cut into `count` regions."""
        regions = list(torch.cat(self._regions).sort().values.tensor_split(count))
        test, folded = regions.pop(index), copy.copy(self)
        folded._regions = torch.cat(regions), test
        return folded

    def _groups(self, split: beambench.Split, users: int) -> Tensor:
        """A split's positions as they are drawn, singly or `users` at a time: [group, member].

        No two groups share a position, so splits and blocks that hold other groups share none either.
        """
        members = users if self.grouping == "consecutive" else 1
        fitted, tested = (region[: len(region) // members * members].view(-1, members) for region in self._regions)
        if split == "test":
            return tested
        order, held_out = beambench.shuffled(len(fitted)), round(_VALIDATION_SHARE * len(fitted))
        return fitted[order[:held_out] if split == "validation" else order[held_out:]]

    def supply(self, split: beambench.Split, sizes: beambench.Sizes) -> beambench.Supply:
        return beambench.Supply(positions=self._groups(split, sizes.users).numel())

    def positions(self, request: beambench.Request) -> Tensor:
        """Where the requested episodes' users stand: [episode, user]."""
        groups = self._groups(request.split, request.sizes.users)
        count, members = groups.shape
        picked = replace(request, sizes=replace(request.sizes, users=request.sizes.users // members)).pick(count)
        return groups[picked].flatten(1)

    def rays(self, request: beambench.Request) -> beambench.Rays:
        return self.strongest(self.rays_to(self.positions(request)))

    def strongest(self, rays: beambench.Rays) -> beambench.Rays:
        if self.max_paths is None:
            return rays
        strongest = rays.gain.abs().argsort(dim=-1, descending=True, stable=True)[..., : self.max_paths]
        return beambench.Rays(*(part.gather(-1, strongest) for part in rays))
