"""The trackers that a bandit chooses among, and which of them each slot's budget allows."""

import copy
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

import beambench
from beambench_trackers.bandit.costs import flops_per_slot


class Decision(NamedTuple):
    """What was played in a slot. It is rewarded when the slot that it is meant for arrives."""

    slot: int
    arm: Tensor  # [batch]
    weights: Tensor  # [batch, antenna]
    candidates: Tensor  # [batch, candidate, antenna]: all the weights that were computed, the reference arm's first
    context: Tensor | None = None  # [batch, feature]


@dataclass(frozen=True)
class Arms:
    """Arm 0 is the reference, which every budget allows."""

    names: Sequence[str]
    trackers: Sequence[beambench.Tracker]
    schedule: Sequence[Sequence[bool]]  # [budget][arm]
    period: int  # slots for which each budget holds

    @classmethod
    def within(
        cls,
        budgets: Sequence[float],
        period: int,
        trackers: Mapping[str, beambench.Tracker],
        setup: beambench.TrackingSetup,
    ) -> Self:
        """Trackers that no budget allows are left out. No budgets means no limit."""
        costs = {name: _cost(name, tracker, setup) if budgets else 0 for name, tracker in trackers.items()}
        budgets = budgets or [math.inf]
        reference = next((name for name, cost in costs.items() if cost <= min(budgets)), None)
        if reference is None:
            listed = ", ".join(f"{name} {cost:,}" for name, cost in costs.items())
            raise beambench.UnsupportedError(
                f"A budget of {min(budgets):,g} FLOPs a slot excludes every arm ({listed}). Raise algo.budget."
            )
        names = [name for name in dict.fromkeys([reference, *costs]) if costs[name] <= max(budgets)]
        schedule = [[costs[name] <= budget for name in names] for budget in budgets]
        return cls(names, [trackers[name] for name in names], schedule, period)

    def __len__(self) -> int:
        return len(self.names)

    def allowed(self, index: int) -> Sequence[bool]:
        return self.schedule[index // self.period % len(self.schedule)]

    def best(self, rewards: Tensor, index: int) -> Tensor:
        """The allowed arm that promises most: [batch, arm] -> [batch]."""
        return rewards.where(torch.tensor(self.allowed(index), device=rewards.device), -math.inf).argmax(-1)

    def update(self, states: Sequence[Any] | None, slot: beambench.Slot) -> tuple[Any, ...]:
        """Every arm hears every slot, as its own copy: one that stood still would resume with stale weights."""
        return tuple(
            tracker.update(state, replace(slot, snapshots=slot.snapshots.clone(), pilots=slot.pilots.clone()))
            for tracker, state in zip(self.trackers, states or [None] * len(self), strict=True)
        )

    def weights(self, arm: int, states: Sequence[Any], slot: beambench.Slot, episodes: Tensor | None = None) -> Tensor:
        """[episode, antenna], computed only for those episodes if they are given."""
        state, (batch, antennas, _) = states[arm], slot.snapshots.shape
        if episodes is not None:
            state = _select(state, episodes, batch)
        weights = self.trackers[arm].weights(state)
        if not isinstance(weights, Tensor) or weights.shape != (batch if episodes is None else len(episodes), antennas):
            raise beambench.BeambenchError(
                f"The arm '{self.names[arm]}' must give weights [batch, antenna] for any episodes of its state. "
                "Keep all that it remembers in tensors, or tuples and dicts of them, each with the batch first."
            )
        return weights.to(slot.snapshots)


def _select(state: Any, episodes: Tensor, batch: int) -> Any:
    """Some episodes of a state: of each tensor in it that has the batch first."""
    if isinstance(state, Tensor):
        return state[episodes] if state.shape[:1] == (batch,) else state
    if isinstance(state, dict):
        selected = copy.copy(state)
        for key, part in state.items():
            selected[key] = _select(part, episodes, batch)
        return selected
    if isinstance(state, tuple | list | deque):
        parts = [_select(part, episodes, batch) for part in state]
        return type(state)(*parts) if hasattr(state, "_fields") else type(state)(parts)
    return state


def _cost(name: str, tracker: beambench.Tracker, setup: beambench.TrackingSetup) -> int:
    cost = flops_per_slot(tracker, setup)
    if cost is None:
        raise beambench.UnsupportedError(f"The FLOPs of '{name}' cannot be counted. Drop that arm, or algo.budget.")
    return cost
