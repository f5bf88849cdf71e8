"""MATLAB's files. Those before v7.3 are loaded whole. Members are named as in cell.2, struct.H and structs.2.H."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from beambench.channels.formats import hdf5
from beambench.channels.formats.stored import MAX_WHOLE, Stored, check_whole
from beambench.common.errors import BeambenchError

_MAX_BYTES = 16 * MAX_WHOLE
_ADVICE = "Save it with save(..., '-v7.3'), which is read in chunks."


def arrays(path: Path) -> dict[str, Stored]:
    from scipy.io import matlab

    with path.open("rb") as file:
        if file.read(19) == b"# Created by Octave":
            raise BeambenchError(f"{path} is in Octave's text format. Save it again with -v7.")
    if matlab.matfile_version(str(path))[0] == 2:
        return hdf5.matlab_arrays(path)
    if path.stat().st_size > _MAX_BYTES:  # the list of variables does not show what cells and structs hold
        raise BeambenchError(f"{path} must be loaded whole, and is past the limit of 1 GiB. {_ADVICE}")
    check_whole(path, sum(math.prod(shape) for _, shape, _ in matlab.whosmat(str(path))), _ADVICE)
    variables = matlab.loadmat(str(path))
    return dict(found for name in variables if not name.startswith("__") for found in _members(name, variables[name]))


def _members(name: str, value: Any) -> Iterator[tuple[str, Stored]]:
    if type(value) is not np.ndarray:  # sparse matrices and objects
        return
    if not value.dtype.hasobject:
        yield name, replace(Stored.of(value), column_major=True)
        return
    for number, item in enumerate(value.ravel("F"), 1):
        if value.dtype.names is None:  # a cell array
            yield from _members(f"{name}.{number}", item)
        else:
            for field in value.dtype.names:
                yield from _members(f"{name}.{number}.{field}" if value.size > 1 else f"{name}.{field}", item[field])
