"""The weighted MMSE iteration for the sum rate (Shi, Razaviyayn, Luo and He, 2011).

The published step moves power between users by about 1/SINR, so at high SNR it crawls and looks converged
when it is not. Here a slow step is followed by a search along the gradient of the powers, and a channel stops
on the optimality conditions, not on a small gain. The fixed points are the same, and the rate never falls.

The power multiplier is in closed form, not found by bisection. That too keeps the fixed points, but where
users are nearly collinear there are several maxima, and the two forms may end at different ones.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

import beambench
from beambench_precoders.iteration import State, iterate
from beambench_precoders.linear import link_gains, mmse, row_space, unit_columns, uplink_receivers

# A step is slow if it changes the powers by less than this in all. Searching sooner alters the maximum found.
_SLOW = 0.02
_STRIDES = (0.0, 1.0, 4.0, 16.0)
_UNSERVED = 1e-3  # an SINR, or at low SNR a share of the greatest
_OFF = 1e-9  # scales a user's channel


def wmmse(channel: Tensor, noise: Tensor, tolerance: float = 1e-4, max_iterations: int = 1000) -> Tensor:
    """A local maximum of the sum rate, reached from MMSE. `max_iterations` holds for each climb.

    [batch, user, antenna], [batch] -> [batch, antenna, user]
    """
    h, basis = row_space(channel)
    noise = noise.double()
    first, _ = climb(h, noise, mmse(h, noise), tolerance, max_iterations)
    first = pruned(h, noise, first, tolerance, max_iterations)
    second, _ = climb(h, noise, tilted(first), tolerance, max_iterations)
    return (basis @ _better(h, noise, first, second)[0]).to(channel.dtype)


def _better(h: Tensor, noise: Tensor, old: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """The precoder with the higher sum rate, and whether that is `new`: [batch, antenna, user], [batch]."""
    old_rate, new_rate = (beambench.rate(beambench.sinr(h @ each, noise)).sum(-1) for each in (old, new))
    return torch.where((new_rate > old_rate)[:, None, None], new, old), new_rate > old_rate


def pruned(h: Tensor, noise: Tensor, top: Tensor, tolerance: float, limit: int) -> Tensor:
    """Switch the weakest user off and climb again, for as long as that gains.

    Among nearly collinear users, the maximum that serves them all is often not the highest.
    """

    def step(h: Tensor, noise: Tensor, top: Tensor) -> tuple[State, Tensor]:
        sinr = beambench.sinr(h @ top, noise)
        served = sinr > _UNSERVED * sinr.amax(-1, keepdim=True).clamp_max(1)
        kept = served.scatter(1, sinr.where(served, torch.inf).argmin(-1, keepdim=True), False)
        faint = h * torch.where(kept, 1, _OFF)[..., None]
        top, gained = _better(h, noise, top, climb(faint, noise, mmse(faint, noise), tolerance, limit)[0])
        return (h, noise, top), ~gained

    return iterate(step, (h, noise, top), h.shape[1] - 1)[2] if h.shape[1] > 1 else top


def climb(h: Tensor, noise: Tensor, start: Tensor, tolerance: float, limit: int) -> tuple[Tensor, Tensor]:
    """The iteration from `start`, in double precision: the precoder, and the powers of its dual uplink.

    [batch, user, antenna], [batch], [batch, antenna, user] -> [batch, antenna, user], [batch, user]
    """
    state = (h, noise, start, noise.new_zeros(h.shape[:2]))
    step = partial(_step, tolerance=tolerance, strides=noise.new_tensor(_STRIDES))
    _, _, precoder, uplink = iterate(step, state, limit)
    return precoder, uplink


def tilted(precoder: Tensor) -> Tensor:
    """Users that mirror each other hold the iteration at a saddle point. Tilting their powers frees it."""
    precoder = precoder * torch.linspace(1.05, 0.95, precoder.shape[-1], dtype=torch.float64, device=precoder.device)
    unit: Tensor = precoder / torch.linalg.matrix_norm(precoder, keepdim=True)
    return unit


def _step(
    h: Tensor, noise: Tensor, precoder: Tensor, last: Tensor, tolerance: float, strides: Tensor
) -> tuple[State, Tensor]:
    """One update of the receivers u, the weights w and the precoder. `last` is the previous `uplink`."""
    signal, leak = link_gains(h, precoder)
    interference = leak.sum(-1) + noise[:, None]
    # F = (Hᴴ diag(w|u|²) H + μI)⁻¹Hᴴ diag(wu). If receivers undo its scaling, μ = noise·Σw|u|².
    uplink = shares(signal / (interference * (signal + interference)))
    beams = uplink_receivers(h, uplink, noise)
    power = shares(beambench.abs2(beams).sum(-2) * signal / interference.square())
    beams = unit_columns(beams)

    # What a user gains from more power over what that costs the others: 1 at a maximum, or less if unserved.
    own, leak = link_gains(h, beams)
    interference = (leak * power[:, None]).sum(-1) + noise[:, None]
    gain = own / (own * power + interference)
    price = gain * power / interference
    worth = gain / (price[:, :, None] * (leak + noise[:, None, None])).sum(-2)
    residual = torch.maximum((uplink - last).abs(), (power * (worth - 1)).abs())
    done = ((residual < tolerance) & (worth < 1 + 10 * tolerance)).all(-1)

    slow = (power - beambench.abs2(precoder).sum(-2)).abs().sum(-1, keepdim=True) < _SLOW
    slope = worth.clamp(0.1, 10).log() * slow
    trials = shares(power[:, None] * (strides[:, None] * slope[:, None]).exp())
    rates = (trials * own[:, None] / (trials @ leak.mT + noise[:, None, None])).log1p().sum(-1)
    power = trials.take_along_dim(rates.argmax(-1)[:, None, None], 1)
    return (h, noise, beams * power.sqrt(), uplink), done


def shares(x: Tensor) -> Tensor:
    """Scaled to a sum of 1 over users, and kept above 0 so that a dropped user can return."""
    return (x / x.sum(-1, keepdim=True)).clamp_min(1e-24)


@dataclass
class WMMSE(beambench.Precoder):
    """Weighted MMSE, run to a local maximum of the sum rate."""

    tolerance: Annotated[float, Field(gt=0, lt=1)] = 1e-4  # on the optimality conditions
    max_iterations: PositiveInt = 1000

    def precode(self, problem: beambench.Problem) -> Tensor:
        return wmmse(problem.channel, problem.noise, self.tolerance, self.max_iterations)
