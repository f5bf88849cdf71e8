"""The precoding task: its settings, and how it poses a source's channels."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Self

import torch
from pydantic import Field, PositiveInt

from beambench.beamformers import Beamformer
from beambench.channels.feed import Feed
from beambench.channels.source import Sizes, Source, Split
from beambench.errors import UnsupportedError
from beambench.metrics import Call
from beambench.tasks import hardware
from beambench.tasks.base import MAX_ANTENNAS, MAX_USERS, Condition, Levels, Stage, Task, size
from beambench.tasks.precoding.problem import Examples, Precoder, Setup
from beambench.tasks.precoding.trial import Trial

MAX_TRAINING_ENTRIES = 2**26  # 1 GB of channels


@dataclass(frozen=True)
class Precoding(Task):
    """Multi-user MISO downlink. Unless set: 8 antennas, 4 users, an RF chain a user, 2,000 test episodes."""

    users: Annotated[int, Field(ge=1, le=MAX_USERS)] | None = None
    rf_chains: PositiveInt | None = None
    snr_db: Levels = (-10.0, -5.0, 0.0, 5.0, 10.0, 15.0, 20.0)

    def resolve(self, source: Source) -> Self:
        data = source.describe()
        antennas = size("antennas", self.antennas, data.antennas, 8, MAX_ANTENNAS)
        users = size("users", self.users, data.users, 4, MAX_USERS)
        sized = replace(self, antennas=antennas, users=users, rf_chains=self.rf_chains or min(users, antennas))
        return sized._with_episodes(source, test=2000, train=10_000)

    def sizes(self, split: Split) -> Sizes:
        return Sizes(self.users or 0, self.antennas or 0)

    def stage(self, source: Source, seed: int, fit_seed: int, device: torch.device) -> "_Stage":
        return _Stage(self, source, seed, fit_seed, device)


class _Stage(Stage[Precoding]):
    @cached_property
    def setup(self) -> Setup:
        task, sizes = self.task, self.task.sizes("test")
        gain_db = 10 * math.log10(self.mean_gain) if task.normalize == "none" else 0.0
        rows = self.source.rows(sizes.antennas)
        return Setup(sizes.antennas, sizes.users, task.rf_chains or 0, task.snr_db, self.device, gain_db, rows)

    @property
    def conditions(self) -> list[Condition]:
        return [{"snr_db": level} for level in self.task.snr_db]

    def chunks(self, feed: Feed) -> Iterator[Feed]:
        sizes = feed.request.sizes
        return feed.chunks(sizes.users * max(sizes.antennas, sizes.users))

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

    def examples(self, feed: Feed) -> Examples:
        channel = torch.cat([self.normalised(*chunk.draw())[:, 0, 0, :, 0] for chunk in self.chunks(feed)])
        request = feed.request
        key = (request.split, request.seed)
        return Examples(channel.to(self.device), self.setup, key, self.fit_seed, request.episodes, self.task.csi_nmse)

    def estimates(self, feed: Feed) -> Examples:
        return replace(self.examples(feed).with_error(self.task.csi_nmse), csi_nmse=0.0)

    def trials(self, algorithm: Precoder, feed: Feed) -> Iterator[Trial]:
        truth = self.examples(feed)
        for snr_db in self.task.snr_db:
            yield Trial(algorithm, truth, snr_db)

    def calls(self, algorithm: Precoder, feed: Feed) -> Callable[[range], Call]:
        estimates = self.estimates(feed)
        snr_db = self.task.snr_db[len(self.task.snr_db) // 2]

        def pose(episodes: range) -> Call:
            part = replace(estimates, channel=estimates.channel[episodes.start : episodes.stop], episodes=episodes)
            return Call(partial(algorithm.precode, part.problem(snr_db)), len(episodes))

        return pose
