"""Finds the plugins, installed or loose, and the classes that they name."""

import importlib.util
import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

import pluggy

from beambench import hooks
from beambench.beamformers import Beamformer
from beambench.channels.source import Source
from beambench.digests import digest
from beambench.errors import BeambenchError, explain, unknown
from beambench.metrics import Measure
from beambench.settings import defaults
from beambench.tasks.base import Task
from beambench.tasks.tracking.task import Tracking
from beambench.tasks.transmit.link import Link
from beambench.tasks.transmit.precoding import Precoding

T = TypeVar("T")


class Catalog(dict[str, type[T]], Generic[T]):
    """The classes of one kind, by lower-case name."""

    def __init__(self, kind: str, base: type[Any]) -> None:
        self.kind, self.base = kind, base

    def canonical(self, name: str) -> str:
        if name.lower() not in self:
            raise unknown(self.kind, name, self)
        return name.lower()

    def name_of(self, cls: type[T]) -> str:
        """The registered name of a class, or else its own."""
        return next((name for name in self if self[name] is cls), cls.__name__)

    def check(self, name: str, cls: type[T]) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise BeambenchError(f"Rename the {self.kind} {name!r}: use a-z, 0-9 and _, with a letter first.")
        if not (isinstance(cls, type) and issubclass(cls, self.base) and "__dataclass_fields__" in vars(cls)):
            raise BeambenchError(
                f"The {self.kind} '{name}' must be a subclass of beambench.{self.base.__name__}, "
                "decorated with @dataclass."
            )
        if "name" in defaults(cls):
            raise BeambenchError(f"The {self.kind} '{name}' has a setting called 'name'. Call it something else.")
        if self.get(name, cls) is not cls:
            raise BeambenchError(f"The {self.kind} name '{name}' is taken. Give yours another.")


class Registry:
    """Everything that a run can name. `broken` maps installed plugins that did not load to the reason."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.algorithms = Catalog[Beamformer]("algorithm", Beamformer)
        self.sources = Catalog[Source]("dataset", Source)
        self.metrics = Catalog[Measure]("metric", Measure)
        self.tasks = Catalog[Task]("task", Task)
        self.tasks.update(precoding=Precoding, link=Link, tracking=Tracking)
        self.broken: dict[str, str] = {}

        # The built-ins come first, so that no other package can take their names.
        points = entry_points(group="beambench")
        for point in sorted(points, key=lambda p: (not p.dist or p.dist.name != "beambench", p.value)):
            try:
                self._add(point.load)
            except Exception as error:
                self.broken[point.value] = explain(error)
        for file in files:
            try:
                self._add(partial(_import_file, file))
            except Exception as error:
                raise BeambenchError(f"Cannot load the plugin {file}: {explain(error)}") from error

    def _add(self, load: Callable[[], object]) -> None:
        """Add all of a plugin's names, or none."""
        manager = pluggy.PluginManager("beambench")
        manager.add_hookspecs(hooks)
        manager.register(load())
        manager.check_pending()
        offers: list[tuple[Catalog[Any], pluggy.HookCaller]] = [
            (self.algorithms, manager.hook.beambench_beamformers),
            (self.sources, manager.hook.beambench_channel_sources),
            (self.metrics, manager.hook.beambench_metrics),
        ]
        found = [(catalog, name, named[name]) for catalog, hook in offers for named in hook() for name in named]
        if not found:
            raise BeambenchError("It names nothing. Decorate its hook with @beambench.hookimpl.")
        for catalog, name, cls in found:
            catalog.check(name, cls)
        for catalog, name, cls in found:
            catalog[name] = cls


def _import_file(file: Path) -> ModuleType:
    """Import a loose file under a name of its own, so that it shadows no module."""
    name = f"beambench_file_{digest(str(file.resolve()))}"
    spec = importlib.util.spec_from_file_location(name, file.resolve())
    if spec is None or not file.is_file():
        raise BeambenchError("There is no such Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Compiled here: Python's bytecode cache misses an edit made within the same second.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module
