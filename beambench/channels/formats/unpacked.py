"""Compressed arrays are unpacked once into a temporary file, and then read in slabs like any others."""

import errno
import os
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock
from typing import IO

from beambench.common.errors import BeambenchError

BLOCK = 2**20  # bytes unpacked at once


@cache
def _scratch(process: int) -> tuple[IO[bytes], dict[Hashable, int], Lock]:
    """A file that ends with the process, and where each part starts in it. A forked process gets its own."""
    return tempfile.TemporaryFile(), {}, Lock()


@contextmanager
def unpacked(path: Path, part: Hashable, blocks: Callable[[], Iterable[bytes]]) -> Iterator[tuple[IO[bytes], int]]:
    """A file that holds the `blocks`, and where they start. `part` tells them from the others of `path`."""
    file, starts, lock = _scratch(os.getpid())
    status = path.stat()
    key = (path, status.st_ino, status.st_size, status.st_mtime_ns, part)
    with lock:
        if key not in starts:
            start = file.seek(0, os.SEEK_END)
            try:
                file.writelines(blocks())
                file.flush()
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
                _scratch.cache_clear()
                raise BeambenchError(
                    f"There is no room in {tempfile.gettempdir()} to unpack {path}. Set TMPDIR to a folder with more."
                ) from error
            starts[key] = start
        yield file, starts[key]
