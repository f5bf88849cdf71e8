"""Short hashes of settings and data, which name records and cached fits."""

import hashlib
import json
import re
import time
from functools import lru_cache
from pathlib import Path

_SETTLED_SECONDS = 2  # some file systems give the same time to two writes that are closer than this


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def is_digest(text: str) -> bool:
    return bool(re.search("[0-9a-f]{16}$", text))


def file_digest(*paths: Path) -> str:
    """A hash of the files' contents, whatever their names. A file is read again only if it may have changed."""
    return digest([_remembered(path) for path in paths])


def _remembered(path: Path) -> str:
    status = path.stat()
    if time.time() - max(status.st_mtime, status.st_ctime) < _SETTLED_SECONDS:
        return _contents(path)
    return _contents_when(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=2**16)
def _contents_when(path: Path, *_status: int) -> str:
    return _contents(path)


def _contents(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
