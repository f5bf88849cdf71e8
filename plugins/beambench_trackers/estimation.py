"""What trackers estimate from a slot's pilots, and how they average it over slots."""

import torch
from torch import Tensor


def channel_and_residual(snapshots: Tensor, pilots: Tensor) -> tuple[Tensor, Tensor]:
    """Return the channel estimate ĥ = X s* / P from P pilots s, and the residual R = (X - ĥ sᵀ) / √(P - 1).

    RRᴴ estimates the covariance of interference and noise without bias.
    [..., antenna, pilot], [..., pilot] -> [..., antenna], [..., antenna, pilot]
    """
    estimate = (snapshots * pilots.conj()[..., None, :]).mean(-1)
    residual = snapshots - estimate[..., None] * pilots[..., None, :]
    return estimate, residual * max(pilots.shape[-1] - 1, 1) ** -0.5


def channel_and_interference(snapshots: Tensor, pilots: Tensor) -> tuple[Tensor, Tensor]:
    """Return the channel estimate ĥ and the covariance Q = RRᴴ of interference and noise, from one slot.

    [..., antenna, pilot], [..., pilot] -> [..., antenna], [..., antenna, antenna]
    """
    estimate, residual = channel_and_residual(snapshots, pilots)
    return estimate, residual @ residual.mH


def exponential_mean(mean: Tensor | None, value: Tensor, forgetting: float, index: int) -> Tensor:
    """Return the mean of the values up to slot `index`, with weights forgetting^age that add up to 1.

    `mean` is that of the slot before, or None in slot 0.

    >>> exponential_mean(torch.tensor(0.0), torch.tensor(3.0), forgetting=0.5, index=1)
    tensor(2.)
    """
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
