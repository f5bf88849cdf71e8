"""The precoding task: y = H F s + n for single-antenna users, with unit-power symbols and ‖F‖_F² <= 1."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import Field
from torch import Tensor

from beambench.algorithms.base import Beamformer, Hybrid
from beambench.algorithms.functions import FunctionAdapter
from beambench.channels.source import Description, Sizes, Source
from beambench.common.randomness import Random
from beambench.linalg import rate, sinr
from beambench.tasks.base import MAX_ANTENNAS, MAX_USERS
from beambench.tasks.downlink.base import DownlinkSetup, DownlinkTask, Outcome
from beambench.tasks.downlink.hardware import FrontEnd, check_power
from beambench.tasks.splits import size


@dataclass(frozen=True, kw_only=True)
class Setup(DownlinkSetup):
    """The sizes and conditions of a precoding run, which `prepare` gets."""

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


class _Function(FunctionAdapter, Precoder):
    @classmethod
    def offers(cls, task: type) -> tuple[str, ...]:
        return "noise", "rf_chains", "phase_bits"

    def precode(self, problem: Problem) -> Any:
        sizes = {"rf_chains": problem.rf_chains, "phase_bits": problem.phase_bits}
        return self.as_declared(self.answer_batch(problem.channel, problem.noise, **sizes))


@dataclass(frozen=True)
class Precoding(DownlinkTask):
    """Multi-user MISO downlink. Unless set: 8 antennas, 4 users, an RF chain a user, 2,000 test episodes."""

    headline = "sum_rate"
    function_adapter = _Function
    check_cases: ClassVar[list[Mapping[str, Any]]] = [
        {"antennas": 12, "users": 3, "rf_chains": 4},
        {"antennas": 4, "users": 1, "rf_chains": 1},
        {"antennas": 4, "users": 6, "rf_chains": 4},
    ]

    users: Annotated[int, Field(ge=1, le=MAX_USERS)] | None = None

    def sizes(self, data: Description) -> Sizes:
        antennas = size("antennas", self.antennas, data.antennas, 8, MAX_ANTENNAS)
        return Sizes(size("users", self.users, data.users, 4, MAX_USERS), antennas)

    def setup(self, sizes: Sizes, source: Source, common: Mapping[str, Any]) -> Setup:
        rf_chains = self.rf_chains or min(sizes.users, sizes.antennas)
        return Setup(**common, users=sizes.users, rf_chains=rf_chains, phase_bits=self.phase_bits)

    def validate(self, algorithm: Beamformer, setup: Setup) -> None:
        setup.front_end(algorithm).validate(setup.users, "task.users")

    def problem(self, channel: Tensor, noise: Tensor, random: Random, setup: Setup) -> Problem:
        return Problem(channel, noise, setup.rf_chains, random, setup.phase_bits, setup.rows)

    def answer(self, algorithm: Precoder, problem: Problem) -> object:
        return algorithm.precode(problem)

    def apply(self, answer: object, channel: Tensor, algorithm: Precoder, setup: Setup) -> tuple[Tensor, Tensor]:
        """The checked precoder F, and the gains H F."""
        precoder = setup.front_end(algorithm).checked(answer, "precoder", batch=len(channel), user=setup.users)
        precoder = precoder.to(channel.device)
        check_power(precoder)
        return precoder, channel @ precoder

    def outcome(self, answer: tuple[Tensor, Tensor], channel: Tensor, noise: float) -> Outcome:
        precoder, gains = answer
        ratios = sinr(gains, noise)
        return Outcome(precoder, gains, ratios, rate(ratios).sum(-1))

    def outcome_entries(self, setup: Setup) -> int:
        return setup.users * (setup.antennas + setup.users)

    def working_entries(self, setup: Setup) -> int:
        return max(setup.users**2, setup.phase_shifters)
