"""How closely a tracker follows the optimum, and how soon it recovers from an abrupt change."""

from dataclasses import dataclass, make_dataclass
from functools import cache
from typing import ClassVar

import torch
from torch import Tensor

import beambench
from beambench.tasks import TrackingTrial


class TrackingMetric(beambench.Metric):
    tasks = ("tracking",)


@dataclass
class SINRLoss(TrackingMetric):
    """10·log10(optimum / SINR), averaged over the scored slots."""

    unit, better = "dB", "lower"

    def measure(self, trial: TrackingTrial) -> Tensor:
        return trial.outcome.loss_db.mean(-1)


@dataclass
class Adaptability(TrackingMetric):
    """SINR over the optimum, averaged over the scored slots."""

    better = "higher"

    def measure(self, trial: TrackingTrial) -> Tensor:
        return (trial.outcome.sinr / trial.outcome.optimum.clamp_min(1e-30)).mean(-1)


@dataclass
class ConditionNumber(TrackingMetric):
    """Of the users' channels in the first slot. It is the same for every tracker, and ranks nothing."""

    unit = "dB"

    def measure(self, trial: TrackingTrial) -> Tensor:
        values: Tensor = torch.linalg.svdvals(trial.channel)
        return -20 * (values[:, -1] / values[:, 0]).clamp_min(1e-15).log10()


class _Convergence(TrackingMetric):
    percent: ClassVar[int]

    def waiting(self, trial: TrackingTrial) -> Tensor:
        """Whether the level is yet to be reached, in each slot from the change on: [episode, slot]."""
        track = trial.variant(csi_nmse=trial.csi_nmse, change=True)
        return (track.sinr >= track.optimum * (self.percent / 100)).cumsum(-1) == 0


class _Time(_Convergence):
    """Slots after an abrupt change until {} % of the optimum, censored at the episode's end."""

    unit, better = "slots", "lower"

    def measure(self, trial: TrackingTrial) -> Tensor:
        return 1 + self.waiting(trial)[:, :-1].sum(-1).double()


class _Share(_Convergence):
    """The share of episodes that reach {} % of the optimum after an abrupt change."""

    better = "higher"

    def measure(self, trial: TrackingTrial) -> Tensor:
        return (~self.waiting(trial)[:, -1]).double()


@cache
def convergence_metrics() -> dict[str, type]:
    """Most episodes never reach 99 %, so each time comes with the share that arrives."""
    return {
        f"convergence_{percent}{suffix}": make_dataclass(
            f"Convergence{percent}{base.__name__}",
            [],
            bases=(base,),
            namespace={"percent": percent, "__doc__": str(base.__doc__).format(percent), "__module__": __name__},
        )
        for percent in (50, 90, 95, 99)
        for suffix, base in (("", _Time), ("_share", _Share))
    }
