"""The worst-case robust beamformer: the least wᴴAw with Re(wᴴa) >= 1 + radius·‖a‖‖w‖."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

import beambench
from beambench.algorithms import State, assign, iterate
from beambench_trackers.estimation import loaded
from beambench_trackers.interior_point import solve_cones
from beambench_trackers.mvdr import MVDR

_TOLERANCE = 1e-4  # on the radius, relative
_MAX_ITERATIONS = 50
_LEAST_SLOPE = 1e-6  # a smaller one is rounding error, and would overshoot


def robust_newton(covariance: Tensor, channel: Tensor, radius: float) -> Tensor:
    """Return the worst-case robust weights: the w of least wᴴAw with Re(wᴴa) >= 1 + radius·‖a‖‖w‖.

    `covariance` A [batch, antenna, antenna], `channel` a [batch, antenna] -> [batch, antenna], which is NaN unless A
    is positive definite. w is a multiple of v = (I + μA)⁻¹a at the μ where ‖v‖ = radius·‖a‖. As 1/‖v‖ is concave in μ,
    Newton's steps from 0 rise to that root.

    >>> robust_newton(torch.eye(2, dtype=torch.complex64)[None], torch.tensor([[1, 0j]]), radius=0.2).abs()
    tensor([[1.2500, 0.0000]])
    """
    norm = _power(channel).sqrt()[:, None]
    a = (channel / norm)[..., None]

    def step(problems: Tensor, mu: Tensor, _: Tensor) -> tuple[State, Tensor]:
        # (A + I/μ) = LLᴴ, stored by columns as LAPACK wants it
        matrix = covariance.mT.index_select(0, problems).mT
        matrix.diagonal(dim1=1, dim2=2).add_(1 / mu[:, None])
        factor, failed = torch.linalg.cholesky_ex(matrix)
        half = torch.linalg.solve_triangular(factor, a.index_select(0, problems), upper=False)
        v = torch.linalg.solve_triangular(factor.mH, half, upper=True)
        v = v * torch.where(failed == 0, 1 / mu, torch.nan)[:, None, None]
        power = _power(v)
        excess = power.sqrt() / radius - 1
        slope = 1 - _power(torch.linalg.solve_triangular(factor, v, upper=False)) / (mu * power)
        mu = mu * (1 + excess / slope.clamp_min(_LEAST_SLOPE))
        return (problems, mu, v), ~(excess > _TOLERANCE)  # NaN stops too

    first_mu = (1 / radius - 1) / (a.conj() * (covariance @ a)).real.sum((1, 2))  # the step from 0 needs no solve
    _, _, v = iterate(step, (torch.arange(len(a), device=a.device), first_mu, a), _MAX_ITERATIONS)
    margin = (v.conj() * a).real.sum((1, 2)) - radius * _power(v).sqrt()
    return v[..., 0] / (margin[:, None] * norm)


def _power(vectors: Tensor) -> Tensor:
    return torch.view_as_real(vectors).square().flatten(1).sum(1)


def robust_interior_point(covariance: Tensor, channel: Tensor, radius: float) -> Tensor:
    """`robust_newton`'s problem, given to a general solver that knows nothing of its structure.

    With A = FᴴF and x = (t, Re w, Im w), it is the least t with ‖Fw‖ <= t and radius·‖w‖ <= Re(aᴴw) - 1.
    """
    factor, failed = torch.linalg.cholesky_ex(covariance.to(torch.complex128), upper=True)
    factor = factor / factor.diagonal(dim1=1, dim2=2).real.amin(1)[:, None, None]
    factor = torch.cat([torch.cat([factor.real, -factor.imag], 2), torch.cat([factor.imag, factor.real], 2)], 1)
    norm = _power(channel).sqrt()[:, None]
    a = torch.cat([channel.real, channel.imag], 1).double() / norm
    identity = torch.eye(1 + a.shape[1], dtype=a.dtype, device=a.device)
    matrix = torch.stack([identity, radius * identity]).repeat(len(a), 1, 1, 1)
    matrix[:, 0, 1:, 1:], matrix[:, 1, 0, 0], matrix[:, 1, 0, 1:] = factor, 0, a
    offset = torch.zeros_like(matrix[..., 0])
    offset[:, 1, 0] = -1
    inside = 2 * a / (1 - radius)
    start = torch.cat([2 * (factor @ inside[..., None]).square().sum(1).sqrt(), inside], 1)
    x = solve_cones(identity[0], matrix, offset, start.where(failed[:, None] == 0, torch.nan))
    return torch.complex(*x[:, 1:].chunk(2, 1)).to(channel) / norm


def robust_cvxpy(covariance: Tensor, channel: Tensor, radius: float) -> Tensor:
    """`robust_newton`'s problem as the literal cone program, solved one at a time. NaN where it fails."""
    import cvxpy as cp

    problem = _cone_program(channel.shape[-1], radius)
    # The solver's tolerances are absolute, so both inputs are scaled to about 1.
    factors, failed = torch.linalg.cholesky_ex(covariance.to("cpu", torch.complex128), upper=True)
    factors = factors / factors.diagonal(dim1=1, dim2=2).real.amin(1)[:, None, None]
    norm = _power(channel).sqrt()[:, None]
    a = (channel / norm).to("cpu", torch.complex128)
    weights = torch.full_like(a, torch.nan)
    for index in ((failed == 0) & a.isfinite().all(1)).nonzero()[:, 0]:
        problem.param_dict["factor"].value, problem.param_dict["a"].value = factors[index].numpy(), a[index].numpy()
        with suppress(cp.SolverError):
            problem.solve(solver="CLARABEL", warm_start=False)
            if problem.status in cp.settings.SOLUTION_PRESENT:
                weights[index] = torch.from_numpy(problem.var_dict["w"].value)
    return weights.to(channel) / norm


@cache
def _cone_program(antennas: int, radius: float) -> Any:
    """Compiled once (DPP), with A = factorᴴ·factor and ‖a‖ = 1."""
    import cvxpy as cp

    w = cp.Variable(antennas, name="w", complex=True)
    factor, a = cp.Parameter((antennas, antennas), "factor", complex=True), cp.Parameter(antennas, "a", complex=True)
    return cp.Problem(cp.Minimize(cp.norm(factor @ w)), [cp.real(cp.conj(a) @ w) >= 1 + radius * cp.norm(w)])


_SOLVERS = {"newton": robust_newton, "interior_point": robust_interior_point, "cvxpy": robust_cvxpy}


@dataclass
class SOCP(MVDR):
    """MVDR for the worst channel within radius·‖ĥ‖ of its estimate (Vorobyov et al. 2003)."""

    radius: Annotated[float, Field(ge=1e-4, le=0.99)] = beambench.tunable(0.1, (0.003, 0.01, 0.03, 0.2, 0.3, 0.5, 0.7))
    solver: Literal["newton", "interior_point", "cvxpy"] = "newton"

    def __post_init__(self) -> None:
        if self.solver != "newton":  # a search would be too slow, so tunable defaults become plain numbers
            assign(self, {name: float(value) for name, value in vars(self).items() if isinstance(value, float)})

    def weights(self, state: tuple[Tensor, Tensor]) -> Tensor:
        channel, covariance = state
        return _SOLVERS[self.solver](loaded(covariance, self.loading), channel, self.radius)
