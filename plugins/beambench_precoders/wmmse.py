"""The weighted MMSE iteration for the sum rate (Shi, Razaviyayn, Luo and He, 2011).

The published step moves power between users by about 1/SINR, so at high SNR it crawls and looks converged
when it is not. Here a slow step is followed by a search along the gradient of the powers, and a channel stops
on the optimality conditions, not on a small gain. The fixed points are the same, and the rate never falls.

The power multiplier is in closed form, not found by bisection. That too keeps the fixed points, but where
users are nearly collinear there are several maxima, and the two forms may end at different ones.

A climb is one run of the iteration. None leaves one set of served users for a better one, so further climbs start
with the weakest users off, and from zero forcing on the users that a search selects.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

import beambench
from beambench.algorithms import State, iterate
from beambench.linalg import abs2, mmse
from beambench_precoders.linear import link_gains, row_space, unit_columns, uplink_receivers
from beambench_precoders.selection import selected_zf

MAX_ITERATIONS = 10_000

# A step is slow if it changes the powers by less than this in all. Searching sooner alters the maximum found.
_SLOW = 0.02
_STEP_SIZES = (0.0, 1.0, 4.0, 16.0)
_UNSERVED = 1e-3  # an SINR, or at low SNR a share of the greatest
_OFF = 1e-9  # scales a user's channel
_FAINT = 1e-3  # of an equal share of the power
_STREAMS_SEARCHED = 128  # in all of a channel's searches for users, so that large arrays make few


def wmmse(channel: Tensor, noise: Tensor, tolerance: float = 1e-4, max_iterations: int = MAX_ITERATIONS) -> Tensor:
    """Return a precoder F with ‖F‖² = 1 at a local maximum of the sum rate Σ log2(1 + SINR), by weighted MMSE.

    It is the highest maximum that several starts reach, the first of which is MMSE. They share `max_iterations`.
    `channel` [batch, user, antenna], `noise` [batch] -> [batch, antenna, user]. On orthogonal users it water-fills:

    >>> precoder = wmmse(torch.tensor([[[2, 0j], [0, 1]]]), noise=torch.tensor([0.8]))
    >>> abs2(precoder).sum(1).round(decimals=2)
    tensor([[0.8000, 0.2000]])
    """
    h, basis = row_space(channel)
    noise = noise.double()
    best, _, budget = climb(h, noise, mmse(h, noise), torch.full_like(noise, max_iterations), tolerance, max_iterations)
    state: State = (h, noise, best, budget)
    for improve in (pruned, _restart_tilted, _restart_selected):
        state = _update_where(state[-1] > 0, partial(improve, tolerance=tolerance, limit=max_iterations), state)
    return (basis @ state[2]).to(channel.dtype)


def pruned(h: Tensor, noise: Tensor, best: Tensor, budget: Tensor, tolerance: float, limit: int) -> State:
    """Switch the weakest user off and climb again, for as long as that gains. Returns its tensors, updated.

    Among nearly collinear users, the maximum that serves them all is often not the highest.
    """

    def step(h: Tensor, noise: Tensor, best: Tensor, budget: Tensor) -> tuple[State, Tensor]:
        sinr = beambench.sinr(h @ best, noise)
        served = _served(sinr)
        kept = served.scatter(1, sinr.where(served, torch.inf).argmin(-1, keepdim=True), False)
        faint = h * torch.where(kept, 1, _OFF)[..., None]
        new, _, budget = climb(faint, noise, mmse(faint, noise), budget, tolerance, limit)
        best, gained = _better(h, noise, best, new)
        return (h, noise, best, budget), ~gained | (budget == 0)

    state = (h, noise, best, budget)
    return iterate(step, state, h.shape[1] - 1) if h.shape[1] > 1 else state


def _restart_tilted(h: Tensor, noise: Tensor, best: Tensor, budget: Tensor, tolerance: float, limit: int) -> State:
    new, _, budget = climb(h, noise, _revived(h, noise, tilted(best)), budget, tolerance, limit)
    return h, noise, _better(h, noise, best, new)[0], budget


def _restart_selected(h: Tensor, noise: Tensor, best: Tensor, budget: Tensor, tolerance: float, limit: int) -> State:
    """Search for other users to serve, and climb from zero forcing on the best that are found.

    Each search starts from another user, the unserved first. The more of those there are, the more searches.
    """
    served = _served(beambench.sinr(h @ best, noise))
    firsts = abs2(h).sum(-1).masked_fill(served, 0).argsort(dim=-1, descending=True, stable=True)
    counter = itertools.count()

    def search(h: Tensor, noise: Tensor, found: Tensor, firsts: Tensor, searches: Tensor) -> tuple[State, Tensor]:
        number = next(counter)
        found, _ = _better(h, noise, found, selected_zf(h, noise, firsts[:, number]))
        return (h, noise, found, firsts, searches), searches <= number + 1

    def climb_from(h: Tensor, noise: Tensor, best: Tensor, budget: Tensor, start: Tensor) -> State:
        new, _, budget = climb(h, noise, _revived(h, noise, start), budget, tolerance, limit)
        return h, noise, _better(h, noise, best, new)[0], budget, start

    state = (h, noise, torch.zeros_like(best), firsts, 1 + 2 * (~served).sum(-1))
    start = iterate(search, state, min(math.ceil(_STREAMS_SEARCHED / h.shape[2]), h.shape[1]))[2]
    best, gained = _better(h, noise, best, start)
    return _update_where(gained | (start.any(1) != served).any(-1), climb_from, (h, noise, best, budget, start))[:4]


def _update_where(chosen: Tensor, update: Callable[..., State], state: State) -> State:
    """`update(*state)` for the `chosen` [batch] channels. The others stay as they are, and cost nothing."""
    count = int(chosen.count_nonzero())
    if count == 0:
        return state
    places = chosen.nonzero_static(size=count)[:, 0]
    updated = update(*(part.index_select(0, places) for part in state))
    return tuple(part.index_copy(0, places, new) for part, new in zip(state, updated, strict=True))


def _revived(h: Tensor, noise: Tensor, precoder: Tensor) -> Tensor:
    """Give a faint beam to each user that has next to none. From nothing, a return can take thousands of steps."""
    silent = abs2(precoder).sum(1, keepdim=True) < _FAINT / h.shape[1]
    return torch.where(silent, mmse(h, noise) * _FAINT**0.5, precoder)


def _served(sinr: Tensor) -> Tensor:
    return sinr > _UNSERVED * sinr.amax(-1, keepdim=True).clamp_max(1)


def _better(h: Tensor, noise: Tensor, old: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """The precoder with the higher sum rate, and whether that is `new`: [batch, antenna, user], [batch]."""
    old_rate, new_rate = (beambench.rate(beambench.sinr(h @ each, noise)).sum(-1) for each in (old, new))
    return torch.where((new_rate > old_rate)[:, None, None], new, old), new_rate > old_rate


def climb(h: Tensor, noise: Tensor, start: Tensor, budget: Tensor, tolerance: float, limit: int) -> State:
    """The iteration from `start`, in double precision: the precoder, its dual uplink's powers, and the budget left.

    It takes at most `limit` steps, and no more than a channel's `budget`, which is positive and may be infinite.
    [batch, user, antenna], [batch], [batch, antenna, user], [batch] -> [batch, antenna, user], [batch, user], [batch]
    """
    state = (h, noise, start, noise.new_zeros(h.shape[:2]), budget)
    step = partial(_step, tolerance=tolerance, step_sizes=noise.new_tensor(_STEP_SIZES))
    return iterate(step, state, limit)[2:]


def tilted(precoder: Tensor) -> Tensor:
    """Users that mirror each other hold the iteration at a saddle point. Tilting their powers frees it."""
    precoder = precoder * torch.linspace(1.05, 0.95, precoder.shape[-1], dtype=torch.float64, device=precoder.device)
    unit: Tensor = precoder / torch.linalg.matrix_norm(precoder, keepdim=True)
    return unit


def _step(
    h: Tensor, noise: Tensor, precoder: Tensor, last: Tensor, budget: Tensor, tolerance: float, step_sizes: Tensor
) -> tuple[State, Tensor]:
    """One update of the receivers u, the weights w and the precoder. `last` is the previous `uplink`."""
    signal, leak = link_gains(h, precoder)
    interference = leak.sum(-1) + noise[:, None]
    # F = (Hᴴ diag(w|u|²) H + μI)⁻¹Hᴴ diag(wu). If receivers undo its scaling, μ = noise·Σw|u|².
    uplink = shares(signal / (interference * (signal + interference)))
    beams = uplink_receivers(h, uplink, noise)
    power = shares(abs2(beams).sum(-2) * signal / interference.square())
    beams = unit_columns(beams)

    # What a user gains from more power over what that costs the others: 1 at a maximum, or less if unserved.
    own, leak = link_gains(h, beams)
    interference = (leak * power[:, None]).sum(-1) + noise[:, None]
    gain = own / (own * power + interference)
    price = gain * power / interference
    benefit = gain / (price[:, :, None] * (leak + noise[:, None, None])).sum(-2)
    residual = torch.maximum((uplink - last).abs(), (power * (benefit - 1)).abs())
    done = ((residual < tolerance) & (benefit < 1 + 10 * tolerance)).all(-1)

    slow = (power - abs2(precoder).sum(-2)).abs().sum(-1, keepdim=True) < _SLOW
    slope = benefit.clamp(0.1, 10).log() * (slow & (budget[:, None] > 1))  # the search prepares a further step
    trials = shares(power[:, None] * (step_sizes[:, None] * slope[:, None]).exp())
    rates = (trials * own[:, None] / (trials @ leak.mT + noise[:, None, None])).log1p().sum(-1)
    power = trials.take_along_dim(rates.argmax(-1)[:, None, None], 1)
    return (h, noise, beams * power.sqrt(), uplink, budget - 1), done | (budget == 1)


def shares(x: Tensor) -> Tensor:
    """Scaled to a sum of 1 over users, and kept above 0 so that a dropped user can return."""
    return (x / x.sum(-1, keepdim=True)).clamp_min(1e-24)


@dataclass
class WMMSE(beambench.Precoder):
    """Weighted MMSE, run to a local maximum of the sum rate."""

    version = 2

    tolerance: Annotated[float, Field(gt=0, lt=1)] = 1e-4  # on the optimality conditions
    max_iterations: PositiveInt = MAX_ITERATIONS  # of a channel, in all its climbs

    def precode(self, problem: beambench.Problem) -> Tensor:
        return wmmse(problem.channel, problem.noise, self.tolerance, self.max_iterations)
