"""MATLAB's files from v5 to v7: nested elements, each a type, a size and its bytes, as in "MAT-File Format".

SciPy cannot list a file that holds an object, nor the members of a cell without loading them all.
"""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from beambench.channels.formats import stored
from beambench.channels.formats.stored import Index, Stored, reading, slab
from beambench.channels.formats.unpacked import BLOCK, unpacked

_MATRIX, _COMPRESSED = 14, 15  # types of element
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_ENCODINGS = {4: "utf-16", 16: "utf-8", 17: "utf-16", 18: "utf-32"}
_CELL, _STRUCT, _CHAR, _OPAQUE = 1, 2, 4, 17  # classes of array
_NUMERIC = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 6))
_OTHERS = {_CELL: "cell", _STRUCT: "struct", 3: "object", _CHAR: "char", 5: "sparse", 16: "function_handle"}
_LOGICAL, _COMPLEX = 0x200, 0x800  # flags beside the class


@dataclass(frozen=True)
class _Variable:
    """An outermost element. Positions count from the start of its tag, once it is unpacked."""

    path: Path
    order: str  # of the bytes
    start: int
    end: int
    checksum: bytes | None  # if it is compressed

    def blocks(self, size: int = BLOCK) -> Iterator[bytes]:
        inflater = zlib.decompressobj()
        with self.path.open("rb") as file:
            file.seek(self.start)
            while packed := file.read(min(size, self.end - file.tell())):
                if self.checksum is None:
                    yield packed
                    continue
                while packed and not inflater.eof:
                    yield inflater.decompress(packed, size)
                    packed = inflater.unconsumed_tail
        yield inflater.flush()

    @contextmanager
    def opened(self) -> Iterator[tuple[IO[bytes], int]]:
        """A file that holds it unpacked, and where it starts."""
        if self.checksum is None:
            with self.path.open("rb") as file:
                yield file, self.start
        else:
            with unpacked(self.path, (self.start, self.checksum), self._whole) as found:
                yield found

    def _whole(self) -> Iterator[bytes]:
        """Exactly as many bytes as its tag says."""
        left = 8 + _Stream(self).tag()[1]
        for block in self.blocks():
            left -= len(block)
            if left < -8:  # more than padding
                break
            yield block
        if not -8 <= left <= 0:
            raise ValueError("a variable is not as long as it says")

    def read(self, start: int, end: int, shape: tuple[int, ...], dtype: np.dtype[Any], index: Index) -> NDArray[Any]:
        """The numbers between two positions. MATLAB stores each part in the smallest type that holds it."""
        parts = []
        with reading(self.path), self.opened() as (file, origin):
            for _ in range(2 if dtype.kind == "c" else 1):
                file.seek(origin + start)
                kind, size, length = _tag(file.read(8), self.order)
                part = np.dtype(self.order + _NUMBERS.get(kind, "V1"))
                if kind not in _NUMBERS or size != math.prod(shape) * part.itemsize or start + length + size > end:
                    raise ValueError("an array's numbers do not fit its size")
                parts.append(np.array(np.memmap(file, part, "r", origin + start + length, shape, "F")[index]))
                start += _padded(length + size)
            return (stored.join(*parts) if len(parts) == 2 else parts[0]).astype(dtype, copy=False)

    def text(self, start: int) -> str:
        with reading(self.path):
            stream = _Stream(self)
            stream.position = start
            encoding = _ENCODINGS.get(_tag(stream.peek(8), self.order)[0], "utf-8")
            ending = "" if encoding == "utf-8" else "-le" if self.order == "<" else "-be"
            return stream.element().decode(encoding + ending, "replace")


class _Stream:
    """Reads a variable from front to back, and keeps nothing that it has passed."""

    def __init__(self, variable: _Variable) -> None:
        self.variable, self.position = variable, 0
        self._blocks = variable.blocks(2**14)
        self._buffer, self._start = b"", 0

    def peek(self, size: int) -> bytes:
        while self._start + len(self._buffer) < self.position + size:
            block = next(self._blocks, None)
            if block is None:
                raise EOFError("a variable ends early")
            passed = min(self.position - self._start, len(self._buffer))
            self._buffer, self._start = self._buffer[passed:] + block, self._start + passed
        offset = self.position - self._start
        return self._buffer[offset : offset + size]

    def tag(self) -> tuple[int, int]:
        kind, size, length = _tag(self.peek(8), self.variable.order)
        self.position += length
        return kind, size

    def element(self) -> bytes:
        """A name or a few integers."""
        size = self.tag()[1]
        if size > 2**24:
            raise ValueError("an array's header is too long")
        content = self.peek(size)
        self.position = _padded(self.position + size)
        return content

    def integers(self) -> tuple[int, ...]:
        content = self.element()
        return struct.unpack(f"{self.variable.order}{len(content) // 4}I", content)

    def text(self) -> str:
        return self.element().decode("latin1")


def _tag(eight: bytes, order: str) -> tuple[int, int, int]:
    """An element's type and size, and the tag's own length: up to four bytes of content share the eight."""
    kind, size = struct.unpack(f"{order}II", eight)
    return (kind & 0xFFFF, kind >> 16, 4) if kind >> 16 else (kind, size, 8)


def _padded(size: int) -> int:
    return size + -size % 8


def arrays(path: Path, wanted: Callable[[str], bool]) -> dict[str, Stored]:
    found: dict[str, Stored] = {}
    with path.open("rb") as file:
        order = "<" if file.read(128)[126:] == b"IM" else ">"
        while tag := file.read(8):
            kind, size = struct.unpack(f"{order}II", tag.ljust(8, b"\xff"))
            start, end = file.tell(), file.tell() + size
            if end > path.stat().st_size:
                raise EOFError("a variable runs past the end")
            file.seek(end - 4)
            checksum = file.read(4) if kind == _COMPRESSED else None
            variable = _Variable(path, order, start if checksum else start - 8, end, checksum)
            found |= stored.within_limit(_members(_Stream(variable), "", wanted))
            file.seek(end)
    return found


def _members(stream: _Stream, name: str, wanted: Callable[[str], bool]) -> Iterator[tuple[str, Stored]]:
    """The array at the stream's position, or its members. An outermost one has its name in its header."""
    kind, size = stream.tag()
    end = stream.position + size
    if kind != _MATRIX:
        raise ValueError("an array is expected, and something else is there")
    if not size:
        yield name, Stored.of(np.empty((0, 0)))
        return
    flags = stream.integers()[0]
    category = flags & 0xFF
    shape = () if category == _OPAQUE else stream.integers()
    own_name = stream.text()
    enter = bool(name) or wanted(own_name)
    name = name or own_name
    if not name:  # what objects and function handles hold
        return
    if category in _NUMERIC and not flags & _LOGICAL:
        dtype = np.dtype(_NUMERIC[category])
        if flags & _COMPLEX:
            dtype = np.dtype(np.complex64 if dtype == np.float32 else np.complex128)
        if math.prod(shape) > size:
            raise ValueError(f"{name} has fewer numbers than its size says")
        read = partial(stream.variable.read, stream.position, end, shape, dtype)
        yield name, Stored(shape, dtype, read, slab(shape, column_major=True), column_major=True)
    elif category in (_CELL, _STRUCT) and enter:
        fields, count = _fields(stream) if category == _STRUCT else [""], math.prod(shape)
        if count * len(fields) > stored.MAX_MEMBERS:
            yield name, stored.too_many()
        elif count * len(fields) == 0:
            yield name, Stored.of(np.empty((0, 0)))
        else:
            for number in range(1, count + 1):
                entry = name if category == _STRUCT and count == 1 else f"{name}.{number}"
                for field in fields:
                    yield from _members(stream, entry + field, wanted)
    elif category == _CHAR and 0 < math.prod(shape) == shape[-1] <= stored.MAX_TEXT:
        yield name, Stored.text(partial(stream.variable.text, stream.position))
    elif category == _OPAQUE:
        stream.text()  # the type system, and then the class
        yield name, Stored.other(stream.text())
    else:
        yield name, Stored.other("logical" if flags & _LOGICAL else _OTHERS.get(category, "object"))
    stream.position = max(stream.position, _padded(end))


def _fields(stream: _Stream) -> list[str]:
    """A struct's fields, each after a dot."""
    length, names = stream.integers()[0], stream.text()
    return ["." + names[start : start + length].partition("\0")[0] for start in range(0, len(names), length or 1)]
