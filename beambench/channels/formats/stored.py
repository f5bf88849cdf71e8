"""An array in a file, which is read only when it is sliced."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beambench.common.errors import BeambenchError

MAX_WHOLE = 2**26  # numbers in a format that must be loaded whole: 1 GiB of complex doubles
_SLAB = 2**19  # numbers read at once

Index = tuple[slice, ...]


@dataclass(frozen=True)
class Stored:
    """This is an array in a file. Indexing it with one slice for each axis reads that part."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], NDArray[Any]]
    slab: tuple[int, ...]  # the shape of the tiles that are cheap to read
    column_major: bool = False  # whether the file's own language is MATLAB, whose first axis runs fastest
    notes: tuple[str, ...] = ()  # what the reader left out, as sentences for the user

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Stored":
        return cls(array.shape, array.dtype, array.__getitem__, slab(array.shape, array.flags.f_contiguous))

    def __getitem__(self, index: Index) -> NDArray[Any]:
        return self.read(index)

    def __str__(self) -> str:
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
