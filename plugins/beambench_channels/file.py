"""A user's own channels, from a file."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveInt

import beambench


def _read(path: Path) -> dict[str, NDArray[Any]]:
    """The file's arrays by name. A .npy file is mapped, not loaded."""
    if not path.is_file():
        raise beambench.BeambenchError(f"There is no file {path}. Check dataset.path.")
    if path.suffix.lower() not in (".npy", ".npz"):
        raise beambench.BeambenchError(f"{path} is not a .npy or .npz file. Save the array with numpy.save.")
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            return {path.stem: content}
        with content:
            return {name: content[name] for name in content if not _is_pickled(content, name)}
    except Exception as error:
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        cause = "holds pickled objects, or is no NumPy file" if pickled else "is empty, cut short or damaged"
        raise beambench.BeambenchError(f"{path} {cause}. Save a complex array again with numpy.save.") from error


def _is_pickled(archive: Any, name: str) -> bool:
    with archive.zip.open(f"{name}.npy") as member:
        return b"'|O'" in member.read(4096).partition(b"\n")[0]


@dataclass
class File(beambench.Source):
    """Your own channels: a complex array in a .npy or .npz file."""

    path: Path
    variable: str | None = None  # None: the only complex array
    axes: tuple[beambench.AxisName, ...] | None = None  # in the array's order; those of length 1 may be left out
    split: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0.7, 0.15, 0.15)
    subcarrier: PositiveInt = 1  # the one that a narrowband task uses, counting from 1

    def __post_init__(self) -> None:
        if abs(sum(self.split) - 1) > 1e-6:
            raise beambench.BeambenchError("dataset.split is [train,validation,test], and must add up to 1.")

    @cached_property
    def _variable(self) -> tuple[str, NDArray[Any]]:
        arrays = _read(self.path)
        if self.variable is not None and self.variable not in arrays and self.path.suffix.lower() == ".npz":
            raise beambench.unknown(f"array in {self.path}", self.variable, arrays)
        if self.variable in arrays:
            arrays = {self.variable: arrays[self.variable]}
        candidates = [name for name, array in arrays.items() if np.iscomplexobj(array) and array.size]
        holds = ", ".join(f"{name} {list(array.shape)} {array.dtype}" for name, array in arrays.items())
        if not candidates:
            raise beambench.BeambenchError(
                f"{self.path} has no complex channels, only: {holds or 'pickled objects, or nothing'}. "
                "Save them as one complex array."
            )
        if len(candidates) > 1:
            choice = shlex.quote(f"dataset.variable={candidates[0]}")
            raise beambench.BeambenchError(f"{self.path} holds {holds}. Choose one, e.g. {choice}")
        return candidates[0], arrays[candidates[0]]

    @cached_property
    def _recording(self) -> beambench.Recording:
        (name, array), axes = self._variable, self.axes or ()
        named = array if len(axes) == array.ndim else array.squeeze()
        if not (len(set(axes)) == len(axes) == named.ndim and "antenna" in axes):
            example = ["episode", "slot", "subcarrier", "user_antenna"][: max(named.ndim - 2, 1)]
            example = [*example, *["user"] * (named.ndim > 2), "antenna"][-named.ndim :]
            raise beambench.BeambenchError(
                f"{name} in {self.path} has shape {list(array.shape)}. Name its axes in that order, each once, "
                f"e.g. 'dataset.axes=[{','.join(example)}]'. The names are: {', '.join(get_args(beambench.AxisName))}."
            )
        return beambench.Recording(named, axes, self.split, self.subcarrier)

    @cached_property
    def _description(self) -> beambench.Description:
        recording = self._recording
        identity = {
            "file": beambench.file_digest(self.path),
            "variable": self._variable[0] if self.path.suffix.lower() == ".npz" else None,
            "axes": [axis for axis in self.axes or () if recording.length[axis] > 1 or axis in ("slot", "user")],
            "split": list(self.split),
            "subcarrier": self.subcarrier,
        }
        users = None if recording.grouped else recording.length["user"]
        notes = tuple(f"{self.path.name}: {note}" for note in recording.notes)
        return beambench.Description(
            name=self.path.name, identity=identity, users=users, antennas=recording.length["antenna"], notes=notes
        )

    def describe(self) -> beambench.Description:
        return self._description

    def supply(self, split: beambench.Split, sizes: beambench.Sizes) -> beambench.Supply:
        return self._recording.supply(split, sizes)

    def draw(self, request: beambench.Request) -> beambench.Channels:
        return self._recording.draw(request)
