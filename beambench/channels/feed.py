"""A split of a source as tasks read it: in chunks, checked, and in independent blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from beambench import isolation
from beambench.channels.sharing import SharedChannels
from beambench.channels.source import Channels, Motion, Request, Sizes, Source, Split
from beambench.errors import BeambenchError, UnsupportedError

MAX_BLOCKS = 50
_CHUNK_ENTRIES = 2**19
_CHUNK_EPISODES = 4096


@dataclass(frozen=True)
class Feed:
    source: Source
    request: Request
    shared: SharedChannels | None = None

    @classmethod
    def open(cls, source: Source, split: Split, sizes: Sizes, seed: int, episodes: int, folds: int = 1) -> "Feed":
        """The split's first `episodes`, or all that it has if it is a shorter list."""
        supply = source.supply(split, sizes)
        if supply.episodes is not None:
            episodes = min(episodes, supply.episodes)
        groups = episodes if supply.positions is None else supply.positions // sizes.users
        if not (episodes and groups):
            raise UnsupportedError(
                f"The dataset's {split} split is too small for one episode of {sizes.users} users. "
                "Give it a larger share, or lower task.users."
            )
        # A block of positions should offer a choice of users, unless that leaves too few blocks.
        blocks = groups if supply.positions is None else max(groups // 4, min(groups, 10))
        blocks = min(blocks, episodes, MAX_BLOCKS // folds) if split == "test" else 1
        return cls(source, Request(split, sizes, seed, range(episodes), episodes, blocks))

    def __len__(self) -> int:
        return len(self.request.episodes)

    @property
    def block_sizes(self) -> NDArray[np.intp]:
        return np.bincount(np.array(self.request.episodes) * self.request.blocks // self.request.total)

    def head(self, count: int) -> "Feed":
        return self.part(self.request.episodes[:count])

    def part(self, episodes: range) -> "Feed":
        return replace(self, request=replace(self.request, episodes=episodes))

    def window(self, slots: range, motion: Motion | None, previous: Tensor | None = None, take: int = 0) -> "Feed":
        return replace(self, request=replace(self.request, slots=slots, motion=motion, previous=previous, take=take))

    def chunks(self, entries: int) -> Iterator["Feed"]:
        """Parts of a bounded size, if an episode takes `entries` numbers to score."""
        size = max(1, min(_CHUNK_EPISODES, _CHUNK_ENTRIES // entries))
        for start in range(0, len(self), size):
            yield self.part(self.request.episodes[start : start + size])

    def draw(self) -> tuple[Tensor, Tensor]:
        """Channels [episode, slot, subcarrier, user, user_antenna, antenna] and gains [episode, user]."""
        return self.shared.get(self.request, self._draw) if self.shared else self._draw()

    def _draw(self) -> tuple[Tensor, Tensor]:
        with isolation.running(type(self.source)):
            channels = self.source.draw(self.request)
        if not (isinstance(channels, Channels) and isinstance(channels.values, Tensor)):
            raise BeambenchError("The dataset's draw must return beambench.Channels(values), with a torch.Tensor.")
        values, gain = channels
        shape = (len(self), *self.request.shape)
        if values.shape != shape or not values.is_complex():
            raise BeambenchError(
                f"The dataset gave {values.dtype} channels of shape {list(values.shape)}. They must be complex, "
                f"of shape {list(shape)}: episode, slot, subcarrier, user, user_antenna, antenna."
            )
        gain = torch.as_tensor(gain, dtype=torch.float64).expand(len(self), self.request.sizes.users)
        if not (values.isfinite().all() and (gain > 0).all() and values.flatten(1).any(1).all()):
            raise BeambenchError("The dataset gave a channel that is all zero or not finite. Remove it.")
        return values.to(torch.complex128), gain
