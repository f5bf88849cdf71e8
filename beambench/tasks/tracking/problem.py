"""What a tracker is given: an array hears one user's pilots, interferers, and noise of power 1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from beambench.algorithms.base import Beamformer
from beambench.common.randomness import Random


@dataclass(frozen=True)
class TrackingSetup:
    """The sizes of a run. A tracker is told neither the speed nor the SNR."""

    antennas: int
    users: int  # the wanted one and its interferers
    pilots: int
    delay: int  # weights from slots <= t are scored on slot t + delay
    warmup: int  # the first slots, which are not scored
    device: torch.device


@dataclass(frozen=True)
class Slot:
    """One slot of a batch of episodes: X = h sᵀ + interference + noise."""

    snapshots: Tensor  # X: [batch, antenna, pilot], complex64
    pilots: Tensor  # s: [batch, pilot], QPSK of unit power
    index: int  # from 0
    random: Random  # one generator for the whole episode, which does not depend on the batch


class Tracker(Beamformer, ABC):
    """An adaptive receive beamformer, whose output is wᴴx.

    All that it remembers is its state: a tensor, or tuples and dicts of tensors, each with the batch first.
    """

    tasks = ("tracking",)

    @abstractmethod
    def update(self, state: Any, slot: Slot) -> Any:
        """The state after hearing the slot. In an episode's first slot `state` is None."""

    def weights(self, state: Any) -> Tensor:
        """w as [batch, antenna], at any scale. By default the state is w itself."""
        weights: Tensor = state
        return weights
