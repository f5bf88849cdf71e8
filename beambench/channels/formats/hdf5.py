"""HDF5, and so MATLAB's v7.3 files, read in slabs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beambench.channels.formats.stored import Index, Stored, join, reading, slab
from beambench.common.errors import BeambenchError

_PARTS = (("real", "imag"), ("re", "im"), ("r", "i"), ("real", "imaginary"))


def arrays(path: Path) -> dict[str, Stored]:
    """The arrays as h5py shows them, by their paths."""
    import h5py

    found = {}

    def add(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape and not node.dtype.hasobject:
            found[name] = _stored(path, node)

    with h5py.File(path, "r") as file:
        file.visititems(add)
    return found


def matlab_arrays(path: Path) -> dict[str, Stored]:
    """The arrays as MATLAB shows them. It writes the axes in reverse, and cells and struct arrays as references."""
    import h5py

    def members(name: str, node: Any) -> Iterator[tuple[str, Stored]]:
        if isinstance(node, h5py.Group):
            for field in node:
                if not field.startswith("#") and "MATLAB_sparse" not in node.attrs:
                    yield from members(f"{name}.{field}".removeprefix("."), node[field])
        elif h5py.check_ref_dtype(node.dtype):
            struct, _, field = name.rpartition(".")
            for number, reference in enumerate(node[()].flat, 1):
                member = f"{name}.{number}" if "MATLAB_class" in node.attrs else f"{struct}.{number}.{field}"
                yield from members(member, node.file[reference])
        elif "MATLAB_empty" in node.attrs:
            yield name, Stored.of(np.empty((0, 0)))
        elif not {"MATLAB_int_decode", "MATLAB_object_decode"} & node.attrs.keys():  # text, logicals and objects
            yield name, replace(_stored(path, node).transposed(), column_major=True)

    with h5py.File(path, "r") as file:
        return dict(members("", file))


def _stored(path: Path, dataset: Any) -> Stored:
    import h5py

    fields = {name.lower(): name for name in dataset.dtype.names or ()}
    parts = next(([fields[part] for part in pair] for pair in _PARTS if fields.keys() == set(pair)), None)
    reference, elsewhere = dataset.ref, dataset.is_virtual or dataset.external

    def read(index: Index) -> NDArray[Any]:
        """Opened afresh, so that the file is not left locked."""
        if elsewhere:  # the file's digest would not cover it, and a missing part would read as zeros
            raise BeambenchError(f"{path} keeps this array in other files. Save it in one file.")
        with reading(path), h5py.File(path, "r") as file:
            values: NDArray[Any] = file[reference][index]
        return join(values[parts[0]], values[parts[1]]) if parts else values

    dtype = np.result_type(dataset.dtype[0], np.complex64) if parts else dataset.dtype
    return Stored(dataset.shape, dtype, read, slab(dataset.shape, chunk=dataset.chunks))
