"""The code and files behind one job, from which come its record's versions and the keys of its caches."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

from beambench.algorithms.base import Beamformer
from beambench.channels.source import Source
from beambench.common import settings
from beambench.common.digests import digest
from beambench.plugins.provenance import contents
from beambench.plugins.provenance.modules import is_built_in
from beambench.plugins.provenance.usage import Watch
from beambench.plugins.provenance.versions import running
from beambench.plugins.registry import Registry

if TYPE_CHECKING:
    from beambench.jobs.job import Job


@dataclass(frozen=True)
class Given:
    """What tells a caller's own objects from others with their names and settings. All are empty for a name."""

    module: str = ""  # of the algorithm
    attributes: str = ""  # a digest of what its instance holds
    variables: str = ""  # and of what its code reads
    data: str = ""  # and of what the dataset's instance holds

    @classmethod
    def of(cls, algo: object, algorithm: type, dataset: object, registry: Registry) -> Self:
        """`algo` and `dataset` are as the caller gave them."""
        attributes = contents.attributes_digest(algo) if isinstance(algo, Beamformer) else ""
        own_data = isinstance(dataset, Source) and not is_built_in(type(dataset).__module__)
        data = contents.attributes_digest(dataset) if own_data else ""
        if algorithm in registry.algorithms.values():
            return cls("", attributes, "", data)
        return cls(
            algorithm.__module__.removesuffix("__main__"), attributes, contents.variables_digest(algorithm), data
        )

    @property
    def instance(self) -> str | None:
        parts = [self.module, self.attributes, self.variables]
        return digest(parts) if any(parts) else None


class Provenance:
    def __init__(self, job: "Job") -> None:
        self._job, registry = job, job.registry
        self.task = registry.tasks.code(type(job.task))
        self.dataset = registry.sources.code(type(job.dataset))
        if self.dataset.built_in:  # it may hand over to another
            self.dataset = registry.sources.code(type(job.source))
        self.algorithm = registry.algorithms.code(type(job.algorithm))
        self.members = {member.algo.name: member.provenance.algorithm for member in job.family[1:]}
        self.metrics = {name: registry.metrics.code(type(metric)) for name, metric in job.metrics.items()}
        self._answering = [self.task, self.dataset, *self.members.values(), self.algorithm]  # all but the metrics

    @property
    def built_in(self) -> bool:
        return all(code.built_in for code in (*self._answering, *self.metrics.values()))

    @cached_property
    def versions(self) -> dict[str, str]:
        members = {f"member {name}": code.version for name, code in self.members.items()}
        return {"algo": self.algorithm.version, **members, "dataset": self.dataset.version}

    @cached_property
    def digest(self) -> str:
        """Of all that is known to fix its answers before it runs, settings apart."""
        return digest([[code.digest for code in self._answering], self.versions])

    @property
    def reusable(self) -> bool:
        """Whether `digest` and `watches` tell it from every other run. Stored answers are always read again."""
        job = self._job
        if job.given.attributes or job.given.data or job.algorithm.precomputed:
            return False
        return all(code.reusable for code in self._answering)

    @cached_property
    def watches(self) -> dict[str, Watch]:
        """A built-in needs none: a dataset states its own data."""
        job = self._job
        outside = [member for member in job.family if not member.provenance.algorithm.built_in]
        sources = [source for member in outside for source in member.provenance.algorithm.sources]
        data = [
            settings.values(x) for x, code in ((job.task, self.task), (job.dataset, self.dataset)) if not code.built_in
        ]
        return {
            "algo": Watch([member.algo_settings for member in outside], sources),
            "dataset": Watch(data, self.task.sources + self.dataset.sources),
            "metrics": Watch(job.options.metric, [source for code in self.metrics.values() for source in code.sources]),
        }

    @contextmanager
    def running(self) -> Iterator[None]:
        family = [member.provenance for member in self._job.family]
        _ = self._job.header, [each.digest for each in family]  # taken now, before the run can change anything
        with running([*self.metrics.values(), *self._answering]):
            _ = [each.watches for each in family]
            yield
        self.algorithm.note_own_changes(self._job.given.variables)
