"""MATLAB's files. Those before v7.3 are loaded whole. Members are named as in cell.2, struct.H and structs.2.H."""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from beambench.channels.formats import hdf5, stored
from beambench.channels.formats.stored import Stored
from beambench.common.errors import BeambenchError

MAX_BYTES = 2**30  # of a file before v7.3
_ADVICE = "Save it with -v7.3, which is read in chunks."
_NEVER_LOADED = ("logical", "sparse", "function", "object")


def arrays(path: Path, variables: Sequence[str]) -> dict[str, Stored]:
    from scipy.io import matlab

    with path.open("rb") as file:
        start = file.read(19)
    if start.startswith((b"# Created by Octave", b"Octave-1-", b"\x1f\x8b")):
        raise BeambenchError(f"{path} is in a format of Octave's own, or gzipped. Save it again with -v7.")
    if start.startswith(b"\x89HDF"):
        raise BeambenchError(f"{path} is HDF5, but not MATLAB's. Rename it to .h5, or save it again with -v7.")
    if re.fullmatch(rb"[\s\d.eE+-]{19}", start):
        raise BeambenchError(f"{path} is text, as save -ascii writes it. Rename it to .txt, or save it with -v7.")
    outermost = [re.split(r"[./{(]", variable.lstrip("/"))[0] for variable in variables] or ["*"]

    def wanted(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in outermost)

    version = matlab.matfile_version(str(path))[0]
    if version == 2:
        return hdf5.matlab_arrays(path, wanted)
    if path.stat().st_size > MAX_BYTES:
        raise BeambenchError(f"{path} must be loaded whole, and is past the limit of 1 GiB. {_ADVICE}")
    # SciPy only warns of some damage, and from a file it would reserve whatever size is claimed.
    with warnings.catch_warnings(action="error", category=UserWarning), np.errstate(all="ignore"):
        if version == 0:  # v4 has only matrices, never compressed
            return _loaded(BytesIO(path.read_bytes()))
        return _version_5(path, matlab.varmats_from_mat(BytesIO(path.read_bytes())), wanted)


def _version_5(path: Path, variables: list[tuple[str, BytesIO]], wanted: Callable[[str], bool]) -> dict[str, Stored]:
    """Each variable comes as a file by itself, since SciPy cannot list one that holds an object."""
    from scipy.io import matlab

    found, chosen, numbers = {}, [], 0
    for name, file in variables:
        start = file.read(136)  # the header, and the variable's type and size
        if file.seek(0, SEEK_END) < 136 + int.from_bytes(start[132:], "little" if start[126:128] == b"IM" else "big"):
            raise EOFError("a variable runs past the end")
        if name in ("None", ""):  # SciPy's names for an object, such as a string or a table, and for what objects hold
            continue
        [(_, shape, category)] = matlab.whosmat(file)
        if wanted(name) and category not in _NEVER_LOADED:
            chosen.append(file)
            numbers += math.prod(shape)  # what cells and structs hold is not shown, so only the file's limit covers it
        else:
            found[name] = Stored.other(category if category in _NEVER_LOADED else f"{list(shape)} {category}")
    stored.check_whole(path, numbers, f"{_ADVICE} Only the variables in dataset.variable count, if that is set.")
    for file in chosen:
        found |= _loaded(file)
    return found


def _loaded(file: BytesIO) -> dict[str, Stored]:
    from scipy.io import matlab

    found: dict[str, Stored] = {}
    for name, value in matlab.loadmat(file).items():
        if not name.startswith("__"):
            found |= stored.within_limit(_members(name, value))
    return found


def _members(name: str, value: Any) -> Iterator[tuple[str, Stored]]:
    if type(value) is not np.ndarray:
        yield name, Stored.other("sparse" if hasattr(value, "nnz") else "object")
    elif not value.dtype.hasobject:
        yield name, replace(Stored.of(value), column_major=True)
    elif not value.size:
        yield name, Stored.of(np.empty((0, 0)))
    else:
        for number, item in enumerate(value.ravel("F"), 1):
            if value.dtype.names is None:  # a cell array
                yield from _members(f"{name}.{number}", item)
            for field in value.dtype.names or ():
                yield from _members(f"{name}.{number}.{field}" if value.size > 1 else f"{name}.{field}", item[field])
