"""A split of a source as tasks read it: in chunks, checked, and in independent blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from beambench.channels.source import Channels, Motion, Request, Sizes, Source, Split
from beambench.common.errors import BeambenchError, UnsupportedError

MAX_BLOCKS = 50
_CHUNK_ENTRIES = 2**19
_CHUNK_EPISODES = 4096


Drawn = tuple[Tensor, Tensor]  # channels and gains
Draw = Callable[[Request, Callable[[], Drawn]], Drawn]  # a job's way of calling the source, such as through a cache


def _directly(_request: Request, draw: Callable[[], Drawn]) -> Drawn:
    return draw()


@dataclass(frozen=True)
class Loader:
    """Some episodes of one split. It draws them on request, and checks what the source gives."""

    source: Source
    request: Request
    through: Draw = _directly

    @classmethod
    def open(cls, source: Source, split: Split, sizes: Sizes, seed: int, episodes: int, folds: int = 1) -> "Loader":
        """The split's first `episodes`, or all that it has if it is a shorter list."""
        split_size = source.split_size(split, sizes)
        if split_size.episodes is not None:
            episodes = min(episodes, split_size.episodes)
        groups = episodes if split_size.positions is None else split_size.positions // sizes.users
        if not (episodes and groups):
            raise UnsupportedError(
                f"The dataset's {split} split is too small for one episode of {sizes.users} users. "
                "Give it a larger share, or lower task.users."
            )
        # A block of positions should offer a choice of users, unless that leaves too few blocks.
        blocks = groups if split_size.positions is None else max(groups // 4, min(groups, 10))
        blocks = min(blocks, episodes, MAX_BLOCKS // folds) if split == "test" else 1
        return cls(source, Request(split, sizes, seed, range(episodes), episodes, blocks))

    def __len__(self) -> int:
        return len(self.request.episodes)

    @property
    def block_sizes(self) -> NDArray[np.intp]:
        return np.bincount(np.array(self.request.episodes) * self.request.blocks // self.request.total)

    def head(self, count: int) -> "Loader":
        return self.part(self.request.episodes[:count])

    def part(self, episodes: range) -> "Loader":
        return replace(self, request=replace(self.request, episodes=episodes))

    def window(self, slots: range, motion: Motion | None, previous: Tensor | None = None, redraw: int = 0) -> "Loader":
        return replace(
            self, request=replace(self.request, slots=slots, motion=motion, previous=previous, redraw=redraw)
        )

    def chunks(self, entries: int) -> Iterator["Loader"]:
        """Parts of a bounded size, if an episode takes `entries` numbers to score."""
        size = max(1, min(_CHUNK_EPISODES, _CHUNK_ENTRIES // entries))
        for start in range(0, len(self), size):
            yield self.part(self.request.episodes[start : start + size])

    def draw(self) -> tuple[Tensor, Tensor]:
        """Channels [episode, slot, subcarrier, user, user_antenna, antenna] and gains [episode, user]."""
        return self.through(self.request, self._draw)

    def _draw(self) -> tuple[Tensor, Tensor]:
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
