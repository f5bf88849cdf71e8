"""What tasks share, and what the runner needs of them. A task poses problems, hides the truth and checks answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar, get_args

import torch
from pydantic import AfterValidator, Field
from torch import Tensor

from beambench import settings
from beambench.beamformers import Beamformer
from beambench.channels.feed import MAX_BLOCKS, Feed
from beambench.channels.sharing import SharedChannels
from beambench.channels.source import Normalization, Sizes, Source, Split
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
    normalize: Normalization = "user"
    gain_episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES)] | None = None  # they set normalize=dataset's scale
    folds: Annotated[int, Field(ge=2, le=MAX_BLOCKS // 2)] | None = None  # they share the test episodes out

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
        parts = [source.fold(index, self.folds) for index in range(self.folds)] if self.folds else [source]
        train_held, validation_held, test_held = (
            [part.supply(split, self.sizes(split)).episodes for part in parts] for split in get_args(Split)
        )
        if 0 in test_held:
            cure = "Lower task.folds." if self.folds else "Give it a larger share in dataset.split."
            raise UnsupportedError(f"The dataset's test split is empty. {cure}")
        tested = None if None in test_held else sum(filter(None, test_held))
        fitted = None if train_held[0] is None else train_held[0] + (validation_held[0] or 0)
        episodes = size("episodes", self.episodes, tested, test, MAX_EPISODES)
        usual = min(tested or test, MAX_EPISODES) if self._keeps_scale(source) else episodes
        gain_episodes = size("gain_episodes", self.gain_episodes or usual, tested, usual, MAX_EPISODES)
        return replace(
            self,
            episodes=episodes,
            train_episodes=size("train_episodes", self.train_episodes, fitted, train, MAX_EPISODES) or None,
            gain_episodes=gain_episodes if self.normalize == "dataset" and gain_episodes != episodes else None,
        )

    def _keeps_scale(self, source: Source) -> bool:
        """Whether a run on fewer or more episodes is scaled as a run on the default number is."""
        return False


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
    fold: int = 0  # of task.folds

    @property
    @abstractmethod
    def setup(self) -> Any:
        """What `Beamformer.prepare` gets."""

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

    @cached_property
    def part(self) -> Source:
        """The source, split as this fold has it."""
        return self.source.fold(self.fold, self.task.folds) if self.task.folds else self.source

    @cached_property
    def _test_share(self) -> Fraction:
        """This fold's share of the test episodes: equal, unless they are a fixed list."""
        folds, sizes = self.task.folds, self.task.sizes("test")
        held = (
            [self.source.fold(fold, folds).supply("test", sizes).episodes or 1 for fold in range(folds)]
            if folds
            else [1]
        )
        return Fraction(held[self.fold], sum(held))

    def feed(self, split: Split) -> Feed:
        seed = self.seed + 2**32 * self.fold  # past any that a user can set
        feed = Feed.open(self.part, split, self.task.sizes(split), seed, self._episodes(split), self.task.folds or 1)
        return replace(feed, shared=self.shared)

    def _episodes(self, split: Split) -> int:
        if split == "test":
            return math.ceil((self.task.episodes or 0) * self._test_share)
        sizes = self.task.sizes(split)
        train, validation = (self.part.supply(other, sizes).episodes for other in ("train", "validation"))
        share = _VALIDATION_SHARE if train is None or not validation else validation / (train + validation)
        total = self.task.train_episodes or 0
        return total - round(total * share) if split == "train" else round(total * share)

    @property
    def fit_identity(self) -> object:
        """All that a fit may depend on besides the source and the seeds, as JSON."""
        return self._identity(self.task)

    def _identity(self, task: T) -> object:
        scale = None if task.normalize == "user" else self.mean_gain
        untested = replace(task, episodes=None, gain_episodes=None)
        return [type(task).__name__, settings.as_json(untested), scale, self.fold]

    @cached_property
    def mean_gain(self) -> float:
        """Over the test users of seed 0, so that it is one constant for a board."""
        task = replace(self.task, episodes=self.task.gain_episodes or self.task.episodes)
        tests = [replace(self, task=task, seed=0, fold=fold).feed("test") for fold in range(task.folds or 1)]
        chunks = (chunk for test in tests for chunk in self.chunks(test))
        return sum(float(chunk.draw()[1].mean(1).sum()) for chunk in chunks) / sum(map(len, tests))

    def normalised(self, values: Tensor, gain: Tensor) -> Tensor:
        """As `task.normalize` says: [episode, slot, subcarrier, user, user_antenna, antenna], [episode, user]."""
        if self.task.normalize == "user":
            return values * gain.rsqrt()[:, None, None, :, None, None]
        return values * self.mean_gain**-0.5 if self.task.normalize == "dataset" else values
