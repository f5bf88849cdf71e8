"""The precoding task: y = H F s + n for single-antenna users, with unit-power symbols and ‖F‖_F² <= 1."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor

from beambench.algorithms.base import Beamformer, Hybrid
from beambench.channels.source import Sizes, Source, Split
from beambench.common.randomness import Random
from beambench.linalg import rate, sinr
from beambench.tasks.base import MAX_ANTENNAS, MAX_USERS, size
from beambench.tasks.downlink.hardware import FrontEnd, check_power
from beambench.tasks.downlink.stage import TransmitStage, TransmitTask
from beambench.tasks.downlink.trial import Outcome, TransmitExamples, TransmitSetup


@dataclass(frozen=True, kw_only=True)
class Setup(TransmitSetup):
    users: int

    def front_end(self, algorithm: Beamformer) -> FrontEnd:
        return FrontEnd(algorithm.hardware, self.antennas, self.rf_chains, self.phase_bits)


@dataclass(frozen=True)
class Problem:
    """A batch of channel estimates, each scaled with its noise to a mean power of 1 per entry."""

    channel: Tensor  # [batch, user, antenna], complex64
    noise: Tensor  # [batch], float32
    rf_chains: int
    random: Random  # for random starts that do not depend on the batch
    phase_bits: int | None = None
    rows: int = 1

    @property
    def users(self) -> int:
        return self.channel.shape[-2]

    @property
    def antennas(self) -> int:
        return self.channel.shape[-1]


class Precoder(Beamformer, ABC):
    """An algorithm for the multi-user MISO downlink. Only `precode` is required."""

    tasks: ClassVar[tuple[str, ...]] = ("precoding",)

    @abstractmethod
    def precode(self, problem: Problem) -> Tensor | Hybrid:
        """F as [batch, antenna, user], or its two stages if the hardware is hybrid."""


class Examples(TransmitExamples[Setup]):
    """Channels are [episode, user, antenna]."""

    def problem(self, snr_db: float) -> Problem:
        channel, noise, random = self._posed(snr_db)
        return Problem(channel, noise, self.setup.rf_chains, random, self.setup.phase_bits, self.setup.rows)

    def answer(self, algorithm: Precoder, problem: Problem) -> object:
        return algorithm.precode(problem)

    def applied(self, algorithm: Precoder, answer: object) -> Callable[[float], Outcome]:
        axes = {"batch": len(self.later), "user": self.setup.users}
        precoder = self.setup.front_end(algorithm).checked(answer, "precoder", **axes).to(self.later.device)
        check_power(precoder)
        gains = self.later @ precoder

        def outcome(noise: float) -> Outcome:
            ratios = sinr(gains, noise)
            return Outcome(precoder, gains, ratios, rate(ratios).sum(-1))

        return outcome


@dataclass(frozen=True)
class Precoding(TransmitTask):
    """Multi-user MISO downlink. Unless set: 8 antennas, 4 users, an RF chain a user, 2,000 test episodes."""

    users: Annotated[int, Field(ge=1, le=MAX_USERS)] | None = None

    def resolve(self, source: Source) -> Self:
        data = source.describe()
        antennas = size("antennas", self.antennas, data.antennas, 8, MAX_ANTENNAS)
        users = size("users", self.users, data.users, 4, MAX_USERS)
        sized = replace(self, antennas=antennas, users=users, rf_chains=self.rf_chains or min(users, antennas))
        return sized._with_timing(data)._with_normalization(source)._with_episodes(source, test=2000, train=10_000)

    def sizes(self, split: Split) -> Sizes:
        return Sizes(self.users or 0, self.antennas or 0, self.delay + 1)

    def stage(self, source: Source, seed: int, fit_seed: int, device: torch.device) -> "_Stage":
        return _Stage(self, source, seed, fit_seed, device)


class _Stage(TransmitStage[Precoding]):
    kind = Examples

    @cached_property
    def setup(self) -> Setup:
        return Setup(**self.common_setup, users=self.task.users or 0)

    @property
    def outcome_entries(self) -> int:
        return self.setup.users * (self.setup.antennas + self.setup.users)

    def axes_used(self, values: Tensor) -> Tensor:
        return values[:, 0, :, 0]

    def admit_hardware(self, algorithm: Beamformer) -> None:
        self.setup.front_end(algorithm).admit(self.setup.users, "task.users")
