"""Draws a recording's episodes, and groups its positions into users."""

import math
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from beambench.channels.partition import Partition, Parts
from beambench.channels.presence import Presence
from beambench.channels.slabs import AXES, Rows, Slabs
from beambench.channels.source import Channels, Request, Sizes, Split
from beambench.common.errors import BeambenchError, UnsupportedError

_READ_AHEAD = 2**21  # numbers


class Sampler:
    """A recording as one fold splits it. If it is `pooled`, its rows are positions to draw users from."""

    def __init__(self, slabs: Slabs, presence: Presence, partition: Partition, pooled: bool) -> None:
        self._slabs, self._presence, self.partition, self._pooled = slabs, presence, partition, pooled
        self._known_parts: list[tuple[Rows, Parts]] = []
        self.starts = cache(lambda split, sizes: partition.starts(self.parts(sizes).rows[split], sizes.slots))
        self._turns = cache(self._find_turns)
        self._read_ahead = lru_cache(1)(self._read)

    def parts(self, sizes: Sizes) -> Parts:
        """Sizes that drop the same rows share them, since the index of a long file is large."""
        dropped = self._presence.lacking(sizes)
        for known, parts in self._known_parts:
            if known is dropped or np.array_equal(known, dropped):
                return parts
        self._known_parts.append((dropped, self.partition.parts(dropped)))
        return self._known_parts[-1][1]

    def draws_users(self, sizes: Sizes) -> bool:
        return self._pooled and sizes.users > 1

    def draw(self, request: Request) -> Channels:
        if not self.partition.shuffle or request.sizes.slots > 1 or self.draws_users(request.sizes):
            return Channels(*self._read(request))
        # Even a few shuffled episodes lie all over the file, so many are read in one pass.
        count, wanted = max(_READ_AHEAD // math.prod(request.shape), 1), request.episodes
        parts = []
        for first in range(wanted.start // count * count, wanted.stop, count):
            block = self._read_ahead(replace(request, episodes=range(first, min(first + count, request.total))))
            parts.append([part[max(wanted.start - first, 0) : wanted.stop - first] for part in block])
        return Channels(*map(torch.cat, zip(*parts, strict=True)))

    def _read(self, request: Request) -> tuple[Tensor, Tensor]:
        sizes, sequences = request.sizes, self.starts(request.split, request.sizes)
        carriers, in_use, *antennas = self._presence.spans(sizes)
        users = np.array([in_use])  # [episode, user]
        if self.draws_users(sizes):
            starts = sequences[
                (_pick_by_time if self.partition.continuous else _pick_positions)(request, len(sequences))
            ]
        elif request.redraw:  # it also rotates the users, since they may have stood still
            turns = self._turns(request.split, sizes)
            picked = _pick_episodes(request, len(sequences), turns.max(initial=1))
            starts, users = sequences[picked, None], (users + request.redraw) % turns[picked, None]
        else:
            starts = sequences[_pick_episodes(request, len(sequences), sizes.users), None]
        rest, rows = (range(users.max() + 1), *antennas), starts[..., None] + request.slots
        # Both start [episode, position, slot], and either `position` or `user` has length 1.
        values = self._slabs.values(rows, carriers, *rest)
        power = self._slabs.power(starts[..., None] + np.arange(sizes.settling), self._presence.band, *rest).mean(2)
        if request.redraw:
            values = np.take_along_axis(values, users[:, None, None, None, :, None, None], 4)
            power = np.take_along_axis(power, users[:, None], 2)
        self._require_finite(values, rows, np.broadcast_to(users, (len(rows), users.shape[1])))
        channel = torch.from_numpy(values).movedim(1, 3).flatten(3, 4)
        return channel.contiguous(), torch.from_numpy(power).flatten(1)

    def _find_turns(self, split: Split, sizes: Sizes) -> Rows:
        """[sequence]: how many users take turns. The one after those in use joins in where it has a channel."""
        starts = self.starts(split, sizes)
        if sizes.users >= self._slabs.length["user"]:
            return np.full(len(starts), sizes.users)
        rows = starts[:, None] + np.arange(sizes.slots)
        return np.asarray(sizes.users + self._presence.has_next_user(rows.ravel(), sizes).reshape(rows.shape).all(1))

    def _require_finite(self, values: NDArray[np.complex128], rows: Rows, users: Rows) -> None:
        if np.isfinite(values).all():
            return
        episode, position, slot, carrier, user, *antennas = np.argwhere(~np.isfinite(values))[0]
        row = divmod(rows[episode, position, slot], self._slabs.length["slot"])
        index = zip(AXES, (*row, self._presence.carriers[carrier], users[episode, user], *antennas), strict=True)
        where = ", ".join(f"{axis} {at + 1}" for axis, at in index if self._slabs.length[axis] > 1)
        raise BeambenchError(
            f"The dataset holds NaN or infinity at {where} (counting from 1). "
            "Remove that channel, or set all of it to zero or NaN to have it dropped."
        )


def _pick_positions(request: Request, count: int) -> Rows:
    """[episode, user]. A redraw gives each user another of its block's positions: an unused one, if there is one."""
    first, users = replace(request, redraw=0).pick(count), request.sizes.users
    if not request.redraw:
        return first.numpy()
    pool = min(2 * users, count // request.blocks)
    others = replace(request, sizes=replace(request.sizes, users=pool)).pick(count)
    unused_first = (others[:, :, None] == first[:, None]).any(-1).argsort(stable=True)
    queue = torch.cat([first, others.gather(1, unused_first)], 1)
    return queue[:, (torch.arange(users) + min(users, pool - 1)) % pool].numpy()


def _pick_by_time(request: Request, count: int) -> Rows:
    """[episode, user]. Each block has one span of the recording for each user, far apart, and draws one user from each.

    User k of episode e comes from span (e + k + redraw) mod users, so a redraw moves every user to another span.
    """
    users, episodes = request.sizes.users, np.array(request.episodes)[:, None]
    span = (episodes + np.arange(users) + request.redraw) % users * request.blocks
    span += episodes * request.blocks // request.total
    first, stop = ((span + edge) * count // (users * request.blocks) for edge in (0, 1))
    return np.asarray(first + request.random("users").uniform(users).numpy() * (stop - first), np.intp)


def _pick_episodes(request: Request, count: int, users: int) -> Rows:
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
