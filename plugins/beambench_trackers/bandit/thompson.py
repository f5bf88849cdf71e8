"""Thompson sampling, with a Bayesian linear regression from context to reward for each arm."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

import beambench
from beambench_trackers.bandit.arms import Arms, Decision
from beambench_trackers.bandit.signals import observe, pilot_rates


class Posterior(NamedTuple):
    """Gaussian beliefs about each arm's coefficients. Arm 0 is the reference, whose reward is known to be 0."""

    mean: Tensor  # [batch, arm, feature], float64
    covariance: Tensor  # [batch, arm, feature, feature]

    @classmethod
    def prior(cls, context: Tensor, arms: int, std: float) -> "Posterior":
        mean = context.new_zeros(len(context), arms, context.shape[1], dtype=torch.float64)
        variance = torch.full_like(mean, std**2)
        variance[:, 0] = 0
        return cls(mean, torch.diag_embed(variance))

    def sample(self, context: Tensor, normal: Tensor) -> Tensor:
        """A draw of each arm's expected reward: [batch, feature], N(0, 1) [batch, arm] -> [batch, arm]."""
        f = context[:, None]
        variance = ((self.covariance * f[:, :, None]).sum(-1) * f).sum(-1)
        return (self.mean * f).sum(-1) + variance.clamp_min(0).sqrt() * normal

    def learn(self, arm: Tensor, context: Tensor, reward: Tensor, std: float) -> "Posterior":
        """The beliefs after `arm` [batch] earned `reward` [batch], whose noise has that standard deviation."""
        played = torch.arange(len(arm), device=arm.device), arm
        mean, covariance = self.mean[played], self.covariance[played]
        spread = (covariance * context[:, None]).sum(-1)
        gain = spread / ((spread * context).sum(-1, keepdim=True) + std**2)
        surprise = reward - (mean * context).sum(-1)
        return Posterior(
            self.mean.index_put(played, mean + gain * surprise[:, None]),
            self.covariance.index_put(played, covariance - gain[:, :, None] * spread[:, None]),
        )


Belief = tuple[tuple[Tensor, Tensor], Posterior]  # what `observe` remembers, and the regressions


@dataclass(frozen=True)
class Thompson:
    """Only the reference and the chosen arm compute weights, and only the chosen arm learns."""

    arms: Arms
    prior_std: float
    reward_std: float

    def decide(
        self, states: Sequence[Any], belief: Belief | None, due: Decision | None, slot: beambench.Slot
    ) -> tuple[Belief, Decision]:
        observed, posterior = belief or (None, None)
        leakage = torch.ones_like(slot.pilots.real[:, :1])
        if posterior and due and due.context is not None:
            rates, leakage = pilot_rates(due.candidates, slot)
            posterior = posterior.learn(due.arm, due.context, rates[:, 1] - rates[:, 0], self.reward_std)
        observed = observe(observed, slot, leakage[:, 0])
        _, context = observed
        posterior = posterior or Posterior.prior(context, len(self.arms), self.prior_std)
        normal = slot.random.normal(len(self.arms)).to(context.device)
        choice = self.arms.best(posterior.sample(context, normal), slot.index)

        reference = self.arms.weights(0, states, slot)
        weights = reference.clone()
        for arm in range(1, len(self.arms)):
            episodes = (choice == arm).nonzero()[:, 0]
            if len(episodes) > 0:
                weights[episodes] = self.arms.weights(arm, states, slot, episodes)
        candidates = torch.stack([reference, weights], 1)
        return (observed, posterior), Decision(slot.index, choice, weights, candidates, context)
