"""SDR-AltMin, for partially connected arrays: Yu, Shen, Zhang and Letaief, IEEE JSTSP 2016."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

import beambench
from beambench.algorithms import State, iterate, progress
from beambench_precoders.factorization.common import (
    ITERATIONS,
    TOLERANCE,
    align,
    scaled_like,
    standardized,
    with_norm,
)


def baseband_closed_form(target: Tensor, analog: Tensor) -> Tensor:
    """The B that minimises ‖T - A B‖² subject to ‖B‖² = rf_chains·columns.

    Subarrays are disjoint and of one size, so AᴴA = I/rf_chains and the answer is a multiple of AᴴT.
    [batch, antenna, column], [batch, antenna, rf_chain] -> [batch, rf_chain, column]
    """
    return with_norm(analog.mH @ target, (analog.shape[-1] * target.shape[-1]) ** 0.5)


def baseband_sdp(target: Tensor, analog: Tensor) -> Tensor:
    """`baseband_closed_form` by the paper's semidefinite relaxation, for a batch of one."""
    import cvxpy as cp

    wanted, beams = (matrix[0].numpy(force=True).astype(complex) for matrix in (target, analog))
    shape = beams.shape[1], wanted.shape[1]
    size = shape[0] * shape[1]
    # The residual is ‖E z‖² with z = (vec B, t) and |t| = 1; `lifted` stands for z zᴴ.
    error = np.column_stack([np.kron(beams, np.eye(shape[1])), -wanted.ravel()])
    lifted = cp.Variable((size + 1, size + 1), hermitian=True)
    power = cp.real(cp.diag(lifted))
    program = cp.Problem(
        cp.Minimize(cp.real(cp.trace(error.conj().T @ error @ lifted))),
        [cp.sum(power[:size]) == size, power[size] == 1, lifted >> 0],
    )
    program.solve(solver=cp.SCS, eps=1e-8)
    if program.status != cp.OPTIMAL:
        raise beambench.BeambenchError(f"cvxpy ended as '{program.status}'. Use algo.solver=closed_form.")
    # The solution has rank one, so its last column is z with t = 1.
    return torch.from_numpy(lifted.value[:size, size].reshape(1, *shape)).to(target)


def sdr_altmin(
    target: Tensor,
    start: Tensor,
    *,
    tolerance: float = TOLERANCE,
    iterations: int = ITERATIONS,
    solve: Callable[[Tensor, Tensor], Tensor] = baseband_closed_form,
) -> beambench.Hybrid:
    """Factor a precoder T into a partially connected analog stage A and a baseband B.

    It minimises ‖T - A B‖² over a B of full power and the subarrays' phases in turn. Shapes and scaling are those of
    `mo_altmin`. Antenna i is wired to RF chain i·rf_chains // antennas; the other entries of `start` are ignored.
    """
    batch, antennas, rf_chains = start.shape
    if antennas % rf_chains:
        raise ValueError(f"{antennas} antennas do not split into {rf_chains} equal subarrays")
    chain = torch.arange(antennas, device=start.device) * rf_chains // antennas
    wiring = torch.eye(rf_chains, dtype=target.dtype, device=start.device)[chain] / antennas**0.5

    def step(wanted: Tensor, phasors: Tensor, _: Tensor) -> tuple[State, Tensor]:
        baseband = solve(wanted, phasors * wiring)
        phasors, fall = align(phasors, (wanted @ baseband.mH * wiring).sum(2, keepdim=True))
        return (wanted, phasors, baseband), fall <= tolerance

    phasors = start.to(target.dtype).take_along_dim(chain[None, :, None], 2)
    state = standardized(target), phasors, target.new_empty(batch, rf_chains, target.shape[-1])
    _, phasors, baseband = iterate(step, state, iterations)
    return scaled_like(target, phasors * wiring, baseband)


def sdr_altmin_cvxpy(
    target: Tensor, start: Tensor, *, tolerance: float = TOLERANCE, iterations: int = ITERATIONS
) -> beambench.Hybrid:
    """`sdr_altmin` as published: a semidefinite program for each channel and iteration."""
    pairs = progress(zip(target[:, None], start[:, None], strict=True), "cvxpy", len(target))
    each = [sdr_altmin(*pair, tolerance=tolerance, iterations=iterations, solve=baseband_sdp) for pair in pairs]
    return beambench.Hybrid(*map(torch.cat, zip(*each, strict=True)))
