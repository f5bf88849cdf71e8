"""Finds the arrays that settings name, in a file, in the files that a pattern matches, or in memory."""

import glob
import hashlib
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

import beambench
from beambench.channels import Stored, file_digest, read_arrays, unknown
from beambench_channels.layouts import stacked

COMPLEX, REAL = "c", "fiu"  # NumPy's kinds
MAX_MEMBERS = 100_000

_LISTED = 20  # arrays in a message
_KEPT = 2**23  # numbers that stay in memory of files that are loaded whole
_OVERHEAD = 128  # what an array costs before it holds any, in numbers
_NUMBER = re.compile(r"([0-9]+)")


@dataclass(frozen=True)
class Contents:
    """The arrays of one file."""

    name: str
    arrays: Mapping[str, Stored]

    def holding(self, kinds: str) -> list[str]:
        return [name for name, array in self.arrays.items() if array.holds(kinds)]

    def spelling(self, asked: str) -> str:
        """The array's name as the reader has it, or else the one spelling of a pattern."""
        if asked in self.arrays:
            return asked
        known = {_dotted(name): name for name in self.arrays}
        if _dotted(asked) in known:
            return known[_dotted(asked)]
        if "*" in asked:
            return _dotted(asked)
        members = {name: self.arrays[name] for dotted, name in known.items() if dotted.startswith(f"{_dotted(asked)}.")}
        if members:
            raise self.error(
                f"{asked} is not one array. Stack with a *, or name one of its members: "
                f"{_some([name for name, _ in _summary(members)])}."
            )
        raise self.error(str(unknown("array", asked, self.arrays)).partition(" Choose from")[0])

    def array(self, spelling: str) -> Stored:
        """A * stands for any text within one level of a name."""
        if spelling in self.arrays:
            return self.arrays[spelling]
        pattern = re.escape(spelling).replace(r"\.", "[./]")
        in_matlab, elsewhere = (re.compile(pattern.replace(r"\*", text)) for text in ("[^.]*", "[^/]*"))
        found = [
            name for name, x in self.arrays.items() if (in_matlab if x.column_major else elsewhere).fullmatch(name)
        ]
        if not found:
            raise self.error(f"No array matches {spelling}.")
        names = sorted(found, key=_natural)
        return _stack(f"{spelling} in {self.name}", names, lambda number: self.arrays[names[number]])

    def error(self, message: str) -> beambench.BeambenchError:
        """The message, after a list of the arrays with their shapes and types. Complex ones come first."""
        arrays = dict(sorted(self.arrays.items(), key=lambda item: not item[1].holds(COMPLEX)))
        listed = [f"{name} {shape}".strip() for name, shape in _summary(arrays)]
        return beambench.BeambenchError(f"{self.name} holds {_some(listed) or 'no array'}. {message}")


class Files:
    """One file, or all that match a path with a *. A file that has that very name comes first."""

    def __init__(self, path: Path, variables: Sequence[str]) -> None:
        self._variables = variables  # those that will be asked for, or none for all
        self.name, self._is_pattern = str(path), "*" in str(path) and not path.exists()
        self.title = "/".join(path.parts[-2:]) if self._is_pattern else path.name
        self._names = _matching(path) if self._is_pattern else [str(path)]
        self.paths = [Path(name).absolute() for name in self._names]  # read later, perhaps from another working folder
        if path.is_dir():
            raise beambench.BeambenchError(f"{path} is a folder. Stack its files with a *, as in '{path / '*.npy'}'.")
        self.first = Contents(self._names[0], read_arrays(Path(self._names[0]), variables))
        numbers = sum(math.prod(array.shape) + _OVERHEAD for array in self.first.arrays.values())
        self._contents = lru_cache(_KEPT // (numbers + 1) + 1)(self._read)

    def _read(self, number: int) -> Contents:
        return Contents(self._names[number], read_arrays(self.paths[number], self._variables)) if number else self.first

    def array(self, choose: Callable[[Contents], Stored]) -> Stored:
        if not self._is_pattern:
            return choose(self.first)
        member = lru_cache(self._contents.cache_info().maxsize)(lambda number: choose(self._contents(number)))
        return _stack(self.name, self._names, member)

    def digest(self) -> str:
        return file_digest(*self.paths)


@dataclass(init=False)
class InMemory:
    """A copy of a caller's array, which a record knows by its contents."""

    contents: str

    def __init__(self, given: Any) -> None:
        if isinstance(given, torch.Tensor):
            if given.dtype in (torch.bfloat16, torch.complex32):  # NumPy has neither
                given = given.to(torch.promote_types(given.dtype, torch.float32))
            given = given.numpy(force=True)
        if not (isinstance(given, np.ndarray) and given.dtype.kind in COMPLEX + REAL):
            raise beambench.BeambenchError(
                "dataset.channels takes a NumPy array or a tensor of numbers, in Python. For a file, set dataset.path."
            )
        if isinstance(given, np.ma.MaskedArray) and np.any(given.mask):
            given = np.where(given.mask, np.nan, given.data)
        values = np.array(given, order="C")
        found = hashlib.sha256(f"{values.shape}{values.dtype.str}".encode())
        found.update(values.reshape(-1).view(np.uint8).data)
        self.contents = found.hexdigest()[:16]
        self.name = self.title = f"array {self.contents[:6]}"
        self.first = Contents("dataset.channels", {"": Stored.of(values)})
        self.paths: list[Path] = []

    def array(self, choose: Callable[[Contents], Stored]) -> Stored:
        return choose(self.first)

    def digest(self) -> str:
        return self.contents


def _matching(pattern: Path) -> list[str]:
    """Only * is special, and it does not match the dot that begins a hidden file's name."""
    found = glob.iglob("*".join(map(glob.escape, str(pattern).split("*"))))  # noqa: PTH207 (Path's takes hidden files)
    names = list(itertools.islice((name for name in found if not Path(name).is_dir()), MAX_MEMBERS + 1))
    if not names:
        raise beambench.BeambenchError(f"No file matches {pattern}. Check the path.")
    _check_count(str(pattern), names)
    return sorted(names, key=_natural)


def _check_count(pattern: str, names: Sequence[str]) -> None:
    if len(names) > MAX_MEMBERS:
        raise beambench.BeambenchError(
            f"{pattern} has too many matches: the limit is {MAX_MEMBERS:,}. Narrow it, or save them as one array."
        )


def _stack(pattern: str, names: Sequence[str], member: Callable[[int], Stored]) -> Stored:
    _check_count(pattern, names)
    by_shape: dict[str, list[str]] = defaultdict(list)
    dtypes, notes = set(), dict[str, None]()
    for number, name in enumerate(names):
        array = member(number)
        by_shape[str(list(array.shape)) if array.dtype.kind in COMPLEX + REAL else "not numbers"].append(name)
        dtypes.add(array.dtype)
        notes |= dict.fromkeys(array.notes)
    if len(by_shape) > 1 or "not numbers" in by_shape:
        usual = max(by_shape, key=lambda shape: len(by_shape[shape]))
        others = [f"{name} is {shape}" for shape, found in by_shape.items() if shape != usual for name in found]
        raise beambench.BeambenchError(
            f"Cannot stack {pattern}: {len(by_shape[usual]):,} of {len(names):,} matches are {usual}"
            f"{', but ' * bool(others)}{_some(others)}. Narrow the pattern, or save them all with one shape."
        )
    array = stacked(member, len(names), np.result_type(*dtypes))
    return replace(array, notes=(f"Stacks {len(names):,} arrays, from {names[0]} to {names[-1]}.", *notes))


def _summary(arrays: Mapping[str, Stored]) -> Iterator[tuple[str, str]]:
    """Names and shapes. More than three that differ only in their numbers are given as one pattern."""
    families = defaultdict(list)
    for name in arrays:
        families[_NUMBER.sub("0", name)].append(name)
    for names in families.values():
        if len(names) <= 3:
            yield from ((name, str(arrays[name])) for name in names)
            continue
        parts = zip(*map(_NUMBER.split, names), strict=True)
        pattern = "".join(part[0] if len(set(part)) == 1 else "*" for part in parts)
        alike = len({arrays[name].shape for name in names}) == 1
        yield pattern, f"({len(names):,} {'of' if alike else 'of several shapes, such as'} {arrays[names[0]]})"


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more


def _natural(name: str) -> tuple[list[str | int], str]:
    """2 comes before 10. The order is the same on every system."""
    parts = _NUMBER.split(name.replace("\\", "/"))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _dotted(name: str) -> str:
    """One spelling for H{2}, s(2).H and /group/H."""
    return re.sub(r"[{(](\d+|\*)[})]", r".\1", name).replace("/", ".").strip(".")
