"""Finds the plugins, installed or loose, and the classes that they name."""

import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar, cast

import pluggy

from beambench import functions, hooks, isolation, loose
from beambench.beamformers import Beamformer, Hardware
from beambench.channels.source import Source
from beambench.errors import BeambenchError, explain, unknown
from beambench.metrics import Measure
from beambench.provenance import inputs
from beambench.provenance.modules import built_in_packages
from beambench.provenance.versions import Code
from beambench.settings import defaults, validate
from beambench.tasks.base import Task
from beambench.tasks.tracking.task import Tracking
from beambench.tasks.transmit.link import Link
from beambench.tasks.transmit.precoding import Precoding

T = TypeVar("T")

_BUILT_IN = "beambench"
NAME_PATTERN = r"[a-z][a-z0-9_]*"


class Catalog(dict[str, type[T]], Generic[T]):
    """The classes of one kind, by lower-case name."""

    def __init__(self, kind: str, base: type[Any]) -> None:
        self.kind, self.base = kind, base
        self.owners: dict[str, list[str]] = {}  # the plugins that offer each name; with two, neither gets it

    def canonical(self, name: str) -> str:
        if len(owners := self.owners.get(name.lower(), [])) > 1:
            raise BeambenchError(f"{' and '.join(owners)} both name the {self.kind} '{name}'. Rename or remove one.")
        if name.lower() not in self:
            error = unknown(self.kind, name, self)
            raise error if self.base is Task else BeambenchError(f"{error} One of your own needs 'plugins=[FILE.py]'.")
        return name.lower()

    def name_of(self, cls: type[T]) -> str:
        """The registered name of a class, or else its own."""
        return next((name for name in self if self[name] is cls), cls.__name__)

    def code(self, cls: type[T]) -> Code:
        return Code(cls, registered=cls in self.values())

    def checked_class(self, name: str, cls: Any) -> type[T]:
        if not (inspect.isclass(cls) and issubclass(cls, self.base) and _settings_are_fields(cls)):
            bases = "Metric, Trace or Cost" if self.base is Measure else self.base.__name__
            raise BeambenchError(
                f"The {self.kind} '{name}' must be a subclass of beambench.{bases}, decorated with @dataclass."
            )
        if "name" in defaults(cls):
            raise BeambenchError(f"The {self.kind} '{name}' has a setting called 'name'. Call it something else.")
        if isinstance(hardware := getattr(cls, "hardware", None), str):
            validate(Hardware, hardware, f"{name}'s hardware")
        return cast(type[T], cls)

    def check_publishable(self, cls: type[T]) -> None:
        """A class that is not registered must not take the records of one that is."""
        name = self.name_of(cls)
        if self.get(name, cls) is not cls or name == "<lambda>":
            raise BeambenchError(f"The name '{name}' would not tell this {self.kind} from another. Rename it.")

    def check(self, name: str, cls: Any) -> None:
        if not re.fullmatch(NAME_PATTERN, name):
            raise BeambenchError(f"Rename the {self.kind} {name!r}: use a-z, 0-9 and _, with a letter first.")
        self.checked_class(name, cls)
        if self.owners.get(name) == [_BUILT_IN]:
            raise BeambenchError(f"The {self.kind} name '{name}' is taken. Give yours another.")

    def add(self, name: str, cls: type[T], owner: str) -> None:
        self.owners.setdefault(name, []).append(owner)
        self[name] = cls
        if len(self.owners[name]) > 1:
            del self[name]


def _settings_are_fields(cls: Any) -> bool:
    """A subclass that forgets @dataclass would have settings that nobody can set or see."""
    adds_settings = inspect.get_annotations(cls) or "__init__" in vars(cls)
    return "__dataclass_fields__" in (vars(cls) if adds_settings else dir(cls))


class Registry:
    """Everything that a run can name. `broken` maps the plugins that did not load, or not whole, to the reason."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.algorithms = Catalog[Beamformer]("algorithm", Beamformer)
        self.sources = Catalog[Source]("dataset", Source)
        self.metrics = Catalog[Measure]("metric", Measure)
        self.tasks = Catalog[Task]("task", Task)
        self.tasks.update(precoding=Precoding, link=Link, tracking=Tracking)
        self.broken: dict[str, str] = {}

        for point in _entry_points(_installation()):
            try:
                self._add(_import(point), _BUILT_IN if _is_built_in(point) else point.value)
            except Exception as error:
                self.broken[point.value] = explain(error)
        for file in _distinct(files):
            with _loading(file):
                self._add(loose.load(file), str(file))

    @staticmethod
    def of(files: Iterable[Path] = ()) -> "Registry":
        """The same one as before, unless a plugin has been installed or edited since."""
        loaded = []
        for file in _distinct(files):
            with _loading(file):
                loaded.append((file, loose.load(file)))
        if not all(map(_is_built_in, _entry_points(_installation()))):  # a notebook may have reloaded that package
            return Registry(file for file, _ in loaded)
        return _shared(_installation(), tuple(loaded))

    def _add(self, plugin: object, owner: str) -> None:
        """Add all of a plugin's names, or none if one is faulty."""
        manager = pluggy.PluginManager("beambench")
        manager.add_hookspecs(hooks)
        manager.register(plugin)
        manager.check_pending()
        offers: list[tuple[Catalog[Any], pluggy.HookCaller]] = [
            (self.algorithms, manager.hook.beambench_beamformers),
            (self.sources, manager.hook.beambench_channel_sources),
            (self.metrics, manager.hook.beambench_metrics),
        ]
        with isolation.contained(), loose.importing_as([getattr(plugin, "__name__", "")]):
            found = [
                (catalog, name, functions.algorithm(item) if inspect.isfunction(item) else item)
                for catalog, hook in offers
                for named in hook()
                for name, item in named.items()
            ]
        if not found:
            raise BeambenchError("It names nothing. Decorate its hook with @beambench.hookimpl.")
        for catalog, name, cls in found:
            catalog.check(name, cls)
        for catalog, name, cls in found:
            catalog.add(name, cls, owner)
        for catalog, name, _ in found:
            catalog.canonical(name)


@lru_cache(maxsize=16)
def _shared(_installed: object, loaded: tuple[tuple[Path, ModuleType], ...]) -> Registry:
    return Registry(file for file, _ in loaded)


def _distinct(files: Iterable[Path]) -> Iterable[Path]:
    return {file.resolve(): file for file in files}.values()


@contextmanager
def _loading(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BeambenchError(f"Cannot load the plugin {file}: {explain(error)}") from error


def _installation() -> tuple[tuple[str, int], ...]:
    """It changes when a package is installed or removed."""
    return tuple((entry, os.stat(entry).st_mtime_ns) for entry in sys.path if os.path.isdir(entry))  # noqa: PTH112, PTH116


@lru_cache(maxsize=1)
def _entry_points(_installed: object) -> list[EntryPoint]:
    """The built-in ones first."""
    return sorted(entry_points(group="beambench"), key=lambda point: (not _is_built_in(point), point.value))


def _is_built_in(point: EntryPoint) -> bool:
    return point.module in built_in_packages()


def _import(point: EntryPoint) -> object:
    if _is_built_in(point) or point.module in sys.modules:
        return point.load()
    with isolation.importing(point.module), inputs.watching():
        return point.load()
