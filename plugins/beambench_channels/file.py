"""A user's own channels, from files or from an array in memory."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import Field, PositiveInt

import beambench
from beambench.channels import AxisName, Stored
from beambench_channels import layouts
from beambench_channels.contents import COMPLEX, REAL, Contents, Files, InMemory
from beambench_channels.recorded import Recorded

FileAxis = Literal[AxisName, "path", "complex"]

_WITHOUT_DELAYS = ("antenna", "user_antenna", "slot")  # as Sionna saves them


class _Part(NamedTuple):
    """The channels of one of `path`, `validation_path` and `test_path`."""

    array: Stored
    axes: list[AxisName | None]
    identity: dict[str, Any]

    def length(self, axis: AxisName) -> int:
        return self.array.shape[self.axes.index(axis)] if axis in self.axes else 1


@dataclass
class File(Recorded):
    """Your own channels: arrays in .mat, .npy, .npz, HDF5 or CSV files."""

    path: Path | None = None  # a * stacks the files that match, as a new first axis
    variable: str | tuple[str, str] | None = None  # a * stacks too. Two: real and imaginary. None: the only complex one
    axes: tuple[FileAxis, ...] | None = None  # in the array's order; those of length 1 may be left out
    subcarrier: PositiveInt | None = None  # the first that a task uses, from 1. None: the first that holds a channel
    _: KW_ONLY
    band: tuple[PositiveInt, PositiveInt] | None = None  # the first and last subcarrier with a channel. None: found
    fft_order: bool = False  # the subcarriers are stored with the carrier first
    shape: tuple[int, ...] | None = None  # reshapes the array before its axes are named. One length may be -1
    real: bool = False  # the channels have no imaginary part
    delays: str | None = None  # the array of the paths' delays, in seconds. None: paths are summed at the carrier
    delay_axes: tuple[FileAxis, ...] | None = None  # None: all of `axes`, or all but the antennas and the slots
    subcarriers: Annotated[int, Field(ge=1, le=4096)] | None = None  # how many to make from the delays
    subcarrier_khz: Annotated[float, Field(gt=0, le=1e6)] | None = None  # and their spacing
    test_path: Path | None = None  # the owner's test set, laid out as `path`, which is then for training
    validation_path: Path | None = None  # None: validation is taken from the end of the training set
    shuffle: bool = False  # split the episodes in a fixed random order
    channels: Any = None  # in Python, a NumPy array or torch tensor in place of `path`

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.channels is not None and not isinstance(self.channels, InMemory):
            self.channels = InMemory(self.channels)
        axes, band = self.axes or (), (self.subcarriers, self.subcarrier_khz)
        faults = {
            "The dataset needs a value for dataset.path. Add dataset.path=...": not (self.path or self.channels),
            "Give dataset.path or dataset.channels, not both.": self.path and self.channels,
            "dataset.validation_path needs dataset.test_path too.": self.validation_path and not self.test_path,
            "dataset.test_path sets the split. Leave out dataset.split.": self.test_path and self.split,
            "Leave out dataset.real: real channels have no imaginary part.": (
                self.real and ("complex" in axes or isinstance(self.variable, tuple))
            ),
            "dataset.fft_order needs a 'subcarrier' in dataset.axes.": (
                self.fft_order and axes and "subcarrier" not in axes
            ),
            "dataset.delays needs a 'path' in dataset.axes, and no 'subcarrier'.": (
                self.delays and axes and ("path" not in axes or "subcarrier" in axes)
            ),
            "dataset.delays needs the episodes on one axis. Join them with dataset.shape.": (
                self.delays and axes.count("episode") > 1
            ),
            "dataset.delays needs a band, as in dataset.subcarriers=64 dataset.subcarrier_khz=120. "
            "Without dataset.delays, the paths are summed at the carrier.": self.delays and not all(band),
            "dataset.subcarriers, subcarrier_khz and delay_axes need dataset.delays. "
            "To use fewer of a file's subcarriers, set task.subcarriers or dataset.band.": (
                not self.delays and any((*band, self.delay_axes))
            ),
        }
        if fault := next((message for message, found in faults.items() if found), None):
            raise beambench.BeambenchError(fault)

    @property
    def title(self) -> str:
        return self._origins["file"].title

    def open(self) -> beambench.Recording:
        parts = self._parts
        array, axes, _ = parts["file"]
        counts, breaks = None, []
        if self.test_path:
            along = self._split_axis()
            array = layouts.concatenated([part.array for part in parts.values()], axes.index(along))
            lengths = {key: part.length(along) for key, part in parts.items()}
            counts = lengths["file"], lengths.get("validation_file", 0), lengths["test_file"]
            breaks = list(itertools.accumulate(lengths.values())) if along == "slot" else []
        band = self.band or ((1, self.subcarriers) if self.subcarriers else None)  # a fade among these is no guard
        return beambench.Recording(
            array, axes, self.split, self.subcarrier, breaks, band=band, shuffle=self.shuffle, owners_split=counts
        )

    def gain_fades(self, sizes: beambench.Sizes) -> bool:
        """Nothing tells a file's path loss from its fading."""
        return True

    def identity(self) -> dict[str, Any]:
        digests = {key: origin.digest() for key, origin in self._origins.items()}
        return digests | self._parts["file"].identity | self.recording.identity()

    def remarks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for part in self._parts.values() for note in part.array.notes))

    @cached_property
    def _origins(self) -> dict[str, Files | InMemory]:
        """In the order of the splits, each by its key in the board's identity."""
        paths = {"file": self.path, "validation_file": self.validation_path, "test_file": self.test_path}
        origins: dict[str, Files | InMemory] = {"file": self.channels} if self.channels else {}
        variables = [*self._asked, self.delays] if self._asked and self.delays else self._asked
        origins |= {key: Files(path, variables) for key, path in paths.items() if path}
        for one, other in itertools.combinations(origins.values(), 2):
            if shared := {path.resolve() for path in one.paths} & {path.resolve() for path in other.paths}:
                raise beambench.BeambenchError(
                    f"{min(shared)} would be in two splits, as {one.name} and as {other.name}. Give each its own files."
                )
        return origins

    @cached_property
    def _parts(self) -> dict[str, _Part]:
        return {key: self._laid_out(origin) for key, origin in self._origins.items()}

    def _split_axis(self) -> AxisName:
        first, *others = self._parts.values()
        episodes = "slot" not in first.axes or any(part.length("episode") > 1 for part in (first, *others))
        along: AxisName = "episode" if episodes else "slot"
        if along not in first.axes:
            raise beambench.BeambenchError("dataset.test_path needs an 'episode' or a 'slot' in dataset.axes.")
        for key, part in self._parts.items():
            if part.axes != first.axes or any(part.length(x) != first.length(x) for x in part.axes if x and x != along):
                raise beambench.BeambenchError(
                    f"{self._origins[key].name} gives {list(part.array.shape)}, and {self._origins['file'].name} gives "
                    f"{list(first.array.shape)}. Save them so that they differ only in their {along}s."
                )
        return along

    def _laid_out(self, origin: Files | InMemory) -> _Part:
        """Stacked, reshaped and named; then made complex, summed over its paths and put in the order of frequency."""
        first = origin.first
        names = self._names(first)
        array = stored = origin.array(self._chosen)
        self._check_kind(first, array, names[0])
        if self.shape:
            array = layouts.reshaped(array, self._full_shape(first, self.shape, array))
        axes = _match_axes(self.axes or (), array.shape)
        if axes is None:
            raise self._unnamed(first, names[0], array.shape)
        lengths = zip(axes, array.shape, strict=True)
        identity: dict[str, Any] = {
            "variable": ",".join(names) or None,
            "axes": [axis for axis, length in lengths if axis in ("complex", "user") or (axis and length > 1)],
        }
        if _squeezed(array.shape) != _squeezed(stored.shape):
            identity["shape"] = _squeezed(array.shape)
        if "complex" in axes:
            parts, stride = self._chosen(first).parts, math.prod(array.shape[axes.index("complex") + 1 :])
            if any(part != "ri"[column // stride % 2] for column, part in enumerate(parts)):
                raise beambench.BeambenchError(
                    "The header orders the parts otherwise than dataset.axes does. "
                    "Put 'complex' last for re0,im0,re1,im1, and straight after the lines' axis for re0,re1,im0,im1."
                )
            array = array.joined_along(axes.index("complex"))
        elif self.real:
            array = layouts.as_complex(array)
        if self.delays and self.subcarriers and self.subcarrier_khz:
            delays, delay_axes = self._delays(origin, self.delays, axes, array.shape)
            offsets = [1000 * self.subcarrier_khz * (n - self.subcarriers // 2) for n in range(self.subcarriers)]
            array = layouts.summed(array, axes.index("path"), delays, offsets)
            axes[axes.index("path")] = "subcarrier"
            identity |= {"delays": first.spelling(self.delays), "delay_axes": delay_axes}
            identity["delay_band"] = [self.subcarriers, self.subcarrier_khz]
        elif "path" in axes:
            array = layouts.summed(array, axes.index("path"))
        if self.fft_order:
            array = layouts.fft_shifted(array, axes.index("subcarrier"))
            identity["fft_order"] = True
        while axes.count("episode") > 1:
            outer = axes.index("episode")
            inner = axes.index("episode", outer + 1)
            array = layouts.merged(array, outer, inner)
            del axes[inner]
        return _Part(array, [None if axis == "complex" or axis == "path" else axis for axis in axes], identity)

    @property
    def _asked(self) -> list[str]:
        return [self.variable] if isinstance(self.variable, str) else list(self.variable or ())

    @property
    def _stored_as_real(self) -> bool:
        return self.real or "complex" in (self.axes or ())

    def _names(self, contents: Contents) -> list[str]:
        """The name of the chosen array, or the names of its two parts."""
        if self.variable and "" not in contents.arrays:
            return [contents.spelling(name) for name in self._asked]
        names = contents.holding(COMPLEX)
        if self._stored_as_real:
            real = contents.holding(REAL)
            names = [name for name in real if self.real or self.shape or 2 in contents.arrays[name].shape] or names
        if len(names) > 1:
            raise contents.error("Choose one with dataset.variable=NAME. A * in the name stacks all that match.")
        if not names and len(contents.arrays) != 1:
            raise _no_channels(contents)
        return names or list(contents.arrays)

    def _chosen(self, contents: Contents) -> Stored:
        names = self._names(contents)
        if len(names) == 1:
            return contents.array(names[0])
        real, imaginary = map(contents.array, names)
        if names[0] == names[1] or not (real.holds(REAL) and imaginary.holds(REAL)) or real.shape != imaginary.shape:
            raise contents.error("The real and imaginary parts must be two real arrays of one shape.")
        return real.with_imaginary(imaginary)

    def _check_kind(self, contents: Contents, array: Stored, name: str) -> None:
        if self._stored_as_real and array.holds(COMPLEX):
            cure = "Leave out dataset.real." if self.real else "Take 'complex' out of dataset.axes."
            raise contents.error(f"The channels are complex already. {cure}")
        if not array.holds(REAL if self._stored_as_real else COMPLEX):
            raise _no_channels(contents, name)

    def _full_shape(self, contents: Contents, shape: tuple[int, ...], array: Stored) -> tuple[int, ...]:
        known, stored = [length for length in shape if length != -1], array.shape
        if min(known, default=1) > 0 and len(shape) - len(known) <= 1:
            full = tuple(math.prod(stored) // math.prod(known) if length == -1 else length for length in shape)
            if math.prod(full) == math.prod(stored):
                if layouts.unfolds(array, full):
                    return full
                raise contents.error(
                    f"dataset.shape={list(shape)} would cut across the axes of {list(stored)}, and so mix channels. "
                    "Remove any columns that hold none. To join batches, name both their axes 'episode' instead."
                )
        raise contents.error(
            f"dataset.shape={list(shape)} does not fit {list(stored)}. Its lengths must multiply to "
            f"{math.prod(stored):,}, and one of them may be -1 to have it worked out."
        )

    def _unnamed(self, contents: Contents, name: str, shape: tuple[int, ...]) -> beambench.BeambenchError:
        example = "'dataset.axes=[episode,user,antenna]'"
        if self.channels:
            example = """them as in {"channels": H, "axes": ["episode", "user", "antenna"]}"""
        return contents.error(
            f"Name the axes of {name or 'the array'}, {list(shape)}, in that order, each once (but for 'episode') "
            "and with 'antenna' among them. Leave out all of length 1, or none. "
            f"The names are {', '.join(get_args(FileAxis))} (of length 2). "
            f"For an array of episodes by users by antennas, add {example}."
        )

    def _delays(
        self, origin: Files | InMemory, name: str, axes: list[FileAxis | None], shape: tuple[int, ...]
    ) -> tuple[Stored, list[FileAxis]]:
        """The delays along the gains' axes, and the names of those that they have."""
        delays = origin.array(lambda contents: contents.array(contents.spelling(name)))
        lengths = {axis: length for axis, length in zip(axes, shape, strict=True) if axis}
        named = list(self.delay_axes or lengths)
        if not self.delay_axes and _squeezed(delays.shape) != _squeezed(shape):
            named = [axis for axis in named if axis not in _WITHOUT_DELAYS]
        expected = tuple(lengths.get(axis, 0) for axis in named)
        fits = _squeezed(expected) == _squeezed(delays.shape) and len(set(named)) == len(named) and "path" in named
        if not (fits and delays.holds(REAL)):
            raise origin.first.error(
                f"The delays must be real, with the axes [{','.join(named)}] as long as the gains', and 'path' among "
                f"them, but {name} is {delays}. If it has other axes, name them in dataset.delay_axes."
            )
        along = layouts.spread(layouts.reshaped(delays, expected), [axes.index(axis) for axis in named], shape)
        return along, [axis for axis in named if lengths[axis] > 1]


def _no_channels(contents: Contents, name: str = "") -> beambench.BeambenchError:
    problem = f"There are no complex channels in {name}." if name else "There are no complex channels."
    if any(array.dtype.hasobject for array in contents.arrays.values()):
        problem += " Pickled objects are not loaded, since that could run any code."
    return contents.error(
        f"{problem} If two arrays are the real and imaginary parts, name them as in 'dataset.variable=[re,im]'. "
        "If an axis of length 2 holds the parts, name it 'complex' in dataset.axes, after unfolding a flattened one "
        "as in 'dataset.shape=[-1,8,2]'. If the channels are real, add dataset.real=true."
    )


def _match_axes(axes: Sequence[FileAxis], shape: tuple[int, ...]) -> list[FileAxis | None] | None:
    """Each axis's name, or None for one that was left out. None if the names do not fit the shape."""
    named = [axis for axis, length in enumerate(shape) if length > 1 or len(axes) == len(shape)]
    repeated = any(axes.count(axis) > 1 for axis in axes if axis != "episode")
    if repeated or len(axes) != len(named) or "antenna" not in axes:
        return None
    if "complex" in axes and shape[named[axes.index("complex")]] != 2:
        return None
    return [axes[named.index(axis)] if axis in named else None for axis in range(len(shape))]


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length != 1]
