"""Large-scale parameters, correlated with one another and between nearby users (step 4 of clause 7.5)."""

from typing import NamedTuple

import torch
from torch import Tensor

from beambench.channels import Random
from beambench.linalg import abs2
from beambench_channels.tr38901.tables import State

_JITTER = 1e-10  # users may stand on one spot


class LargeScale(NamedTuple):
    """Each is [episode, user]. Angles are in degrees."""

    shadowing_db: Tensor  # a gain
    rice_db: Tensor  # -inf without a line of sight
    delay_spread: Tensor  # seconds
    asd: Tensor
    asa: Tensor
    zsd: Tensor
    zsa: Tensor
    cluster_zsd: Tensor  # the spread inside a cluster


def large_scale(state: State, position: Tensor, random: Random) -> LargeScale:
    """Draw the parameters as if every user were in this state. `position` [episode, user] is x + jy, in metres."""
    normals, users = state.normals.values(), position.shape[1]
    apart = abs2(position[:, :, None] - position[:, None]).sqrt()
    decorrelation = apart.new_tensor([normal.decorrelation_m for normal in normals])
    between_users = (-apart[:, None] / decorrelation[:, None, None]).exp() + _JITTER * torch.eye(users)
    fields = (torch.linalg.cholesky(between_users) * random.normal(len(normals), 1, users)).sum(-1)

    below = torch.zeros(len(normals), len(normals), dtype=apart.dtype)
    for row, correlations in enumerate(state.correlations, 1):
        below[row, :row] = below.new_tensor(correlations)
    scores = fields.mT @ torch.linalg.cholesky(below + below.T + torch.eye(len(normals))).T

    sf, k, *logs = (n.mean + n.deviation * score for n, score in zip(normals, scores.unbind(-1), strict=True))
    ds, asd, asa, zsd, zsa = (10**log for log in logs)
    capped = asd.clamp_max(104), asa.clamp_max(104), zsd.clamp_max(52), zsa.clamp_max(52)
    return LargeScale(sf, k, ds, *capped, 3 / 8 * 10 ** torch.as_tensor(state.normals["zsd"].mean))
