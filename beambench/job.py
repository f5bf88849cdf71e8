"""A run's settings, checked and turned into objects before any long work."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Annotated, Any, TypeVar

import torch
from pydantic import Field

from beambench import records, settings
from beambench.beamformers import Beamformer
from beambench.channels.source import Source
from beambench.digests import code_digest
from beambench.errors import BeambenchError, UnsupportedError
from beambench.metrics import Measure, Metric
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


@dataclass
class Job:
    """One algorithm on one dataset. Building it reads no data; `stage` and `header` do."""

    options: Options
    registry: Registry
    algorithm: Beamformer
    requested_source: Source
    requested_task: Task
    metrics: dict[str, Measure]
    device: torch.device

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Job":
        """`algo`, `dataset` and `task` are each a name, an instance, or settings with the name under NAME."""
        rest = {key: value for key, value in config.items() if key not in ("algo", "dataset", "task")}
        options = settings.build(Options, rest, "", "run")
        registry = Registry(options.plugins)
        algorithm = instantiate(registry.algorithms, config.get("algo"), "algo")
        source = instantiate(registry.sources, config.get("dataset"), "dataset")
        task = instantiate(registry.tasks, config.get("task"), "task", next(iter(algorithm.tasks), None))
        metrics = _metrics(registry, options.metrics, registry.tasks.name_of(type(task)))
        return cls(options, registry, algorithm, source, task, metrics, _device(options.device))

    def __post_init__(self) -> None:
        self.algo = _choice(self.registry.algorithms, self.algorithm)  # before any tuning
        self.task_name = self.registry.tasks.name_of(type(self.requested_task))
        self.members = {
            name: replace(self, algorithm=instantiate(self.registry.algorithms, name, "algo"))
            for name in self.algorithm.uses()
        }
        self.code = {
            "algo": code_digest(*self._classes()),
            "dataset": code_digest(type(self.requested_source)),
            "metrics": code_digest(*self.registry.metrics.values()),
        }

    def _classes(self) -> list[type]:
        return [type(self.algorithm), *(cls for member in self.members.values() for cls in member._classes())]

    @property
    def label(self) -> str:
        given = _choice(self.registry.sources, self.requested_source).model_copy(update={"name": self._source_name})
        return f"{self.algo.label} on {given.label}"

    @property
    def _source_name(self) -> str:
        with suppress(BeambenchError):
            return self.registry.sources.name_of(type(self.source))
        return self.registry.sources.name_of(type(self.requested_source))

    @cached_property
    def source(self) -> Source:
        return self.requested_source.resolve(self.task_name)

    @cached_property
    def task(self) -> Task:
        name = self.task_name
        if name not in self.algorithm.tasks:
            raise UnsupportedError(f"It does not serve the task '{name}', only: {', '.join(self.algorithm.tasks)}.")
        return self.requested_task.resolve(self.source)

    @cached_property
    def stage(self) -> Stage[Any]:
        return self.task.stage(self.source, self.options.seed, self.options.fit_seed, self.device)

    @cached_property
    def header(self) -> records.Header:
        source, data = _choice(self.registry.sources, self.source), self.source.describe()
        identity = {"source": source.name, **source.changed} if data.identity is None else data.identity
        test = self.stage.feed("test").request
        return records.Header(
            task=_choice(self.registry.tasks, self.task),
            task_version=self.task.version,
            dataset=records.Dataset(
                **dict(source),
                title=data.name or source.name,
                identity={**identity, "version": self.source.version},
                notes=[*data.notes, *self.source.notes(test.sizes)],
                fixed=self.source.supply("test", test.sizes).episodes is not None,
            ),
            algo=self.algo,
            hardware=self.algorithm.hardware,
            plugins=[str(file) for file in self.options.plugins],
            seed=self.options.seed,
            fit_seed=self.options.fit_seed,
            device=self.device.type,
            code=self.code,
            versions={"python": python_version()} | {p: version(p) for p in ("beambench", "torch", "numpy")},
            machine=_machine(self.device),
        )


def instantiate(catalog: Catalog[T], given: Any, group: str, default: str | None = None) -> T:
    if isinstance(given, catalog.base):  # a checked copy, so that a run leaves the caller's object alone
        cls: type[T] = type(given)
        return settings.build(cls, settings.values(given), f"{group}.", catalog.kind)
    if not isinstance(given, str | Mapping | None):
        raise BeambenchError(f"{group} must be a name or an instance of beambench.{catalog.base.__name__}.")
    values = {NAME: given} if isinstance(given, str) else dict(given or {})
    name = values.pop(NAME, default)
    if name is None:
        raise BeambenchError(f"Choose one {catalog.kind} with {group}=NAME: {', '.join(sorted(catalog))}.")
    name = catalog.canonical(name)
    return settings.build(catalog[name], values, f"{group}.", f"{name} {catalog.kind}")


def _choice(catalog: Catalog[T], plugin: T) -> records.Choice:
    name = catalog.name_of(type(plugin))
    return records.Choice(name=name, settings=settings.as_json(plugin), changed=settings.changed(plugin))


def _metrics(registry: Registry, names: tuple[str, ...] | None, task: str) -> dict[str, Measure]:
    """The task's headline, then the chosen metrics."""
    serving = {name: cls for name, cls in registry.metrics.items() if task in (cls.tasks or (task,))}
    chosen = set(serving if names is None else map(registry.metrics.canonical, names))
    for name in chosen - serving.keys():
        raise BeambenchError(f"The metric '{name}' does not serve the task '{task}'. Leave it out.")
    headline = next(name for name, cls in serving.items() if issubclass(cls, Metric) and task in cls.ranks)
    return {
        name: cls() for name, cls in ({headline: serving[headline]} | serving).items() if name in {headline, *chosen}
    }


def _device(name: str) -> torch.device:
    usable = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    name = "cuda:0" if name.lower() == "cuda" else name.lower()
    if name not in usable:
        reason = "torch finds no such GPU here" if name.startswith("cuda") else "there is no such device"
        raise BeambenchError(f"Cannot use device={name}: {reason}. Choose from: {', '.join(usable)}.")
    return torch.device(name)


def _machine(device: torch.device) -> records.Machine:
    cpu = str(torch.cpu.get_capabilities()["cpu_name"])
    processor = torch.cuda.get_device_name(device) if device.type == "cuda" else cpu
    return records.Machine(processor=processor, threads=torch.get_num_threads())
