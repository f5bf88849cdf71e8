"""Digests of all that a plugin's numbers come from, so that no edit leaves a stale one in a cache or a row."""

import ast
import hashlib
import os
import sys
import uuid
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from beambench import settings
from beambench.beamformers import Beamformer, held
from beambench.digests import digest, file_digest

UNSURE = "~"  # starts a digest that may miss a change: it tells rows apart, but nothing is reused under it
_PRESENTATION = {"checks", "commands", "papers", "report", "sweeps", "templates"}  # they cannot change a score

_first_seen: dict[object, str] = {}
_tokens: dict[int, tuple[object, str]] = {}  # holding an object keeps its id from being used again


def reusable(*digests: str) -> bool:
    return not any(value.startswith(UNSURE) for value in digests)


def code_digest(cls: type) -> str:
    """Of the packages or files that define a class and its bases.

    It is unsure for a script's classes, which may read its variables. Code from a notebook or a function, or
    edited since it was loaded, also counts as other code each time that it is defined.
    """
    roots = {base.__module__.partition(".")[0] for base in cls.__mro__} - sys.stdlib_module_names - {"torch"}
    digests = sorted(map(_root_digest, roots), key=str)
    if None in digests or "<" in cls.__qualname__:
        return UNSURE + _token(_origin(cls))
    return UNSURE * ("__main__" in roots) + digest(digests)


def input_digests(plugin: object) -> dict[str, str]:
    """Of each file that a plugin's settings name."""
    given = settings.identifying(plugin).items()
    named = {
        name: value for name, value in given if isinstance(value, Path) or (isinstance(value, str) and "." in value)
    }
    return {name: file_digest(Path(value)) for name, value in named.items() if os.path.isfile(value)}  # noqa: PTH113


def state_digest(given: object) -> str:
    """Of what a caller's algorithm holds besides its settings, such as loaded weights. Empty if that is nothing."""
    if not isinstance(instance := _origin(given), Beamformer | nn.Module):
        return ""
    fields = getattr(instance, "__dataclass_fields__", ())
    state = {name: value for name, value in vars(instance).items() if name not in fields}
    return UNSURE + digest(list(map(_contents, held(state)))) if state else ""


def _contents(value: object) -> str:
    if isinstance(value, Tensor):  # NumPy has no bfloat16, and no sparse arrays
        value = value.to_dense().to(torch.complex128).numpy(force=True)
    return hashlib.sha256(value.tobytes()).hexdigest() if isinstance(value, np.ndarray) else repr(value)


def _origin(algorithm: object) -> object:
    """The function or module that it was made from, if any: that gets a new class for each run."""
    return getattr(algorithm, "_origin", algorithm)


def _token(owner: object) -> str:
    return _tokens.setdefault(id(owner), (owner, uuid.uuid4().hex[:16]))[1]


def _root_digest(name: str) -> str | None:
    module = sys.modules.get(name)
    if folders := getattr(module, "__path__", None):
        files = [
            file
            for folder in map(Path, folders)
            for file in sorted(folder.rglob("*.py"))
            if name != "beambench" or file.relative_to(folder).parts[0] not in _PRESENTATION
        ]
        return _unedited(module, *files)
    file = Path(getattr(module, "__file__", None) or "")
    if not file.is_file():
        return None
    digests = [_unedited(module, file), *(_unedited(helper, helper) for helper in _helpers(module, file.resolve()))]
    return None if None in digests else digest(digests)


def _unedited(owner: object, *files: Path) -> str | None:
    current = file_digest(*files)
    return current if _first_seen.setdefault(owner, current) == current else None


@lru_cache(maxsize=64)
def _helpers(module: object, file: Path) -> list[Path]:
    """The files that a loose one imports, directly or not, from folders of `sys.path` near its own."""
    nearby = {Path(entry).resolve() for entry in [str(file.parent), *sys.path]}
    folders = [
        folder
        for folder in nearby
        if folder.is_relative_to(file.parent.parent)
        and not any(folder.is_relative_to(Path(prefix).resolve()) for prefix in (sys.prefix, sys.base_prefix))
        and not {"site-packages", "dist-packages"} & set(folder.parts)
    ]
    found, waiting = {file}, [file]
    while waiting:
        new = {path for path in _imports(waiting.pop(), folders) if path.is_file()} - found
        found |= new
        waiting += new
    return sorted(found - {file})


def _imports(file: Path, folders: list[Path]) -> Iterator[Path]:
    """Where the modules that a file imports might be."""
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None)
            for alias in node.names:
                parts = ".".join(filter(None, [package, alias.name])).split(".")
                for folder in () if parts[0] == "beambench" else file.parents[level - 1 : level] if level else folders:
                    for depth in range(1, len(parts) + 1):
                        yield folder.joinpath(*parts[:depth], "__init__.py")
                        yield folder.joinpath(*parts[: depth - 1], f"{parts[depth - 1]}.py")
