"""What the bandit can observe without the true channel: its rewards and its context."""

import torch
from torch import Tensor

import beambench
from beambench.linalg import abs2
from beambench_trackers.estimation import channel_and_residual, exponential_mean

_FORGETTING = 0.9
_FLOOR = 1e-3  # keeps the logarithms of ratios bounded


def pilot_rates(weights: Tensor, slot: beambench.Slot) -> tuple[Tensor, Tensor]:
    """The spectral efficiency that weights reach on a slot's pilots, and their leakage, each [batch, candidate].

    Leakage is the output's interference and noise over its noise. `weights` is [batch, candidate, antenna];
    those that are zero or not finite earn nothing.
    """
    outputs = weights.conj() @ slot.snapshots * abs2(weights).sum(-1, keepdim=True).rsqrt()
    gain, residual = channel_and_residual(outputs.nan_to_num(0, 0, 0), slot.pilots)
    leakage = abs2(residual).sum(-1).clamp_min(1)
    return beambench.rate(abs2(gain) / leakage), leakage


def observe(state: tuple[Tensor, Tensor] | None, slot: beambench.Slot, leakage: Tensor) -> tuple[Tensor, Tensor]:
    """ĥ, and the context [batch, 5]: a constant, and running means of the logarithms of four features.

    They are mobility, the condition number, the interference-to-signal ratio, and `leakage` [batch].
    """
    estimate, residual = channel_and_residual(slot.snapshots, slot.pilots)
    previous, context = state or (torch.zeros_like(estimate), None)
    signal, total = abs2(estimate).sum(-1), abs2(residual).sum((1, 2))
    mobility = (abs2(estimate - previous).sum(-1) / signal).sqrt()
    # tr Q² / tr Q stands for Q's largest eigenvalue, and the noise for its least: no decomposition is needed.
    gram = residual.mH @ residual if residual.shape[2] < residual.shape[1] else residual @ residual.mH
    condition = 1 + abs2(gram).sum((1, 2)) / (total + 1)
    features = (torch.stack([mobility, condition, total / signal, leakage], 1) + _FLOOR).log10()
    latest = torch.nn.functional.pad(features, (1, 0), value=1.0)
    return estimate, exponential_mean(context, latest, _FORGETTING, slot.index)
