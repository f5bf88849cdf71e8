"""HDF5, and so MATLAB's v7.3 files, read in slabs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beambench.channels.formats import stored
from beambench.channels.formats.stored import Index, Stored, by_field, reading, slab
from beambench.common.errors import BeambenchError


def arrays(path: Path) -> dict[str, Stored]:
    """The arrays as h5py shows them, by their paths."""
    import h5py

    found: dict[str, Stored] = {}

    def add(name: bytes) -> None:
        node = h5py.h5o.open(file.id, name)
        if isinstance(node, h5py.h5d.DatasetID) and node.shape:
            found.update(by_field(name.decode(errors="replace"), _stored(path, node)))

    def add_link(name: bytes, link: Any) -> None:
        if link.type != h5py.h5l.TYPE_HARD:
            found[name.decode(errors="replace")] = Stored.other("a link, which is not followed")

    with _opened(path) as file:
        h5py.h5o.visit(file.id, add)
        file.id.links.visit(add_link, info=True)
    return found


def matlab_arrays(path: Path, wanted: Callable[[str], bool]) -> dict[str, Stored]:
    """The arrays as MATLAB shows them. It writes the axes in reverse, and cells and struct arrays as references."""
    import h5py

    def fields(group: Any, prefix: str) -> Iterator[tuple[str, Stored]]:
        for field in group:
            yield from linked(group, field, f"{prefix}.{field}")

    def linked(group: Any, field: str, name: str) -> Iterator[tuple[str, Stored]]:
        node = group.get(field) if group.id.links.get_info(field.encode()).type != h5py.h5l.TYPE_EXTERNAL else None
        yield from members(name, node)

    def members(name: str, node: Any) -> Iterator[tuple[str, Stored]]:
        if not isinstance(node, h5py.Group | h5py.Dataset):
            yield name, Stored.other("a link, which is not followed")
            return
        marks = set(node.attrs)
        category = np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()
        is_group = isinstance(node, h5py.Group)
        if "MATLAB_sparse" in marks:
            yield name, Stored.other("sparse")
        elif category == "char" and not is_group and node.shape[1:] == (1,) and node.size <= stored.MAX_TEXT:
            yield name, Stored.text(partial(_text, _stored(path, node.id)))
        elif marks & {"MATLAB_int_decode", "MATLAB_object_decode"} and not (is_group and category != "function_handle"):
            yield name, Stored.other(category or "object")
        elif "MATLAB_empty" in marks:
            yield name, Stored.of(np.empty((0, 0)))
        elif not is_group and node.id.get_type().get_class() != h5py.h5t.REFERENCE:
            for member, array in by_field(name, _stored(path, node.id)):
                yield member, replace(array.transposed(), column_major=True)
        elif not ("." in name or wanted(name)):
            yield name, Stored.other(category or "struct")
        elif is_group:
            yield from fields(node, name)
        elif node.size > stored.MAX_MEMBERS:
            yield name, stored.too_many()
        else:
            struct, _, field = name.rpartition(".")
            for number, reference in enumerate(np.ravel(node[()]), 1):
                member = f"{name}.{number}" if category else f"{struct}.{number}.{field}"
                yield from members(member, file[reference] if reference else None)

    found: dict[str, Stored] = {}
    with _opened(path) as file:
        for variable in file:
            if not variable.startswith("#"):
                found |= stored.within_limit(linked(file, variable, variable))
    return found


def _text(codes: Stored) -> str:
    return codes[:, :].astype("<u2").tobytes().decode("utf-16-le", "replace")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    try:
        file = h5py.File(path, "r")
    except OSError as error:
        if "lock file" in str(error):
            raise BeambenchError(
                f"{path} cannot be locked, so another program probably has it open for writing. Close it there. "
                "On a network drive that has no locks, set HDF5_USE_FILE_LOCKING=FALSE."
            ) from error
        if "already open" in str(error):
            raise BeambenchError(
                f"{path} is open for writing. Close it in that program, or if that has crashed, run h5clear -s on it."
            ) from error
        raise
    with file:
        yield file


def _stored(path: Path, dataset: Any) -> Stored:
    """`dataset` is h5py's low-level object, with which thousands are listed several times faster."""
    import h5py

    try:
        shape, dtype = dataset.shape or (), dataset.dtype
    except (TypeError, ValueError):
        return Stored.other("a type that NumPy lacks")
    if sum(dtype[field].itemsize for field in dtype.names or ()) > dtype.itemsize:  # h5py would write past its buffer
        return Stored.other("a type that NumPy lacks")
    if dtype.hasobject:
        return Stored.other("text, references or rows of varying length")
    layout = dataset.get_create_plist()
    chunk = layout.get_chunk() if layout.get_layout() == h5py.h5d.CHUNKED else None
    elsewhere = layout.get_layout() == h5py.h5d.VIRTUAL or layout.get_external_count() > 0
    reference = h5py.h5r.create(dataset, b".", h5py.h5r.OBJECT)
    return Stored(shape, dtype, partial(_read, path, reference, elsewhere), slab(shape, chunk=chunk))


def _read(path: Path, reference: Any, elsewhere: bool, index: Index) -> NDArray[Any]:
    """Opened afresh, so that the file is not left locked."""
    import h5py

    if elsewhere:  # the file's digest would not cover it, and a missing part would read as zeros
        raise BeambenchError(f"{path} keeps this array in other files. Save it in one file.")
    with reading(path), _opened(path) as file:
        dataset = file[reference]
        layout = dataset.id.get_create_plist()
        filters = [layout.get_filter(number) for number in range(layout.get_nfilters())]
        if not all(h5py.h5z.filter_avail(code) for code, *_ in filters):
            import_module("hdf5plugin")  # it registers Zstandard, Blosc, LZ4 and others
        try:
            return np.asarray(dataset[index])
        except OSError as error:
            for code, _, _, name in filters:
                if not h5py.h5z.filter_avail(code):
                    called = f"{code} {name.decode(errors='replace')}".strip()
                    raise BeambenchError(
                        f"{path} needs the HDF5 filter {called}, which neither h5py nor hdf5plugin has. "
                        "Set HDF5_PLUGIN_PATH to a folder that has it, or save the array with gzip."
                    ) from error
            raise
