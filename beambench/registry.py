"""Finds the plugins, installed or loose, and the classes that they name."""

import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar, cast

import pluggy

from beambench import functions, hooks
from beambench.beamformers import Beamformer, Hardware
from beambench.channels.source import Source
from beambench.digests import digest
from beambench.errors import BeambenchError, explain, unknown
from beambench.metrics import Measure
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

        points = [(bool(p.dist and p.dist.name == _BUILT_IN), p) for p in entry_points(group="beambench")]
        for built_in, point in sorted(points, key=lambda item: (not item[0], item[1].value)):
            try:
                self._add(point.load, _BUILT_IN if built_in else point.value)
            except (Exception, SystemExit) as error:
                self.broken[point.value] = explain(error)
        for file in {file.resolve(): file for file in files}.values():
            try:
                self._add(partial(_import_file, file), str(file))
            except (Exception, SystemExit) as error:
                raise BeambenchError(f"Cannot load the plugin {file}: {explain(error)}") from error

    def _add(self, load: Callable[[], object], owner: str) -> None:
        """Add all of a plugin's names, or none if one is faulty."""
        manager = pluggy.PluginManager("beambench")
        manager.add_hookspecs(hooks)
        manager.register(load())
        manager.check_pending()
        offers: list[tuple[Catalog[Any], pluggy.HookCaller]] = [
            (self.algorithms, manager.hook.beambench_beamformers),
            (self.sources, manager.hook.beambench_channel_sources),
            (self.metrics, manager.hook.beambench_metrics),
        ]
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


def _import_file(file: Path) -> ModuleType:
    if file.suffix != ".py" or not file.is_file():
        raise BeambenchError("There is no such Python file.")
    module = _executed(file.resolve(), file.read_bytes())
    sys.modules[module.__name__] = module
    return module


@lru_cache(maxsize=64)
def _executed(file: Path, code: bytes) -> ModuleType:
    """A loose file runs under a name of its own, so that it shadows no module. It may import its neighbours."""
    spec = importlib.util.spec_from_file_location(f"beambench_file_{digest(str(file))}", file)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    # Compiled here: Python's bytecode cache misses an edit made within the same second.
    exec(compile(code, file, "exec", dont_inherit=True), vars(module))
    return module
