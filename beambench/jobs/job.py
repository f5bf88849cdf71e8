"""One algorithm on one task and dataset, checked and turned into objects before any long work."""

import copy
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

from beambench.algorithms.base import Beamformer
from beambench.channels.loader import Drawn
from beambench.channels.source import Request, Source
from beambench.common import settings
from beambench.common.digests import digest
from beambench.common.errors import BeambenchError, UnsupportedError
from beambench.common.files import cache_folder
from beambench.common.randomness import seeded
from beambench.jobs.exported import with_exported
from beambench.jobs.header import dataset_identity, make_header
from beambench.jobs.options import NAME, Options, choice, chosen_metrics, instantiate
from beambench.jobs.provenance import Given, Provenance
from beambench.jobs.sharing import SharedChannels
from beambench.metrics import Cost, Metric
from beambench.plugins import functions, isolation
from beambench.plugins.provenance.versions import running
from beambench.plugins.registry import Registry
from beambench.results.record import Header
from beambench.tasks import DEFAULT_TASK, Context, Evaluator, Task

DEFAULT_DATASET = "clustered"  # as in conf/config.yaml


@dataclass
class _NoAlgorithm(Beamformer):
    """For the commands that only need a task's channels."""


@dataclass
class Job:
    """Building one reads no data and needs no GPU. `evaluator` and `header` read the dataset."""

    options: Options
    registry: Registry
    task: Task
    dataset: Source  # as it was asked for. `source` is the one that serves
    algorithm: Beamformer
    given: Given = field(default_factory=Given)
    shared_channels: Path | None = None  # a folder in which a sweep's jobs share what they draw
    fold: int = 0
    cache: Path = field(default_factory=lambda: cache_folder().absolute())

    @classmethod
    def from_config(cls, config: Mapping[str, Any], shared_channels: Path | None = None, refit: bool = False) -> Self:
        """`algo`, `dataset` and `task` are each a name, an instance, or settings with a "name".

        `algo` may also be a function, and it implies the task. With `refit`, a fitted one starts again.
        Stored answers fill in what the config leaves out with the settings of their export.
        """
        options = Options.from_config(config)
        registry = Registry.of(options.plugins)
        algo, task = config.get("algo"), config.get("task")
        with seeded(options.fit_seed, "construct"):  # it may build a network in __post_init__
            if isinstance(algo, Beamformer) and algo._fitted and refit:
                kept = {name: value for name, value in settings.values(algo).items() if name not in algo._fitted.tuned}
                algorithm, algo = type(algo)(**kept), None
            elif callable(algo) and not isinstance(algo, type | Beamformer):
                name = task.get(NAME) if isinstance(task, Mapping) else task
                made = functions.instance(algo, registry.tasks.canonical(str(name or DEFAULT_TASK)))
                algorithm = instantiate(registry.algorithms, made, "algo")
            else:
                algorithm = instantiate(registry.algorithms, algo, "algo")
        config = with_exported(config, algorithm)
        options, dataset, task = Options.from_config(config), config.get("dataset"), config.get("task")
        source = instantiate(registry.sources, dataset, "dataset", DEFAULT_DATASET)
        task = instantiate(registry.tasks, task, "task", next(iter(algorithm.tasks), DEFAULT_TASK))
        given = Given.of(algo, type(algorithm), dataset, registry)
        return cls(options, registry, task, source, algorithm, given, shared_channels)

    @classmethod
    def without_algorithm(cls, config: Mapping[str, Any]) -> Self:
        return cls.from_config({**config, "algo": _NoAlgorithm, "out": None})

    def __post_init__(self) -> None:
        registry, fitted = self.registry, self.algorithm._fitted
        self.task_name = registry.tasks.name_of(type(self.task))
        self.device = self.options.torch_device
        self.frozen = fitted is not None
        self.algo_settings = settings.values(self.algorithm)  # before any tuning, as is the next
        self.algo = choice(registry.algorithms, self.algorithm)
        if fitted:
            changed = self.algo.changed | {"fitted_on": fitted.dataset}
            self.algo = self.algo.model_copy(update={"name": fitted.name, "changed": changed})
        if self.options.out:
            registry.algorithms.check_publishable(type(self.algorithm))
            registry.sources.check_publishable(type(self.dataset))
        self.metrics = chosen_metrics(registry, self.options, self.task)
        if self.algorithm.precomputed:
            self.metrics = {name: metric for name, metric in self.metrics.items() if not isinstance(metric, Cost)}
        self.members: dict[str, Job] = {}
        for name in self.algorithm.uses():
            with seeded(self.options.fit_seed, "construct"):
                member = self.algorithm.members[name] if fitted else instantiate(registry.algorithms, name, "algo")
            self.members[name] = replace(self, algorithm=member, given=Given(data=self.given.data))

    @property
    def headline(self) -> Metric:
        return cast(Metric, next(iter(self.metrics.values())))

    @property
    def label(self) -> str:
        dataset = choice(self.registry.sources, self.dataset)
        with suppress(BeambenchError):
            dataset = dataset.model_copy(update={"name": self.registry.sources.name_of(type(self.source))})
        return f"{self.algo.label} on {dataset.label}"

    @cached_property
    def family(self) -> list["Job"]:
        """This job, and those of its members at any depth."""
        return [self, *(job for member in self.members.values() for job in member.family)]

    @cached_property
    def source(self) -> Source:
        with self._calling_dataset():
            return self.dataset.for_task(self.task.dataset_defaults)

    @cached_property
    def evaluator(self) -> Evaluator[Any]:
        if self.task_name not in self.algorithm.tasks and not isinstance(self.algorithm, _NoAlgorithm):
            served = ", ".join(self.algorithm.tasks)
            raise UnsupportedError(f"It does not serve the task '{self.task_name}', only: {served}.")
        seeds = self.options.seed, self.options.fit_seed
        with self._calling_dataset():
            return self.task.evaluator(Context(self.source, self._draw, self.headline, *seeds, self.device, self.fold))

    @cached_property
    def header(self) -> Header:
        with self._calling_dataset():
            return make_header(self)

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance(self)

    def running(self) -> AbstractContextManager[None]:
        """For all that calls its plugins."""
        self.options.check_device()
        return self.provenance.running()

    def folds(self) -> list["Job"]:
        """This job, which is the first fold, and one with a copy of the algorithm for each other."""
        folds = [self]
        for index in range(1, self.task.folds or 1):
            fold = replace(self, fold=index, algorithm=copy.deepcopy(self.algorithm))
            for own, first in zip(fold.family, self.family, strict=True):
                own.provenance = first.provenance
            folds.append(fold)
        return folds

    def reset_algorithm(self) -> None:
        """As it was before `prepare`. It stays the same object, which others may hold."""
        with seeded(self.options.fit_seed, "construct"):
            fresh = type(self.algorithm)(**self.algo_settings)
        vars(self.algorithm).clear()
        settings.assign(self.algorithm, vars(fresh))

    def _calling_dataset(self) -> AbstractContextManager[None]:
        return running([self.registry.tasks.code(type(self.task)), self.registry.sources.code(type(self.dataset))])

    def _draw(self, request: Request, draw: Callable[[], Drawn]) -> Drawn:
        with isolation.running(type(self.source)):
            return self._shared.get(request, draw) if self._shared else draw()

    @cached_property
    def _shared(self) -> SharedChannels | None:
        if self.shared_channels is None:
            return None
        source = choice(self.registry.sources, self.source)
        drawn_by = digest([dataset_identity(self.source, source), source.label, self.task.folds])
        return SharedChannels(self.shared_channels, drawn_by, self.provenance.dataset.sources)
