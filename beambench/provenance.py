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
from torch import Tensor

from beambench import settings
from beambench.beamformers import held
from beambench.digests import digest, file_digest

UNSURE = "~"  # starts a digest that may miss a change: it tells rows apart, but nothing is reused under it
_PRESENTATION = {"checks", "commands", "report", "sweeps", "templates"}  # parts that cannot change a score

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
        return UNSURE + _token(getattr(cls, "origin", cls))  # a function gets a new class for each run
    return UNSURE * ("__main__" in roots) + digest(digests)


def input_digests(plugin: object) -> dict[str, str]:
    """Of each file that a plugin's settings name."""
    given = settings.identifying(plugin).items()
    named = {
        name: value for name, value in given if isinstance(value, Path) or (isinstance(value, str) and "." in value)
    }
    return {name: file_digest(Path(value)) for name, value in named.items() if os.path.isfile(value)}  # noqa: PTH113


def state_digest(instance: object) -> str:
    """Of what a caller's object holds besides its settings, such as loaded weights. Empty if that is nothing."""
    fields = getattr(instance, "__dataclass_fields__", ())
    state = {name: value for name, value in vars(instance).items() if name not in fields}
    leaves = [leaf.numpy(force=True) if isinstance(leaf, Tensor) else leaf for leaf in held(state)]
    parts = [hashlib.sha256(x.tobytes()).hexdigest() if isinstance(x, np.ndarray) else repr(x) for x in leaves]
    return UNSURE + digest(parts) if state else ""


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
