"""Which of a split's sequences make up each episode of a request."""

from dataclasses import replace

import numpy as np
import torch

from beambench.channels.slabs import Rows
from beambench.channels.source import Request
from beambench.common.errors import BeambenchError, UnsupportedError


def pick_positions(request: Request, count: int) -> Rows:
    """[episode, user]. A redraw gives each user another of its block's positions: an unused one, if there is one."""
    first, users = replace(request, redraw=0).pick(count), request.sizes.users
    if not request.redraw:
        return first.numpy()
    pool = min(2 * users, count // request.blocks)
    others = replace(request, sizes=replace(request.sizes, users=pool)).pick(count)
    unused_first = (others[:, :, None] == first[:, None]).any(-1).argsort(stable=True)
    queue = torch.cat([first, others.gather(1, unused_first)], 1)
    return queue[:, (torch.arange(users) + min(users, pool - 1)) % pool].numpy()


def pick_by_time(request: Request, count: int) -> Rows:
    """[episode, user]. Each block has one span of the recording for each user, far apart, and draws one user from each.

    User k of episode e comes from span (e + k + redraw) mod users, so a redraw moves every user to another span.
    """
    users, episodes = request.sizes.users, np.array(request.episodes)[:, None]
    span = (episodes + np.arange(users) + request.redraw) % users * request.blocks
    span += episodes * request.blocks // request.total
    first, stop = ((span + edge) * count // (users * request.blocks) for edge in (0, 1))
    return np.asarray(first + request.random("users").uniform(users).numpy() * (stop - first), np.intp)


def pick_episodes(request: Request, count: int, users: int) -> Rows:
    """[episode]. A redraw replaces each episode by the one that is half the split away."""
    if request.total > count:
        raise BeambenchError(
            f"The {request.split} split has {count:,} episodes, and {request.total:,} are asked for. "
            "Give the source a `split_size` that returns its recording's."
        )
    if request.redraw and count == users == 1:
        raise UnsupportedError(
            f"An abrupt change needs a second user or span of time, and the {request.split} split has one. "
            "Lower task.slots, or leave out the metrics that need a change with metrics=[sinr_loss]."
        )
    moved: Rows = (np.array(request.episodes) + request.redraw * (count // 2)) % count
    return moved
