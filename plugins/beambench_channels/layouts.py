"""Rearranges arrays that stay on disk: each result reads only what a slice of it needs."""

import bisect
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import beambench
from beambench.channels import Stored

T = TypeVar("T")
Index = tuple[slice, ...]

_AT_ONCE = 2**21  # numbers in memory for one read
_PATHS_AT_ONCE = 256


def stacked(member: Callable[[int], Stored], count: int, dtype: np.dtype[Any]) -> Stored:
    """Members of one shape, along a new first axis."""
    first = member(0)

    def read(index: Index) -> NDArray[Any]:
        return np.stack([member(number)[index[1:]] for number in range(count)[index[0]]], dtype=dtype)

    return replace(first, shape=(count, *first.shape), dtype=dtype, read=read, slab=(1, *first.slab))


def concatenated(parts: Sequence[Stored], axis: int) -> Stored:
    edges = [0, *itertools.accumulate(part.shape[axis] for part in parts)]

    def read(index: Index) -> NDArray[Any]:
        start, stop, _ = index[axis].indices(edges[-1])
        pieces = []
        for number in range(bisect.bisect(edges, start) - 1, bisect.bisect_left(edges, stop)):
            begin, end = edges[number : number + 2]
            pieces.append(parts[number][_with(index, axis, slice(max(start - begin, 0), min(stop, end) - begin))])
        return np.concatenate(pieces, axis)

    return replace(parts[0], shape=_with(parts[0].shape, axis, edges[-1]), read=read)


def fft_shifted(array: Stored, axis: int) -> Stored:
    """From the carrier, the upper half and then the lower half, to rising frequency."""
    length = array.shape[axis]

    def part(start: int, stop: int) -> Stored:
        def read(index: Index) -> NDArray[Any]:
            return array[_with(index, axis, slice(index[axis].start + start, index[axis].stop + start))]

        return replace(array, shape=_with(array.shape, axis, stop - start), read=read)

    return concatenated([part((length + 1) // 2, length), part(0, (length + 1) // 2)], axis)


def as_complex(array: Stored) -> Stored:
    return replace(array, dtype=np.dtype(complex), read=lambda index: array[index].astype(complex))


def reshaped(array: Stored, shape: tuple[int, ...]) -> Stored:
    """As `reshape` does it in the file's own language."""
    if array.column_major:
        return _reshaped(array.transposed(), shape[::-1]).transposed()
    return _reshaped(array, shape)


def unfolds(array: Stored, shape: tuple[int, ...]) -> bool:
    """Whether `reshaped` would only divide and join axes. From [12,10] to [15,8], it would cut across the lines."""
    order = 1 if array.column_major else -1
    strides = {size for axes in (array.shape, shape) for size in itertools.accumulate(axes[::order], operator.mul)}
    return all(longer % shorter == 0 for shorter, longer in itertools.pairwise(sorted(strides)))


def merged(array: Stored, outer: int, inner: int) -> Stored:
    """Two axes as one, in the place of the earlier, `outer`. In any language, `inner` runs fastest."""
    order = [axis for axis in range(len(array.shape)) if axis != inner]
    order.insert(outer + 1, inner)

    def read(index: Index) -> NDArray[Any]:
        return array[tuple(index[order.index(axis)] for axis in sorted(order))].transpose(order)

    shape, slab = (tuple(lengths[axis] for axis in order) for lengths in (array.shape, array.slab))
    adjacent = replace(array, shape=shape, read=read, slab=slab)
    return _reshaped(adjacent, (*shape[:outer], shape[outer] * shape[outer + 1], *shape[outer + 2 :]))


def _reshaped(array: Stored, shape: tuple[int, ...]) -> Stored:
    """The last axis runs fastest."""
    groups = _groups(array.shape, shape)

    def read(index: Index) -> NDArray[Any]:
        wanted = [range(length)[part] for length, part in zip(shape, index, strict=True)]
        box: list[slice] = []  # the least of the old array that holds what is wanted
        picks = []  # for each group, where that lies in the box
        for old, new in groups:
            grid = np.ix_(*(np.arange(span.start, span.stop) for span in wanted[new]))
            places = np.unravel_index(np.ravel(np.ravel_multi_index(grid, shape[new])), array.shape[old])
            box += [slice(int(place.min()), int(place.max()) + 1) for place in places]
            picks.append(np.ravel_multi_index([place - place.min() for place in places], _lengths(box[old])))
        if math.prod(_lengths(box)) > max(_AT_ONCE, 2 * math.prod(map(len, wanted))):
            axis, span = next((axis, span) for axis, span in enumerate(wanted) if len(span) > 1)
            halves = itertools.pairwise((span.start, span[len(span) // 2], span.stop))
            return np.concatenate([read(_with(index, axis, slice(*half))) for half in halves], axis)
        values = array[tuple(box)].reshape([math.prod(_lengths(box[old])) for old, _ in groups])
        for axis, pick in enumerate(picks):
            if len(pick) < values.shape[axis]:
                values = values.take(pick, axis)
        return values.reshape([len(span) for span in wanted])

    slab = list(shape)
    for old, new in groups:
        room = math.prod(array.slab[old])
        for axis in reversed(range(new.start, new.stop)):
            slab[axis] = max(1, min(shape[axis], room))
            room //= slab[axis]
    return replace(array, shape=shape, read=read, slab=tuple(slab))


def _groups(old: Sequence[int], new: Sequence[int]) -> list[tuple[slice, slice]]:
    """Pairs of runs of axes that hold the same numbers: [40,16] and [40,8,2] pair 40 with 40, and 16 with 8 and 2."""
    old_ends, new_ends = (
        {size: end for end, size in enumerate(itertools.accumulate(shape, operator.mul), 1)} for shape in (old, new)
    )
    ends = [(0, 0), *((old_ends[size], new_ends[size]) for size in old_ends if size in new_ends)]
    return [(slice(start[0], stop[0]), slice(start[1], stop[1])) for start, stop in itertools.pairwise(ends)]


def spread(array: Stored, axes: Sequence[int], shape: tuple[int, ...]) -> Stored:
    """The array as those axes of `shape`. A slice of it has length 1 along the others, and so broadcasts."""

    def read(index: Index) -> NDArray[Any]:
        values = array[tuple(index[axis] for axis in axes)]
        return np.moveaxis(np.expand_dims(values, tuple(range(len(axes), len(shape)))), range(len(axes)), axes)

    return replace(array, shape=shape, read=read)


def summed(gains: Stored, axis: int, delays: Stored | None = None, offsets_hz: Sequence[float] = (0,)) -> Stored:
    """Σ gain·exp(-j2π·offset·delay) over the paths along `axis`, which then counts the offsets from the carrier."""
    paths, offsets = gains.shape[axis], np.array(offsets_hz, float)

    def some_paths(index: Index, hz: NDArray[Any]) -> NDArray[Any]:
        gain = np.moveaxis(gains[index], axis, -1)
        gain = np.where(np.isnan(gain) & (np.arange(paths)[index[axis]] > 0), 0, gain)  # NaN pads a list of paths
        if delays is None:
            return np.asarray(gain.sum(-1, complex, keepdims=True))
        delay = np.moveaxis(delays[index], axis, -1).astype(float)
        padding = ~(abs(delay) <= 1)
        if (wrong := padding & (abs(gain) > 0)).any():
            raise beambench.BeambenchError(
                f"A path has a delay of {np.broadcast_to(delay, wrong.shape)[wrong][0]:g}. "
                "Save dataset.delays in seconds, each of them at most 1."
            )
        turns = np.exp(-2j * np.pi * np.where(padding, 0, delay)[..., None] * hz)
        return np.asarray((gain[..., None, :] @ turns)[..., 0, :])

    def read(index: Index) -> NDArray[Any]:
        runs = (slice(start, min(start + _PATHS_AT_ONCE, paths)) for start in range(0, paths, _PATHS_AT_ONCE))
        total = sum(some_paths(_with(index, axis, run), offsets[index[axis]]) for run in runs)
        return np.moveaxis(np.asarray(total), -1, axis)

    slab = list(_with(gains.slab, axis, 1))
    while math.prod(slab) * min(paths, _PATHS_AT_ONCE) * len(offsets) > _AT_ONCE:
        slab[slab.index(max(slab))] = (max(slab) + 1) // 2
    shape, tile = (_with(tuple(lengths), axis, len(offsets)) for lengths in (gains.shape, slab))
    return replace(gains, shape=shape, dtype=np.dtype(complex), read=read, slab=tile)


def _with(values: tuple[T, ...], axis: int, value: T) -> tuple[T, ...]:
    return (*values[:axis], value, *values[axis + 1 :])


def _lengths(box: Sequence[slice]) -> list[int]:
    return [part.stop - part.start for part in box]
