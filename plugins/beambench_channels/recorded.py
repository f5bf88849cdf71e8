"""What sources of recorded channels share."""

import copy
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic import NonNegativeFloat

import beambench
from beambench.channels import Split, SplitSize


@dataclass(kw_only=True)
class Recorded(beambench.Source):
    """A source that hands an array to the harness's sampler."""

    # Train, validation and test. None: [0.7,0.15,0.15], or [0,0,1] if that leaves too little to test on.
    split: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] | None = None

    def __post_init__(self) -> None:
        if self.split and abs(sum(self.split) - 1) > 1e-6:
            raise beambench.BeambenchError("dataset.split is [train,validation,test], and must add up to 1.")

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def open(self) -> beambench.Recording: ...

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """The data's digest, and the settings besides `split` that choose from it."""

    @cached_property
    def recording(self) -> beambench.Recording:
        return self.open()

    @cached_property
    def _description(self) -> beambench.Description:
        sizes = self.recording.describe()
        return replace(sizes, name=self.title, identity=self.identity() | {"split": list(self.recording.split)})

    def describe(self) -> beambench.Description:
        return self._description

    def fold(self, index: int, count: int) -> beambench.Source:
        folded = copy.copy(self)
        folded.recording = self.recording.fold(index, count)
        return folded

    def notes(self, sizes: beambench.Sizes) -> tuple[str, ...]:
        return tuple(f"{self.title}: {note}" for note in (*self.remarks(), *self.recording.notes(sizes)))

    def remarks(self) -> tuple[str, ...]:
        """Notes on the data that the sampler cannot know."""
        return ()

    def gain_fades(self, sizes: beambench.Sizes) -> bool:
        """A gain is the channel's own power: divided by it, a lone user would be equally strong in every episode."""
        return sizes.users == 1

    def split_size(self, split: Split, sizes: beambench.Sizes) -> SplitSize:
        return self.recording.split_size(split, sizes)

    def draw(self, request: beambench.Request) -> beambench.Channels:
        return self.recording.draw(request)
