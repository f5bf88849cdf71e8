"""Reads parts of an array that may not fit in memory, a slab at a time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from beambench.common.errors import BeambenchError

AxisName = Literal["episode", "slot", "subcarrier", "user", "user_antenna", "antenna"]
"""The name of one of a channel's six axes, which stand in this order: episode, slot, subcarrier, user, user_antenna,
antenna."""

AXES: tuple[AxisName, ...] = get_args(AxisName)

Rows = NDArray[np.intp]  # each is episode · slots + slot
_Pieces = Iterator[tuple[tuple[Any, ...], NDArray[Any]]]  # values, each with its index into the whole selection
_SCAN = 2**20  # channels whose presence is checked at once


class Sliceable(Protocol):
    """A NumPy array, or one on disk. An attribute `slab` gives the shape of the tiles that are cheap to read."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: tuple[slice, ...], /) -> NDArray[Any]: ...


class Slabs:
    """An array seen as [row, subcarrier, user, user_antenna, antenna]. An axis named None has length 1.

    `spans` are the ranges wanted of the four axes after the row.
    """

    def __init__(self, array: Sliceable, axes: Sequence[AxisName | None]) -> None:
        self._array, self._axes = array, axes
        self.length = self._by_name(array.shape)
        self.rows = self.length["episode"] * self.length["slot"]
        self._slab = self._by_name(getattr(array, "slab", array.shape))

    def _by_name(self, shape: Sequence[int]) -> dict[AxisName, int]:
        named = dict(zip(self._axes, shape, strict=True))
        return {axis: named.get(axis, 1) for axis in AXES}

    def nonzero(self, subcarrier: int) -> Rows:
        """The rows in which every user's first antenna has a channel on that subcarrier."""
        users, found = self.length["user"], []
        spans = range(subcarrier, subcarrier + 1), range(users), range(1), range(self.length["antenna"])
        for rows in np.array_split(np.arange(self.rows), min(self.rows, self.rows * users // _SCAN + 1)):
            reached = np.zeros((len(rows), users), bool)
            for (group, _, some_users, *_), piece in self._pieces(rows, *spans):
                reached[group, some_users] |= piece.any((1, 3, 4))
            found.append(rows[reached.all(1)])
        return np.concatenate(found)

    def values(self, rows: Rows, *spans: range) -> NDArray[np.complex128]:
        """[*rows.shape, subcarrier, user, user_antenna, antenna]"""
        distinct, inverse = np.unique(rows, return_inverse=True)
        values = np.empty((len(distinct), *map(len, spans)), np.complex128)
        for place, piece in self._finite(distinct, *spans):
            values[place] = piece
        return values[inverse.reshape(rows.shape)]

    def power(self, rows: Rows, *spans: range) -> NDArray[np.float64]:
        """The mean over subcarriers and both ends' antennas: [*rows.shape, user]."""
        distinct, inverse = np.unique(rows, return_inverse=True)
        subcarriers, users, user_antennas, antennas = map(len, spans)
        energy = np.zeros((len(distinct), users))
        for (group, _, some_users, *_), piece in self._finite(distinct, *spans):
            energy[group, some_users] += sum(np.square(x, dtype=float).sum((1, 3, 4)) for x in (piece.real, piece.imag))
        return energy[inverse.reshape(rows.shape)] / (subcarriers * user_antennas * antennas)

    def _finite(self, rows: Rows, *spans: range) -> _Pieces:
        for place, piece in self._pieces(rows, *spans):
            if not np.isfinite(piece).all():
                row, *within = np.argwhere(~np.isfinite(piece))[0]
                index = [*divmod(rows[place[0][row]], self.length["slot"])]
                index += [span[part][at] for span, part, at in zip(spans, place[1:], within, strict=True)]
                where = [f"{axis} {at + 1}" for (axis, n), at in zip(self.length.items(), index, strict=True) if n > 1]
                raise BeambenchError(
                    f"The dataset holds NaN or infinity at {', '.join(where)} (counting from 1). "
                    "Remove that channel, or set all of it to zero to have it dropped."
                )
            yield place, piece

    def _pieces(self, rows: Rows, *spans: range) -> _Pieces:
        """The selection a slab at a time, so that no slab is read twice."""
        episode, slot = np.divmod(rows, self.length["slot"])
        slab = episode // self._slab["episode"] * self.length["slot"] + slot // self._slab["slot"]
        order = slab.argsort(kind="stable")
        cuts = [_cut(span, self._slab[axis]) for axis, span in zip(AXES[2:], spans, strict=True)]
        for group in np.split(order, np.flatnonzero(np.diff(slab[order])) + 1):
            bounds = [slice(index[group].min(), index[group].max() + 1) for index in (episode, slot)]
            within = episode[group] - bounds[0].start, slot[group] - bounds[1].start
            for box in itertools.product(*cuts):
                place = (slice(p.start - span.start, p.stop - span.start) for p, span in zip(box, spans, strict=True))
                yield (group, *place), self._read(*bounds, *box)[within]

    def _read(self, *box: slice) -> NDArray[Any]:
        """Takes and gives all of AXES, in that order."""
        parts: dict[AxisName | None, slice] = dict(zip(AXES, box, strict=True))
        values = self._array[tuple(parts.get(axis, slice(0, 1)) for axis in self._axes)]
        order = [self._axes.index(axis) for axis in AXES if axis in self._axes]
        order += [index for index, axis in enumerate(self._axes) if axis is None]
        return values.transpose(order).reshape([part.stop - part.start for part in box])


def _cut(span: range, size: int) -> list[slice]:
    edges = [span.start, *range((span.start // size + 1) * size, span.stop, size), span.stop]
    return [slice(*pair) for pair in itertools.pairwise(edges)]
