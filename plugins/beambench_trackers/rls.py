"""Recursive least squares, on a square root of the inverse covariance."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

import beambench
from beambench.linalg import abs2
from beambench_trackers.estimation import batch_last

_FORGETTING = (0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 1.0)


def rls(weights: Tensor, root: Tensor, snapshots: Tensor, pilots: Tensor, forgetting: float) -> tuple[Tensor, Tensor]:
    """Return the weights w and the square root S of the inverse covariance P after one slot of recursive least squares.

    For each pilot s in turn: k = Px / (λ + xᴴPx), w += k·(s - wᴴx)*, P = (P - kxᴴP) / λ, where λ is `forgetting`.
    It keeps P = SSᴴ (Potter's form), so that no rounding can make P indefinite. `weights` is [batch, antenna],
    `root` [batch, antenna, antenna], `snapshots` x [batch, antenna, pilot] and `pilots` [batch, pilot].

    >>> x, s = torch.ones(1, 1, 3, dtype=torch.complex64), torch.ones(1, 3, dtype=torch.complex64)
    >>> rls(torch.tensor([[0j]]), torch.tensor([[[1 + 0j]]]), x, s, forgetting=1.0)[0]
    tensor([[0.7500+0.j]])
    """
    w, root = batch_last(weights), batch_last(root).clone()
    for conjugate, symbol in zip(batch_last(snapshots.mH).resolve_conj(), pilots.mH, strict=True):
        whitened = (conjugate[:, None] * root).sum(0)  # xᴴS
        direction = (root * whitened.conj()).sum(1)  # Px
        scale = forgetting + abs2(whitened).sum(0)
        w = torch.addcmul(w, direction, (symbol - (conjugate * w).sum(0)) / scale)
        root.addcmul_(direction[:, None], whitened * (-1 / (scale + (forgetting * scale).sqrt())))
        torch.view_as_real(root).mul_(forgetting**-0.5)
    return w.mT, root.movedim(-1, 0)


@dataclass
class RLS(beambench.Tracker):
    """Recursive least squares. It forgets at every pilot, and starts from P = I / loading."""

    forgetting: Annotated[float, Field(gt=0, le=1)] = beambench.tunable(0.9, _FORGETTING)
    loading: PositiveFloat = beambench.tunable(1.0, (10.0, 100.0, 1e3, 1e4, 1e5, 1e6))

    def update(self, state: tuple[Tensor, Tensor] | None, slot: beambench.Slot) -> tuple[Tensor, Tensor]:
        if state is None:
            zeros = torch.zeros_like(slot.snapshots[..., 0])
            state = zeros, torch.diag_embed(zeros + self.loading**-0.5)
        return rls(*state, slot.snapshots, slot.pilots, self.forgetting)

    def weights(self, state: tuple[Tensor, Tensor]) -> Tensor:
        return state[0]
