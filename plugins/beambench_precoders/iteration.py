"""Batched iteration in which each channel stops by itself."""

from collections.abc import Callable

import torch
from torch import Tensor

from beambench.algorithms import steps_between_checks

State = tuple[Tensor, ...]


def iterate(step: Callable[..., tuple[State, Tensor]], state: State, limit: int) -> State:
    """Repeat `state, done = step(*state)`, at most `limit` times. Every tensor is [batch, ...].

    A channel leaves the batch once it is done, so its result and its cost do not depend on the others.
    On an accelerator it is held as it is until the next check, so `step` must not change its arguments.
    """
    final = tuple(torch.empty_like(part) for part in state)
    active = torch.arange(len(state[0]), device=state[0].device)
    period = steps_between_checks(active.device)
    for remaining in range(limit, 0, -period):
        state, done = step(*state)
        for _ in range(min(period, remaining) - 1):
            later, done_later = step(*state)
            state, done = tuple(_held(done, *pair) for pair in zip(state, later, strict=True)), done | done_later
        if remaining <= period:
            done = torch.ones_like(done)
        if count := int(done.count_nonzero()):  # the only wait for the device
            leaving = done.nonzero_static(size=count)[:, 0]
            places = active[leaving]
            for result, part in zip(final, state, strict=True):
                result.index_copy_(0, places, part.index_select(0, leaving))
            if count == len(active):
                break
            staying = (~done).nonzero_static(size=len(active) - count)[:, 0]
            active, state = active[staying], tuple(part.index_select(0, staying) for part in state)
    return final


def update_where(chosen: Tensor, update: Callable[..., State], state: State) -> State:
    """`update(*state)` for the `chosen` [batch] channels. The others stay as they are, and cost nothing."""
    count = int(chosen.count_nonzero())
    if not count:
        return state
    places = chosen.nonzero_static(size=count)[:, 0]
    updated = update(*(part.index_select(0, places) for part in state))
    return tuple(part.index_copy(0, places, new) for part, new in zip(state, updated, strict=True))


def _held(done: Tensor, old: Tensor, new: Tensor) -> Tensor:
    return old if new is old else torch.where(done.view(-1, *[1] * (old.ndim - 1)), old, new)
