"""A digest of what a caller's algorithm holds besides its settings, such as weights or the variables that it reads."""

import dis
import hashlib
import pickle
import random
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np
import torch
from torch import Tensor, nn

from beambench.beamformers import Beamformer
from beambench.digests import digest
from beambench.provenance.modules import is_installed

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)
_PASSING = ("training", "members", "_fitted")  # attributes that the harness sets

_before_its_run: dict[str, str] = {}  # a digest that a run left behind, and the one that it started from


def origin(cls: type) -> object:
    """The function or module that it was made from, if any: that gets a new class for each run."""
    return getattr(cls, "_origin", cls)


def attributes_digest(plugin: object) -> str:
    """Of an instance's attributes that are not settings. Empty if there are none."""
    fields = getattr(plugin, "__dataclass_fields__", ())
    held = {name: value for name, value in _attributes(plugin).items() if name not in fields}
    return _digest(held | dict(vars(plugin).get("members", {})))


def captured_digest(cls: type) -> str:
    """Of what its code reads from outside: a network, a partial's arguments, a script's variables. Empty if nothing."""
    found = _captured_digest(cls)
    return _before_its_run.get(found, found)


def note_own_changes(cls: type, before: str) -> None:
    """A function that counts its calls, or fills a cache, is still the same algorithm in its next run."""
    if before:
        _before_its_run[_captured_digest(cls)] = before


def _captured_digest(cls: type) -> str:
    made_from = origin(cls)
    if isinstance(made_from, type | FunctionType) and made_from.__name__ != "<lambda>":
        return _digest(_captured(made_from))
    return _digest({"origin": made_from})


def _digest(held: dict[str, object]) -> str:
    return digest(list(_parts(held, {}))) if held else ""


def _attributes(value: object) -> dict[str, object]:
    return {name: item for name, item in vars(value).items() if name not in _PASSING}


def _captured(code: object) -> dict[str, object]:
    """The variables that a function, or a class's methods, read from an enclosing function or from a script."""
    found: dict[str, object] = {}
    if isinstance(code, type):
        for base in code.__mro__:
            for name, method in vars(base).items():
                if not name.startswith("__") or name in ("__call__", "__post_init__"):  # dataclass writes others
                    found |= _captured(method)
    elif isinstance(code, FunctionType) and is_installed(Path(code.__code__.co_filename)):  # a decorator, perhaps
        found = _captured(getattr(code, "__wrapped__", None))
    elif isinstance(code, FunctionType):
        for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is not yet assigned
                found[name] = cell.cell_contents
        if code.__module__ == "__main__":
            found |= {name: code.__globals__[name] for name in _names(code.__code__) if name in code.__globals__}
    found.pop("__class__", None)
    return {name: value for name, value in found.items() if not isinstance(value, (ModuleType, *_GENERATORS))}


def _names(code: CodeType) -> Iterator[str]:
    """The global variables that it reads."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _parts(value: object, seen: dict[int, object]) -> Iterator[str]:
    """Texts that differ if the value does. Named code counts by its name alone: an edit makes a new version."""
    if isinstance(value, str | bytes | int | float | complex | Path | None):
        yield repr(value)
        return
    if id(value) in seen:
        return
    seen[id(value)] = value  # holding it keeps its id from being used again
    yield type(value).__name__
    if isinstance(value, Tensor):  # NumPy has no bfloat16, and no sparse arrays
        yield from _parts(value.to_dense().to(torch.complex128).numpy(force=True), seen)
    elif isinstance(value, dict):
        yield from _parts(list(value.items()), seen)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item, seen)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, partial):
        yield from _parts((value.func, value.args, value.keywords), seen)
    elif isinstance(value, MethodType):
        yield from _parts((value.__func__, value.__self__), seen)
    elif isinstance(value, FunctionType) and value.__name__ == "<lambda>":
        yield from _parts((value.__code__, value.__defaults__, _captured(value)), seen)
    elif isinstance(value, CodeType):
        yield from _parts((value.co_code, value.co_consts, value.co_names), seen)
    elif isinstance(value, FunctionType | type):
        yield from _parts((value.__qualname__, _captured(value)), seen)
    elif isinstance(value, Beamformer | nn.Module):
        yield from _parts((type(value), _attributes(value)), seen)
    else:
        try:  # the bytes are hashed, and never loaded
            yield hashlib.sha256(pickle.dumps(value)).hexdigest()
        except Exception:
            yield from _parts(getattr(value, "__dict__", None), seen)
