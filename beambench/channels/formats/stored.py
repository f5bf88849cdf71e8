"""An array in a file, which is read only when it is sliced."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beambench.common.errors import BeambenchError

MAX_MEMBERS = 500_000  # of one MATLAB variable, at all depths
MAX_WHOLE = 2**26  # numbers in a format that must be loaded whole: 1 GiB of complex doubles
MAX_TEXT = 2**20  # characters in a row of them that can be read
_SLAB = 2**19  # numbers read at once
_PARTS = (("real", "imag"), ("re", "im"), ("r", "i"), ("real", "imaginary"), ("i", "q"), ("inphase", "quadrature"))

Index = tuple[slice, ...]


@dataclass(frozen=True, slots=True)
class Stored:
    """This is an array in a file. Indexing it with one slice for each axis reads that part."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], NDArray[Any]]
    slab: tuple[int, ...]  # the shape of the tiles that are cheap to read
    column_major: bool = False  # whether the file's own language is MATLAB, whose first axis runs fastest
    notes: tuple[str, ...] = ()  # what the reader left out, as sentences for the user
    parts: str = ""  # "r" or "i" for each column of a real table, if its header names the real and imaginary parts
    instead: str = ""  # what the file has under this name, if that is no array of numbers

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Stored":
        return cls(array.shape, array.dtype, array.__getitem__, slab(array.shape, array.flags.f_contiguous))

    @classmethod
    def other(cls, what: str) -> "Stored":
        """Something that is listed, but holds nothing to read."""
        return cls((), np.dtype("V"), _nothing, (), instead=what)

    @classmethod
    def text(cls, read: Callable[[], str]) -> "Stored":
        return cls((1,), np.dtype(str), lambda index: np.array([read()])[index], (1,))

    def __getitem__(self, index: Index) -> NDArray[Any]:
        return self.read(index)

    def __str__(self) -> str:
        if self.instead:
            return f"({self.instead})"
        return f"{list(self.shape)} {'(pickled)' if self.dtype.hasobject else self.dtype.name}"

    def holds(self, kinds: str) -> bool:
        """Whether it has any numbers, of one of NumPy's `kinds`."""
        return self.dtype.kind in kinds and bool(self.shape) and math.prod(self.shape) > 0

    def transposed(self) -> "Stored":
        return replace(self, shape=self.shape[::-1], read=lambda index: self[index[::-1]].T, slab=self.slab[::-1])

    def with_imaginary(self, imaginary: "Stored") -> "Stored":
        return replace(self, dtype=np.dtype(complex), read=lambda index: join(self[index], imaginary[index]))

    def joined_along(self, axis: int) -> "Stored":
        """The complex array whose parts lie along `axis`, which then has length 1."""

        def with_axis(values: tuple[Any, ...], value: Any) -> tuple[Any, ...]:
            return (*values[:axis], value, *values[axis + 1 :])

        def read(index: Index) -> NDArray[Any]:
            return join(*np.split(self[with_axis(index, slice(0, 2))], 2, axis))

        shape, tile = with_axis(self.shape, 1), with_axis(self.slab, 1)
        return replace(self, shape=shape, dtype=np.dtype(complex), read=read, slab=tile)


def _nothing(index: Index) -> NDArray[Any]:
    return np.empty(0)


def by_field(name: str, array: Stored) -> Iterator[tuple[str, Stored]]:
    """Records of a real and an imaginary part are complex. Other records give an array for each field."""
    fields = array.dtype.names
    if not fields or array.dtype.hasobject:
        yield name, array
        return
    known = {field.lower().replace("_", ""): field for field in fields}
    parts = next(([known[part] for part in pair] for pair in _PARTS if known.keys() == set(pair)), [])
    types = [array.dtype[part] for part in parts]
    if len(fields) == len(parts) and all(part.base.kind in "fiu" and part.shape == types[0].shape for part in types):
        dtype = np.result_type(types[0].base, types[1].base, np.complex64)
        yield name, _picked(array, lambda records: join(records[parts[0]], records[parts[1]]), dtype, types[0].shape)
        return
    for field in fields:
        member = _picked(array, itemgetter(field), array.dtype[field].base, array.dtype[field].shape)
        yield from by_field(f"{name}.{field}" if name else field, member)


def _picked(
    array: Stored, pick: Callable[[NDArray[Any]], NDArray[Any]], dtype: np.dtype[Any], inner: tuple[int, ...]
) -> Stored:
    """What `pick` takes from each record, whose own axes `inner` come last."""
    axes = len(array.shape)

    def read(index: Index) -> NDArray[Any]:
        return pick(array[index[:axes]])[(slice(None),) * axes + index[axes:]]

    tile = slab(array.shape + inner) if inner else array.slab
    return replace(array, shape=array.shape + inner, dtype=dtype, read=read, slab=tile)


def within_limit(members: Iterator[tuple[str, Stored]]) -> dict[str, Stored]:
    """The members of a variable, or if there are too many, only that fact: it may not be the one that is wanted."""
    found = list(islice(members, MAX_MEMBERS + 1))
    return dict(found) if len(found) <= MAX_MEMBERS else {found[0][0].partition(".")[0]: too_many()}


def too_many() -> Stored:
    return Stored.other(f"past the limit of {MAX_MEMBERS:,} members: save the channels alone")


def join(real: NDArray[Any], imaginary: NDArray[Any]) -> NDArray[Any]:
    values = real.astype(np.result_type(real, imaginary, np.complex64))
    values.imag = imaginary
    return values


def slab(shape: Sequence[int], column_major: bool = False, chunk: Sequence[int] | None = None) -> tuple[int, ...]:
    """Whole chunks, joined along the axes that run fastest in the file."""
    tile = list(chunk or [1] * len(shape))
    for axis in range(len(shape)) if column_major else reversed(range(len(shape))):
        tile[axis] = max(1, min(shape[axis], tile[axis] * max(1, _SLAB // math.prod(tile))))
    return tuple(tile)


def check_whole(path: Path, numbers: int, advice: str) -> None:
    if numbers > MAX_WHOLE:
        raise BeambenchError(
            f"{path} must be loaded whole, and its {numbers:,} numbers are past the limit of {MAX_WHOLE:,}. {advice}"
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one message that names the file."""
    try:
        yield
    except (BeambenchError, PermissionError, FileNotFoundError, MemoryError):
        raise
    except Exception as error:
        raise BeambenchError(
            f"{path} is cut short, damaged or not what its name says ({error}). Copy or save it again."
        ) from error
