"""The channels that the checks use, and the algorithm's small runs on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor

from beambench.channels.source import Channels, Description, Request, Source
from beambench.common import settings
from beambench.jobs.fitting import fit, prepare
from beambench.jobs.job import Job
from beambench.jobs.options import NAME
from beambench.metrics import Ratio
from beambench.tasks import Task

HardCase = Literal["identical users", "rank one", "a user 100 dB down", "equal entries", "one live antenna"]

_SMALL = {"episodes": 5, "train_episodes": 30, "snr_db": (0, 10)}


@dataclass
class MadeUp(Source):
    """Gaussian entries that drift from slot to slot."""

    hard_case: HardCase | None = None
    scale: float = 1.0
    turn: int | None = None  # the slot from which the channels are other ones

    def describe(self) -> Description:
        return Description(motion="simulated", carrier_hz=3.5e9)

    def draw(self, request: Request) -> Channels:
        start, drift = request.random("made up").complex_normal(2, 1, *request.shape[1:]).unbind(1)
        slot = torch.tensor(request.slots).reshape(-1, 1, 1, 1, 1)
        values = start + 0.02 * slot * drift
        if self.turn is not None:
            values = torch.where(slot < self.turn, values, drift)
        match self.hard_case:
            case "identical users":
                values[:, :, :, -1] = values[:, :, :, 0]
            case "rank one":
                values = values[..., :1] * values[..., :1, :1, :]
            case "a user 100 dB down":
                values[:, :, :, -1] *= 1e-5
            case "equal entries":
                values = torch.ones_like(values)
            case "one live antenna":
                values[..., 1:] = 0
        return Channels(values * self.scale, self.scale**2)


@dataclass
class Subject:
    """An algorithm in one of its tasks."""

    given: Job
    task_name: str

    @property
    def task(self) -> type[Task]:
        return self.given.registry.tasks[self.given.registry.tasks.canonical(self.task_name)]

    def job(self, source: MadeUp | None = None, **changes: Any) -> Job:
        """With a new, prepared instance of the algorithm."""
        options = replace(self.given.options, out=None, metrics=())
        task = {NAME: self.task_name, **_SMALL, **self.task.check_settings} | self._own_sizes | changes
        config = {"algo": self.given.algorithm, "dataset": source or MadeUp(), "task": task}
        job = Job.from_config(settings.values(options) | config)
        prepare(job)
        return job

    def fitted(self, source: MadeUp | None = None, **changes: Any) -> Job:
        job = self.job(source, **changes)
        fit(job, cached=False)
        return job

    @cached_property
    def usual(self) -> Job:
        return self.fitted()

    @property
    def _own_sizes(self) -> dict[str, Any]:
        return settings.changed(self.given.task)


@torch.no_grad()
def trials(job: Job, on: Job | None = None, episodes: range | None = None) -> list[Any]:
    """The job's algorithm on its own test episodes, or on another job's."""
    evaluator = (on or job).evaluator
    loader = evaluator.loader("test")
    return list(evaluator.trials(job.algorithm, loader if episodes is None else loader.part(episodes)))


def scores(job: Job, on: Job | None = None, episodes: range | None = None) -> Tensor:
    """The headline, or a ratio's two parts added: [condition, episode]."""
    measured = [job.headline.measure(trial) for trial in trials(job, on, episodes)]
    return torch.stack([torch.as_tensor(sum(own) if isinstance(own, Ratio) else own) for own in measured])
