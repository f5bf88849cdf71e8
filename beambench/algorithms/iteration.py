"""Batched iteration in which each problem stops by itself."""

from collections.abc import Callable

import torch
from torch import Tensor

from beambench.metrics.flops import counting_flops

State = tuple[Tensor, ...]
"""The tensors that `iterate` carries from step to step, each with the batch first."""


def iterate(step: Callable[..., tuple[State, Tensor]], state: State, limit: int) -> State:
    """Repeat `state, done = step(*state)` at most `limit` times, and return each problem's last state.

    Every tensor is [batch, ...], and `done` is boolean [batch]. A problem leaves the batch once it is done, so its
    result and its cost do not depend on the others. `step` must not change its arguments.

    >>> iterate(lambda x: ((x / 2,), x / 2 < 1), (torch.tensor([3.0, 40.0]),), limit=100)
    (tensor([0.7500, 0.6250]),)
    """
    final = tuple(torch.empty_like(part) for part in state)
    active = torch.arange(len(state[0]), device=state[0].device)
    # Reading `done` makes the host wait for a GPU, so there it is read every fourth step. The steps that this
    # wastes on finished problems are no part of the algorithm, and must not be counted as its FLOPs.
    period = 1 if active.device.type == "cpu" or counting_flops() else 4
    for remaining in range(limit, 0, -period):
        state, done = step(*state)
        for _ in range(min(period, remaining) - 1):
            later, done_later = step(*state)
            state = tuple(_where(done, old, new) for old, new in zip(state, later, strict=True))
            done = done | done_later
        if remaining <= period:
            done = torch.ones_like(done)
        count = int(done.count_nonzero())  # the only wait for the device
        if count == 0:
            continue
        if count == len(final[0]):  # all at once, as a batch of one always is
            return state
        leaving = done.nonzero_static(size=count)[:, 0]
        places = active.index_select(0, leaving)
        for result, part in zip(final, state, strict=True):
            result.index_copy_(0, places, part.index_select(0, leaving))
        if count == len(active):
            break
        staying = (~done).nonzero_static(size=len(active) - count)[:, 0]
        active, state = active.index_select(0, staying), tuple(part.index_select(0, staying) for part in state)
    return final


def _where(done: Tensor, old: Tensor, new: Tensor) -> Tensor:
    return old if new is old else torch.where(done.view(-1, *[1] * (old.ndim - 1)), old, new)
