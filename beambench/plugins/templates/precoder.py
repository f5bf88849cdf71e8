from dataclasses import dataclass

import torch

import beambench


@dataclass
class Example(beambench.Precoder):
    """Zero forcing with diagonal loading."""

    loading: float = 0.1  # a setting: algo.loading=0.2

    def precode(self, problem: beambench.Problem) -> torch.Tensor:
        """Return F as [batch, antenna, user], with ‖F‖_F <= 1. `problem.noise` is [batch]."""
        h = problem.channel  # [batch, user, antenna]
        gram = h @ h.mH + self.loading * torch.eye(problem.users, device=h.device)
        return beambench.equal_power(torch.linalg.solve(gram, h).mH)


@beambench.hookimpl
def beambench_beamformers() -> dict[str, type]:
    return {"example": Example}
