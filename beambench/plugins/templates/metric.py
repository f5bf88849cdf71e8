from dataclasses import dataclass

import torch

import beambench


@dataclass
class Example(beambench.Metric):
    """Jain's fairness index of the users' rates."""

    tasks = ("precoding",)
    unit, better = "", "higher"

    def measure(self, trial: beambench.Trial) -> torch.Tensor:
        """Return one value for each episode."""
        rates = beambench.rate(trial.outcome.sinr)  # [episode, user]
        return rates.mean(-1).square() / rates.square().mean(-1).clamp_min(1e-30)


@beambench.hookimpl
def beambench_metrics() -> dict[str, type]:
    return {"example": Example}
