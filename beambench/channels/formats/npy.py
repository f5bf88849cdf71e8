"""NumPy's .npy, read in slabs, and .npz, of which the chosen array is loaded whole."""

import math
from functools import cache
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
    with ZipFile(path) as archive:
        members = [member for member in archive.namelist() if member.endswith(".npy")]
        return {member.removesuffix(".npy"): _zipped(path, archive, member) for member in members}


def _zipped(path: Path, archive: ZipFile, member: str) -> Stored:
    with archive.open(member) as file:
        shape, column_major, dtype = _header(file)

    @cache
    def load() -> NDArray[Any]:
        check_whole(path, math.prod(shape), "Save the array with numpy.save: a .npy file is read in chunks.")
        with reading(path), np.load(path, allow_pickle=False) as arrays:
            return np.asarray(arrays[member])

    return Stored(shape, dtype, lambda index: load()[index], slab(shape, column_major))
