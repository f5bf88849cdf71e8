"""NumPy's .npy and .npz, read in slabs."""

import math
import warnings
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as layout
from numpy.typing import NDArray

from beambench.channels.formats.stored import Index, Stored, by_field, reading, slab
from beambench.channels.formats.unpacked import BLOCK, unpacked
from beambench.common.errors import BeambenchError

MAX_UNPACKED = 2**32  # bytes of one array of a .npz
_LONGEST_HEADER = 2**15


class _Header(NamedTuple):
    shape: tuple[int, ...]
    column_major: bool
    dtype: np.dtype[Any]
    length: int  # in bytes

    @classmethod
    def of(cls, file: IO[bytes], size: int) -> "_Header":
        numpy: Any = layout  # it has no annotations
        start = BytesIO(file.read(_LONGEST_HEADER))  # from the file, NumPy would reserve whatever length is claimed
        read = numpy.read_array_header_1_0 if numpy.read_magic(start) == (1, 0) else numpy.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # about Python 2's spelling
            shape, column_major, dtype = read(start, max_header_size=_LONGEST_HEADER)
        if min(shape, default=0) < 0:
            raise ValueError(f"its shape is {shape}")
        missing = start.tell() + math.prod(shape) * dtype.itemsize - size
        if missing > 0 and not dtype.hasobject:
            raise EOFError(f"{missing:,} bytes are missing")
        return cls(shape, column_major, dtype, start.tell())

    def read(self, file: Path | IO[bytes], start: int, index: Index) -> NDArray[Any]:
        """Mapped afresh and copied, so that neither the pages nor the open file stay in the process."""
        if self.dtype.hasobject:
            raise BeambenchError("Pickled objects are not loaded, since that could run any code.")
        mapped = np.memmap(file, self.dtype, "r", start + self.length, self.shape, "F" if self.column_major else "C")
        return np.array(mapped[index])


def arrays(path: Path) -> dict[str, Stored]:
    with path.open("rb") as file:
        header = _Header.of(file, path.stat().st_size)

    def read(index: Index) -> NDArray[Any]:
        with reading(path):
            return header.read(path, 0, index)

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

    def blocks() -> Iterator[bytes]:
        # A new ZipFile would read the list of members again for each of them.
        with path.open("rb") as archive.fp, archive.open(member) as file:
            yield from iter(lambda: file.read(BLOCK), b"")
            if file.tell() < member.file_size:
                raise EOFError(f"{member.filename} ends early")

    def read(index: Index) -> NDArray[Any]:
        if member.file_size > MAX_UNPACKED:
            raise BeambenchError(
                f"{member.filename} in {path} is past the limit of 4 GiB for an array of a .npz. "
                "Unzip it, or save it with numpy.save."
            )
        with reading(path), unpacked(path, (member.filename, member.CRC), blocks) as (file, start):
            return header.read(file, start, index)

    return Stored(header.shape, header.dtype, read, slab(header.shape, header.column_major))
