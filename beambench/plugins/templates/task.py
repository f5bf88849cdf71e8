from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

import beambench
from beambench.tasks import InvalidOutputError, SnapshotTask, checked, size


class Reception(NamedTuple):
    snr: torch.Tensor  # [episode]


@dataclass(frozen=True)
class Example(SnapshotTask):
    """A reflecting surface turns a station's signal towards one user, who has no direct path."""

    headline, outcome_type = "example_rate", Reception

    def sizes(self, data: beambench.Description) -> beambench.Sizes:
        """The dataset's array is the surface. Its two "users" are the station and the user."""
        return beambench.Sizes(users=2, antennas=size("antennas", self.antennas, data.antennas, default=32))

    def channel(self, values: torch.Tensor) -> torch.Tensor:
        """The path by way of each element: [episode, subcarrier, user, user_antenna, antenna] -> [episode, antenna]."""
        return values[:, 0, 0, 0] * values[:, 0, 1, 0]

    def outcome(self, answer: Any, channel: torch.Tensor, noise: float) -> Reception:
        """The answer is each element's reflection. An algorithm sees an estimate; `channel` is the truth."""
        reflection = checked(answer, "reflection", batch=len(channel), antenna=channel.shape[1])
        if reflection.abs().max() > 1.0001:
            raise InvalidOutputError("A surface cannot amplify. Keep each reflection's modulus at or below 1.")
        return Reception((channel * reflection).sum(-1).abs().square() / noise)


@dataclass
class Rate(beambench.Metric):
    """log2(1 + SNR) of the user behind the surface."""

    reads, unit, better = (Reception,), "bit/s/Hz", "higher"

    def measure(self, trial: beambench.Trial) -> torch.Tensor:
        return beambench.rate(trial.outcome.snr)


def aligned(h: Any, bits: int = 0) -> Any:
    """Brings all paths into phase, with 2^bits phases if `bits` is set. h is one estimate, [antenna]."""
    phase = -np.angle(h)
    if bits:
        step = 2 * np.pi / 2**bits
        phase = step * np.round(phase / step)
    return np.exp(1j * phase)


@beambench.hookimpl
def beambench_tasks() -> dict[str, type]:
    return {"example": Example}


@beambench.hookimpl
def beambench_metrics() -> dict[str, type]:
    return {"example_rate": Rate}


@beambench.hookimpl
def beambench_beamformers() -> dict[str, type]:
    return {"example_aligned": beambench.algorithm(aligned, task="example")}
