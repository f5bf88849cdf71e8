"""A digest of what a caller's algorithm holds besides its settings, such as weights or the variables that it reads."""

import dis
import hashlib
import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from beambench.beamformers import Beamformer
from beambench.digests import digest
from beambench.provenance.modules import is_built_in, is_installed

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
    held |= vars(plugin).get("members", {})
    return digest_of(held) if held else ""


def variables_digest(cls: type) -> str:
    """Of what its code reads from outside: a network, a partial's arguments, a script's variables. Empty if nothing."""
    return _before_its_run.get(found := _loaded_digest(cls, False), found)


def memory_digest(cls: type) -> str:
    """Of those variables and of its code, as they are loaded. Its files may have been edited since."""
    return _before_its_run.get(found := _loaded_digest(cls, True), found)


def note_own_changes(cls: type, variables: str, memory: str) -> None:
    """A function that counts its calls, or fills a cache, is still the same algorithm in its next run."""
    for before, with_code in ((variables, False), (memory, True)):
        if before:
            _before_its_run[_loaded_digest(cls, with_code)] = before


def digest_of(value: object, with_code: bool = False) -> str:
    return digest(list(_parts(value, {}, with_code)))


def _loaded_digest(cls: type, with_code: bool) -> str:
    made_from = origin(cls)
    if with_code or not isinstance(made_from, type | FunctionType) or made_from.__name__ == "<lambda>":
        return digest_of(made_from, with_code)
    return digest_of(captured) if (captured := _captured(made_from)) else ""


def _attributes(value: object) -> dict[str, object]:
    return {name: item for name, item in vars(value).items() if name not in _PASSING}


def _captured(code: type | FunctionType) -> dict[str, object]:
    """The variables that a function or a class reads: its defaults or attributes, and those around it."""
    found: dict[str, object] = {}
    if isinstance(code, type):
        for method in _methods(code):
            found |= _captured(method)
        found |= {name: value for name, value in _class_attributes(code).items() if not _function_in(value)}
    elif _is_library(code):  # a decorator, perhaps
        wrapped = getattr(code, "__wrapped__", None)
        found = _captured(wrapped) if isinstance(wrapped, FunctionType) else {}
    else:
        for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is not yet assigned
                found[name] = cell.cell_contents
        found |= dict(_globals_read(code.__code__, code.__globals__))
        if code.__defaults__ or code.__kwdefaults__:
            found[f"defaults of {code.__name__}"] = code.__defaults__, code.__kwdefaults__
    found.pop("__class__", None)
    return {name: value for name, value in found.items() if not (_is_library(value) or isinstance(value, _GENERATORS))}


def _class_attributes(cls: type) -> dict[str, object]:
    """Its own, less its settings and what Python or `dataclass` adds."""
    own = {name: x for base in reversed(cls.__mro__) if not _is_library(base) for name, x in vars(base).items()}
    skipped = {*getattr(cls, "__dataclass_fields__", ()), "_abc_impl", "version", "tasks", "hardware"}
    hooks = ("__call__", "__post_init__")
    return {name: x for name, x in own.items() if name in hooks or not (name.startswith("__") or name in skipped)}


def _methods(cls: type) -> list[FunctionType]:
    return [function for value in _class_attributes(cls).values() if (function := _function_in(value))]


def _function_in(attribute: object) -> FunctionType | None:
    """Within a static method or a property too."""
    for name in ("__func__", "fget", "func"):
        if isinstance(attribute, staticmethod | classmethod | property | cached_property):
            attribute = getattr(attribute, name, attribute)
    return attribute if isinstance(attribute, FunctionType) else None


def _is_library(value: object) -> bool:
    """A module, or code from an installed release or from beambench."""
    if isinstance(value, FunctionType):
        return is_installed(Path(value.__code__.co_filename)) or is_built_in(str(value.__globals__.get("__name__")))
    if isinstance(value, type):
        module = value.__module__
        file = getattr(sys.modules.get(module), "__file__", None)
        return module in sys.stdlib_module_names or is_built_in(module) or bool(file and is_installed(Path(file)))
    return isinstance(value, ModuleType)


def _globals_read(code: CodeType, known: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Of `args.loading` or `config["loading"]` only that part counts, since the rest may hold the seed."""
    steps = list(dis.get_instructions(code))
    for step, following, third in zip(steps, steps[1:], [*steps[2:], steps[0]], strict=False):
        if step.opname != "LOAD_GLOBAL" or step.argval not in known:
            continue
        value, part = known[step.argval], following.argval
        file = getattr(value, "__file__", None) if isinstance(value, ModuleType) else None
        if isinstance(value, ModuleType) and (not file or is_installed(Path(file)) or is_built_in(value.__name__)):
            continue
        if following.opname in ("LOAD_ATTR", "LOAD_METHOD") and part in getattr(value, "__dict__", ()):
            yield f"{step.argval}.{part}", vars(value)[part]
        elif (following.opname, third.opname) == ("LOAD_CONST", "BINARY_SUBSCR") and isinstance(value, dict):
            yield f"{step.argval}[{part}]", value.get(part)
        else:
            yield step.argval, value
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant, known)


def _parts(value: object, seen: dict[int, object], with_code: bool) -> Iterator[str]:
    """Texts that differ if the value does. Without `with_code`, named code counts by its name and variables."""
    if isinstance(value, str | bytes | int | float | complex | Path | None):
        yield repr(value)
        return
    if id(value) in seen:
        return
    seen[id(value)] = value  # holding it keeps its id from being used again
    yield type(value).__name__
    if isinstance(value, Tensor):  # NumPy has no bfloat16, and no sparse arrays
        yield from _parts(value.to_dense().to(torch.complex128).numpy(force=True), seen, with_code)
    elif isinstance(value, dict):
        yield from _parts(list(value.items()), seen, with_code)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item, seen, with_code)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, partial):
        yield from _parts((value.func, value.args, value.keywords), seen, with_code)
    elif isinstance(value, MethodType):
        yield from _parts((value.__func__, value.__self__), seen, with_code)
    elif isinstance(value, FunctionType) and (with_code or value.__name__ == "<lambda>"):
        yield from _parts((getattr(value, "__wrapped__", None), value.__code__, _captured(value)), seen, with_code)
    elif isinstance(value, CodeType):
        yield from _parts((value.co_code, value.co_consts, value.co_names), seen, with_code)
    elif isinstance(value, type) and with_code:
        yield from _parts((_methods(value), _captured(value)), seen, with_code)
    elif isinstance(value, FunctionType | type):
        yield from _parts((value.__qualname__, _captured(value)), seen, with_code)
    elif isinstance(value, Beamformer | nn.Module):
        yield from _parts((type(value), _attributes(value)), seen, with_code)
    else:
        try:  # the bytes are hashed, and never loaded
            yield hashlib.sha256(pickle.dumps(value)).hexdigest()
        except Exception:
            yield from _parts(getattr(value, "__dict__", None), seen, with_code)
