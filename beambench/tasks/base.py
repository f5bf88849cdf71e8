"""What the runner needs of a task. A task poses problems, hides the truth and checks the answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch

from beambench.beamformers import Beamformer
from beambench.channels.feed import Feed
from beambench.channels.source import Source, Split
from beambench.metrics import Call

Condition = dict[str, float]


class Task(ABC):
    """A dataclass of the settings under `task.`, which with the dataset make a board."""

    version: ClassVar[int] = 1  # raise it when the same settings give other scores

    @abstractmethod
    def resolve(self, source: Source) -> Self:
        """A copy with every size filled in from the data or the defaults, and checked."""

    @abstractmethod
    def stage(self, source: Source, seed: int, fit_seed: int, device: torch.device) -> "Stage":
        """Bind a resolved task to its data."""


@dataclass
class Stage(ABC):
    """A task bound to a source, seeds and a device."""

    source: Source
    seed: int
    fit_seed: int
    device: torch.device

    @property
    @abstractmethod
    def conditions(self) -> list[Condition]: ...

    @property
    @abstractmethod
    def fit_identity(self) -> object:
        """The task's settings that a fit may depend on, as JSON."""

    @abstractmethod
    def admit(self, algorithm: Beamformer) -> None:
        """Prepare the algorithm, or raise `UnsupportedError`."""

    @abstractmethod
    def feed(self, split: Split) -> Feed: ...

    @abstractmethod
    def examples(self, feed: Feed) -> Any:
        """What `Beamformer.fit` learns from."""

    @abstractmethod
    def estimates(self, feed: Feed) -> Any:
        """What `Beamformer.report` sees: examples without the truth."""

    @abstractmethod
    def trials(self, algorithm: Any, feed: Feed) -> Iterator[Any]:
        """Run the algorithm on one chunk. Yields what metrics measure, for each condition in turn."""

    @abstractmethod
    def calls(self, algorithm: Any, feed: Feed) -> Callable[[range], Call]:
        """Poses a run of the chunk's episodes for timing, under the middle condition."""
