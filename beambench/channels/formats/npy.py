"""NumPy's .npy, read in slabs, and .npz, of which the chosen array is loaded whole."""

import math
from functools import cache, partial
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as layout
from numpy.typing import NDArray

from beambench.channels.formats.stored import Index, Stored, check_whole, reading, slab


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is column-major, and the type."""
    numpy: Any = layout  # it has no annotations
    read = numpy.read_array_header_1_0 if numpy.read_magic(file) == (1, 0) else numpy.read_array_header_2_0
    shape, column_major, dtype = read(file)
    return shape, column_major, dtype


def arrays(path: Path) -> dict[str, Stored]:
    with path.open("rb") as file:
        shape, column_major, dtype = _header(file)
        offset = file.tell()
    missing = offset + math.prod(shape) * dtype.itemsize - path.stat().st_size
    if missing > 0 and not dtype.hasobject:
        raise EOFError(f"{missing:,} bytes are missing")

    def read(index: Index) -> NDArray[Any]:
        """Mapped afresh, so that pages which have been read do not stay in the process."""
        with reading(path):
            return np.asarray(np.memmap(path, dtype, "r", offset, shape, "F" if column_major else "C")[index])

    return {"": Stored(shape, dtype, read, slab(shape, column_major))}


def zipped_arrays(path: Path) -> dict[str, Stored]:
    @cache
    def load(name: str, numbers: int) -> NDArray[Any]:
        check_whole(path, numbers, "Save the array with numpy.save: a .npy file is read in chunks.")
        with reading(path), np.load(path, allow_pickle=False) as archive:
            return np.asarray(archive[name])

    def read(name: str, numbers: int, index: Index) -> NDArray[Any]:
        return load(name, numbers)[index]

    found = {}
    with ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as member:
                shape, column_major, dtype = _header(member)
            reader = partial(read, name, math.prod(shape))
            found[name.removesuffix(".npy")] = Stored(shape, dtype, reader, slab(shape, column_major))
    return found
