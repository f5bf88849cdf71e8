"""A run's settings, checked and turned into objects before any long work."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any, NamedTuple

import torch

from beambench import functions, records, settings
from beambench.arena import NAME, Arena, Options, choice, instantiate, running
from beambench.beamformers import Beamformer
from beambench.channels.source import Source
from beambench.digests import digest
from beambench.errors import BeambenchError, UnsupportedError
from beambench.files import cache_folder
from beambench.metrics import Cost, Measure, Metric
from beambench.provenance import contents
from beambench.provenance.modules import is_built_in
from beambench.provenance.usage import Watch
from beambench.provenance.versions import Code
from beambench.randomness import seeded
from beambench.registry import Registry
from beambench.tasks.base import Task


class Given(NamedTuple):
    """What tells a caller's own object from another with its name and settings. All are empty for a name."""

    module: str = ""
    attributes: str = ""
    captured: str = ""


@dataclass
class Job(Arena):
    """One algorithm in an arena."""

    algorithm: Beamformer
    given: Given = Given()  # noqa: RUF009 (a tuple)
    given_data: str = ""  # a digest of what the caller's own dataset holds besides its settings
    cache: Path = field(default_factory=lambda: cache_folder().absolute())

    @classmethod
    def from_config(cls, config: Mapping[str, Any], shared_channels: Path | None = None, refit: bool = False) -> "Job":
        """As `Arena.of`, with an `algo`, which may also be a function and implies the task."""
        options = Options.from_config(config)
        registry = Registry.of(options.plugins)
        algo, task = config.get("algo"), config.get("task")
        attributes = ""
        if isinstance(algo, Beamformer) and algo._fitted and refit:
            algo = _unfitted(algo, algo._fitted.tuned, options)
        elif isinstance(algo, Beamformer):
            attributes = contents.attributes_digest(algo)
        elif callable(algo) and not isinstance(algo, type):
            named = task.get(NAME) if isinstance(task, Mapping) else task
            algo = functions.instance(algo, registry.tasks.canonical(str(named or "precoding")))
        algorithm = _new_algorithm(registry, algo, options)
        source = instantiate(registry.sources, config.get("dataset"), "dataset")
        task = instantiate(registry.tasks, task, "task", next(iter(algorithm.tasks), None))
        given = Given(attributes=attributes)
        if type(algorithm) not in registry.algorithms.values():
            module = type(algorithm).__module__.removesuffix("__main__")
            given = Given(module, attributes, contents.variables_digest(type(algorithm)))
        data = ""
        if isinstance(config.get("dataset"), Source) and not is_built_in(type(source).__module__):
            data = contents.attributes_digest(config["dataset"])
        return cls(options, registry, source, task, algorithm, given, data, shared_channels=shared_channels)

    def __post_init__(self) -> None:
        registry, fitted = self.registry, self.algorithm._fitted
        self.frozen = fitted is not None
        self._settings = settings.values(self.algorithm)  # before any tuning, as is the next
        self.algo = choice(registry.algorithms, self.algorithm)
        if fitted:
            changed = self.algo.changed | {"fitted_on": fitted.dataset}
            self.algo = self.algo.model_copy(update={"name": fitted.name, "changed": changed})
        if self.options.out:
            registry.algorithms.check_publishable(type(self.algorithm))
            registry.sources.check_publishable(type(self.requested_source))
        self.code = registry.algorithms.code(type(self.algorithm))
        self.metrics = _metrics(registry, self.options.metrics, self.task_name)
        if self.algorithm.precomputed:
            self.metrics = {name: metric for name, metric in self.metrics.items() if not isinstance(metric, Cost)}
        self.members: dict[str, Job] = {}
        for name in self.algorithm.uses():
            member = self.algorithm.members[name] if fitted else _new_algorithm(registry, name, self.options)
            self.members[name] = replace(self, algorithm=member, given=Given())

    def reset_algorithm(self) -> None:
        """As it was before `prepare`. It stays the same object, which others may hold."""
        with seeded(self.options.fit_seed, "construct"):
            fresh = type(self.algorithm)(**self._settings)
        vars(self.algorithm).clear()
        vars(self.algorithm).update(vars(fresh))

    def folds(self) -> list["Job"]:
        """This job, which is the first fold, and one with a copy of the algorithm for each other."""
        others = [
            replace(self, fold=fold, algorithm=copy.deepcopy(self.algorithm)) for fold in range(1, self.task.folds or 1)
        ]
        for fold in others:
            for own, first in zip(fold.family, self.family, strict=True):
                own.watches, own.code_digest = first.watches, first.code_digest
        return [self, *others]

    @property
    def label(self) -> str:
        return f"{self.algo.label} on {self.dataset_label}"

    @cached_property
    def task(self) -> Task:
        if self.task_name not in self.algorithm.tasks:
            served = ", ".join(self.algorithm.tasks)
            raise UnsupportedError(f"It does not serve the task '{self.task_name}', only: {served}.")
        return self.requested_task.resolve(self.source)

    @cached_property
    def header(self) -> records.Header:
        with self.reading():
            return records.Header(
                task=choice(self.registry.tasks, self.task),
                task_version=self.task.version,
                dataset=self.dataset,
                algo=self.algo,
                instance=digest(self.given) if any(self.given) else None,
                hardware=self.algorithm.hardware,
                plugins=[str(file) for file in self.options.plugins],
                seed=self.options.seed,
                fit_seed=self.options.fit_seed,
                device=self.device.type,
                code={
                    "algo": self.code.version,
                    **{f"member {job.algo.name}": job.code.version for job in self.family[1:]},
                    "dataset": self.dataset_code.version,
                },
                versions=_library_versions(),
                machine=_machine(self.device),
            )

    @cached_property
    def family(self) -> list["Job"]:
        """This job, and those of its members at any depth."""
        return [self, *(job for member in self.members.values() for job in member.family)]

    @cached_property
    def metric_code(self) -> dict[str, Code]:
        return {name: self.registry.metrics.code(type(metric)) for name, metric in self.metrics.items()}

    @cached_property
    def _codes(self) -> list[Code]:
        """The dataset's, the members', and last the algorithm's."""
        return [self.dataset_code, *(job.code for job in reversed(self.family))]

    @property
    def built_in(self) -> bool:
        return all(code.built_in for code in (*self._codes, *self.metric_code.values()))

    @contextmanager
    def running(self) -> Iterator[None]:
        """For all that calls its plugins."""
        _ = self.header, [job.code_digest for job in self.family]  # of the code and data before the run
        with running([*self.metric_code.values(), *self._codes]):
            _ = [job.watches for job in self.family]
            yield

    @cached_property
    def code_digest(self) -> str:
        """Of all that is known to fix its answers before it runs, settings apart."""
        return digest([[code.digest for code in self._codes], self.header.code])

    @cached_property
    def reusable(self) -> bool:
        """Whether `code_digest` and its watches tell it from every other run. Stored answers are always read again."""
        holds_more = self.given.attributes or self.given_data or self.algorithm.precomputed
        return not holds_more and all(code.reusable for code in self._codes)

    @cached_property
    def watches(self) -> dict[str, Watch]:
        """A built-in needs none: a dataset states its own data."""
        algorithms = [job for job in self.family if not job.code.built_in]
        own_data = () if self.dataset_code.built_in else settings.values(self.requested_source)
        return {
            "algo": Watch([job._settings for job in algorithms], [s for job in algorithms for s in job.code.sources]),
            "dataset": Watch(own_data, self.dataset_code.sources),
            "metrics": Watch((), [source for code in self.metric_code.values() for source in code.sources]),
        }


def _unfitted(algorithm: Beamformer, tuned: tuple[str, ...], options: Options) -> Beamformer:
    kept = {name: value for name, value in settings.values(algorithm).items() if name not in tuned}
    with seeded(options.fit_seed, "construct"):
        return type(algorithm)(**kept)


def _new_algorithm(registry: Registry, given: Any, options: Options) -> Beamformer:
    with seeded(options.fit_seed, "construct"):  # it may build a network in __post_init__
        return instantiate(registry.algorithms, given, "algo")


def _metrics(registry: Registry, names: tuple[str, ...] | None, task: str) -> dict[str, Measure]:
    """The task's headline, then the chosen metrics."""
    serving = {name: cls for name, cls in registry.metrics.items() if task in (cls.tasks or (task,))}
    chosen = set(serving if names is None else map(registry.metrics.canonical, names))
    if unserved := sorted(chosen - serving.keys()):
        raise BeambenchError(f"The metric '{unserved[0]}' does not serve the task '{task}'. Leave it out.")
    headline = next(name for name, cls in serving.items() if issubclass(cls, Metric) and task in cls.ranks)
    return {
        name: cls() for name, cls in ({headline: serving[headline]} | serving).items() if name in {headline, *chosen}
    }


@cache
def _library_versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in ("beambench", "torch", "numpy")}


def _machine(device: torch.device) -> records.Machine:
    """A cluster's login node, which only looks for records, need not have the job's GPU."""
    has_gpu = device.type == "cuda" and device.index < torch.cuda.device_count()
    processor = torch.cuda.get_device_name(device) if has_gpu else torch.cpu.get_capabilities()["cpu_name"]
    return records.Machine(processor=str(processor), threads=torch.get_num_threads())
