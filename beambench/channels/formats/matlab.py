"""MATLAB's files. Members are named as in cell.2, struct.H and structs.2.H."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from io import BytesIO
from pathlib import Path

import numpy as np

from beambench.channels.formats import hdf5, matlab5
from beambench.channels.formats.stored import Stored
from beambench.common.errors import BeambenchError

MAX_V4_BYTES = 2**30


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
    if version == 0:
        return _version_4(path)
    return hdf5.matlab_arrays(path, wanted) if version == 2 else matlab5.arrays(path, wanted)


def _version_4(path: Path) -> dict[str, Stored]:
    """It has only matrices, never compressed, and is loaded whole."""
    from scipy.io import matlab

    if path.stat().st_size > MAX_V4_BYTES:
        raise BeambenchError(f"{path} is past the limit of 1 GiB for -v4. Save it with -v7.3.")
    with warnings.catch_warnings(action="error", category=UserWarning), np.errstate(all="ignore"):
        loaded = matlab.loadmat(BytesIO(path.read_bytes()))  # from a file, it would reserve whatever size is claimed
    return {
        name: replace(Stored.of(value), column_major=True) if type(value) is np.ndarray else Stored.other("sparse")
        for name, value in loaded.items()
    }
