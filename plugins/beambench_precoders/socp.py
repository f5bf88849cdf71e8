"""The least power that gives every user a target SINR, or else the largest SINR that all can have."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

import beambench
from beambench.algorithms import State, iterate, require_memory
from beambench.linalg import abs2
from beambench_precoders.cone_program import socp_cvxpy
from beambench_precoders.linear import link_gains, row_space, unit_columns, uplink_receivers
from beambench_precoders.pieces import pieces

# The optimum lies between the least and the largest uplink SINR, so this bounds the relative error.
_TOLERANCE = 1e-9
_MAX_ITERATIONS = 200
# Keeps a solve on the positive side of its pole.
_MARGIN = 1 - 1e-12
# The share of a target that counts as meeting it.
_MET = 1 - 1e-6


def socp_duality(channel: Tensor, noise: Tensor, target: float = math.inf) -> Tensor:
    """Return the precoder F of least power ‖F‖² that gives every user an SINR of `target`, which is not in dB.

    Where that takes a power over 1, it is the F with ‖F‖² = 1 that maximises the least SINR. Any beams give the same
    SINRs for the same total power in the uplink, where the best beams have a closed form (Schubert and Boche, 2004).
    `channel` [batch, user, antenna], `noise` [batch] -> [batch, antenna, user].

    >>> channel, noise = torch.tensor([[[2, 1j], [0, 1]]]), torch.tensor([0.1])
    >>> beambench.sinr(channel @ socp_duality(channel, noise, target=3), noise)
    tensor([[3.0000, 3.0000]])
    """
    h, basis = row_space(channel)
    noise = noise.double()
    start = 1 / abs2(h).sum(-1).clamp_min(1e-30)
    state = (h, noise, start / start.sum(-1, keepdim=True))
    uplink = iterate(partial(_step, target=target), state, _MAX_ITERATIONS)[2]

    beams, coupling, floor = _uplink(h, noise, uplink)
    level = _MARGIN * (1 / (coupling.sum(-1) + floor)).amin(-1, keepdim=True).clamp_max(target)
    # The downlink's equations are the uplink's, transposed.
    power = _solve(level, coupling.mT, uplink) * floor
    total = power.sum(-1, keepdim=True)
    met = (level >= target * _MET) & (total <= 1)
    power = torch.where(met, power, power / total)
    return (basis @ (beams * power.sqrt()[:, None])).to(channel.dtype)


def _uplink(h: Tensor, noise: Tensor, power: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The best unit beams, and each user's interference [batch, user, from] and noise over its signal."""
    beams = unit_columns(uplink_receivers(h, power, noise))
    own, leak = link_gains(h, beams)
    signal = (own * power).clamp_min(1e-100)
    return beams, leak.mT * power[:, None] / signal[:, :, None], noise[:, None] / signal


def _solve(level: Tensor, coupling: Tensor, floor: Tensor) -> Tensor:
    """The x with x / (coupling @ x + floor) = level for every user. Not all positive if out of reach."""
    eye = torch.eye(floor.shape[-1], dtype=floor.dtype, device=floor.device)
    x: Tensor = torch.linalg.solve_ex(eye / level[:, :, None] - coupling, floor[:, :, None]).result
    return x[:, :, 0]


def _step(h: Tensor, noise: Tensor, power: Tensor, target: float) -> tuple[State, Tensor]:
    """The best beams for these uplink powers, then better powers for those beams."""
    _, coupling, floor = _uplink(h, noise, power)
    least, most = (1 / (coupling.sum(-1) + floor)).aminmax(dim=-1, keepdim=True)
    done = most <= least.clamp_max(target) * (1 + _TOLERANCE)

    # The budget's balanced powers are a Perron vector: take one step of Noda's inverse iteration towards it.
    extended = coupling + floor[:, :, None] * power[:, None]
    better = power * _solve(_MARGIN * least, extended, torch.ones_like(power))
    better = better / better.sum(-1, keepdim=True)
    if target < math.inf:
        enough = power * _solve(torch.full_like(least, target), coupling, floor)
        met = (enough > 0).all(-1, keepdim=True) & (enough.sum(-1, keepdim=True) <= 1)
        better = torch.where(met, enough, better)
    return (h, noise, torch.where(done, power, better)), done[:, 0]


@dataclass
class SOCPPrecoder(beambench.Precoder):
    """The least power for a target SINR, or the largest common SINR."""

    target_sinr_db: Annotated[float, Field(ge=-200, le=200)] | None = None
    solver: Literal["duality", "cvxpy"] = "duality"

    def prepare(self, setup: beambench.Setup) -> None:
        if self.solver == "cvxpy":
            entries = setup.users * setup.antennas
            require_memory(
                8 * entries**2 + 500 * entries * setup.users,  # bytes, as measured while cvxpy compiles
                f"A cone program for {setup.users} users and {setup.antennas} antennas",
                "algo.solver=duality gives the same result.",
            )

    def precode(self, problem: beambench.Problem) -> Tensor:
        solve = socp_duality if self.solver == "duality" else socp_cvxpy
        return solve(problem.channel, problem.noise, self._target)

    def defines(self, method: str) -> bool:
        """Without a target there is nothing to report, so no channels need be drawn for it."""
        return super().defines(method) and (method != "report" or self.target_sinr_db is not None)

    def report(self, examples: beambench.Examples) -> dict[str, float]:
        """The share of channels on which the budget allows the target, whichever the solver."""
        if self.target_sinr_db is None:
            return {}
        shares = {}
        for snr_db in examples.setup.snr_db:
            met = torch.cat([self._meets_target(piece.problem(snr_db)) for piece in pieces(examples)])
            shares[f"target met at {snr_db:g} dB (%)"] = 100 * float(met.double().mean())
        return shares

    def _meets_target(self, problem: beambench.Problem) -> Tensor:
        h = problem.channel.to(torch.complex128)
        least = beambench.sinr(h @ socp_duality(h, problem.noise, self._target), problem.noise).amin(-1)
        return least >= self._target * _MET

    @property
    def _target(self) -> float:
        return math.inf if self.target_sinr_db is None else 10 ** (self.target_sinr_db / 10)
