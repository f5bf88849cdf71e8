"""Follow the leader: every allowed arm computes weights and earns a reward, so none needs exploring."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import beambench
from beambench_trackers.bandit.arms import Arms, Decision
from beambench_trackers.bandit.signals import pilot_rates


@dataclass(frozen=True)
class Leader:
    """Its belief is each arm's running mean reward, [batch, arm]."""

    arms: Arms
    forgetting: float

    def decide(
        self, states: Sequence[Any], means: Tensor | None, due: Decision | None, slot: beambench.Slot
    ) -> tuple[Tensor, Decision]:
        batch, antennas, _ = slot.snapshots.shape
        candidates = slot.snapshots.new_zeros(batch, len(self.arms), antennas)
        for arm, allowed in enumerate(self.arms.allowed(slot.index)):
            if allowed:
                candidates[:, arm] = self.arms.weights(arm, states, slot)
        if means is None:
            means = torch.zeros_like(candidates.real[..., 0])
        if due:  # an arm that was over the budget then keeps its mean
            rates, _ = pilot_rates(due.candidates, slot)
            played = torch.tensor(self.arms.allowed(due.slot), device=means.device)
            means = torch.where(played, torch.lerp(rates - rates[:, :1], means, self.forgetting), means)
        choice = self.arms.best(means, slot.index)
        weights = candidates.take_along_dim(choice[:, None, None], 1)[:, 0]
        return means, Decision(slot.index, choice, weights, candidates)
