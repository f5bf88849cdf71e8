"""What tasks share, and what the runner needs of them. A task poses problems, hides the truth and checks answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

import torch
from pydantic import AfterValidator, Field
from torch import Tensor

from beambench import settings
from beambench.beamformers import Beamformer
from beambench.channels.feed import Feed
from beambench.channels.sharing import SharedChannels
from beambench.channels.source import Sizes, Source, Split
from beambench.errors import BeambenchError, UnsupportedError
from beambench.metrics import Call

MAX_ANTENNAS, MAX_USERS, MAX_EPISODES = 1024, 256, 2_000_000
_VALIDATION_SHARE = 0.2

Condition = dict[str, float]
Decibels = Annotated[float, Field(ge=-100, le=240)]
_DISTINCT = AfterValidator(lambda values: tuple(sorted({value + 0.0 for value in values})))
Levels = Annotated[tuple[Decibels, ...], Field(min_length=1, max_length=64), _DISTINCT]
Speeds = Annotated[tuple[Annotated[float, Field(ge=0, le=10_000)], ...], Field(min_length=1, max_length=64), _DISTINCT]


@dataclass(frozen=True)
class Task(ABC):
    """The settings under `task.`, which with the dataset make a board. Sizes left unset follow the data."""

    version: ClassVar[int] = 1  # raise it when the same settings give other scores

    antennas: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None
    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES)] | None = None
    train_episodes: Annotated[int, Field(ge=5, le=MAX_EPISODES)] | None = None  # validation included
    csi_nmse: Annotated[float, Field(ge=0, le=100)] = 0.0
    normalize: Literal["user", "dataset", "none"] = "user"

    @abstractmethod
    def resolve(self, source: Source) -> Self:
        """A copy with every size filled in from the data or the defaults, and checked."""

    @abstractmethod
    def sizes(self, split: Split) -> Sizes:
        """Of a resolved task."""

    @abstractmethod
    def stage(self, source: Source, seed: int, fit_seed: int, device: torch.device) -> "Stage[Any]":
        """Bind a resolved task to its data."""

    def _with_episodes(self, source: Source, test: int, train: int) -> Self:
        """A copy with the numbers of episodes filled in. `test` and `train` are the defaults."""
        held = {split: source.supply(split, self.sizes(split)).episodes for split in ("train", "validation", "test")}
        if held["test"] == 0:
            raise UnsupportedError("The dataset's test split is empty. Give it a larger share in dataset.split.")
        fitted = None if held["train"] is None else held["train"] + (held["validation"] or 0)
        return replace(
            self,
            episodes=size("episodes", self.episodes, held["test"], test, MAX_EPISODES),
            train_episodes=size("train_episodes", self.train_episodes, fitted, train, MAX_EPISODES) or None,
        )


def size(name: str, asked: int | None, held: int | None, default: int, limit: int) -> int:
    """What the user asked for, or else what the data holds, or else the default."""
    if asked is None and held is not None and held > limit:
        raise BeambenchError(
            f"The dataset has {held:,} {name}, past the limit of {limit:,}. Check its axes, or set task.{name}."
        )
    if asked is not None and held is not None and asked > held:
        raise UnsupportedError(f"task.{name}={asked}, but the dataset has only {held}. Lower it or leave it unset.")
    return asked or (default if held is None else held)


T = TypeVar("T", bound=Task)


@dataclass
class Stage(ABC, Generic[T]):
    """A task bound to a source, seeds and a device."""

    task: T
    source: Source
    seed: int
    fit_seed: int
    device: torch.device
    shared: SharedChannels | None = None

    @property
    @abstractmethod
    def conditions(self) -> list[Condition]: ...

    @abstractmethod
    def chunks(self, feed: Feed) -> Iterator[Feed]:
        """Parts that are small enough to score at once."""

    @abstractmethod
    def admit(self, algorithm: Beamformer) -> None:
        """Prepare the algorithm, or raise `UnsupportedError`."""

    @abstractmethod
    def channels(self, feed: Feed) -> Tensor:
        """The truth on the task's own axes, for `beambench.draw`."""

    @abstractmethod
    def examples(self, feed: Feed) -> Any:
        """What `Beamformer.fit` learns from."""

    @abstractmethod
    def estimates(self, feed: Feed) -> Any:
        """What `Beamformer.report` sees: examples without the truth."""

    @abstractmethod
    def trials(self, algorithm: Any, feed: Feed) -> Iterator[Any]:
        """Run the algorithm on one chunk. Yields what metrics measure, for each condition in turn."""

    @abstractmethod
    def calls(self, algorithm: Any, feed: Feed) -> Callable[[range], Call]:
        """Poses a run of the chunk's episodes for timing, under the middle condition."""

    def feed(self, split: Split) -> Feed:
        feed = Feed.open(self.source, split, self.task.sizes(split), self.seed, self._episodes(split))
        return replace(feed, shared=self.shared)

    def _episodes(self, split: Split) -> int:
        if split == "test":
            return self.task.episodes or 0
        sizes = self.task.sizes(split)
        train, validation = (self.source.supply(part, sizes).episodes for part in ("train", "validation"))
        share = _VALIDATION_SHARE if train is None or not validation else validation / (train + validation)
        total = self.task.train_episodes or 0
        return total - round(total * share) if split == "train" else round(total * share)

    @property
    def fit_identity(self) -> object:
        """All that a fit may depend on besides the source and the seeds, as JSON."""
        return self._identity(self.task)

    def _identity(self, task: T) -> object:
        scale = None if task.normalize == "user" else self.mean_gain
        return [type(task).__name__, settings.as_json(replace(task, episodes=None)), scale]

    @cached_property
    def mean_gain(self) -> float:
        """Over the test users of seed 0, so that it is one constant for a board."""
        test = replace(self, seed=0).feed("test")
        return sum(float(chunk.draw()[1].mean(1).sum()) for chunk in self.chunks(test)) / len(test)

    def normalised(self, values: Tensor, gain: Tensor) -> Tensor:
        """As `task.normalize` says: [episode, slot, subcarrier, user, user_antenna, antenna], [episode, user]."""
        if self.task.normalize == "user":
            return values * gain.rsqrt()[:, None, None, :, None, None]
        return values * self.mean_gain**-0.5 if self.task.normalize == "dataset" else values
