"""A user's own channels, from a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import PositiveInt

import beambench
from beambench.channels import AxisName, Stored, file_digest, read_arrays, unknown
from beambench_channels.recorded import Recorded

FileAxis = Literal[AxisName, "complex"]

_COMPLEX, _REAL = "c", "fiu"  # NumPy's kinds
_LISTED = 12  # arrays in a message


@dataclass
class File(Recorded):
    """Your own channels: a complex array in a .mat, .npy, .npz, HDF5 or CSV file."""

    path: Path
    variable: str | tuple[str, str] | None = None  # two: the real and imaginary parts. None: the only complex array
    axes: tuple[FileAxis, ...] | None = None  # in the array's order; those of length 1 may be left out
    subcarrier: PositiveInt = 1  # the first that a task uses, counting from 1

    @property
    def title(self) -> str:
        return self.path.name

    def open(self) -> beambench.Recording:
        array = self._chosen()
        axes = _match_axes(self.axes or (), array.shape)
        if axes is None:
            raise self._error(
                f"Name the axes of {self._names[0] or 'the array'} in that order, each once and with 'antenna' "
                "among them. Leave out all of length 1, or none. "
                f"The names are {', '.join(get_args(FileAxis))} (of length 2). "
                "For an array of episodes by users by antennas, add 'dataset.axes=[episode,user,antenna]'."
            )
        if "complex" in axes:
            array = array.joined_along(axes.index("complex"))
        named = [None if axis == "complex" else axis for axis in axes]
        return beambench.Recording(array, named, self.split, self.subcarrier)

    def gain_fades(self, sizes: beambench.Sizes) -> bool:
        """Nothing tells a file's path loss from its fading."""
        return True

    def identity(self) -> dict[str, Any]:
        lengths = self.recording.length.items()
        named = {"complex", "user"} | {axis for axis, length in lengths if length > 1}  # the others change nothing
        return {
            "file": file_digest(self.path),
            "variable": ",".join(self._names) or None,
            "axes": [axis for axis in self.axes or () if axis in named],
            "subcarrier": self.subcarrier,
        }

    @cached_property
    def _arrays(self) -> dict[str, Stored]:
        return read_arrays(self.path)

    @property
    def _has_complex_axis(self) -> bool:
        return self.axes is not None and "complex" in self.axes

    def _holding(self, kinds: str) -> list[str]:
        return [name for name, array in self._arrays.items() if array.holds(kinds)]

    @cached_property
    def _names(self) -> list[str]:
        """The name of the chosen array, or the names of its two parts."""
        if self.variable and "" not in self._arrays:
            asked = [self.variable] if isinstance(self.variable, str) else self.variable
            return [self._find(name) for name in asked]
        names = self._holding(_COMPLEX)
        if self._has_complex_axis:
            names = [name for name in self._holding(_REAL) if 2 in self._arrays[name].shape] or names
        if len(names) > 1:
            raise self._error("Choose one with dataset.variable=NAME.")
        if not names:
            raise self._no_channels()
        return names

    def _find(self, asked: str) -> str:
        if asked in self._arrays:
            return asked
        known = {_dotted(name): name for name in self._arrays}
        if _dotted(asked) in known:
            return known[_dotted(asked)]
        members = [name for dotted, name in known.items() if dotted.startswith(f"{_dotted(asked)}.")]
        if members:
            raise self._error(f"{asked} is not one array. Name one of its members: {', '.join(members[:_LISTED])}.")
        raise self._error(str(unknown("array", asked, self._arrays)).partition(" Choose from")[0])

    def _chosen(self) -> Stored:
        array = self._arrays[self._names[0]]
        if len(self._names) == 2:
            imaginary = self._arrays[self._names[1]]
            both_real = array.holds(_REAL) and imaginary.holds(_REAL)
            if self._names[0] == self._names[1] or not both_real or array.shape != imaginary.shape:
                raise self._error("The real and imaginary parts must be two real arrays of one shape.")
            array = array.with_imaginary(imaginary)
        if self._has_complex_axis and array.holds(_COMPLEX):
            raise self._error("The channels are complex already. Take 'complex' out of dataset.axes.")
        if not array.holds(_REAL if self._has_complex_axis else _COMPLEX):
            raise self._no_channels(self._names[0])
        return array

    def _no_channels(self, name: str = "") -> beambench.BeambenchError:
        problem = f"There are no complex channels in {name}." if name else "There are no complex channels."
        if any(array.dtype.hasobject for array in self._arrays.values()):
            problem += " Pickled objects are not loaded, since that could run any code."
        return self._error(
            f"{problem} If two arrays are the real and imaginary parts, name them as in 'dataset.variable=[re,im]'. "
            "If an axis of length 2 holds the parts, name it 'complex' in dataset.axes. "
            "Otherwise save the channels as one complex array."
        )

    def _error(self, message: str) -> beambench.BeambenchError:
        """The message, after a list of the file's arrays with their shapes and types."""
        listed = [f"{name} {array}".strip() for name, array in self._arrays.items()]
        more = f" and {len(listed) - _LISTED:,} more" if len(listed) > _LISTED else ""
        contents = ", ".join(listed[:_LISTED]) or "no array"
        return beambench.BeambenchError(f"{self.path} holds {contents}{more}. {message}")


def _match_axes(axes: Sequence[FileAxis], shape: tuple[int, ...]) -> list[FileAxis | None] | None:
    """Each axis's name, or None for one that was left out. None if the names do not fit the shape."""
    named = [axis for axis, length in enumerate(shape) if length > 1 or len(axes) == len(shape)]
    if not (len(set(axes)) == len(axes) == len(named) and "antenna" in axes):
        return None
    if "complex" in axes and shape[named[axes.index("complex")]] != 2:
        return None
    return [axes[named.index(axis)] if axis in named else None for axis in range(len(shape))]


def _dotted(name: str) -> str:
    """One spelling for H{2}, s(2).H and /group/H."""
    return re.sub(r"[{(](\d+)[})]", r".\1", name).replace("/", ".").strip(".")
