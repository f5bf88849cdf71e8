"""A run's settings, checked and turned into objects before any long work."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import torch

from beambench import functions, records
from beambench.arena import NAME, Arena, Options, choice, instantiate
from beambench.beamformers import Beamformer
from beambench.digests import digest
from beambench.errors import BeambenchError, UnsupportedError
from beambench.metrics import Cost, Measure, Metric
from beambench.provenance import UNSURE, code_digest, input_digests, reusable, state_digest
from beambench.randomness import seeded
from beambench.registry import Registry
from beambench.tasks.base import Task


@dataclass
class Job(Arena):
    """One algorithm in an arena."""

    algorithm: Beamformer
    given_state: str = ""  # a digest of what the caller's instance held

    @classmethod
    def from_config(cls, config: Mapping[str, Any], shared_channels: Path | None = None) -> "Job":
        """As `Arena.of`, with an `algo`, which may also be a function and implies the task."""
        options = Options.from_config(config)
        registry = Registry(options.plugins)
        algo, task = config.get("algo"), config.get("task")
        state = state_digest(algo)
        if callable(algo) and not isinstance(algo, type | Beamformer):
            named = task.get(NAME) if isinstance(task, Mapping) else task
            algo = functions.instance(algo, registry.tasks.canonical(str(named or "precoding")))
        algorithm = _new_algorithm(registry, algo, options)
        source = instantiate(registry.sources, config.get("dataset"), "dataset")
        task = instantiate(registry.tasks, task, "task", next(iter(algorithm.tasks), None))
        return cls(options, registry, source, task, algorithm, state, shared_channels=shared_channels)

    def __post_init__(self) -> None:
        self.algo = choice(self.registry.algorithms, self.algorithm)  # before any tuning
        if self.options.out:
            self.registry.algorithms.check_publishable(type(self.algorithm))
            self.registry.sources.check_publishable(type(self.requested_source))
        self.metrics = _metrics(self.registry, self.options.metrics, self.task_name)
        if self.algorithm.precomputed:
            self.metrics = {name: metric for name, metric in self.metrics.items() if not isinstance(metric, Cost)}
        self.members = {
            name: replace(self, algorithm=_new_algorithm(self.registry, name, self.options), given_state="")
            for name in self.algorithm.uses()
        }

    def folds(self) -> list["Job"]:
        """This job, which is the first fold, and one with a copy of the algorithm for each other."""
        return [self] + [
            replace(self, fold=fold, algorithm=copy.deepcopy(self.algorithm)) for fold in range(1, self.task.folds or 1)
        ]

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
        return records.Header(
            task=choice(self.registry.tasks, self.task),
            task_version=self.task.version,
            dataset=self.dataset,
            algo=self.algo,
            hardware=self.algorithm.hardware,
            plugins=[str(file) for file in self.options.plugins],
            seed=self.options.seed,
            fit_seed=self.options.fit_seed,
            device=self.device.type,
            code={
                "algo": _joined(code_digest(type(job.algorithm)) for job in self._family()),
                "inputs": _joined(part for job in self._family() for part in job._inputs()),
                "dataset": code_digest(type(self.requested_source)),
            },
            versions={"python": python_version()} | {p: version(p) for p in ("beambench", "torch", "numpy")},
            machine=_machine(self.device),
        )

    @cached_property
    def metric_code(self) -> dict[str, str]:
        """A digest for each registered metric."""
        by_module = {cls.__module__.partition(".")[0]: cls for cls in self.registry.metrics.values()}
        digests = {root: code_digest(cls) for root, cls in by_module.items()}
        return {name: digests[cls.__module__.partition(".")[0]] for name, cls in self.registry.metrics.items()}

    def _family(self) -> Iterator["Job"]:
        yield self
        for member in self.members.values():
            yield from member._family()

    def _inputs(self) -> list[str]:
        """Stored answers are always read again: each seed has its own file."""
        return [self.given_state, UNSURE * self.algorithm.precomputed, *input_digests(self.algorithm).values()]


def _joined(digests: Iterable[str]) -> str:
    parts = list(digests)
    return UNSURE * (not reusable(*parts)) + digest(parts)


def _new_algorithm(registry: Registry, given: Any, options: Options) -> Beamformer:
    with seeded(options.fit_seed, "construct"):  # it may build a network in __post_init__
        return instantiate(registry.algorithms, given, "algo")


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


def _machine(device: torch.device) -> records.Machine:
    cpu = str(torch.cpu.get_capabilities()["cpu_name"])
    processor = torch.cuda.get_device_name(device) if device.type == "cuda" else cpu
    return records.Machine(processor=processor, threads=torch.get_num_threads())
