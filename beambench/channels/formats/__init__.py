"""Lists the arrays in a file, by the names that its author would use."""

from pathlib import Path

from beambench.channels.formats import hdf5, matlab, npy, text
from beambench.channels.formats.stored import Stored, reading
from beambench.common.errors import BeambenchError

_READERS = {
    ".mat": matlab.arrays,
    ".npy": npy.arrays,
    ".npz": npy.zipped_arrays,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), hdf5.arrays),
    **dict.fromkeys((".csv", ".tsv", ".txt"), text.arrays),
}
SUFFIXES = tuple(_READERS)
_PICKLES = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))


def read_arrays(path: Path) -> dict[str, Stored]:
    """Return the arrays in a file by name, each as `Stored`. The one array of a .npy or CSV file is called ''."""
    if not path.is_file():
        raise BeambenchError(f"There is no file {path}. Check the path.")
    with path.open("rb") as file:
        start = file.read(2)
    if not start:
        raise BeambenchError(f"{path} is empty. Copy or save it again.")
    if start in _PICKLES:
        raise BeambenchError(f"{path} is pickled, and loading it could run any code. Save the array with numpy.save.")
    if path.suffix.lower() not in _READERS:
        raise BeambenchError(f"Cannot read {path}. Save the array as one of: {', '.join(_READERS)}.")
    with reading(path):
        return _READERS[path.suffix.lower()](path.absolute())  # it is read later, perhaps from another working folder
