"""MVDR on a linear prediction of the channel."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

import beambench
from beambench_trackers.estimation import channel_and_interference, exponential_mean, loaded_solve
from beambench_trackers.mvdr import FORGETTING, LOADINGS, Forgetting

Memory = dict[str, Tensor]

_LONG_FORGETTING = (0.5, 0.8, 0.9, 0.95, 0.98, 0.995)


def pushed(history: Tensor | None, newest: Tensor, length: int) -> Tensor:
    """The last `length` vectors as [..., antenna, age], newest first. The first vector stands for all before it."""
    if history is None:
        return newest[..., None].repeat_interleave(length, -1)
    return torch.cat([newest[..., None], history[..., :-1]], -1)


def filtered(history: Tensor, taps: Tensor) -> Tensor:
    """The sum of the newest vectors, each times its tap: [..., antenna, age], [..., tap] -> [..., antenna]."""
    return (history[..., : taps.shape[-1]] * taps[..., None, :]).sum(-1)


def soft_projection(estimate: Tensor, subspace: Tensor, noise: Tensor) -> Tensor:
    """S (S + noise)⁻¹ ĥ: [..., antenna], and twice [..., antenna, antenna] -> [..., antenna]."""
    return filtered(subspace, torch.linalg.solve_ex(subspace + noise, estimate[..., None]).result[..., 0])


def ridge_taps(gram: Tensor, ridge: float) -> Tensor:
    """Regress a target on its regressors, given their Gram matrix with the target first.

    [..., 1 + tap, 1 + tap] -> [..., tap]. The ridge is a share of the target's power.
    """
    relative = gram / gram[..., :1, :1].real
    return loaded_solve(relative[..., 1:, 1:], relative[..., 1:, 0], ridge)


@dataclass
class PredictiveMVDR(beambench.Tracker):
    """MVDR on a prediction of ĥ, whose taps each episode finds by ridge regression on its own past."""

    covariance_forgetting: Forgetting = beambench.tunable(0.6, FORGETTING)
    loading: PositiveFloat = beambench.tunable(1.0, LOADINGS)
    ridge: PositiveFloat = beambench.tunable(0.1, (1e-4, 1e-3, 0.01, 0.03, 0.3, 1.0, 3.0, 10.0))
    projection: PositiveFloat = beambench.tunable(0.3, (0.01, 0.1, 1.0, 3.0))  # higher keeps fewer directions
    regression_forgetting: Forgetting = beambench.tunable(0.98, _LONG_FORGETTING)  # of the subspace too
    taps: Annotated[int, Field(ge=1, le=64)] = 16

    def prepare(self, setup: beambench.TrackingSetup) -> None:
        self.delay = setup.delay

    def update(self, state: Memory | None, slot: beambench.Slot) -> Memory:
        return self.hear(state or {}, *channel_and_interference(slot.snapshots, slot.pilots), slot.index)

    def hear(self, past: Memory, estimate: Tensor, interference: Tensor, index: int) -> Memory:
        """The memory after a slot's ĥ [batch, antenna] and Q [batch, antenna, antenna]."""
        identity = torch.eye(estimate.shape[-1], device=estimate.device)
        covariance = exponential_mean(past.get("covariance"), interference, self.covariance_forgetting, index)
        outer = estimate[:, :, None] * estimate[:, None].conj()
        subspace = exponential_mean(past.get("subspace"), outer, self.regression_forgetting, index)
        # The error in ĥ is this slot's own interference and noise, so it is Q and not its mean that says where it lies.
        cleaned = soft_projection(estimate, subspace, self.projection * (interference + identity))
        history = pushed(past.get("history"), cleaned, self.delay + self.taps)
        beams = torch.linalg.solve_ex(covariance + self.loading * identity, history).result
        ages = torch.arange(self.delay - 1, self.delay + self.taps, device=history.device)
        ages[0].zero_()  # the target, then its regressors
        products = history[..., ages].mH @ beams[..., ages]
        return {
            "covariance": covariance,
            "subspace": subspace,
            "history": history,
            "gram": exponential_mean(past.get("gram"), products, self.regression_forgetting, index),
            "lags": products[..., 0].clone(),  # this slot's share of the Gram matrix's first column
            "beams": beams,  # MVDR's weights for each ĥ of the history
        }

    def weights(self, state: Memory) -> Tensor:
        return filtered(state["beams"], ridge_taps(state["gram"], self.ridge))
