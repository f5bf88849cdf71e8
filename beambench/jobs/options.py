"""Turns a config into checked objects: the run's options, and the plugins that it names."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import numpy as np
import torch
from pydantic import Field

from beambench.algorithms.base import Beamformer
from beambench.channels.formats import SUFFIXES
from beambench.common import settings
from beambench.common.errors import BeambenchError
from beambench.metrics import Measure, Metric
from beambench.plugins.provenance.versions import running
from beambench.plugins.registry import Catalog, Registry
from beambench.results import record as records
from beambench.tasks import Task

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
    metric: dict[str, dict[str, Any]] = field(default_factory=dict)  # each one's settings: metric.NAME.KEY=VALUE
    plugins: tuple[Path, ...] = ()
    force: bool = False  # reuse no cached fit and no finished job

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Options":
        rest = {key: value for key, value in config.items() if key not in ("algo", "dataset", "task")}
        return settings.build(cls, rest, "", "run")

    @property
    def torch_device(self) -> torch.device:
        """It need not be on this machine: a cluster's login node only looks for records."""
        name = "cuda:0" if self.device.lower() == "cuda" else self.device.lower()
        if not re.fullmatch(r"cpu|cuda:(0|[1-9][0-9]?)", name):
            raise _unusable(name, "there is no such device")
        return torch.device(name)

    def check_device(self) -> None:
        if str(self.torch_device) not in _devices():
            raise _unusable(str(self.torch_device), "torch finds no such GPU here")


def _devices() -> list[str]:
    return ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]


def _unusable(device: str, reason: str) -> BeambenchError:
    return BeambenchError(f"Cannot use device={device}: {reason}. Choose from: {', '.join(_devices())}.")


def instantiate(catalog: Catalog[T], given: Any, group: str, default: str | None = None) -> T:
    if isinstance(given, catalog.base):  # a checked copy, so that a run leaves the caller's object alone
        cls: type[T] = catalog.checked_class(type(given).__name__, type(given))
        checked = settings.values(_build(catalog, cls, settings.values(given), group, catalog.kind))
        own: Any = copy.deepcopy(given) if isinstance(given, Beamformer) else copy.copy(given)
        settings.assign(own, checked)
        return cast(T, own)
    if isinstance(given, type) and issubclass(given, catalog.base):
        return _build(catalog, catalog.checked_class(given.__name__, given), {}, group, catalog.kind)
    if group == "dataset" and isinstance(given, np.ndarray | torch.Tensor):
        given = {"channels": given}  # it will be asked for its axes
    if group == "dataset" and isinstance(given, Mapping) and "channels" in given:
        default = "file"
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


def chosen_metrics(registry: Registry, options: Options, task: Task) -> dict[str, Measure]:
    """The task's headline, then the others that the options choose. Each is named with its changed settings."""
    catalog, task_name = registry.metrics, registry.tasks.name_of(type(task))
    serving = [name for name, cls in catalog.items() if serves(cls, task_name, type(task))]
    configured = {catalog.canonical(name): values for name, values in options.metric.items()}
    chosen = {*(serving if options.metrics is None else map(catalog.canonical, options.metrics)), *configured}
    unserved = sorted(chosen.difference(serving))
    if unserved:
        raise BeambenchError(f"The metric '{unserved[0]}' does not serve the task '{task_name}'. Leave it out.")
    headline = getattr(task, "headline", None)
    if headline not in serving or not issubclass(catalog[headline], Metric):
        raise BeambenchError(
            f"The task '{task_name}' needs a `headline`: the name of a beambench.Metric that reads its `outcome_type`."
        )
    if catalog[headline].better is None:
        raise BeambenchError(f"The headline '{headline}' ranks the board. Set its `better` to 'higher' or 'lower'.")
    metrics = {}
    for name in dict.fromkeys([headline, *(name for name in serving if name in chosen)]):
        if name in configured or settings.defaults(catalog[name]):
            metric = _build(catalog, catalog[name], configured.get(name, {}), f"metric.{name}", "metric")
        else:
            metric = catalog[name]()
        label = choice(catalog, metric).model_copy(update={"name": name}).label if name in configured else name
        if name == headline and label != name:
            raise BeambenchError(f"A board ranks by one {name}. Make what you would change a setting of the task.")
        metrics[label] = metric
    return metrics


def serves(metric: type[Measure], task_name: str, task: type[Task]) -> bool:
    return issubclass(task.outcome_type, metric.reads) and (not metric.tasks or task_name in metric.tasks)


def choice(catalog: Catalog[T], plugin: T) -> records.Choice:
    name = catalog.name_of(type(plugin))
    return records.Choice(name=name, settings=settings.as_json(plugin), changed=settings.changed(plugin))
