"""What a channel source is asked for, and what it gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from torch import Tensor

from beambench.common.errors import BeambenchError, UnsupportedError
from beambench.common.randomness import Random

Split = Literal["train", "validation", "test"]
"""One of the three parts of a dataset: `train`, `validation` or `test`."""

Normalization = Literal["user", "dataset", "none"]


@dataclass(frozen=True)
class Sizes:
    """These are the sizes of one episode, as a task asks for them."""

    users: int
    antennas: int
    slots: int = 1
    subcarriers: int = 1
    user_antennas: int = 1
    spacing_hz: float = 0.0  # between subcarriers
    settling: int = 1  # the first slots, from which alone a recording may take a user's large-scale gain


class Motion(NamedTuple):
    """This says how far the users have moved, in metres. Both tensors are [episode, slot]."""

    travel: Tensor  # since the episode began
    step: Tensor  # since the slot before


@dataclass(frozen=True)
class Request:
    """A request asks for some episodes of a split, whose `blocks` equal parts must be independent of each other."""

    split: Split
    sizes: Sizes
    seed: int
    episodes: range
    total: int  # episodes in the whole split
    blocks: int
    slots: range = range(1)  # a long episode is drawn in windows, in order
    motion: Motion | None = None  # None for one slot, and for a recording
    previous: Tensor | None = None  # the slot before the window, as the source gave it: [episode, subcarrier, ...]
    redraw: int = 0  # 1 asks for the same episodes with other users, as after an abrupt change

    @property
    def shape(self) -> tuple[int, int, int, int, int]:
        """The shape of one episode's channel: slot, subcarrier, user, user_antenna, antenna."""
        sizes = self.sizes
        return len(self.slots), sizes.subcarriers, sizes.users, sizes.user_antennas, sizes.antennas

    def random(self, purpose: str) -> Random:
        """Random numbers that are the same for an episode in whichever chunk or window it is drawn."""
        return Random((purpose, self.split, self.seed, self.redraw), self.episodes)

    def pick(self, positions: int) -> Tensor:
        """Each episode's distinct users, out of `range(positions)`: [episode, user].

        Each block draws from its own random share, so that intervals reflect how few the positions are.
        """
        block = torch.arange(self.episodes.start, self.episodes.stop) * self.blocks // self.total
        first = block * positions // self.blocks
        share = (block + 1) * positions // self.blocks - first
        left = share[:, None] - torch.arange(self.sizes.users)
        picks = (self.random("users").uniform(self.sizes.users) * left).long()
        for user in reversed(range(self.sizes.users - 1)):  # a rank among those left becomes an index
            picks[:, user + 1 :] += picks[:, user + 1 :] >= picks[:, user, None]
        return shuffled(positions)[first[:, None] + picks]


@lru_cache(maxsize=8)
def shuffled(count: int) -> Tensor:
    """Return a random order of `range(count)` that is the same in every run, whatever the seed."""
    return Random(("shuffle",), range(count)).uniform().argsort(stable=True)


class Channels(NamedTuple):
    """A source returns these for a request. `task.normalize=user` divides each user's values by √gain."""

    values: Tensor  # [episode, slot, subcarrier, user, user_antenna, antenna], complex
    gain: Tensor | float = 1.0  # [episode, user]: the large-scale power of an entry


class SplitSize(NamedTuple):
    """This says how much a split holds. If both are None, it has as many independent episodes as are asked for."""

    episodes: int | None = None  # it is a fixed list of episodes
    positions: int | None = None  # its users stand at this many independent positions, which bounds the blocks


@dataclass(frozen=True, kw_only=True)
class Description:
    """A description tells beambench what a source's data is called, which sizes it fixes, and how it moves."""

    name: str | None = None  # in place of the registered name
    identity: Mapping[str, Any] | None = None  # what sets its board apart, in place of name and settings
    further_identity: Callable[[Sizes], Mapping[str, Any]] | None = None  # what is added to that at a task's sizes
    users: int | None = None  # sizes that the data fixes: the default, and the most that it can give
    antennas: int | None = None
    slots: int | None = None
    subcarriers: int | None = None
    user_antennas: int | None = None
    usual_slots: int | None = None  # the default, where episodes of all `slots` would leave too few of them
    motion: Literal["simulated", "recorded"] | None = None  # simulated: it follows `Request.motion`
    carrier_hz: float | None = None
    notes: tuple[str, ...] = ()  # shown with every result


class Source(ABC):
    """Every dataset is a source: a dataclass whose fields are its settings, and which must define `draw`.

    >>> class Fading(Source):
    ...     def draw(self, request):
    ...         return Channels(request.random("fading").complex_normal(*request.shape))
    """

    version: ClassVar[int] = 1  # raise it when the same settings give other channels
    credit: ClassVar[str] = ""  # origin, licence and citation of outside data, for `beambench list`

    def __init_subclass__(cls) -> None:
        for name, method in {"supply": "split_size", "resolve": "for_task"}.items():
            if callable(vars(cls).get(name)):
                raise BeambenchError(f"Nothing calls {cls.__name__}.{name}. Define `{method}`, as CHANGELOG.md says.")

    @abstractmethod
    def draw(self, request: Request) -> Channels:
        """The requested episodes. Take all randomness from `request`."""

    def for_task(self, defaults: Mapping[str, Any]) -> "Source":
        """The source that will serve, where that depends on what is installed or on the task's `dataset_defaults`."""
        return self

    def describe(self) -> Description:
        return Description()

    def split_size(self, split: Split, sizes: Sizes) -> SplitSize:
        return SplitSize()

    def fold(self, index: int, count: int) -> "Source":
        """The source that tests on part `index` of `count` and fits on the others. A simulation just draws anew."""
        if self.split_size("test", Sizes(users=1, antennas=1)) != SplitSize():
            raise UnsupportedError("The dataset cannot be cut into folds. Leave task.folds unset.")
        return self

    def notes(self, sizes: Sizes) -> tuple[str, ...]:
        """Shown beside the description's notes: those that depend on the task's sizes."""
        return ()

    def gain_fades(self, sizes: Sizes) -> bool:
        """Whether dividing by `Channels.gain` would remove fading. Precoding and link then default to one scale."""
        return False

    def rows(self, antennas: int) -> int:
        """How many rows the base station's antennas form, for codebooks. They count row by row."""
        return 1

    def user_rows(self, antennas: int) -> int:
        return 1

    def fetch(self) -> str:
        """Download the data, and say where it is. Only `beambench fetch` calls this."""
        raise BeambenchError("This dataset has nothing to download: run it as it is.")
