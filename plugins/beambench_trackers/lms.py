"""Least mean squares: a gradient step on the error of each pilot."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

import beambench
from beambench.linalg import abs2
from beambench_trackers.estimation import batch_last, exponential_mean

_STEPS = (0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1.0, 1.25, 1.5)
_POWER_FORGETTING = 0.9


def lms(weights: Tensor | None, snapshots: Tensor, pilots: Tensor, steps: Tensor) -> Tensor:
    """Return the weights after one slot of least mean squares: w += μ·x·(s - wᴴx)* for each pilot s in turn.

    `weights` is [batch, antenna], or None to start from zero. `snapshots` x is [batch, antenna, pilot].
    `pilots` and `steps` μ are [batch, pilot].

    >>> x, s = torch.ones(1, 1, 3, dtype=torch.complex64), torch.ones(1, 3, dtype=torch.complex64)
    >>> lms(None, x, s, steps=torch.full((1, 3), 0.5))
    tensor([[0.8750+0.j]])
    """
    samples = batch_last(snapshots.mT)
    w = torch.zeros_like(samples[0]) if weights is None else batch_last(weights)
    for x, conjugate, symbol, step in zip(samples, samples.conj_physical(), pilots.mH, steps.mT, strict=True):
        w = torch.addcmul(w, x, step * (symbol - (conjugate * w).sum(0)))
    return w.mT


@dataclass
class LMS(beambench.Tracker):
    """Least mean squares, its step divided by the mean input power."""

    step: PositiveFloat = beambench.tunable(0.5, _STEPS)

    def update(self, state: tuple[Tensor, Tensor] | None, slot: beambench.Slot) -> tuple[Tensor, Tensor]:
        weights, power = state or (None, None)
        latest = torch.view_as_real(slot.snapshots).square().sum((1, 2, 3)) / slot.pilots.shape[-1]
        power = exponential_mean(power, latest, _POWER_FORGETTING, slot.index)
        step = self.step / torch.maximum(power, latest)  # the mean alone lags a sudden rise, and the step overshoots
        return lms(weights, slot.snapshots, slot.pilots, step[:, None].expand_as(slot.pilots)), power

    def weights(self, state: tuple[Tensor, Tensor]) -> Tensor:
        return state[0]


@dataclass
class NLMS(beambench.Tracker):
    """Normalised least mean squares: each step is divided by its snapshot's power."""

    step: Annotated[float, Field(gt=0, lt=2)] = beambench.tunable(0.5, _STEPS)

    def update(self, state: Tensor | None, slot: beambench.Slot) -> Tensor:
        return lms(state, slot.snapshots, slot.pilots, self.step / abs2(slot.snapshots).sum(-2))
