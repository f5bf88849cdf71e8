"""Chooses the users that zero forcing should serve, by a local search that adds, drops and swaps them.

The search visits in turn each stream that the array can send, and gives it to the user with whom water-filling
reaches the highest sum rate, or to nobody. The streams start unused, so the first round is greedy selection.
"""

import itertools

import torch
from torch import Tensor

import beambench
from beambench.algorithms import State, iterate
from beambench.linalg import abs2
from beambench_precoders.linear import unit_columns

_MOST_ROUNDS = 8


def selected_zf(h: Tensor, noise: Tensor, first: Tensor) -> Tensor:
    """Zero forcing with water-filling, on users that no single change improves. The search starts with `first` alone.

    [batch, user, rank], as from `row_space`; [batch]; [batch], long -> [batch, rank, user]
    """
    batch, users, streams = h.shape
    nobody = users  # the index of an added user with a channel of zeros
    h = torch.cat([h * noise.rsqrt()[:, None, None], torch.zeros_like(h[:, :1])], 1)
    order = itertools.cycle(range(streams))

    def step(h: Tensor, selected: Tensor, unchanged: Tensor) -> tuple[State, Tensor]:
        stream, later = next(order), selected.clone()
        later[:, stream].fill_(nobody)
        later[:, stream] = _rates_with_each(h, h.take_along_dim(later[:, :, None], 1)).argmax(-1)
        unchanged = torch.where(later[:, stream] == selected[:, stream], unchanged + 1, 1)
        return (h, later, unchanged), unchanged == streams

    selected = torch.cat([first.new_full((batch, streams - 1), nobody), first[:, None]], 1)
    selected = iterate(step, (h, selected, torch.zeros_like(first)), _MOST_ROUNDS * streams)[1]
    beams = _pseudo_inverse(h.take_along_dim(selected[:, :, None], 1))
    floors = abs2(beams).sum(1)
    beams = unit_columns(beams) * (_water_level(floors) - floors).clamp_min(0).sqrt()[:, None]
    return torch.zeros_like(h.mT).scatter(2, selected[:, None].expand_as(beams), beams)[:, :, :users]


def _rates_with_each(h: Tensor, selected: Tensor) -> Tensor:
    """The sum rate in nats if each user joins those selected, or -1 if one of them would then get no power.

    [batch, user, rank], [batch, stream, rank], both over √noise -> [batch, user]
    A user's floor is the power that gives it an SINR of 1. Joining raises the others' by a rank-one update.
    """
    beams = _pseudo_inverse(selected)
    overlap = h @ beams
    own = abs2(h - overlap @ selected).sum(-1, keepdim=True).clamp_min(1e-100).reciprocal()
    others = abs2(beams).sum(1, keepdim=True) + abs2(overlap) * own
    floors = torch.cat([others, own * h.any(-1, keepdim=True)], -1)
    rates = torch.where(floors > 0, _water_level(floors) / floors, 1).log()
    return torch.where(rates.amin(-1) >= 0, rates.sum(-1), -1)


def _pseudo_inverse(selected: Tensor) -> Tensor:
    """[batch, stream, rank] -> [batch, rank, stream]. An unused stream gets a beam of zeros."""
    return beambench.regularized_inverse(selected, selected.real.new_zeros(()))


def _water_level(floors: Tensor) -> Tensor:
    """The water level for a total power of 1: [..., stream] -> [..., 1]. An unused stream has a floor of 0."""
    return (1 + floors.sum(-1, keepdim=True)) / (floors > 0).sum(-1, keepdim=True).clamp_min(1)
