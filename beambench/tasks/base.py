"""A task makes problems, hides the truth and checks answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import torch
from numpy.typing import NDArray
from pydantic import AfterValidator, Field
from torch import Tensor

from beambench.algorithms.base import Beamformer
from beambench.algorithms.functions import FunctionAdapter
from beambench.channels.loader import MAX_BLOCKS, Draw, Loader
from beambench.channels.source import Normalization, Sizes, Source, Split
from beambench.common import settings
from beambench.common.errors import BeambenchError, UnsupportedError
from beambench.metrics.base import Call, Metric
from beambench.tasks.splits import MAX_EPISODES, Splits

MAX_ANTENNAS, MAX_USERS = 1024, 256

Condition = dict[str, float]
Decibels = Annotated[float, Field(ge=-100, le=240)]
_DISTINCT = AfterValidator(lambda values: tuple(sorted({value + 0.0 for value in values})))
Levels = Annotated[tuple[Decibels, ...], Field(min_length=1, max_length=64), _DISTINCT]
Speeds = Annotated[tuple[Annotated[float, Field(ge=0, le=10_000)], ...], Field(min_length=1, max_length=64), _DISTINCT]


@dataclass(frozen=True)
class Task(ABC):
    """Base of all tasks. A subclass is a frozen dataclass whose fields are the settings under `task.`.

    A setting that is None follows the dataset. Most tasks subclass `SnapshotTask`, which needs only two methods.
    """

    version: ClassVar[int] = 1  # raise it when the same settings give other scores
    headline: ClassVar[str]  # the name of the metric that ranks
    outcome_type: ClassVar[type] = object  # of `trial.outcome`. A metric names those that it `reads`
    function_adapter: ClassVar[type[FunctionAdapter]]  # makes an algorithm of a plain function
    usual_episodes: ClassVar[tuple[int, int]] = (2000, 10_000)  # to test on, and to fit on
    dataset_defaults: ClassVar[Mapping[str, Any]] = {}  # for settings that a dataset leaves to the task
    labels: ClassVar[Mapping[str, str]] = {}  # of conditions of its own, as in {"range_m": "Range (m)"}
    check_settings: ClassVar[Mapping[str, Any]] = {}  # small sizes for `beambench check`
    check_cases: ClassVar[list[Mapping[str, Any]]] = [{"antennas": 12}]  # other sizes that it tries

    antennas: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None
    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES)] | None = None
    train_episodes: Annotated[int, Field(ge=5, le=MAX_EPISODES)] | None = None  # validation included
    csi_nmse: Annotated[float, Field(ge=0, le=100)] = 0.0
    normalize: Normalization | None = None
    gain_episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES)] | None = None  # they set normalize=dataset's scale
    folds: Annotated[int, Field(ge=2, le=MAX_BLOCKS // 2)] | None = None  # they share the test episodes out

    @abstractmethod
    def evaluator(self, context: "Context") -> "Evaluator[Any]":
        """This task on one dataset."""

    def export(self, evaluator: Any, matlab: bool) -> dict[str, NDArray[Any]]:
        """The arrays that `beambench export` writes, with the episode first."""
        raise BeambenchError("This task cannot be exported. Write the algorithm in Python.")


@dataclass(frozen=True)
class Context:
    """What a job gives its task."""

    source: Source
    draw: Draw  # takes channels from the source
    headline: Metric
    seed: int
    fit_seed: int
    device: torch.device
    fold: int


T = TypeVar("T", bound=Task)


class Evaluator(ABC, Generic[T]):
    """A task on one dataset, with every size resolved.

    A job calls `prepare`, gives `examples` to the algorithm's `fit`, and then takes the `trials` of each of the
    test split's `chunks`.
    """

    conditions: list[Condition]
    resolved: dict[str, Any]  # the values that it found for the task's own unset settings

    def __init__(self, task: T, context: Context, sizes: Callable[[Split], Sizes], keeps_fading: bool = False) -> None:
        """With `keeps_fading`, channels are by default all scaled alike."""
        self.task, self.context, self.device = task, context, context.device
        self.splits = Splits.of(task, context, sizes, keeps_fading)

    @property
    @abstractmethod
    def setup(self) -> Any:
        """What `Beamformer.prepare` gets."""

    @abstractmethod
    def chunks(self, loader: Loader) -> Iterator[Loader]:
        """Parts that are small enough to score at once."""

    @abstractmethod
    def validate(self, algorithm: Beamformer) -> None:
        """Raise `UnsupportedError` if the algorithm cannot run here."""

    @abstractmethod
    def channels(self, loader: Loader) -> Tensor:
        """The truth on the task's own axes, for `beambench.draw`."""

    @abstractmethod
    def examples(self, loader: Loader) -> Any:
        """What `Beamformer.fit` learns from. Their `loss(algorithm)` is what tuning lowers."""

    @abstractmethod
    def trials(self, algorithm: Any, chunk: Loader) -> Iterator[Any]:
        """Run the algorithm on one chunk, and yield what metrics measure, for each condition in turn."""

    @abstractmethod
    def calls(self, algorithm: Any, chunk: Loader) -> Callable[[range], Call]:
        """For any of the chunk's episodes, the call of the algorithm that is timed, under the middle condition."""

    def estimates(self, loader: Loader) -> Any:
        """What `Beamformer.report` sees. The examples of the test split must not show the truth."""
        return self.examples(loader)

    def scores_before(self, slot: int, trial: Any) -> Tensor:
        """A trial's scores [episode, slot] that may not depend on the channels from `slot` on."""
        raise UnsupportedError("It sees one instant.")

    def loader(self, split: Split) -> Loader:
        return self.splits.loader(split)

    @cached_property
    def filled_task(self) -> T:
        """The task as its record states it."""
        return replace(self.task, **self.resolved, **self.splits.resolved)

    @property
    def fit_identity(self) -> dict[str, Any]:
        """All that a fit may depend on besides the source and the seeds, as JSON."""
        scale = None if self.splits.normalize == "user" else self.splits.mean_gain
        untested = replace(self.filled_task, episodes=None, gain_episodes=None)
        return settings.as_json(untested) | {
            "task": type(self.task).__name__,
            "scale": scale,
            "fold": self.context.fold,
        }
