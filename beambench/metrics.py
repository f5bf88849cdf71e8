"""The kinds of metric: a score of each episode, a trace for a figure, and a cost of the algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from torch import Tensor

from beambench.beamformers import Beamformer


class Measure:
    """What every kind declares. A subclass is a dataclass."""

    version: ClassVar[int]  # raise it when its definition changes. Without one, every edit counts
    tasks: ClassVar[tuple[str, ...]] = ()  # empty: every task
    unit: ClassVar[str] = ""
    better: ClassVar[Literal["higher", "lower"] | None] = None  # None: it ranks nothing


class Ratio(NamedTuple):
    """A score that is reported as mean(numerator) / mean(denominator). Both are [episode]."""

    numerator: Tensor
    denominator: Tensor


class Metric(Measure, ABC):
    """A score of each episode."""

    ranks: ClassVar[tuple[str, ...]] = ()  # the tasks whose headline it is; the first to claim one has it
    summary: ClassVar[bool] = False  # whether it stands beside the headline, or among the details
    logarithmic: ClassVar[bool] = False  # whether figures give it a logarithmic axis

    @abstractmethod
    def measure(self, trial: Any) -> Tensor | Ratio:
        """[episode], from the task's trial of one batch under one condition."""


class Points(NamedTuple):
    """A curve for each episode."""

    x: Tensor  # [point], the same in every trial
    y: Tensor  # [episode, point]


class Trace(Measure, ABC):
    """A curve for a figure. The record keeps its mean over the episodes, under each condition."""

    axis: ClassVar[str] = ""  # what x is; `unit` is that of y
    example: ClassVar[bool] = False  # keep only the first episode's, under the middle condition

    @abstractmethod
    def measure(self, trial: Any) -> Points: ...


class Call(NamedTuple):
    """A call of the algorithm with its inputs ready, to be made once."""

    run: Callable[[], object]
    decisions: int


@dataclass(frozen=True)
class Workload:
    """A fitted algorithm, and test episodes on which to measure what it costs."""

    algorithm: Beamformer
    device: torch.device
    episodes: int  # how many are at hand
    pose: Callable[[range], Call]  # the call for some of them
    fit_seconds: float | None  # None if it was not fitted on this machine


class Cost(Measure, ABC):
    """A cost of the algorithm."""

    better: ClassVar[Literal["higher", "lower"] | None] = "lower"
    summary: ClassVar[bool] = False  # whether it gets figures
    portable: ClassVar[bool] = False  # whether it is the same on every machine, so that all may be compared

    @abstractmethod
    def measure(self, workload: Workload) -> Sequence[float]:
        """Repeated measurements, whose median is reported. An empty list gives n/a."""
