"""A small recurrent network that corrects predictive MVDR, and knows nothing of the array."""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

import beambench
from beambench.linalg import abs2
from beambench_trackers.learned.base import BatchSize, Learned, LearningRate
from beambench_trackers.learned.covariances import SPANS, mixed, updated_means
from beambench_trackers.learned.network import Hidden, Network, silent
from beambench_trackers.predictive import Memory, PredictiveMVDR, filtered, ridge_taps

_UNITS = 64
_LEVELS = 4 + 2 * len(SPANS)


def _power(vector: Tensor) -> Tensor:
    return abs2(vector).mean(-1, keepdim=True)


class Corrector(Network):
    """No feature changes if the antennas are mixed by a unitary matrix, and no layer's size depends on their number."""

    def __init__(self, predictor: PredictiveMVDR) -> None:
        super().__init__()
        self.predictor, taps = predictor, predictor.taps
        self.encoder = nn.Sequential(nn.Linear(4 * taps + _LEVELS, _UNITS), nn.SiLU())
        self.gru = nn.GRU(_UNITS, _UNITS, batch_first=True)
        self.sizes = (taps, taps, taps, taps, len(SPANS), 1)
        self.head = nn.Sequential(nn.Linear(2 * _UNITS, 2 * _UNITS), nn.SiLU(), silent(2 * _UNITS, sum(self.sizes)))

    def hear(self, past: Memory, estimate: Tensor, interference: Tensor, index: int) -> Memory:
        memory = self.predictor.hear(past, estimate, interference, index)
        means = updated_means(past.get("means"), interference, index)
        # What each mean of Q leaks through the last slot's beam shows how fast the interferers move.
        beam = past["beams"][..., 0] if past else estimate
        leakage = (filtered(means, beam[:, None]) * beam.conj()[:, None]).real.mean(-1) / _power(beam)
        flat, before = (torch.view_as_real(m).flatten(2) for m in (means, past.get("means", means)))
        change = ((flat[:, :1] - before).square().sum(-1) + 1) / (before.square().sum(-1) + 1)
        antennas = estimate.shape[-1]
        levels = [
            memory["lags"][:, :1].real / antennas,
            memory["gram"][:, :1, 0].real / antennas,
            _power(estimate),
            1 + interference.diagonal(dim1=1, dim2=2).real.mean(-1, keepdim=True),
            leakage + 0.1,
            change,
        ]
        return memory | {"means": means, "levels": torch.cat(levels, -1).clamp_min(1e-6).log() / 2}

    def features(self, memory: Memory) -> Tensor:
        power = memory["gram"][:, :1, 0].real
        lags = torch.cat([memory["lags"][:, 1:] * 2 / (power + memory["lags"][:, :1].real), _correlations(memory)], -1)
        return torch.cat([torch.view_as_real(lags).flatten(1), memory["levels"]], -1)

    def recall(self, features: Tensor, hidden: Hidden) -> tuple[Tensor, Hidden]:
        encoded = self.encoder(features)
        output, last = self.gru(encoded, hidden[0][None] if hidden else None)
        return torch.cat([encoded, output], -1), (last[0],)

    def operands(self, memory: Memory) -> tuple[Tensor, ...]:
        taps = ridge_taps(memory["gram"], self.predictor.ridge)
        return memory["history"][..., : self.predictor.taps], memory["means"], taps, _correlations(memory)

    def forward(self, summary: Tensor, history: Tensor, means: Tensor, taps: Tensor, correlations: Tensor) -> Tensor:
        gain, share, real, imaginary, logits, log_loading = self.head(summary).split(self.sizes, -1)
        taps = (1 + gain) * taps + 0.1 * (share * correlations + torch.complex(real, imaginary))
        covariance, prediction = mixed(means, logits, log_loading), filtered(history, taps)
        solution: Tensor = torch.linalg.solve_ex(covariance, prediction[..., None]).result
        return solution[..., 0]


def _correlations(memory: Memory) -> Tensor:
    """The long-term correlation of the whitened ĥ with each of its regressors: [batch, tap]."""
    return memory["gram"][:, 1:, 0] / memory["gram"][:, :1, 0].real


@dataclass
class NeuralMVDR(Learned):
    """predictive_mvdr, with its taps, forgetting and loading corrected in every slot by a GRU."""

    scored_slots = 12

    epochs: PositiveInt = 16
    batch_size: BatchSize = 576
    learning_rate: LearningRate = 5e-3

    def build(self, setup: beambench.TrackingSetup) -> Network:
        predictor = PredictiveMVDR()
        predictor.prepare(setup)
        return Corrector(predictor)
