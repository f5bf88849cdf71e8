"""The problem of `socp_precoder` as a literal cone program for cvxpy: a check on the solver by duality."""

import math
import warnings

import torch
from torch import Tensor

from beambench.algorithms import progress
from beambench.linalg import abs2, mmse, sinr


def socp_cvxpy(channel: Tensor, noise: Tensor, target: float = math.inf) -> Tensor:
    """Solve the problem of `socp_duality` one channel at a time, with bisection for the max-min SINR."""
    program = ConeProgram(*channel.shape[1:])
    pairs = zip(channel.cpu().to(torch.complex128), noise.tolist(), strict=True)
    precoders = [program.precode(*pair, target) for pair in progress(pairs, "cvxpy", len(channel))]
    return torch.stack(precoders).to(channel)


class ConeProgram:
    """min ‖F‖_F subject to Re(h_k f_k) >= √target·‖[h_k f_j for j ≠ k, √noise]‖, compiled once (DPP)."""

    def __init__(self, users: int, antennas: int) -> None:
        import cvxpy as cp

        self._precoder = cp.Variable((antennas, users), complex=True)
        self._channel = cp.Parameter((users, antennas), complex=True)
        self._weighted = cp.Parameter((users, antennas), complex=True)  # the channel times √target
        self._floor = cp.Parameter((users, 1))
        leak = cp.multiply(1 - torch.eye(users).numpy(), self._weighted @ self._precoder)
        own = cp.real(cp.sum(cp.multiply(self._channel, self._precoder.T), axis=1))
        cones = cp.SOC(own, cp.hstack([cp.real(leak), cp.imag(leak), self._floor]), axis=1)
        self._problem = cp.Problem(cp.Minimize(cp.norm(self._precoder, "fro")), [cones])

    def precode(self, h: Tensor, noise: float, target: float) -> Tensor:
        """The precoder for one channel: [user, antenna] -> [antenna, user]."""
        high = 1 / float((noise / abs2(h).sum(-1)).sum())  # the max-min SINR without interference
        if target <= high:
            enough = self._least_power(h, noise, target)
            if enough is not None:
                return enough
        best = mmse(h, noise)
        low, high = float(sinr(h @ best, noise).min()), min(high, target)
        while high > low * (1 + 1e-6) > 0:
            level = math.sqrt(low * high)
            found = self._least_power(h, noise, level)
            if found is None:
                high = level
            else:
                low, best = level, found
        return best / abs2(best).sum().sqrt()

    def _least_power(self, h: Tensor, noise: float, target: float) -> Tensor | None:
        """The optimum, or None if there is none within the budget."""
        import cvxpy as cp

        # The solver's tolerances are absolute, so each cone and the unknown are scaled to about 1.
        norms = abs2(h).sum(-1, keepdim=True).sqrt()
        unit = math.sqrt(noise) / norms.min()
        self._weighted.value = (math.sqrt(target) * h / norms).numpy()
        self._channel.value = (h / norms).numpy()
        self._floor.value = (norms.min() / norms).numpy()
        try:
            with warnings.catch_warnings(action="ignore"):
                self._problem.solve(solver=cp.CLARABEL, warm_start=False)
        except cp.SolverError:  # as happens at the edge of feasibility
            return None
        if self._precoder.value is None:
            return None
        precoder = torch.from_numpy(self._precoder.value) * unit * math.sqrt(target)
        return precoder if abs2(precoder).sum() <= 1 else None
