"""Gives each folder of plugin files its own neighbours, whatever other modules have the same names."""

import builtins
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from beambench.provenance.modules import is_built_in, is_installed, package_of

_active: list["Folder"] = []  # the innermost last
_added: set[str] = set()  # the entries of sys.path that are there for some plugin alone


class Folder:
    """A folder of plugin files, with any others that they add to `sys.path`, and the modules found in those."""

    def __init__(self, path: Path) -> None:
        self.entries = [str(path)]
        self.modules: dict[str, ModuleType] = {}
        self._usual: list[str] = []  # sys.path without any plugin's entries

    @contextmanager
    def active(self) -> Iterator[None]:
        """Meanwhile `import` finds this folder's modules, and no other plugin's."""
        if _active and _active[-1] is self:
            yield
            return
        if _active:
            _active[-1]._collect()
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        path_before = list(sys.path)
        self._usual = [entry for entry in sys.path if entry not in _added]
        sys.path[:] = [*self._usual, *(entry for entry in self.entries if entry not in self._usual)]
        rivals = {
            name for name, home in _homes().items() if home not in self.entries and (home in _added or self.offer(name))
        }
        hidden = remove_packages(rivals)
        sys.modules.update(self.modules)
        _active.append(self)
        try:
            yield
        finally:
            _active.pop()
            self._collect()
            remove_packages(rivals)
            sys.modules.update(hidden)
            sys.path[:] = [*path_before, *(entry for entry in self.entries if entry not in path_before)]

    def offer(self, name: str) -> ModuleSpec | None:
        """A neighbour comes before any module of its name but an installed one."""
        if name in sys.stdlib_module_names or name.startswith("__") or is_built_in(name):
            return None
        spec = PathFinder.find_spec(name, self._own_entries())
        if spec is None or spec.origin is None:
            return None
        installed = [entry for entry in self._usual if is_installed(Path(entry))]
        return None if PathFinder.find_spec(name, installed) else spec

    def _own_entries(self) -> list[str]:
        added = [os.path.abspath(entry) for entry in sys.path if entry not in self._usual]  # noqa: PTH100
        return list(dict.fromkeys([*added, *self.entries]))

    def _collect(self) -> None:
        self.entries = self._own_entries()
        _added.update(entry for entry in self.entries if entry not in self._usual)
        own = {name for name, home in _homes().items() if home in self.entries}
        self.modules = {name: module for name, module in list(sys.modules.items()) if package_of(name) in own}


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return _active[-1].offer(name) if _active and path is None else None


def _homes() -> dict[str, str]:
    """The folder in which each loaded package was found, unless it is installed or beambench's."""
    homes = {}
    for name, module in list(sys.modules.items()):
        if "." in name or name in sys.stdlib_module_names or name.startswith(("__", "beambench_file_")):
            continue
        attributes = getattr(module, "__dict__", {})
        places = [*(attributes.get("__path__") or ()), attributes.get("__file__")]
        if places[0] and not is_built_in(name) and not is_installed(Path(places[0])):
            homes[name] = str(Path(places[0]).absolute().parent)
    return homes


def remove_packages(packages: set[str]) -> dict[str, ModuleType]:
    """Take them and their modules out of `sys.modules`."""
    names = [name for name in list(sys.modules) if package_of(name) in packages] if packages else []
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def together(folders: list[tuple[str, Folder]]) -> Iterator[None]:
    """For one run's plugin modules and their folders. The last is active, unless another's code imports."""
    usual_import = builtins.__import__

    def import_for_owner(name: str, globals: Any = None, *arguments: Any, **keywords: Any) -> ModuleType:
        importer = globals.get("__name__") if globals else None
        for plugin, folder in folders:
            if importer == plugin or getattr(folder.modules.get(str(importer)), "__dict__", False) is globals:
                with folder.active():
                    return usual_import(name, globals, *arguments, **keywords)
        return usual_import(name, globals, *arguments, **keywords)

    if not folders:
        yield
        return
    if len({folder for _, folder in folders}) > 1:
        builtins.__import__ = import_for_owner
    try:
        with folders[-1][1].active():
            yield
    finally:
        builtins.__import__ = usual_import
