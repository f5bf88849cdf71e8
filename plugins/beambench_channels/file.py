"""A user's own channels, from a file."""

import itertools
import re
import shlex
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
_MOST_ANTENNAS = 1024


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
        axes = _placed(self.axes or (), array.shape)
        if axes is None:
            raise self._error(
                f"Name the axes of {self._names[0] or 'the array'} in that order, each once and with 'antenna' "
                "among them. Leave out all of length 1, or none. "
                f"The names are {', '.join(get_args(FileAxis))} (of length 2).",
                self._names,
            )
        if "complex" in axes:
            array = array.joined_along(axes.index("complex"))
        return beambench.Recording(array, [None if a == "complex" else a for a in axes], self.split, self.subcarrier)

    def gain_fades(self, sizes: beambench.Sizes) -> bool:
        """Nothing tells a file's path loss from its fading."""
        return True

    def identity(self) -> dict[str, Any]:
        length = self.recording.length
        return {
            "file": file_digest(self.path),
            "variable": ",".join(self._names) or None,
            "axes": [axis for axis in self.axes or () if axis == "complex" or axis == "user" or length[axis] > 1],
            "subcarrier": self.subcarrier,
        }

    @cached_property
    def _arrays(self) -> dict[str, Stored]:
        return read_arrays(self.path)

    def _holding(self, kinds: str) -> list[str]:
        return [name for name, array in self._arrays.items() if array.holds(kinds)]

    @cached_property
    def _names(self) -> list[str]:
        """Of the chosen array, or of its two parts."""
        if self.variable and "" not in self._arrays:
            return [self._find(name) for name in ([self.variable] if isinstance(self.variable, str) else self.variable)]
        names = self._holding(_COMPLEX)
        if "complex" in (self.axes or ()):
            names = [name for name in self._holding(_REAL) if 2 in self._arrays[name].shape] or names
        if len(names) > 1:
            raise self._error("Choose one with dataset.variable.", names[:1])
        if not names:
            raise self._no_channels(list(self._arrays))
        return names

    def _find(self, asked: str) -> str:
        known = {_dotted(name): name for name in self._arrays}
        if asked in self._arrays or _dotted(asked) in known:
            return asked if asked in self._arrays else known[_dotted(asked)]
        members = [name for dotted, name in known.items() if dotted.startswith(f"{_dotted(asked)}.")]
        if members:
            usable = [name for name in members if self._arrays[name].holds(_COMPLEX)]
            raise self._error(f"{asked} is not one array. Name one of its members.", usable[:1])
        raise self._error(str(unknown("array", asked, self._arrays)).partition(" Choose from")[0])

    def _chosen(self) -> Stored:
        first, *second = (self._arrays[name] for name in self._names)
        has_axis = "complex" in (self.axes or ())
        if second:
            if len(set(self._names)) < 2 or not all(
                p.holds(_REAL) and p.shape == first.shape for p in (first, *second)
            ):
                raise self._error("The real and imaginary parts must be two real arrays of one shape.")
            first = first.with_imaginary(second[0])
        if has_axis and first.holds(_COMPLEX):
            raise self._error("The channels are complex already. Take 'complex' out of dataset.axes.")
        if not first.holds(_REAL if has_axis else _COMPLEX):
            raise self._no_channels(self._names)
        return first

    def _no_channels(self, names: list[str]) -> beambench.BeambenchError:
        """Why these arrays are no channels, and how real ones could be."""
        arrays, real = self._arrays, self._holding(_REAL)
        subject = f"There are no complex channels{f' in {names[0]}' if self.variable and names[0] else ''}"
        for pair in itertools.combinations(real[:_LISTED], 2):
            if set(pair) & set(names) and arrays[pair[0]].shape == arrays[pair[1]].shape:
                cure = "If two arrays are the real and imaginary parts, name them in that order."
                ordered = sorted(pair, key=lambda name: bool(re.search("im|i$", name, re.IGNORECASE)))
                return self._error(f"{subject}, only real numbers. {cure}", ordered)
        for name in names:
            if name in real and 2 in arrays[name].shape:
                cure = "If an axis of length 2 holds the real and imaginary parts, name it 'complex'."
                return self._error(f"{subject}, only real numbers. {cure}", [name])
        if any(arrays[name].dtype.hasobject for name in names):
            subject += ", and pickled objects are not loaded, since that could run any code"
        elif set(names) & set(real):
            subject += ", only real numbers"
        elif any(0 in arrays[name].shape for name in names):
            subject += ": the array is empty"
        return self._error(f"{subject}. Save them as one complex array.")

    def _error(self, cure: str, names: Sequence[str] = ()) -> beambench.BeambenchError:
        """Lists what the file holds. With `names`, it ends in a command that reads those arrays."""
        listed = [f"{name} {array}".strip() for name, array in self._arrays.items()]
        more = f" and {len(listed) - _LISTED:,} more" if len(listed) > _LISTED else ""
        message = f"{self.path} holds {', '.join(listed[:_LISTED]) or 'no array'}{more}. {cure}"
        return beambench.BeambenchError(f"{message} {self._example(names)}" if names else message)

    def _example(self, names: Sequence[str]) -> str:
        array = self._arrays[names[0]]
        has_axis = len(names) == 1 and array.holds(_REAL)
        axes = _placed(self.axes or (), array.shape)
        if axes is None or ("complex" in axes) != has_axis:
            axes = _some_axes(array.shape, has_axis)
        if axes is None:
            return "Save a part of it with fewer axes."
        lengths = {axis: length for axis, length in zip(axes, array.shape, strict=True) if axis}
        meaning = ", ".join(f"{length:,} {axis}s" for axis, length in lengths.items() if axis != "complex")
        variable = [f"dataset.variable={_hydra(names)}"] if names[0] else []
        settings = [f"dataset.path={self.path}", *variable, f"dataset.axes=[{','.join(lengths)}]"]
        return f"For example, if it has {meaning}:\n  beambench run algo=mmse dataset=file {shlex.join(settings)}"


def _placed(axes: Sequence[FileAxis], shape: tuple[int, ...]) -> list[FileAxis | None] | None:
    """Each axis's name, or None for one that was left out. None if the names do not fit the shape."""
    named = [axis for axis, length in enumerate(shape) if length > 1 or len(axes) == len(shape)]
    if not (len(set(axes)) == len(axes) == len(named) and "antenna" in axes):
        return None
    if "complex" in axes and shape[named[axes.index("complex")]] != 2:
        return None
    return [axes[named.index(axis)] if axis in named else None for axis in range(len(shape))]


def _some_axes(shape: tuple[int, ...], has_complex: bool) -> list[FileAxis | None] | None:
    """Names that fit the shape, for an example. They are never used unasked."""
    lengths = [length for length in shape if length > 1]
    parts = len(lengths) - 1 - lengths[::-1].index(2) if has_complex else None
    lengths = [length for axis, length in enumerate(lengths) if axis != parts]
    likeliest: list[FileAxis] = ["antenna", "episode", "user", "subcarrier", "slot", "user_antenna"]
    names: list[FileAxis] = [name for name in get_args(FileAxis) if name in likeliest[: len(lengths)]]
    if lengths and lengths[-1] > _MOST_ANTENNAS:
        names.reverse()
    if parts is not None:
        names.insert(parts, "complex")
    return _placed(names, shape)


def _dotted(name: str) -> str:
    """One spelling for H{2}, s(2).H and /group/H."""
    return re.sub(r"[{(](\d+)[})]", r".\1", name).replace("/", ".").strip(".")


def _hydra(names: Sequence[str]) -> str:
    """One name or a list of them, quoted where Hydra's grammar needs it."""
    plain = r"(?!(?i:null|true|false|nan|inf)$)[A-Za-z_][\w./]*"
    values = [name if re.fullmatch(plain, name, re.ASCII) else '"' + name.replace('"', r"\"") + '"' for name in names]
    return values[0] if len(values) == 1 else f"[{','.join(values)}]"
