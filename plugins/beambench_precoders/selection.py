"""Chooses the users that zero forcing should serve, by a local search that adds, drops and swaps them.

There is a seat for each stream that the array can send. The seats take turns, and each goes to whichever user, or to
nobody, gives the highest sum rate with water-filling. From empty seats, the first round is greedy selection.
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
    batch, nobody, seats = h.shape
    h = torch.cat([h * noise.rsqrt()[:, None, None], torch.zeros_like(h[:, :1])], 1)  # nobody has a channel of zeros
    turns = itertools.cycle(range(seats))

    def step(h: Tensor, seated: Tensor, unchanged: Tensor) -> tuple[State, Tensor]:
        seat, later = next(turns), seated.clone()
        later[:, seat].fill_(nobody)
        later[:, seat] = _rates_with_each(h, h.take_along_dim(later[:, :, None], 1)).argmax(-1)
        unchanged = torch.where(later[:, seat] == seated[:, seat], unchanged + 1, 1)
        return (h, later, unchanged), unchanged == seats

    seated = torch.cat([first.new_full((batch, seats - 1), nobody), first[:, None]], 1)
    seated = iterate(step, (h, seated, torch.zeros_like(first)), _MOST_ROUNDS * seats)[1]
    beams = _pseudo_inverse(h.take_along_dim(seated[:, :, None], 1))
    floors = abs2(beams).sum(1)
    beams = unit_columns(beams) * (_water_level(floors) - floors).clamp_min(0).sqrt()[:, None]
    return torch.zeros_like(h.mT).scatter(2, seated[:, None].expand_as(beams), beams)[:, :, :nobody]


def _rates_with_each(h: Tensor, seated: Tensor) -> Tensor:
    """The sum rate in nats if each user joins those seated, or -1 if one of them would then get no power.

    [batch, user, rank], [batch, seat, rank], both over √noise -> [batch, user]
    A user's floor is the power that gives it an SINR of 1. Joining raises the others' by a rank-one update.
    """
    beams = _pseudo_inverse(seated)
    overlap = h @ beams
    own = abs2(h - overlap @ seated).sum(-1, keepdim=True).clamp_min(1e-100).reciprocal()
    others = abs2(beams).sum(1, keepdim=True) + abs2(overlap) * own
    floors = torch.cat([others, own * h.any(-1, keepdim=True)], -1)
    rates = torch.where(floors > 0, _water_level(floors) / floors, 1).log()
    return torch.where(rates.amin(-1) >= 0, rates.sum(-1), -1)


def _pseudo_inverse(seated: Tensor) -> Tensor:
    """[batch, seat, rank] -> [batch, rank, seat]. An empty seat gets a beam of zeros."""
    return beambench.regularized_inverse(seated, seated.real.new_zeros(()))


def _water_level(floors: Tensor) -> Tensor:
    """If all share a power of 1: [..., seat] -> [..., 1]. An empty seat has a floor of 0."""
    return (1 + floors.sum(-1, keepdim=True)) / (floors > 0).sum(-1, keepdim=True).clamp_min(1)
