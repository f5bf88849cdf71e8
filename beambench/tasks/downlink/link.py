"""The link task: y = Wᴴ(H F s + n) on each subcarrier, with unit-power symbols and ‖F‖_F² <= 1 on each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, NamedTuple, Self

import torch
from pydantic import Field
from torch import Tensor

from beambench.algorithms.base import Beamformer, Hybrid
from beambench.channels.source import Sizes, Source, Split
from beambench.common.errors import InvalidOutputError, UnsupportedError
from beambench.common.randomness import Random
from beambench.linalg import equal_power, rate, sinr
from beambench.tasks.base import MAX_ANTENNAS, size
from beambench.tasks.downlink.hardware import FrontEnd, check_power
from beambench.tasks.downlink.stage import TransmitStage, TransmitTask
from beambench.tasks.downlink.trial import Outcome, TransmitExamples, TransmitSetup

MAX_SUBCARRIERS = 4096
_AT_ONCE = 2**19  # channel entries to which an answer is applied together
_RANK_TOLERANCE = 1e-10  # on the eigenvalues of WᴴW: a direction this weak is rounding, and receives nothing


@dataclass(frozen=True, kw_only=True)
class LinkSetup(TransmitSetup):
    user_antennas: int
    subcarriers: int
    streams: int
    user_rows: int = 1

    @property
    def user_rf_chains(self) -> int:
        return min(self.rf_chains, self.user_antennas)

    def front_ends(self, algorithm: Beamformer) -> tuple[FrontEnd, FrontEnd]:
        return (
            FrontEnd(algorithm.hardware, self.antennas, self.rf_chains, self.phase_bits),
            FrontEnd(
                algorithm.hardware, self.user_antennas, self.user_rf_chains, self.phase_bits, "task.user_antennas"
            ),
        )


@dataclass(frozen=True)
class LinkProblem:
    """A batch of channel estimates, each scaled with its noise to a mean power of 1 per entry."""

    channel: Tensor  # [batch, subcarrier, user_antenna, antenna], complex64
    noise: Tensor  # [batch], float32
    random: Random  # for random starts that do not depend on the batch
    setup: LinkSetup


class Transceiver(NamedTuple):
    """Each is [batch, subcarrier, antenna, stream], or a Hybrid whose analog stage serves all subcarriers."""

    precoder: Tensor | Hybrid
    combiner: Tensor | Hybrid


class LinkBeamformer(Beamformer, ABC):
    """An algorithm for both ends of a point-to-point MIMO-OFDM link. Only `design` is required."""

    tasks: ClassVar[tuple[str, ...]] = ("link",)

    @property
    def uses_noise(self) -> bool:
        """False if `design` ignores `problem.noise`: it is then called once for all of a run's SNRs."""
        return True

    @abstractmethod
    def design(self, problem: LinkProblem) -> Transceiver: ...


class LinkExamples(TransmitExamples[LinkSetup]):
    """Channels are [episode, subcarrier, user_antenna, antenna]."""

    def problem(self, snr_db: float) -> LinkProblem:
        return LinkProblem(*self._posed(snr_db), self.setup)

    def answer(self, algorithm: LinkBeamformer, problem: LinkProblem) -> object:
        return algorithm.design(problem)

    def serves_every_snr(self, algorithm: LinkBeamformer) -> bool:
        return not algorithm.uses_noise

    def applied(self, algorithm: LinkBeamformer, answer: object) -> Callable[[float], Outcome]:
        if not isinstance(answer, Transceiver):
            raise InvalidOutputError("It must return beambench.Transceiver(precoder, combiner).")
        setup, device = self.setup, self.later.device
        axes = {"batch": len(self.later), "subcarrier": setup.subcarriers, "stream": setup.streams}
        station, user = setup.front_ends(algorithm)
        precoder = station.checked(answer.precoder, "precoder", **axes).to(device)
        check_power(precoder)
        combiner = user.checked(answer.combiner, "combiner", **axes).to(device)
        gains = precoder.new_empty(*precoder.shape[:2], setup.streams, setup.streams)
        modes = precoder.real.new_empty(gains.shape[:-1])
        size = max(1, _AT_ONCE // self.later[:, 0].numel())
        for part in (slice(start, start + size) for start in range(0, setup.subcarriers, size)):
            unit = equal_power(combiner[:, part]) * math.sqrt(setup.streams)
            gains[:, part] = unit.mH @ (self.later[:, part] @ precoder[:, part])
            modes[:, part] = _mode_powers(gains[:, part], unit)
        return lambda noise: Outcome(precoder, gains, sinr(gains, noise), rate(modes / noise).sum(-1).mean(-1))


def _mode_powers(gains: Tensor, combiner: Tensor) -> Tensor:
    """The eigenvalues of (WᴴW)⁺GGᴴ, for G = WᴴHF and W of unit or zero columns.

    [..., stream, stream], [..., user_antenna, stream] -> [..., stream]
    """
    noise_powers, directions = torch.linalg.eigh(combiner.mH @ combiner)
    whitening = torch.where(noise_powers > _RANK_TOLERANCE, noise_powers.rsqrt(), 0)
    powers: Tensor = torch.linalg.svdvals(whitening[..., None] * (directions.mH @ gains)).square()
    return powers


@dataclass(frozen=True)
class Link(TransmitTask):
    """Point-to-point MIMO-OFDM. Unless set: 64 x 16 antennas, 2 streams, 1 subcarrier, 500 test episodes."""

    user_antennas: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None
    subcarriers: Annotated[int, Field(ge=1, le=MAX_SUBCARRIERS)] | None = None
    subcarrier_khz: Annotated[float, Field(gt=0, le=1e6)] = 120.0  # the spacing, for simulated channels
    streams: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None

    def resolve(self, source: Source) -> Self:
        data = source.describe()
        antennas = size("antennas", self.antennas, data.antennas, 64, MAX_ANTENNAS)
        user_antennas = size("user_antennas", self.user_antennas, data.user_antennas, 16, MAX_ANTENNAS)
        subcarriers = size("subcarriers", self.subcarriers, data.subcarriers, 1, MAX_SUBCARRIERS)
        streams = self.streams or min(2, antennas, user_antennas)
        if streams > min(antennas, user_antennas):
            raise UnsupportedError(
                f"{antennas} x {user_antennas} antennas cannot carry {streams} streams. Lower task.streams."
            )
        sized = replace(self, antennas=antennas, user_antennas=user_antennas, subcarriers=subcarriers, streams=streams)
        sized = replace(sized, rf_chains=self.rf_chains or streams)
        return sized._with_timing(data)._with_normalization(source)._with_episodes(source, test=500, train=2000)

    def sizes(self, split: Split) -> Sizes:
        axes = (self.antennas or 0, self.delay + 1, self.subcarriers or 0, self.user_antennas or 0)
        return Sizes(1, *axes, spacing_hz=1000 * self.subcarrier_khz)

    def stage(self, source: Source, seed: int, fit_seed: int, device: torch.device) -> "_Stage":
        return _Stage(self, source, seed, fit_seed, device)


class _Stage(TransmitStage[Link]):
    kind = LinkExamples

    @cached_property
    def setup(self) -> LinkSetup:
        sizes = self.task.sizes("test")
        return LinkSetup(
            **self.common_setup,
            user_antennas=sizes.user_antennas,
            subcarriers=sizes.subcarriers,
            streams=self.task.streams or 0,
            user_rows=self.source.user_rows(sizes.user_antennas),
        )

    @property
    def outcome_entries(self) -> int:
        return self.setup.subcarriers * self.setup.streams * (self.setup.antennas + self.setup.streams)

    def axes_used(self, values: Tensor) -> Tensor:
        return values[:, :, 0]

    def admit_hardware(self, algorithm: Beamformer) -> None:
        for end in self.setup.front_ends(algorithm):
            end.admit(self.setup.streams, "task.streams")
