"""Consecutive slots with their truth, and how weights are scored on them."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from beambench.linalg import abs2, sinr


def output_gains(channel: Tensor, weights: Tensor) -> Tensor:
    """wᴴh of each user for ‖w‖ = 1: [..., user, antenna], [..., antenna] -> [..., user]."""
    return (channel * weights.conj()[..., None, :]).sum(-1) * abs2(weights).sum(-1, keepdim=True).rsqrt()


def output_sinr(channel: Tensor, weights: Tensor) -> Tensor:
    """The SINR of user 0, at noise 1: [..., user, antenna], [..., antenna] -> [...]. It is differentiable."""
    return sinr(output_gains(channel, weights)[..., None, :], 1.0)[..., 0]


def optimal_sinr(channel: Tensor) -> Tensor:
    """hᴴR⁻¹h, R being the covariance of interference and noise: [..., user, antenna] -> [...], float64."""
    # With user 0 last, the last pivot of HHᴴ + I is 1 + hᴴR⁻¹h: a problem of the users' size, not the array's.
    h = channel.to(torch.complex128).flip(-2)
    gram = h @ h.mH
    for _ in range(h.shape[-2] - 1):
        gram = gram[..., 1:, 1:] - gram[..., 1:, :1] * gram[..., :1, 1:] / (gram[..., :1, :1].real + 1)
    return gram[..., 0, 0].real


@dataclass(frozen=True)
class Clip:
    """Consecutive slots of a batch of episodes. Channels include each user's power over the noise."""

    snapshots: Tensor  # [episode, slot, antenna, pilot], complex64
    pilots: Tensor  # [episode, slot, pilot]
    channel: Tensor  # [episode, slot, user, antenna]: that of `delay` slots later, on which weights are scored
    slots: range

    @cached_property
    def optimum(self) -> Tensor:
        """[episode, slot]"""
        return optimal_sinr(self.channel)
