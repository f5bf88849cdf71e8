"""Channels from which problems are made, and what an algorithm achieves on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor

from beambench.common.errors import BeambenchError
from beambench.common.randomness import Random
from beambench.linalg import abs2
from beambench.metrics.base import Ratio
from beambench.tasks.base import Context

if TYPE_CHECKING:
    from beambench.tasks.snapshot import SnapshotTask

_MAX_SNR_DB = 250  # single precision holds this, with room to spare


Achieved = Callable[[float, float], Any]  # the task's outcome, by snr_db and csi_nmse


@dataclass(frozen=True)
class Examples:
    """Channels of a snapshot task to learn from or report on. `problem(snr_db)` presents them as the test does."""

    channel: Tensor  # [episode, ...], complex128, normalised as the task says: what is estimated
    later: Tensor  # the same `task.delay` slots on: what is scored
    setup: Any
    task: "SnapshotTask"
    _context: Context
    key: tuple[str | int, ...]  # seeds the estimation error
    episodes: range
    csi_nmse: float = 0.0  # the board's

    def problem(self, snr_db: float) -> Any:
        """Copies of these channels as an algorithm meets them: scaled with the noise to a mean power of 1 per entry."""
        power = self._power()
        noise = 10 ** (-snr_db / 10) / power
        if noise.log10().abs().max() > _MAX_SNR_DB / 10:
            raise BeambenchError(
                f"At snr_db={snr_db:g} a channel is over {_MAX_SNR_DB} dB from the noise. With task.normalize=none, "
                "task.snr_db is transmit power over noise: set it from a link budget."
            )
        channel = _each(self.channel, power.rsqrt()).to(torch.complex64)
        random = Random(("algorithm", self._context.fit_seed), self.episodes)
        return self.task.problem(channel, noise.float(), random, self.setup)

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
        applied: dict[float, Any] = {}

        def outcome(snr_db: float, csi_nmse: float) -> Any:
            if csi_nmse not in applied or self.task.uses_noise(algorithm):
                answer = self.task.answer(algorithm, estimates(csi_nmse).problem(snr_db))
                applied[csi_nmse] = self.task.apply(answer, self.later, algorithm, self.setup)
            return self.task.outcome(applied[csi_nmse], self.later, 10 ** (-snr_db / 10))

        return outcome

    def loss(self, algorithm: Any) -> float:
        """The mean headline over the board's SNRs, negated if more is better."""
        headline, achieved = self._context.headline, self.achieved(algorithm)
        scores = [headline.measure(Trial(self, achieved, snr_db)) for snr_db in self.setup.snr_db]
        means = [x.numerator.mean() / x.denominator.mean() if isinstance(x, Ratio) else x.mean() for x in scores]
        mean = float(torch.stack(means).mean())
        return -mean if headline.better == "higher" else mean

    def _power(self) -> Tensor:
        return abs2(self.channel).flatten(1).mean(1)


def _each(values: Tensor, factor: Tensor) -> Tensor:
    """[episode, ...] times [episode]"""
    return values * factor.reshape(-1, *[1] * (values.ndim - 1))


class Trial:
    """One batch under one condition, as metrics see it.

    `channel` is the truth. `outcome` is the run under the board's settings; `variant` gives others, each computed once.
    """

    def __init__(self, truth: Examples, achieved: Achieved, snr_db: float) -> None:
        self._truth, self._achieved = truth, achieved
        self._outcomes: dict[float, Any] = {}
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

    def variant(self, *, csi_nmse: float) -> Any:
        if csi_nmse not in self._outcomes:
            self._outcomes[csi_nmse] = self._achieved(self.snr_db, csi_nmse)
        return self._outcomes[csi_nmse]
