"""What trackers estimate from a slot's pilots, and how they average it over slots."""

import torch
from torch import Tensor


def channel_and_residual(snapshots: Tensor, pilots: Tensor) -> tuple[Tensor, Tensor]:
    """ĥ = X s* / P, and R = (X - ĥ sᵀ) / √(P - 1), so that RRᴴ estimates interference and noise without bias.

    [..., antenna, pilot], [..., pilot] -> [..., antenna], [..., antenna, pilot]
    """
    estimate = (snapshots * pilots.conj()[..., None, :]).mean(-1)
    residual = snapshots - estimate[..., None] * pilots[..., None, :]
    return estimate, residual * max(pilots.shape[-1] - 1, 1) ** -0.5


def channel_and_interference(snapshots: Tensor, pilots: Tensor) -> tuple[Tensor, Tensor]:
    """ĥ and Q = RRᴴ: [..., antenna, pilot], [..., pilot] -> [..., antenna], [..., antenna, antenna]."""
    estimate, residual = channel_and_residual(snapshots, pilots)
    return estimate, residual @ residual.mH


def exponential_mean(mean: Tensor | None, value: Tensor, forgetting: float, index: int) -> Tensor:
    """The mean after slot `index`, with weights forgetting^age that add up to 1."""
    if mean is None:
        return value
    return torch.lerp(mean, value, (1 - forgetting) / (1 - forgetting ** (index + 1)))


def loaded(covariance: Tensor, loading: float) -> Tensor:
    """covariance + loading·I: [..., antenna, antenna]."""
    return covariance + loading * torch.eye(covariance.shape[-1], device=covariance.device)


def loaded_solve(covariance: Tensor, vector: Tensor, loading: float) -> Tensor:
    """(covariance + loading·I)⁻¹ vector: [..., antenna, antenna], [..., antenna] -> [..., antenna]."""
    solution: Tensor = torch.linalg.solve_ex(loaded(covariance, loading), vector[..., None]).result
    return solution[..., 0]


def batch_last(values: Tensor) -> Tensor:
    """[batch, ...] -> [..., batch], in memory too: arithmetic on short vectors then runs along the batch."""
    return values.movedim(0, -1).contiguous()
