"""Keeps what a plugin does to its process from reaching other plugins, later runs and the caller."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch

from beambench.errors import BeambenchError, place
from beambench.provenance.modules import is_built_in, package_of

Globals = dict[str, Any]  # by their names in _GLOBALS; an environment variable as $NAME, None if it is unset


def _set_default_device(device: torch.device) -> None:
    torch.set_default_device(None if device.type == "cpu" else device)  # any other value slows every call


# What a process has one of: how to read each, and how to set it.
_GLOBALS: dict[str, tuple[Callable[[], Any], Callable[[Any], object]]] = {
    "folder": (os.getcwd, os.chdir),
    "dtype": (torch.get_default_dtype, torch.set_default_dtype),
    "device": (torch.get_default_device, _set_default_device),
    "gradients": (torch.is_grad_enabled, torch.set_grad_enabled),
    "threads": (torch.get_num_threads, torch.set_num_threads),
    "deterministic": (torch.get_deterministic_debug_mode, torch.set_deterministic_debug_mode),
    "anomalies": (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
}
_TORCH_DEFAULTS: Globals = {"dtype": torch.float32, "device": torch.device("cpu"), "gradients": True}

_set_on_import: dict[str, Globals] = {}  # by package
_outside: list[Globals] = []  # what each open `contained` will put back, the outermost first


def current() -> Globals:
    variables = {f"${name}": value for name, value in os.environ.items()}
    return {name: read() for name, (read, _) in _GLOBALS.items()} | variables


def _changes(old: Globals, new: Globals) -> Globals:
    return {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}


def _apply(changes: Globals) -> None:
    for name, value in changes.items():
        if name in _GLOBALS:
            _GLOBALS[name][1](value)
        elif value is None:
            os.environ.pop(name.removeprefix("$"), None)
        else:
            os.environ[name.removeprefix("$")] = value


@contextmanager
def contained(wanted: Globals | None = None) -> Iterator[None]:
    """Put the working folder, the environment and torch's settings back afterwards. `sys.exit` becomes an error."""
    before = current()
    _outside.append(before)
    try:
        _apply(_changes(before, before | (wanted or {})))
        yield
    except SystemExit as stop:
        raise BeambenchError(
            f"A plugin called sys.exit({stop.code!r}){place(stop)}. Let it return, or raise an error."
        ) from stop
    finally:
        _outside.pop()
        os.chdir(before["folder"])  # first, since the plugin's may be gone
        _apply(_changes(current(), before))


@contextmanager
def importing(module: str) -> Iterator[None]:
    """What a plugin sets as it is imported is undone, and kept for when its own code runs."""
    with contained(_TORCH_DEFAULTS):
        before = current()
        yield
        _set_on_import[package_of(module)] = _TORCH_DEFAULTS | _changes(before, current())


def running(cls: type) -> AbstractContextManager[None]:
    """As `contained`, in the state that a plugin was written for. A script's own class gets the script's."""
    own = _TORCH_DEFAULTS if is_built_in(cls.__module__) else _set_on_import.get(package_of(cls.__module__), {})
    return contained((_outside[0] if _outside else {}) | own)
