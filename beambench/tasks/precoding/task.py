"""The precoding task: its settings, and how it poses a source's channels."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Literal, Self

import torch
from pydantic import AfterValidator, Field
from torch import Tensor

from beambench import settings
from beambench.beamformers import Beamformer
from beambench.channels.feed import Feed
from beambench.channels.source import Sizes, Source, Split
from beambench.errors import BeambenchError, UnsupportedError
from beambench.metrics import Call
from beambench.tasks import hardware
from beambench.tasks.base import Condition, Stage, Task
from beambench.tasks.precoding.problem import Examples, Precoder, Setup
from beambench.tasks.precoding.trial import Trial

MAX_ANTENNAS, MAX_USERS, MAX_EPISODES = 1024, 256, 2_000_000
MAX_TRAINING_ENTRIES = 2**26  # 1 GB of channels
_VALIDATION_SHARE = 0.2

Levels = Annotated[
    tuple[Annotated[float, Field(ge=-100, le=240)], ...],
    Field(min_length=1, max_length=64),
    AfterValidator(lambda levels: tuple(sorted({level + 0.0 for level in levels}))),
]


@dataclass(frozen=True)
class Precoding(Task):
    """Multi-user MISO downlink. A size left unset follows the data, or else the default in brackets."""

    antennas: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None  # [8]
    users: Annotated[int, Field(ge=1, le=MAX_USERS)] | None = None  # [4]
    rf_chains: Annotated[int, Field(ge=1)] | None = None  # [one a user]
    snr_db: Levels = (-10.0, -5.0, 0.0, 5.0, 10.0, 15.0, 20.0)
    csi_nmse: Annotated[float, Field(ge=0, le=100)] = 0.0
    normalize: Literal["user", "dataset", "none"] = "user"
    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES)] | None = None  # [2,000]
    train_episodes: Annotated[int, Field(ge=5, le=MAX_EPISODES)] | None = None  # [10,000], with validation

    def resolve(self, source: Source) -> Self:
        data = source.describe()
        antennas = _size("antennas", self.antennas, data.antennas, 8, MAX_ANTENNAS)
        users = _size("users", self.users, data.users, 4, MAX_USERS)
        supply = partial(source.supply, sizes=Sizes(users, antennas))
        if supply("test").episodes == 0:
            raise BeambenchError("The dataset's test split is empty. Give it a larger share in dataset.split.")
        train, validation = supply("train").episodes, supply("validation").episodes
        held = None if train is None or validation is None else train + validation
        return replace(
            self,
            antennas=antennas,
            users=users,
            rf_chains=self.rf_chains or min(users, antennas),
            episodes=_size("episodes", self.episodes, supply("test").episodes, 2000, MAX_EPISODES),
            train_episodes=_size("train_episodes", self.train_episodes, held, 10_000, MAX_EPISODES) or None,
        )

    def stage(self, source: Source, seed: int, fit_seed: int, device: torch.device) -> Stage:
        return _Stage(source, seed, fit_seed, device, self)


def _size(name: str, asked: int | None, held: int | None, default: int, limit: int) -> int:
    if asked is None and held is not None and held > limit:
        raise BeambenchError(
            f"The dataset has {held:,} {name}, past the limit of {limit:,}. Check its axes, or set task.{name}."
        )
    if asked is not None and held is not None and asked > held:
        raise UnsupportedError(f"task.{name}={asked}, but the dataset has only {held}. Lower it or leave it unset.")
    return asked or (default if held is None else held)


@dataclass
class _Stage(Stage):
    task: Precoding

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.task.users or 0, self.task.antennas or 0)

    @cached_property
    def setup(self) -> Setup:
        task, sizes = self.task, self.sizes
        gain_db = 10 * math.log10(self._mean_gain) if task.normalize == "none" else 0.0
        return Setup(sizes.antennas, sizes.users, task.rf_chains or 0, task.snr_db, self.device, gain_db)

    @property
    def conditions(self) -> list[Condition]:
        return [{"snr_db": level} for level in self.setup.snr_db]

    @property
    def fit_identity(self) -> object:
        scale = None if self.task.normalize == "user" else self._mean_gain
        return ["precoding", settings.as_json(replace(self.task, episodes=None)), scale]

    def admit(self, algorithm: Beamformer) -> None:
        setup = self.setup
        hardware.check_sizes(algorithm.hardware, setup.antennas, setup.rf_chains, setup.users)
        entries = (self.task.train_episodes or 0) * setup.users * setup.antennas
        if algorithm.defines("fit") and entries > MAX_TRAINING_ENTRIES:
            raise UnsupportedError(
                f"The training channels would have {entries:,} entries, past the limit of "
                f"{MAX_TRAINING_ENTRIES:,}. Lower task.train_episodes."
            )
        algorithm.prepare(setup)

    def feed(self, split: Split) -> Feed:
        sizes = self.sizes
        if split == "test":
            return Feed.open(self.source, split, sizes, self.seed, self.task.episodes or 0)
        train, validation = (self.source.supply(part, sizes).episodes for part in ("train", "validation"))
        share = _VALIDATION_SHARE if train is None or not validation else validation / (train + validation)
        total = self.task.train_episodes or 0
        held_out = round(total * share)
        return Feed.open(self.source, split, sizes, self.seed, total - held_out if split == "train" else held_out)

    @cached_property
    def _mean_gain(self) -> float:
        """Over the test users of seed 0, so that it is one constant for a board."""
        test = replace(self, seed=0).feed("test")
        return sum(float(chunk.draw()[1].mean(1).sum()) for chunk in test.chunks()) / len(test)

    def _normalised(self, feed: Feed) -> Tensor:
        values, gain = feed.draw()
        channel = values[:, 0, 0, :, 0]
        if self.task.normalize == "user":
            return channel / gain.sqrt()[..., None]
        return channel / self._mean_gain**0.5 if self.task.normalize == "dataset" else channel

    def examples(self, feed: Feed) -> Examples:
        channel = torch.cat([self._normalised(chunk) for chunk in feed.chunks()]).to(self.device)
        request = feed.request
        return Examples(channel, self.setup, (request.split, request.seed), self.fit_seed, request.episodes)

    def estimates(self, feed: Feed) -> Examples:
        return self.examples(feed).with_error(self.task.csi_nmse)

    def trials(self, algorithm: Precoder, feed: Feed) -> Iterator[Trial]:
        truth = self.examples(feed)
        for snr_db in self.setup.snr_db:
            yield Trial(algorithm, truth, snr_db, self.task.csi_nmse)

    def calls(self, algorithm: Precoder, feed: Feed) -> Callable[[range], Call]:
        estimates = self.estimates(feed)
        snr_db = self.setup.snr_db[len(self.setup.snr_db) // 2]

        def pose(episodes: range) -> Call:
            part = replace(estimates, channel=estimates.channel[episodes.start : episodes.stop], episodes=episodes)
            return Call(partial(algorithm.precode, part.problem(snr_db)), len(episodes))

        return pose
