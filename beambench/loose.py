"""Loads plugin files, and loads them again once anything that they use has changed."""

import importlib.util
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from beambench import isolation, neighbours
from beambench.digests import digest
from beambench.errors import BeambenchError
from beambench.provenance import inputs
from beambench.provenance.modules import SourceFile, is_built_in, is_edited, package_of, source_files, surroundings


class _Loaded(NamedTuple):
    module: ModuleType
    sources: list[SourceFile]
    named: inputs.Inputs
    surroundings: object


_folders: dict[Path, neighbours.Folder] = {}
_folder_of: dict[str, neighbours.Folder] = {}  # by the module's name, as is the next
_loaded: dict[str, _Loaded] = {}


def importing_as(modules: Iterable[str]) -> AbstractContextManager[None]:
    """Meanwhile those of the modules that are plugin files find their own neighbours."""
    return neighbours.together([(name, _folder_of[name]) for name in modules if name in _folder_of])


def is_loose(module: str) -> bool:
    return module in _folder_of


def load(file: Path) -> ModuleType:
    """It runs under a name of its own, so that it shadows no module."""
    if file.suffix != ".py" or not file.is_file():
        raise BeambenchError("There is no such Python file.")
    file = file.resolve()
    name = f"beambench_file_{digest(str(file))}"
    _folder_of[name] = _folders.setdefault(file.parent, neighbours.Folder(file.parent))
    with importing_as([name]):
        if name in _loaded and not _is_current(name):
            _unload(_loaded[name].sources)
        if name not in _loaded:
            _loaded[name] = _execute(name, file)
    return _loaded[name].module


def _is_current(name: str) -> bool:
    _, sources, named, around = _loaded[name]
    if _changed(sources) or not inputs.unchanged(inputs.without_outputs(named)):
        return False
    return source_files([name]) == sources and surroundings(sources) == around


def _changed(sources: list[SourceFile]) -> bool:
    edited = any(is_edited(source) for source in sources if not is_built_in(source.module))
    return edited or not inputs.unchanged(inputs.without_outputs(inputs.opened_by(sources)))


def _execute(name: str, file: Path) -> _Loaded:
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if _changed(sources := source_files([name])):  # another plugin has loaded some of them
        _unload(sources)
        sys.modules[name] = module
    try:
        with isolation.importing(name), inputs.watching():
            # Compiled here: Python's bytecode cache misses an edit made within the same second.
            exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    except BaseException:
        _unload(source_files([name]))
        raise
    sources = source_files([name])
    return _Loaded(module, sources, inputs.named((), sources), surroundings(sources))


def _unload(sources: list[SourceFile]) -> None:
    """These modules, those that they imported by name as they ran, and the plugin files that share any."""
    own = [source for source in sources if not is_built_in(source.module)]
    paths = {*(str(source.path) for source in own), *inputs.opened_by(own)}
    packages = {package_of(source.module) for source in own}
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__file__") in paths and not is_built_in(name):
            packages.add(package_of(name))
    for module in neighbours.remove_packages(packages - {"__main__"} - _loaded.keys()).values():
        with suppress(OSError):  # its bytecode, which might pass for that of the edited file
            Path(getattr(module.__spec__, "cached", None) or "").unlink()
    for name, loaded in list(_loaded.items()):
        if any(str(source.path) in paths for source in loaded.sources):
            del _loaded[name]
    for folder in _folders.values():
        folder.modules = {name: module for name, module in folder.modules.items() if package_of(name) not in packages}
    inputs.forget(own)
    importlib.invalidate_caches()
