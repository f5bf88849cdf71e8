"""A general interior-point solver of second-order cone programs, on dense matrices.

It is Mehrotra's predictor and corrector with Nesterov-Todd scaling. A vector in the cones is [batch, cone, entry],
and lies in a cone if its first entry is at least the norm of the others.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

_TOLERANCE = 1e-7  # on the duality gap, relative to the cost, and on the dual residual
_MAX_ITERATIONS = 50
_STEP_SHARE = 0.99  # of the way to the cones' boundary


def solve_cones(cost: Tensor, matrix: Tensor, offset: Tensor, start: Tensor) -> Tensor:
    """The least cost·x with matrix·x + offset in the cones, from a `start` strictly inside them. NaN where it fails.

    [variable], [batch, cone, entry, variable], [batch, cone, entry], [batch, variable] -> [batch, variable]
    """
    result, active = torch.full_like(start, torch.nan), torch.arange(len(start), device=start.device)
    x, dual = start, _identity(offset)
    for _ in range(_MAX_ITERATIONS):
        slack = (matrix @ x[:, None, :, None])[..., 0] + offset
        residual = cost - (dual[..., None, :] @ matrix).sum((1, 2))
        error = torch.maximum((slack * dual).sum((1, 2)) / (x @ cost).abs(), residual.abs().amax(1))
        result[active[error <= _TOLERANCE]] = x[error <= _TOLERANCE]
        going = error > _TOLERANCE
        if not going.any():
            break
        active, matrix, offset, x, slack, dual, residual = (
            part[going] for part in (active, matrix, offset, x, slack, dual, residual)
        )
        move, dual_move = _step(matrix, slack, dual, residual)
        x, dual = x + move, dual + dual_move
    return result


def _step(matrix: Tensor, slack: Tensor, dual: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    """The moves of x and of the dual variables. One factorisation serves the predictor and the corrector."""
    scaling = _Scaling.between(slack, dual)
    point, scaled = scaling.divide(slack[..., None])[..., 0], scaling.divide(matrix).flatten(1, 2)
    factor = torch.linalg.cholesky_ex(scaled.mT @ scaled).L

    def newton(total: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The move of x, and the scaled moves of the slack and the dual variables, which add up to `total`."""
        move = torch.cholesky_solve(scaled.mT @ total.flatten(1)[..., None] - residual[..., None], factor)
        slack_move = (scaled @ move).view_as(total)
        return move[..., 0], slack_move, total - slack_move

    _, *predicted = newton(-point)
    centring = (1 - _reach(point, *predicted).clamp_max(1)) ** 3 * point.square().sum(2).mean(1)
    wanted = centring[:, None, None] * _identity(point) - _product(*predicted)
    move, slack_move, dual_move = newton(_quotient(wanted, point) - point)
    length = (_STEP_SHARE * _reach(point, slack_move, dual_move)).clamp_max(1)
    return length[:, None] * move, length[:, None, None] * scaling.divide(dual_move[..., None])[..., 0]


@dataclass(frozen=True)
class _Scaling:
    """The symmetric W with W·dual = W⁻¹·slack. W⁻¹ is (2vvᵀ - J) / size, where J negates all entries but the first."""

    v: Tensor  # [batch, cone, entry]
    size: Tensor  # [batch, cone, 1]

    @classmethod
    def between(cls, slack: Tensor, dual: Tensor) -> "_Scaling":
        slack_norm, dual_norm = _norm(slack), _norm(dual)
        middle = _mirrored(slack / slack_norm) + dual / dual_norm
        v = middle / _norm(middle) + _identity(middle)
        return cls(v / _norm(v), (slack_norm / dual_norm).sqrt())

    def divide(self, columns: Tensor) -> Tensor:
        """W⁻¹ times [batch, cone, entry, column]."""
        v = self.v[..., None]
        return (2 * v * (v.mT @ columns) - _mirrored(columns)) / self.size[..., None]


def _identity(like: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(like[..., :1]), torch.zeros_like(like[..., 1:])], 2)


def _mirrored(values: Tensor) -> Tensor:
    return torch.cat([values[:, :, :1], -values[:, :, 1:]], 2)


def _inner(first: Tensor, second: Tensor) -> Tensor:
    """firstᵀ·J·second: [batch, cone, 1]."""
    return (first * _mirrored(second)).sum(2, keepdim=True)


def _norm(point: Tensor) -> Tensor:
    return _inner(point, point).sqrt()


def _product(first: Tensor, second: Tensor) -> Tensor:
    """The cones' Jordan product."""
    rest = first[..., :1] * second[..., 1:] + second[..., :1] * first[..., 1:]
    return torch.cat([(first * second).sum(2, keepdim=True), rest], 2)


def _quotient(top: Tensor, bottom: Tensor) -> Tensor:
    """The vector whose Jordan product with `bottom` is `top`."""
    head = _inner(bottom, top) / _inner(bottom, bottom)
    return torch.cat([head, (top[..., 1:] - head * bottom[..., 1:]) / bottom[..., :1]], 2)


def _reach(point: Tensor, *moves: Tensor) -> Tensor:
    """The greatest multiple of every move that keeps the point in the cones: [batch]."""
    norm = _norm(point)
    unit, speeds = point / norm, []
    for move in moves:
        along = _inner(unit, move)
        across = move[..., 1:] - (along + move[..., :1]) / (unit[..., :1] + 1) * unit[..., 1:]
        speeds.append((across.square().sum(2, keepdim=True).sqrt() - along) / norm)
    return 1 / torch.cat(speeds, 2).amax((1, 2)).clamp_min(0)
