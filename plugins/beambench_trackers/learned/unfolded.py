"""Model-based deep learning: proximal gradient descent on the MVDR problem, unfolded into layers."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

import beambench
from beambench_trackers.learned.base import BatchSize, Learned, LearningRate
from beambench_trackers.learned.covariances import SPANS, mixed, updated_means
from beambench_trackers.learned.network import Network, silent
from beambench_trackers.predictive import Memory, filtered, pushed

_LAYERS, _TAPS = 10, 12
_LAGS = (1, 3, 6)  # over which the change in ĥ is measured


def proximal_gradient(matrix: Tensor, target: Tensor, steps: Tensor, momenta: Tensor, thresholds: Tensor) -> Tensor:
    """Descend wᴴAw/2 - Re(wᴴb) from 0, with momentum, shrinking each |w_n| by a threshold after each step.

    A [batch, antenna, antenna], b [batch, antenna], and the rest [layer] -> [batch, antenna]
    """
    weights = previous = torch.zeros_like(target)
    for step, momentum, threshold in zip(steps, momenta, thresholds, strict=True):
        moved = weights + step * (target - filtered(matrix, weights)) + momentum * (weights - previous)
        weights, previous = moved * (1 - threshold * (beambench.abs2(moved) + 1e-12).rsqrt()).relu(), weights
    return weights


def _distance(first: Tensor, second: Tensor) -> Tensor:
    """The logarithm of a relative distance, from -1 to 1.3: twice [batch, row, column] -> [batch]."""
    apart, together = (beambench.abs2(part).sum((1, 2)) for part in (first - second, first + second))
    return (apart / (apart + together + 1e-12) + 0.01).log() / 2 + 1.3


class Unfolded(Network):
    """The filter of ĥ, the mix of Q and the loading are affine in a few measures of mobility."""

    def __init__(self) -> None:
        super().__init__()
        self.problem = silent(len(_LAGS) + len(SPANS) - 1, _TAPS + len(SPANS) + 1)
        self.problem.bias.data[:_TAPS] = 0.3 ** torch.arange(_TAPS)
        self.log_steps = nn.Parameter(torch.full((_LAYERS,), 0.5))
        self.momenta = nn.Parameter(torch.full((_LAYERS,), 0.6))
        self.log_thresholds = nn.Parameter(torch.full((_LAYERS,), -6.0))

    def hear(self, past: Memory, estimate: Tensor, interference: Tensor, index: int) -> Memory:
        return {
            "history": pushed(past.get("history"), estimate, _TAPS),
            "means": updated_means(past.get("means"), interference, index),
        }

    def operands(self, memory: Memory) -> tuple[Tensor, ...]:
        history, means = memory["history"], memory["means"]
        pairs = [*((history[..., lag:], history[..., :-lag]) for lag in _LAGS), *pairwise(means.unbind(1))]
        return history, means, torch.stack([_distance(*pair) for pair in pairs], -1)

    def forward(self, _summary: Tensor, history: Tensor, means: Tensor, mobility: Tensor) -> Tensor:
        taps, logits, log_loading = self.problem(mobility).split((_TAPS, len(SPANS), 1), -1)
        matrix, target = mixed(means, logits, log_loading), filtered(history, taps)
        # No eigenvalue exceeds the Frobenius norm, so the same steps are stable at every power.
        matrix = matrix * beambench.abs2(matrix).sum((1, 2), keepdim=True).rsqrt()
        target = target * beambench.abs2(target).mean(-1, keepdim=True).rsqrt()
        return proximal_gradient(matrix, target, self.log_steps.exp(), self.momenta, self.log_thresholds.exp())


@dataclass
class MBDL(Learned):
    """Ten unfolded proximal-gradient steps towards MVDR's weights, with learned steps, momenta and shrinkage."""

    scored_slots = 16

    batch_size: BatchSize = 512
    learning_rate: LearningRate = 2e-2

    def build(self, setup: beambench.TrackingSetup) -> Network:
        return Unfolded()
