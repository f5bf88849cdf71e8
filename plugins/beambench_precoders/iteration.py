"""Batched iteration in which each channel stops by itself."""

from collections.abc import Callable

import torch
from torch import Tensor

State = tuple[Tensor, ...]


def iterate(step: Callable[..., tuple[State, Tensor]], state: State, limit: int) -> State:
    """Repeat `state, done = step(*state)`, at most `limit` times. Every tensor is [batch, ...].

    A channel leaves the batch once it is done, so its result and its cost do not depend on the others.
    """
    final = tuple(torch.empty_like(part) for part in state)
    active = torch.arange(len(state[0]), device=state[0].device)
    for remaining in reversed(range(limit)):
        state, done = step(*state)
        if remaining == 0:
            done = torch.ones_like(done)
        if done.any():
            leaving, staying = done.nonzero()[:, 0], (~done).nonzero()[:, 0]
            places = active[leaving]
            for result, part in zip(final, state, strict=True):
                result.index_copy_(0, places, part.index_select(0, leaving))
            if len(staying) == 0:
                break
            active, state = active[staying], tuple(part.index_select(0, staying) for part in state)
    return final
