"""Model-based deep learning: proximal gradient descent on the MVDR problem, unfolded into layers."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

import beambench
from beambench.linalg import abs2
from beambench_trackers.estimation import loaded
from beambench_trackers.learned.averaging import Averaging
from beambench_trackers.learned.base import BatchSize, Learned, LearningRate
from beambench_trackers.learned.covariances import SPANS, mixed, updated_means
from beambench_trackers.learned.network import Network, silent
from beambench_trackers.predictive import Memory, filtered, pushed

_LAYERS, _TAPS = 10, 12
_LAGS = (1, 3, 6)  # over which the change in ĥ is measured
_LEAST_EIGENVALUE = 0.01  # that the untrained steps are made for, the greatest being 1


def shrunk(weights: Tensor, threshold: Tensor) -> Tensor:
    """The proximal operator of the l1 norm: each |w_n| less the threshold, or 0."""
    return weights * (1 - threshold * (abs2(weights) + 1e-12).rsqrt()).relu()


def proximal_gradient(matrix: Tensor, target: Tensor, steps: Tensor, loadings: Tensor, thresholds: Tensor) -> Tensor:
    """Descend wᴴ(A + loading·I)w/2 - Re(wᴴb) from 0, shrinking the weights after each step.

    A [batch, antenna, antenna], b [batch, antenna], and the rest [layer] -> [batch, antenna]
    """
    weights = torch.zeros_like(target)
    for step, loading, threshold in zip(steps, loadings, thresholds, strict=True):
        gradient = filtered(matrix, weights) + loading * weights - target
        weights = shrunk(weights - step * gradient, threshold)
    return weights


def heavy_ball(matrix: Tensor, target: Tensor, steps: Tensor, momenta: Tensor, thresholds: Tensor) -> Tensor:
    """As `proximal_gradient`, with momenta in place of loadings."""
    weights = previous = torch.zeros_like(target)
    for step, momentum, threshold in zip(steps, momenta, thresholds, strict=True):
        moved = weights + step * (target - filtered(matrix, weights)) + momentum * (weights - previous)
        weights, previous = shrunk(moved, threshold), weights
    return weights


def _normalised(matrix: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """No eigenvalue exceeds the Frobenius norm, so the same steps are stable at every power."""
    return (
        matrix * abs2(matrix).sum((1, 2), keepdim=True).rsqrt(),
        target * abs2(target).mean(-1, keepdim=True).rsqrt(),
    )


def _chebyshev_steps() -> Tensor:
    """The steps that leave the least error over the eigenvalues, short and long in turn: [layer]."""
    nodes = ((torch.arange(_LAYERS) + 0.5) * math.pi / _LAYERS).cos()
    steps = 2 / (1 + _LEAST_EIGENVALUE + (1 - _LEAST_EIGENVALUE) * nodes)
    return torch.stack([steps.flip(0), steps], 1).flatten()[:_LAYERS]


class Unfolded(Network):
    """The paper's eq. 31 on the means of Q and ĥ. Each layer learns a step, a loading and a threshold."""

    def __init__(self) -> None:
        super().__init__()
        self.log_steps = nn.Parameter(_chebyshev_steps().log())
        self.loadings = nn.Parameter(torch.zeros(_LAYERS))
        self.log_thresholds = nn.Parameter(torch.full((_LAYERS,), -6.0))

    def hear(self, past: Memory, estimate: Tensor, interference: Tensor, index: int) -> Memory:
        return {"history": estimate[..., None]}

    def operands(self, memory: Memory) -> tuple[Tensor, ...]:
        return _normalised(loaded(memory["covariance"], 0.1), memory["channel"])

    def forward(self, _summary: Tensor, matrix: Tensor, target: Tensor) -> Tensor:
        return proximal_gradient(matrix, target, self.log_steps.exp(), 0.01 * self.loadings, self.log_thresholds.exp())


def _distance(first: Tensor, second: Tensor) -> Tensor:
    """The logarithm of a relative distance, from -1 to 1.3: twice [batch, row, column] -> [batch]."""
    apart, together = (abs2(part).sum((1, 2)) for part in (first - second, first + second))
    return (apart / (apart + together + 1e-12) + 0.01).log() / 2 + 1.3


class Predicting(Network):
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
        matrix, target = _normalised(mixed(means, logits, log_loading), filtered(history, taps))
        return heavy_ball(matrix, target, self.log_steps.exp(), self.momenta, self.log_thresholds.exp())


@dataclass
class MBDL(Averaging):
    """Ten unfolded proximal-gradient steps towards MVDR's weights, with learned steps, loadings and shrinkage."""

    version = 2
    scored_slots = 16

    batch_size: BatchSize = 512
    learning_rate: LearningRate = 2e-2
    predictor: bool = False  # learn momenta too, and filters of past ĥ and Q in place of the two forgettings

    def build(self, setup: beambench.TrackingSetup) -> Network:
        return Predicting() if self.predictor else Unfolded()

    def hear(self, past: Memory, estimate: Tensor, interference: Tensor, index: int) -> Memory:
        hear = self.network.hear if self.predictor else super().hear
        return hear(past, estimate, interference, index)

    def fit(self, train: beambench.Episodes, validation: beambench.Episodes) -> dict[str, list[float]]:
        if not self.predictor:
            return super().fit(train, validation)
        self.channel_forgetting = self.covariance_forgetting = 0.0  # unused, so there is nothing to tune
        return Learned.fit(self, train, validation)
