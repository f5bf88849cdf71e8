"""The link task: y = Wᴴ(H F s + n) on each subcarrier, with unit-power symbols and ‖F‖_F² <= 1 on each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from beambench.algorithms.base import Beamformer, Hybrid
from beambench.algorithms.functions import FunctionAdapter, pair
from beambench.channels.source import Description, Sizes, Source
from beambench.common.errors import InvalidOutputError, UnsupportedError
from beambench.common.randomness import Random
from beambench.linalg import equal_power, rate, sinr
from beambench.tasks.base import MAX_ANTENNAS
from beambench.tasks.downlink.base import DownlinkSetup, DownlinkTask, Outcome
from beambench.tasks.downlink.hardware import FrontEnd, check_power
from beambench.tasks.splits import size

MAX_SUBCARRIERS = 4096
_AT_ONCE = 2**19  # channel entries to which an answer is applied together
_RANK_TOLERANCE = 1e-10  # on the eigenvalues of WᴴW: a direction this weak is rounding, and receives nothing


@dataclass(frozen=True, kw_only=True)
class LinkSetup(DownlinkSetup):
    """The sizes and conditions of a link's run, which `prepare` gets."""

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
    """A link's precoder and combiner.

    Each is [batch, subcarrier, antenna, stream], or a Hybrid whose analog stage serves all subcarriers.
    """

    precoder: Tensor | Hybrid
    combiner: Tensor | Hybrid


class LinkBeamformer(Beamformer, ABC):
    """An algorithm for both ends of a point-to-point MIMO-OFDM link. Only `design` is required."""

    tasks: ClassVar[tuple[str, ...]] = ("link",)

    @property
    def uses_noise(self) -> bool:
        """False if its answers ignore `problem.noise`. It is then called once for all of a run's SNRs."""
        return True

    @abstractmethod
    def design(self, problem: LinkProblem) -> Transceiver: ...


class _Function(FunctionAdapter, LinkBeamformer):
    @classmethod
    def offers(cls, task: type) -> tuple[str, ...]:
        return "noise", "streams", "rf_chains", "phase_bits"

    def design(self, problem: LinkProblem) -> Transceiver:
        answer = self.answer_batch(problem.channel, problem.noise, **vars(problem.setup))
        return Transceiver(*map(self.as_declared, pair(answer, "precoder, combiner")))


@dataclass(frozen=True)
class Link(DownlinkTask):
    """Point-to-point MIMO-OFDM. Unless set: 64 x 16 antennas, 2 streams, 1 subcarrier, 500 test episodes."""

    headline = "spectral_efficiency"
    function_adapter = _Function
    usual_episodes = (500, 2000)
    dataset_defaults: ClassVar[Mapping[str, Any]] = {  # Yu et al.'s clustered model
        "clusters": 5,
        "cluster_rays": 10,
        "spread_deg": 10.0,
        "sector_deg": 180.0,
        "two_sided": True,
    }
    check_settings: ClassVar[Mapping[str, Any]] = {"antennas": 8, "user_antennas": 4, "subcarriers": 3}
    check_cases: ClassVar[list[Mapping[str, Any]]] = [
        {"antennas": 12, "user_antennas": 6, "streams": 2, "rf_chains": 3},
        {"user_antennas": 1, "streams": 1},
    ]

    user_antennas: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None
    subcarriers: Annotated[int, Field(ge=1, le=MAX_SUBCARRIERS)] | None = None
    subcarrier_khz: Annotated[float, Field(gt=0, le=1e6)] = 120.0  # the spacing, for simulated channels
    streams: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None

    def sizes(self, data: Description) -> Sizes:
        return Sizes(
            users=1,
            antennas=size("antennas", self.antennas, data.antennas, 64, MAX_ANTENNAS),
            user_antennas=size("user_antennas", self.user_antennas, data.user_antennas, 16, MAX_ANTENNAS),
            subcarriers=size("subcarriers", self.subcarriers, data.subcarriers, 1, MAX_SUBCARRIERS),
            spacing_hz=1000 * self.subcarrier_khz,
        )

    def channel(self, values: Tensor) -> Tensor:
        return values[:, :, 0]

    def setup(self, sizes: Sizes, source: Source, common: Mapping[str, Any]) -> LinkSetup:
        most = min(sizes.antennas, sizes.user_antennas)
        streams = self.streams or min(2, most)
        if streams > most:
            raise UnsupportedError(
                f"{sizes.antennas} x {sizes.user_antennas} antennas cannot carry {streams} streams. Lower task.streams."
            )
        return LinkSetup(
            **common,
            rf_chains=self.rf_chains or streams,
            phase_bits=self.phase_bits,
            user_antennas=sizes.user_antennas,
            subcarriers=sizes.subcarriers,
            streams=streams,
            user_rows=source.user_rows(sizes.user_antennas),
        )

    def validate(self, algorithm: Beamformer, setup: LinkSetup) -> None:
        for end in setup.front_ends(algorithm):
            end.validate(setup.streams, "task.streams")

    def problem(self, channel: Tensor, noise: Tensor, random: Random, setup: LinkSetup) -> LinkProblem:
        return LinkProblem(channel, noise, random, setup)

    def answer(self, algorithm: LinkBeamformer, problem: LinkProblem) -> object:
        return algorithm.design(problem)

    def uses_noise(self, algorithm: LinkBeamformer) -> bool:
        return algorithm.uses_noise

    def apply(self, answer: object, channel: Tensor, algorithm: LinkBeamformer, setup: LinkSetup) -> tuple[Tensor, ...]:
        """The checked precoder F, the gains WᴴHF, and the powers of their modes."""
        if not isinstance(answer, Transceiver):
            raise InvalidOutputError("It must return beambench.Transceiver(precoder, combiner).")
        axes = {"batch": len(channel), "subcarrier": setup.subcarriers, "stream": setup.streams}
        station, user = setup.front_ends(algorithm)
        precoder = station.checked(answer.precoder, "precoder", **axes).to(channel.device)
        check_power(precoder)
        combiner = user.checked(answer.combiner, "combiner", **axes).to(channel.device)
        gains = precoder.new_empty(*precoder.shape[:2], setup.streams, setup.streams)
        modes = precoder.real.new_empty(gains.shape[:-1])
        step = max(1, _AT_ONCE // channel[:, 0].numel())
        for start in range(0, setup.subcarriers, step):
            part = slice(start, start + step)
            unit = equal_power(combiner[:, part]) * math.sqrt(setup.streams)
            gains[:, part] = unit.mH @ (channel[:, part] @ precoder[:, part])
            modes[:, part] = _mode_powers(gains[:, part], unit)
        return precoder, gains, modes

    def outcome(self, answer: tuple[Tensor, ...], channel: Tensor, noise: float) -> Outcome:
        precoder, gains, modes = answer
        return Outcome(precoder, gains, sinr(gains, noise), rate(modes / noise).sum(-1).mean(-1))

    def outcome_entries(self, setup: LinkSetup) -> int:
        return setup.subcarriers * setup.streams * (setup.antennas + setup.streams)

    def working_entries(self, setup: LinkSetup) -> int:
        return setup.phase_shifters


def _mode_powers(gains: Tensor, combiner: Tensor) -> Tensor:
    """The eigenvalues of (WᴴW)⁺GGᴴ, for G = WᴴHF and W of unit or zero columns.

    [..., stream, stream], [..., user_antenna, stream] -> [..., stream]
    """
    noise_powers, directions = torch.linalg.eigh(combiner.mH @ combiner)
    whitening = torch.where(noise_powers > _RANK_TOLERANCE, noise_powers.rsqrt(), 0)
    powers: Tensor = torch.linalg.svdvals(whitening[..., None] * (directions.mH @ gains)).square()
    return powers
