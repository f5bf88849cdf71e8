"""NumPy's .npy, read in slabs, and .npz, of which the chosen array is loaded whole."""

import math
import warnings
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from beambench.channels.formats.stored import Index, Stored, by_field, check_whole, reading, slab
from beambench.common.errors import BeambenchError

_LONGEST_HEADER = 2**15
_format: Any = np.lib.format  # it has no annotations


class _Header(NamedTuple):
    shape: tuple[int, ...]
    column_major: bool
    dtype: np.dtype[Any]
    length: int  # in bytes

    @classmethod
    def of(cls, file: IO[bytes], size: int) -> "_Header":
        start = BytesIO(file.read(_LONGEST_HEADER))  # from the file, NumPy would reserve whatever length is claimed
        read = _format.read_array_header_1_0 if _format.read_magic(start) == (1, 0) else _format.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # about Python 2's spelling
            shape, column_major, dtype = read(start, max_header_size=_LONGEST_HEADER)
        if min(shape, default=0) < 0:
            raise ValueError(f"its shape is {shape}")
        missing = start.tell() + math.prod(shape) * dtype.itemsize - size
        if missing > 0 and not dtype.hasobject:
            raise EOFError(f"{missing:,} bytes are missing")
        return cls(shape, column_major, dtype, start.tell())

    def refuse_pickles(self) -> None:
        if self.dtype.hasobject:
            raise BeambenchError("Pickled objects are not loaded, since that could run any code.")


def arrays(path: Path) -> dict[str, Stored]:
    with path.open("rb") as file:
        header = _Header.of(file, path.stat().st_size)

    def read(index: Index) -> NDArray[Any]:
        """Mapped afresh and copied, so that neither the pages nor the open file stay in the process."""
        header.refuse_pickles()
        order: Literal["F", "C"] = "F" if header.column_major else "C"
        with reading(path):
            return np.array(np.memmap(path, header.dtype, "r", header.length, header.shape, order)[index])

    return dict(by_field("", Stored(header.shape, header.dtype, read, slab(header.shape, header.column_major))))


def zipped_arrays(path: Path) -> dict[str, Stored]:
    found: dict[str, Stored] = {}
    with path.open("rb") as file:
        archive = ZipFile(file)
        for member in archive.infolist():
            if member.filename.endswith(".npy") and not member.filename.startswith("__MACOSX/"):
                found.update(by_field(member.filename.removesuffix(".npy"), _zipped(path, archive, member)))
    return found


def _zipped(path: Path, archive: ZipFile, member: ZipInfo) -> Stored:
    try:
        with archive.open(member) as file:
            header = _Header.of(file, member.file_size)
    except Exception as error:  # it may not be the one that is wanted
        return Stored.other(f"unreadable: {'it needs a password' if member.flag_bits & 1 else error}")

    @cache
    def load() -> NDArray[Any]:
        header.refuse_pickles()
        numbers = math.prod(header.shape) * math.ceil(header.dtype.itemsize / 16)  # a record may hold many
        check_whole(path, numbers, "Save the array with numpy.save: a .npy file is read in chunks.")
        # A new ZipFile would read the list of members again for each of them.
        with reading(path), path.open("rb") as archive.fp, archive.open(member) as file:
            return np.asarray(_format.read_array(file, allow_pickle=False, max_header_size=_LONGEST_HEADER))

    return Stored(header.shape, header.dtype, lambda index: load()[index], slab(header.shape, header.column_major))
