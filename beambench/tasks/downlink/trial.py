"""Channels from which problems are posed, and what an algorithm achieves on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Generic, Self, TypeVar

import torch
from torch import Tensor

from beambench.common.errors import BeambenchError
from beambench.common.randomness import Random
from beambench.linalg import abs2

_MAX_SNR_DB = 250  # single precision holds this, with room to spare


@dataclass(frozen=True, kw_only=True)
class TransmitSetup:
    """The sizes and conditions of a run."""

    antennas: int
    rf_chains: int
    snr_db: tuple[float, ...]
    device: torch.device
    phase_bits: int | None = None  # None: phase shifters set any phase
    rows: int = 1  # of the array, whose antennas count row by row
    gain_db: float = 0.0  # mean large-scale gain left by task.normalize: users receive snr_db + gain_db


@dataclass(frozen=True)
class Outcome:
    """A checked answer on the true channel, in double precision. A link has a subcarrier axis after the episode."""

    precoder: Tensor  # [episode, antenna, stream]
    gains: Tensor  # [episode, stream, stream]: from each stream sent to each received, at noise of the task's power
    sinr: Tensor  # [episode, stream]
    rate: Tensor  # [episode]: the task's headline, in bit/s/Hz


Achieved = Callable[[float, float], Outcome]  # by snr_db and csi_nmse
S = TypeVar("S", bound=TransmitSetup)


@dataclass(frozen=True)
class TransmitExamples(ABC, Generic[S]):
    """Channels to learn from or report on."""

    channel: Tensor  # [episode, ...], complex128, normalised as the task says: what is estimated
    later: Tensor  # the same `task.delay` slots on: what is scored
    setup: S
    key: tuple[str | int, ...]  # seeds the estimation error
    fit_seed: int
    episodes: range
    csi_nmse: float = 0.0  # the board's

    @abstractmethod
    def problem(self, snr_db: float) -> Any:
        """These channels as an algorithm meets them. The tensors are copies."""

    @abstractmethod
    def answer(self, algorithm: Any, problem: Any) -> object: ...

    @abstractmethod
    def applied(self, algorithm: Any, answer: object) -> Callable[[float], Outcome]:
        """Check an answer, and apply it to the true channels. Returns the outcome by noise power."""

    def serves_every_snr(self, algorithm: Any) -> bool:
        """Whether one answer does."""
        return False

    def with_error(self, csi_nmse: Tensor | float) -> Self:
        """Ĥ = H + E, with E white and E‖E‖² = csi_nmse·‖H‖². `csi_nmse` is one number or [episode]."""
        if not torch.as_tensor(csi_nmse).any():
            return self
        white = Random((*self.key, "csi"), self.episodes).complex_normal(*self.channel.shape[1:])
        error = _each(white.to(self.channel.device), (self._power() * csi_nmse).sqrt())
        return replace(self, channel=self.channel + error, key=(*self.key, "estimate"))

    def achieved(self, algorithm: Any) -> Achieved:
        """The algorithm's outcomes on these channels. What the SNRs have in common is computed once."""
        estimates = cache(self.with_error)
        latest: dict[float, Callable[[float], Outcome]] = {}

        def outcome(snr_db: float, csi_nmse: float) -> Outcome:
            if not (csi_nmse in latest and self.serves_every_snr(algorithm)):
                latest[csi_nmse] = self.applied(algorithm, self.answer(algorithm, estimates(csi_nmse).problem(snr_db)))
            return latest[csi_nmse](10 ** (-snr_db / 10))

        return outcome

    def loss(self, algorithm: Any) -> float:
        """Minus the mean headline rate over the board's SNRs."""
        achieved = self.achieved(algorithm)
        rates = [achieved(snr_db, self.csi_nmse).rate for snr_db in self.setup.snr_db]
        return -float(torch.stack(rates).mean())

    def _power(self) -> Tensor:
        return abs2(self.channel).flatten(1).mean(1)

    def _posed(self, snr_db: float) -> tuple[Tensor, Tensor, Random]:
        """The channel and the noise, scaled together to a mean power of 1 per entry, and a generator."""
        power = self._power()
        noise = 10 ** (-snr_db / 10) / power
        if noise.log10().abs().max() > _MAX_SNR_DB / 10:
            raise BeambenchError(
                f"At snr_db={snr_db:g} a channel is over {_MAX_SNR_DB} dB from the noise. With task.normalize=none, "
                "task.snr_db is transmit power over noise: set it from a link budget."
            )
        random = Random(("algorithm", self.fit_seed), self.episodes)
        return _each(self.channel, power.rsqrt()).to(torch.complex64), noise.float(), random


def _each(values: Tensor, factor: Tensor) -> Tensor:
    """[episode, ...] times [episode]"""
    return values * factor.reshape(-1, *[1] * (values.ndim - 1))


class Trial:
    """One batch under one condition, as metrics see it.

    `outcome` is the run under the board's settings; `variant` gives others, each computed once.
    """

    def __init__(self, truth: TransmitExamples[Any], achieved: Achieved, snr_db: float) -> None:
        self._truth, self._achieved = truth, achieved
        self._outcomes: dict[float, Outcome] = {}
        self.channel = truth.later
        self.snr_db, self.csi_nmse = snr_db, truth.csi_nmse
        self.noise: float = 10 ** (-snr_db / 10)
        self.outcome = self.variant(csi_nmse=self.csi_nmse)

    @property
    def checksum(self) -> Tensor:
        """Two positive numbers that depend on the true channels alone: [episode, 2]."""
        return torch.view_as_real(self.channel.flatten(1).sum(1)).abs()

    def random(self, purpose: str) -> Random:
        """Random numbers that are the same for every algorithm and condition."""
        return Random((*self._truth.key, "metric", purpose), self._truth.episodes)

    def variant(self, *, csi_nmse: float) -> Outcome:
        if csi_nmse not in self._outcomes:
            self._outcomes[csi_nmse] = self._achieved(self.snr_db, csi_nmse)
        return self._outcomes[csi_nmse]
