"""A dataset's training, validation and test episodes as one job meets them: how many, and at what scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from torch import Tensor

from beambench.channels.loader import Loader
from beambench.channels.source import Normalization, Sizes, Source, Split
from beambench.common.errors import BeambenchError, UnsupportedError

if TYPE_CHECKING:
    from beambench.tasks.base import Context, Task

MAX_EPISODES = 2_000_000
_VALIDATION_SHARE = 0.2


def size(name: str, asked: int | None, available: int | None, default: int, limit: int = 1024) -> int:
    """The value of `task.<name>`: what the user asked for, or else what the dataset has, or else the default."""
    if asked is None and available is not None and available > limit:
        raise BeambenchError(
            f"The dataset has {available:,} {name}, past the limit of {limit:,}. Check its axes, or set task.{name}."
        )
    if asked is not None and available is not None and asked > available:
        raise UnsupportedError(
            f"task.{name}={asked}, but the dataset has only {available}. Lower it or leave it unset."
        )
    if asked is not None:
        return asked
    return default if available is None else available


@dataclass(frozen=True)
class Splits:
    context: "Context"
    sizes: Callable[[Split], Sizes]
    folds: list[Source]  # the source as each fold splits it. Without task.folds there is one
    episodes: int  # to test on, in all folds together
    train_episodes: int  # validation included
    gain_episodes: int  # the test episodes whose mean gain is the scale of normalize=dataset
    normalize: Normalization

    @classmethod
    def of(cls, task: "Task", context: "Context", sizes: Callable[[Split], Sizes], keeps_fading: bool) -> Self:
        source, (usual_test, usual_train) = context.source, task.usual_episodes
        folds = [source.fold(index, task.folds) for index in range(task.folds)] if task.folds else [source]
        tests = [fold.split_size("test", sizes("test")).episodes for fold in folds]
        if 0 in tests:
            advice = "Lower task.folds." if task.folds else "Give it a larger share in dataset.split."
            raise UnsupportedError(f"The dataset's test split is empty. {advice}")
        tested = None if None in tests else sum(filter(None, tests))
        train, validation = _fixed_training(folds[0], sizes)
        episodes = size("episodes", task.episodes, tested, usual_test, MAX_EPISODES)
        fitted = None if train is None else train + validation
        # A recording's scale must not depend on how many of its episodes are tested.
        for_scale = min(tested or usual_test, MAX_EPISODES) if keeps_fading else episodes
        return cls(
            context,
            sizes,
            folds,
            episodes,
            size("train_episodes", task.train_episodes, fitted, usual_train, MAX_EPISODES),
            size("gain_episodes", task.gain_episodes or for_scale, tested, for_scale, MAX_EPISODES),
            task.normalize or ("dataset" if keeps_fading else "user"),
        )

    @property
    def resolved(self) -> dict[str, Any]:
        """These settings of the task, as a record states them."""
        own_scale = self.normalize == "dataset" and self.gain_episodes != self.episodes
        return {
            "episodes": self.episodes,
            "train_episodes": self.train_episodes or None,
            "gain_episodes": self.gain_episodes if own_scale else None,
            "normalize": self.normalize,
        }

    @property
    def source(self) -> Source:
        """As this job's fold splits it."""
        return self.folds[self.context.fold]

    def loader(self, split: Split) -> Loader:
        seed = self.context.seed + 2**32 * self.context.fold  # past any that a user can set
        loader = Loader.open(self.source, split, self.sizes(split), seed, self._count(split), len(self.folds))
        return replace(loader, through=self.context.draw)

    def _count(self, split: Split) -> int:
        if split == "test":  # the folds' shares are equal, unless their episodes are a fixed list
            shares = [fold.split_size("test", self.sizes("test")).episodes or 1 for fold in self.folds]
            return -(-self.episodes * shares[self.context.fold] // sum(shares))
        train, validation = _fixed_training(self.source, self.sizes)
        share = validation / (train + validation) if train is not None and validation else _VALIDATION_SHARE
        validated = round(self.train_episodes * share)
        return validated if split == "validation" else self.train_episodes - validated

    @cached_property
    def mean_gain(self) -> float:
        """Over the test users of seed 0, so that it is one constant for a board."""
        episodes = self.gain_episodes if self.normalize == "dataset" else self.episodes
        total, count = 0.0, 0
        for fold in range(len(self.folds)):
            test = replace(self, context=replace(self.context, seed=0, fold=fold), episodes=episodes).loader("test")
            count += len(test)
            for chunk in test.chunks(math.prod(test.request.shape)):
                total += float(chunk.draw()[1].mean(1).sum())
        return total / count

    def normalised(self, values: Tensor, gain: Tensor) -> Tensor:
        """As `task.normalize` says: [episode, slot, subcarrier, user, user_antenna, antenna], [episode, user]."""
        if self.normalize == "user":
            return values * gain.rsqrt()[:, None, None, :, None, None]
        return values * self.mean_gain**-0.5 if self.normalize == "dataset" else values


def _fixed_training(source: Source, sizes: Callable[[Split], Sizes]) -> tuple[int | None, int]:
    """Its numbers of training and validation episodes. The first is None if it can draw any number."""
    train = source.split_size("train", sizes("train")).episodes
    return train, source.split_size("validation", sizes("validation")).episodes or 0
