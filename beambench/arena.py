"""A task on a dataset: all of a run but its algorithm."""

import copy
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import torch
from pydantic import Field

from beambench import isolation, loose, records, settings
from beambench.beamformers import Beamformer
from beambench.channels.sharing import SharedChannels
from beambench.channels.source import Source
from beambench.digests import digest, file_digest
from beambench.errors import BeambenchError
from beambench.formats import SUFFIXES
from beambench.provenance import inputs
from beambench.provenance.versions import Code
from beambench.registry import Catalog, Registry
from beambench.tasks.base import Stage, Task

T = TypeVar("T")
Seed = Annotated[int, Field(ge=0, lt=2**32)]

NAME = "name"  # the key under which a group's config holds the plugin's name


@dataclass(frozen=True)
class Options:
    """The settings outside `algo`, `dataset` and `task`."""

    seed: Seed = 0  # channels, estimation errors and symbols
    fit_seed: Seed = 0  # training and random starts
    device: str = "cpu"
    out: Path | None = Path("results")
    metrics: tuple[str, ...] | None = None  # None: all that serve the task
    plugins: tuple[Path, ...] = ()
    force: bool = False  # reuse no cached fit and no finished job

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Options":
        rest = {key: value for key, value in config.items() if key not in ("algo", "dataset", "task")}
        return settings.build(cls, rest, "", "run")


@dataclass
class Arena:
    """Building one reads no data; `stage` and `dataset` do. Only computing needs its GPU."""

    options: Options
    registry: Registry
    requested_source: Source
    requested_task: Task
    shared_channels: Path | None = field(default=None, kw_only=True)
    fold: int = field(default=0, kw_only=True)

    @staticmethod
    def of(config: Mapping[str, Any]) -> "Arena":
        """`dataset` and `task` are each a name, an instance, or settings with the name under NAME."""
        options = Options.from_config(config)
        registry = Registry.of(options.plugins)
        source = instantiate(registry.sources, config.get("dataset"), "dataset")
        return Arena(options, registry, source, instantiate(registry.tasks, config.get("task"), "task", "precoding"))

    @property
    def task_name(self) -> str:
        return self.registry.tasks.name_of(type(self.requested_task))

    @property
    def dataset_label(self) -> str:
        given = choice(self.registry.sources, self.requested_source)
        with suppress(BeambenchError), self.reading():
            given = given.model_copy(update={"name": self.registry.sources.name_of(type(self.source))})
        return given.label

    @cached_property
    def source(self) -> Source:
        return self.requested_source.resolve(self.task_name)

    @cached_property
    def task(self) -> Task:
        return self.requested_task.resolve(self.source)

    @cached_property
    def device(self) -> torch.device:
        name = "cuda:0" if self.options.device.lower() == "cuda" else self.options.device.lower()
        if not re.fullmatch(r"cpu|cuda:(0|[1-9][0-9]?)", name):
            raise _unusable(name, "there is no such device")
        return torch.device(name)

    def check_device(self) -> None:
        if str(self.device) not in _devices():
            raise _unusable(str(self.device), "torch finds no such GPU here")

    @cached_property
    def dataset_code(self) -> Code:
        code = self.registry.sources.code(type(self.requested_source))
        return self.registry.sources.code(type(self.source)) if code.built_in else code

    def reading(self) -> AbstractContextManager[None]:
        """For calls of the dataset's code."""
        return running([self.registry.sources.code(type(self.requested_source))])

    @cached_property
    def stage(self) -> Stage[Any]:
        stage = self.task.stage(self.source, self.options.seed, self.options.fit_seed, self.device)
        if self.shared_channels is None:
            return replace(stage, fold=self.fold)
        drawn_by = digest([self._identity, choice(self.registry.sources, self.source).label, self.task.folds])
        return replace(
            stage, fold=self.fold, shared=SharedChannels(self.shared_channels, drawn_by, self.dataset_code.sources)
        )

    @cached_property
    def _identity(self) -> dict[str, Any]:
        source, identity = choice(self.registry.sources, self.source), self.source.describe().identity
        if identity is None:
            identity = {"source": source.name, **source.changed, **_named_files(self.source)}
        return {**identity, "version": self.source.version}

    @cached_property
    def dataset(self) -> records.Dataset:
        source, data = choice(self.registry.sources, self.source), self.source.describe()
        sizes = self.stage.feed("test").request.sizes
        return records.Dataset(
            **dict(source),
            title=data.name or source.name,
            identity=self._identity,
            notes=[*data.notes, *self.stage.part.notes(sizes)],
            fixed=self.stage.part.supply("test", sizes).episodes is not None,
        )


@contextmanager
def running(codes: list[Code]) -> Iterator[None]:
    """For calls of these plugins, in the last one's state. Each has its own neighbours; what they open is noted."""
    with ExitStack() as stack:
        if outside := [code for code in codes if not code.built_in]:
            stack.enter_context(loose.importing_as(module for code in outside for module in code.modules))
            stack.enter_context(inputs.watching())
        stack.enter_context(isolation.running(codes[-1].cls))
        yield


def _devices() -> list[str]:
    return ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]


def _unusable(device: str, reason: str) -> BeambenchError:
    return BeambenchError(f"Cannot use device={device}: {reason}. Choose from: {', '.join(_devices())}.")


def _named_files(source: Source) -> dict[str, str]:
    """A digest of each file that a setting is the name of."""
    found = {}
    for name, value in settings.identifying(source).items():
        is_name = isinstance(value, Path) or (isinstance(value, str) and "." in value)
        if is_name and os.path.isfile(value):  # noqa: PTH113 (Path's raises if the text is too long)
            found[name] = file_digest(Path(value))
    return found


def instantiate(catalog: Catalog[T], given: Any, group: str, default: str | None = None) -> T:
    if isinstance(given, catalog.base):  # a checked copy, so that a run leaves the caller's object alone
        cls: type[T] = catalog.checked_class(type(given).__name__, type(given))
        checked = settings.values(_build(catalog, cls, settings.values(given), group, catalog.kind))
        own: Any = copy.deepcopy(given) if isinstance(given, Beamformer) else copy.copy(given)
        vars(own).update(checked)
        return cast(T, own)
    if isinstance(given, type) and issubclass(given, catalog.base):
        return _build(catalog, catalog.checked_class(given.__name__, given), {}, group, catalog.kind)
    if not isinstance(given, str | Mapping | None):
        raise BeambenchError(f"{group} cannot be a {type(given).__name__}. Give a name, or a dict of settings.")
    values = {NAME: given} if isinstance(given, str) else dict(given or {})
    name = values.pop(NAME, default)
    if name is None:
        raise BeambenchError(f"Choose one {catalog.kind} with {group}=NAME: {', '.join(sorted(catalog))}.")
    suffix = Path(str(name)).suffix.lower()
    if suffix == ".py":
        raise BeambenchError(f"Load a plugin with 'plugins=[{name}]', and give {group} the name that its hook returns.")
    if suffix in SUFFIXES and group != "task":
        raise BeambenchError(f"{name} looks like a file. Write {group}=file {group}.path={name}")
    name = catalog.canonical(str(name))
    if group == "task":
        for key in sorted(values.keys() - settings.defaults(catalog[name]).keys()):
            if owners := [f"task={other}" for other, task in catalog.items() if key in settings.defaults(task)]:
                raise BeambenchError(
                    f"task.{key} is a setting of {' and '.join(owners)}, not of {name}. "
                    "Leave it out, or choose that task."
                )
    return _build(catalog, catalog[name], values, group, f"{name} {catalog.kind}")


def _build(catalog: Catalog[T], cls: type[T], values: Mapping[str, Any], group: str, owner: str) -> T:
    with running([catalog.code(cls)]):  # its __post_init__ may load weights
        return settings.build(cls, values, f"{group}.", owner)


def choice(catalog: Catalog[T], plugin: T) -> records.Choice:
    name = catalog.name_of(type(plugin))
    return records.Choice(name=name, settings=settings.as_json(plugin), changed=settings.changed(plugin))
