"""Spreads each cluster into 20 rays, couples their angles and gives them phases (steps 7, 8, 10 and 11)."""

import math
from functools import cache

import torch
from torch import Tensor

import beambench
from beambench.channels import Random
from beambench.linalg import phasor
from beambench_channels.tr38901.clusters import Clusters

# A sub-cluster's delay, and its rays' angles either side of the centre, in cluster widths (Tables 7.5-5 and 7.5-3).
_SUB_CLUSTERS = {0.0: (0.0447, 0.1413, 0.2492, 0.3715, 2.1551), 1.28: (0.5129, 0.6797, 1.5195), 2.56: (0.8844, 1.1481)}
_LAGS, _OFFSETS = torch.tensor(
    [(lag, sign * offset) for lag, offsets in _SUB_CLUSTERS.items() for offset in offsets for sign in (1, -1)],
    dtype=torch.float32,
).T.contiguous()
_ORDERS = 4096


@cache
def _shuffled_offsets() -> Tensor:
    """[2·order, ray]: fixed random orders of a whole cluster, then orders that keep to the sub-clusters.

    To pick one costs far less than to shuffle each angle of each cluster anew.
    """
    keys = Random(("ray orders",), range(_ORDERS)).uniform(len(_OFFSETS))
    return torch.take(_OFFSETS, torch.cat([keys, keys + _LAGS]).argsort())


def spread(clusters: Clusters, amplitude: Tensor, random: Random) -> beambench.Rays:
    """The direct ray, then each cluster's, in single precision and scaled by `amplitude` [episode, user]."""
    users, count = clusters.power.shape[1:]
    order = (random.uniform(users, 4, count) * _ORDERS).long() + _ORDERS * (clusters.delay_width > 0)[:, :, None]
    angles = torch.nn.functional.embedding(order, _shuffled_offsets())  # [episode, user, 4, cluster, ray]
    angles.mul_(clusters.widths.deg2rad().float()[..., None, None]).add_(clusters.angles.deg2rad().float()[..., None])
    angles = _after(clusters.direct_angles.deg2rad().float(), angles)
    angles.sub_((angles / (2 * math.pi)).round_(), alpha=2 * math.pi)
    angles[:, :, 1::2].abs_()  # a zenith past a pole is reflected

    delay = clusters.delay.float()[..., None] + clusters.delay_width.float()[..., None] * _LAGS
    modulus = ((clusters.power / len(_OFFSETS)).sqrt() * amplitude[..., None]).float()
    gain = phasor(random.phase(users, count, len(_OFFSETS)).float()).mul_(modulus[..., None])
    direct = (clusters.direct * amplitude).to(gain.dtype)
    return beambench.Rays(_after(direct, gain), _after(torch.zeros_like(direct.real), delay), *angles.unbind(2))


def _after(direct: Tensor, scattered: Tensor) -> Tensor:
    """[...], [..., cluster, ray] -> [..., 1 + cluster·ray]"""
    return torch.cat([direct[..., None], scattered.flatten(-2)], -1)
