"""The one sampler that splits a recorded array and groups its positions into users."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import torch
from numpy.typing import NDArray

from beambench.channels.source import Channels, Request, Sizes, Split, Supply
from beambench.errors import BeambenchError
from beambench.linalg import abs2

AxisName = Literal["episode", "slot", "subcarrier", "user", "user_antenna", "antenna"]

_AXES: tuple[AxisName, ...] = get_args(AxisName)
_SCAN = 2**22  # entries read at once


class Recording:
    """A complex array with named axes, split into consecutive runs of episodes.

    Without an `episode` axis the slots serve as episodes. Without a `user` axis each episode is a
    position, and users are drawn from the positions of a split. What is all zero is dropped.
    """

    def __init__(
        self, array: NDArray[Any], axes: Sequence[AxisName], split: Sequence[float], subcarrier: int = 1
    ) -> None:
        if "episode" not in axes:
            axes = ["episode" if axis == "slot" else axis for axis in axes]
        self.grouped = "user" not in axes
        order = [*axes, *(axis for axis in _AXES if axis not in axes)]
        padded = array[(..., *[None] * (len(_AXES) - len(axes)))]
        self.array = padded.transpose([order.index(axis) for axis in _AXES])  # a view: nothing is read
        self.length = dict(zip(_AXES, self.array.shape, strict=True))
        if subcarrier > self.length["subcarrier"]:
            raise BeambenchError(
                f"dataset.subcarrier={subcarrier} is out of range: choose 1 to {self.length['subcarrier']}."
            )
        self.subcarrier = subcarrier - 1
        usable = self._nonzero_episodes()
        if not len(usable):
            raise BeambenchError("Every episode has a user whose channel is all zero: no path reaches them.")
        self.dropped = len(self.array) - len(usable)
        cuts = [round(len(usable) * share / sum(split)) for share in itertools.accumulate(split)]
        self.splits = dict(zip(get_args(Split), np.split(usable, cuts[:2]), strict=True))

    def _nonzero_episodes(self) -> NDArray[np.intp]:
        used = self.array[:, 0, self.subcarrier, :, 0]
        chunks = np.array_split(used, used.size // _SCAN + 1)
        return np.flatnonzero(np.concatenate([chunk.any(-1).all(-1) for chunk in chunks]))

    @property
    def notes(self) -> tuple[str, ...]:
        unit = "positions" if self.grouped else "episodes"
        used: dict[AxisName, int] = {"slot": 1, "subcarrier": self.subcarrier + 1, "user_antenna": 1}
        notes = [f"Uses {a} {i} of {self.length[a]}." for a, i in used.items() if self.length[a] > 1]
        if self.dropped:
            notes.append(f"Dropped {self.dropped:,} of {len(self.array):,} {unit}: a user has no path.")
        return tuple(notes)

    def supply(self, split: Split, sizes: Sizes) -> Supply:
        count = len(self.splits[split])
        return Supply(positions=count) if self._draws_users(sizes) else Supply(episodes=count)

    def _draws_users(self, sizes: Sizes) -> bool:
        return self.grouped and sizes.users > 1

    def draw(self, request: Request) -> Channels:
        sizes, held = request.sizes, self.splits[request.split]
        view = self.array[:, : sizes.slots, :, : sizes.users, : sizes.user_antennas, : sizes.antennas]
        if self._draws_users(sizes):
            rows = held[request.pick(len(held)).numpy()]
            array = np.moveaxis(view[rows][:, :, :, :, 0], 1, 3)
        else:
            rows = held[request.episodes.start : request.episodes.stop, None]
            array = view[rows[:, 0]]
        values = torch.from_numpy(np.ascontiguousarray(array, dtype=np.complex128))
        gain = abs2(values).mean((1, 2, 4, 5))
        if not gain.isfinite().all():
            row = np.broadcast_to(rows, gain.shape)[~gain.isfinite().numpy()][0]
            raise BeambenchError(f"Episode {row + 1} (counting from 1) holds NaN or infinity. Remove it.")
        return Channels(values[:, :, self.subcarrier : self.subcarrier + sizes.subcarriers], gain)
