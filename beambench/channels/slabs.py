"""Reads parts of an array that may not fit in memory, a slab at a time."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from beambench.channels.formats.stored import slab

AxisName = Literal["episode", "slot", "subcarrier", "user", "user_antenna", "antenna"]
"""The name of one of a channel's six axes, which stand in this order: episode, slot, subcarrier, user, user_antenna,
antenna."""

AXES: tuple[AxisName, ...] = get_args(AxisName)

Rows = NDArray[np.intp]  # each is episode · slots + slot
Span = range | Rows  # ascending indices along an axis. Only those of subcarriers may have gaps
Test = Callable[[NDArray[Any]], NDArray[np.bool_]]
_Pieces = Iterator[tuple[tuple[Any, ...], NDArray[Any]]]  # values, each with its index into the whole selection
_SCAN = 2**20  # channels whose presence is checked at once


class Sliceable(Protocol):
    """A NumPy array, or one on disk. An attribute `slab` gives the shape of the tiles that are cheap to read."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: tuple[slice, ...], /) -> NDArray[Any]: ...


class Survey(NamedTuple):
    """A hole is a user whose first entry on a subcarrier is no channel. Only a row with holes can lack a user."""

    power: NDArray[np.float64]  # [subcarrier]: the mean of the finite entries
    blank: NDArray[np.bool_]  # [subcarrier, user]: a hole in every row
    holed: Rows  # those that have other holes too


class Slabs:
    """An array seen as [row, subcarrier, user, user_antenna, antenna]. An axis named None has length 1.

    `spans` are the indices wanted of the four axes after the row.
    """

    def __init__(self, array: Sliceable, axes: Sequence[AxisName | None]) -> None:
        self._array, self._axes = array, axes
        self.length = self._by_name(array.shape)
        self.rows = self.length["episode"] * self.length["slot"]
        is_column_major = isinstance(array, np.ndarray) and np.isfortran(array)
        self._slab = self._by_name(getattr(array, "slab", None) or slab(array.shape, is_column_major))

    def _by_name(self, shape: Sequence[int]) -> dict[AxisName, int]:
        named = dict(zip(self._axes, shape, strict=True))
        return {axis: named.get(axis, 1) for axis in AXES}

    def survey(self, *spans: Span) -> Survey:
        """One pass over all rows."""
        subcarriers, users = len(spans[0]), len(spans[1])
        energy, entries = np.zeros((2, subcarriers))
        holes, holes_by_row = np.zeros((subcarriers, users), int), np.zeros(self.rows, np.int32)
        for start in range(0, self.rows, _SCAN):
            rows = np.arange(start, min(start + _SCAN, self.rows))
            for (group, carriers, some_users, user_antennas, antennas), piece in self._pieces(rows, *spans):
                more_energy, more_entries = _energy(piece, (0, 2, 3, 4))
                energy[carriers] += more_energy
                entries[carriers] += more_entries
                if user_antennas.start == antennas.start == 0:
                    hole = ~is_channel(piece[..., 0, 0])
                    holes[carriers, some_users] += hole.sum(0)
                    holes_by_row[start + group] += hole.sum((1, 2))
        blank = holes == self.rows
        return Survey(energy / np.maximum(entries, 1), blank, np.flatnonzero(holes_by_row > blank.sum()))

    def each_user_has(self, test: Test, rows: Rows, *spans: Span) -> NDArray[np.bool_]:
        """For each row, whether every user has an entry that passes the test."""
        users, found = len(spans[1]), np.zeros(len(rows), bool)
        step = max(_SCAN // users, 1)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            passed = np.zeros((len(some), users), bool)
            for (group, _, some_users, *_), piece in self._pieces(some, *spans):
                passed[group, some_users] |= test(piece).any((1, 3, 4))
            found[start : start + step] = passed.all(1)
        return found

    def values(self, rows: Rows, *spans: Span) -> NDArray[np.complex128]:
        """[*rows.shape, subcarrier, user, user_antenna, antenna]"""
        distinct, inverse = np.unique(rows, return_inverse=True)
        values = np.empty((len(distinct), *map(len, spans)), np.complex128)
        for place, piece in self._pieces(distinct, *spans):
            values[place] = piece
        return values[inverse.reshape(rows.shape)]

    def power(self, rows: Rows, *spans: Span) -> NDArray[np.float64]:
        """The mean of the finite entries over subcarriers and both ends' antennas: [*rows.shape, user]."""
        distinct, inverse = np.unique(rows, return_inverse=True)
        energy, entries = np.zeros((2, len(distinct), len(spans[1])))
        for (group, _, some_users, *_), piece in self._pieces(distinct, *spans):
            more_energy, more_entries = _energy(piece, (1, 3, 4))
            energy[group, some_users] += more_energy
            entries[group, some_users] += more_entries
        power: NDArray[np.float64] = energy / np.maximum(entries, 1)
        return power[inverse.reshape(rows.shape)]

    def _pieces(self, rows: Rows, *spans: Span) -> _Pieces:
        """The selection a slab at a time, so that no slab is read twice."""
        episode, slot = np.divmod(rows, self.length["slot"])
        tile = episode // self._slab["episode"] * self.length["slot"] + slot // self._slab["slot"]
        order = tile.argsort(kind="stable")
        cuts = [_cut(span, self._slab[axis]) for axis, span in zip(AXES[2:], spans, strict=True)]
        for group in np.split(order, np.flatnonzero(np.diff(tile[order])) + 1):
            bounds = [slice(index[group].min(), index[group].max() + 1) for index in (episode, slot)]
            within = episode[group] - bounds[0].start, slot[group] - bounds[1].start
            for place in itertools.product(*cuts):
                wanted = [span[part] for span, part in zip(spans, place, strict=True)]
                piece = self._read(*bounds, *(slice(some[0], some[-1] + 1) for some in wanted))[within]
                if piece.shape[1] > len(wanted[0]):
                    piece = piece[:, np.subtract(wanted[0], wanted[0][0])]
                yield (group, *place), piece

    def _read(self, *box: slice) -> NDArray[Any]:
        """Takes and gives all of AXES, in that order."""
        parts: dict[AxisName | None, slice] = dict(zip(AXES, box, strict=True))
        values = self._array[tuple(parts.get(axis, slice(0, 1)) for axis in self._axes)]
        order = [self._axes.index(axis) for axis in AXES if axis in self._axes]
        order += [index for index, axis in enumerate(self._axes) if axis is None]
        return values.transpose(order).reshape([part.stop - part.start for part in box])


def is_channel(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Zero and NaN both stand for a channel that is missing."""
    return np.asarray((values != 0) & ~np.isnan(values))


def _energy(piece: NDArray[Any], axes: tuple[int, ...]) -> tuple[Any, Any]:
    """The sum of the finite entries' squares, and their number."""
    finite, entries = np.isfinite(piece), math.prod(piece.shape[axis] for axis in axes)
    if not finite.all():
        piece, entries = np.where(finite, piece, 0), finite.sum(axes)
    with np.errstate(over="ignore"):  # a filler may be the largest number that there is
        return sum(np.square(part, dtype=float).sum(axes) for part in (piece.real, piece.imag)), entries


def _cut(span: Span, size: int) -> list[slice]:
    """The parts of the span that each lie in one slab."""
    edges = {bisect.bisect_left(span, edge) for edge in range(span[0] // size * size, span[-1] + 1, size)}
    return [slice(*pair) for pair in itertools.pairwise([*sorted(edges), len(span)])]
