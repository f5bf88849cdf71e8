"""Tasks in which an algorithm answers once for each channel, as precoding and link do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from beambench.algorithms.base import Beamformer
from beambench.algorithms.functions import FunctionAdapter
from beambench.channels.source import Description, Sizes, Source
from beambench.common import settings
from beambench.common.errors import InvalidOutputError
from beambench.common.randomness import Random
from beambench.tasks.base import Context, Levels, Speeds, Task
from beambench.tasks.snapshot_evaluator import SnapshotEvaluator


@dataclass(frozen=True, kw_only=True)
class SnapshotSetup:
    """The sizes and conditions of a run, which `Beamformer.prepare` gets."""

    antennas: int
    snr_db: tuple[float, ...]
    device: torch.device
    rows: int = 1  # of the array, whose antennas count row by row
    gain_db: float = 0.0  # the mean large-scale gain that task.normalize leaves: users receive snr_db + gain_db


@dataclass(frozen=True, kw_only=True)
class SolverSetup(SnapshotSetup):
    """What `Solver.prepare` gets."""

    sizes: Sizes  # as the task's `sizes` gave them


@dataclass(frozen=True)
class SnapshotProblem:
    """A batch of channel estimates, each scaled with its noise to a mean power of 1 per entry."""

    channel: Tensor  # [batch, ...], complex64, on the task's own axes
    noise: Tensor  # [batch], float32
    random: Random  # for random starts that do not depend on the batch
    task: Any  # its settings


class Solver(Beamformer, ABC):
    """An algorithm for a `SnapshotTask` that has no base class of its own. It names that task in `tasks`."""

    @abstractmethod
    def solve(self, problem: SnapshotProblem) -> Any:
        """The answer, with the batch first."""


class _Function(FunctionAdapter, Solver):
    @classmethod
    def offers(cls, task: type) -> tuple[str, ...]:
        own = [name for name in settings.defaults(task) if name not in settings.defaults(SnapshotTask)]
        return ("noise", *own)

    def solve(self, problem: SnapshotProblem) -> Any:
        return self.answer_batch(problem.channel, problem.noise, **settings.values(problem.task))


@dataclass(frozen=True)
class SnapshotTask(Task):
    """Base of tasks in which an algorithm sees one channel estimate and gives one answer.

    A subclass names its `headline` metric, and defines `sizes` and `outcome`. It gets conditions of SNR and speed,
    CSI error, training examples, tuning, costs and checks. The other methods have defaults.
    """

    function_adapter: ClassVar[type[FunctionAdapter]] = _Function

    snr_db: Levels = (-10.0, -5.0, 0.0, 5.0, 10.0, 15.0, 20.0)
    delay: Annotated[int, Field(ge=0, le=100)] = 0  # slots between the estimate and its use
    speed_kmh: Speeds | None = None
    slot_ms: Annotated[float, Field(gt=0, le=1000)] | None = None

    @abstractmethod
    def sizes(self, data: Description) -> Sizes:
        """How many users, antennas and subcarriers an episode takes from a dataset."""

    def channel(self, values: Tensor) -> Tensor:
        """The task's own channel [episode, ...], from [episode, subcarrier, user, user_antenna, antenna]."""
        return values[:, 0, :, 0]

    @abstractmethod
    def outcome(self, answer: Any, channel: Tensor, noise: float) -> Any:
        """What an answer achieves on the true channels, for metrics to read. Raise if it breaks a constraint."""

    def setup(self, sizes: Sizes, source: Source, common: Mapping[str, Any]) -> SnapshotSetup:
        """A task's unset setting takes the value of any attribute of that name which a subclass of this adds."""
        return SolverSetup(**common, sizes=sizes)

    def validate(self, algorithm: Beamformer, setup: Any) -> None:
        """Raise `UnsupportedError` if the algorithm cannot run at these sizes."""

    def problem(self, channel: Tensor, noise: Tensor, random: Random, setup: Any) -> Any:
        """What the algorithm gets."""
        return SnapshotProblem(channel, noise, random, self)

    def answer(self, algorithm: Any, problem: Any) -> object:
        return algorithm.solve(problem)

    def uses_noise(self, algorithm: Any) -> bool:
        """False if one answer serves every SNR."""
        return True

    def apply(self, answer: Any, channel: Tensor, algorithm: Any, setup: Any) -> Any:
        """Work that is the same at every SNR. `outcome` gets its result in place of the answer."""
        return answer.to(channel.device) if isinstance(answer, Tensor) else answer

    def outcome_entries(self, setup: Any) -> int:
        """How many numbers one episode's outcome holds, if they may outnumber its channel's."""
        return 0

    def working_entries(self, setup: Any) -> int:
        """Likewise for the largest matrix that an algorithm or a metric forms. It bounds a batch."""
        return 0

    def evaluator(self, context: Context) -> SnapshotEvaluator:
        return SnapshotEvaluator(self, context)


def checked(answer: object, name: str, real: bool = False, **axes: int) -> Tensor:
    """An algorithm's answer as a copy in complex128, or float64 if `real`, if it is a finite tensor with these axes.

    >>> checked(torch.ones(5, 8), "phases", batch=5, antenna=8).dtype
    torch.complex128
    """
    shape = list(axes.values())
    if not isinstance(answer, Tensor):
        raise InvalidOutputError(f"Its {name} is a {type(answer).__name__}. Return a torch.Tensor.")
    if list(answer.shape) != shape:
        raise InvalidOutputError(f"Its {name} has shape {list(answer.shape)}. Return [{', '.join(axes)}] = {shape}.")
    if not answer.isfinite().all():
        raise InvalidOutputError(f"Its {name} holds NaN or infinity. Look for a singular matrix or a zero norm.")
    if real and answer.is_complex():
        raise InvalidOutputError(f"Its {name} is complex. Return real numbers.")
    return answer.detach().to(torch.float64 if real else torch.complex128, copy=True)
