"""Lists the arrays in a file, by the names that its author would use."""

from collections.abc import Sequence
from pathlib import Path

from beambench.channels.formats import hdf5, matlab, npy, text
from beambench.channels.formats.stored import Stored, reading
from beambench.common.errors import BeambenchError

_READERS = {
    ".npy": npy.arrays,
    ".npz": npy.zipped_arrays,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), hdf5.arrays),
    **dict.fromkeys((".csv", ".tsv", ".txt"), text.arrays),
}
SUFFIXES = (".mat", *_READERS)
_PICKLES = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))


def read_arrays(path: Path, variables: Sequence[str] = ()) -> dict[str, Stored]:
    """Return the arrays in a file by name, each as `Stored`. The one array of a .npy or CSV file is called ''.

    If `variables` are named, a .mat file's other variables may be listed without their numbers or members.
    """
    if not path.is_file():
        raise BeambenchError(f"There is no file {path}. Check the path.")
    with path.open("rb") as file:
        start = file.read(2)
    suffix = path.suffix.lower()
    if not start:
        raise BeambenchError(f"{path} is empty. Copy or save it again.")
    if suffix in (".pt", ".pth"):
        raise BeambenchError(
            f"{path} is a PyTorch file, which is pickled and so never loaded. Convert it with this line of Python "
            "(for a dictionary, put the tensor's ['key'] before .numpy): import numpy, torch; "
            f"numpy.save({str(path.with_suffix('.npy'))!r}, "
            f"torch.load({str(path)!r}, 'cpu', weights_only=True).numpy(force=True))"
        )
    if start in _PICKLES:
        raise BeambenchError(f"{path} is pickled, and loading it could run any code. Save the array with numpy.save.")
    if suffix not in SUFFIXES:
        raise BeambenchError(f"Cannot read {path}. Save the array as one of: {', '.join(SUFFIXES)}.")
    lasting = path.absolute()  # it is read later, perhaps from another working folder
    with reading(path):
        return matlab.arrays(lasting, variables) if suffix == ".mat" else _READERS[suffix](lasting)
