"""The paper's three networks, which give the weights directly, with no solve."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

import beambench
from beambench.linalg import abs2, phasor
from beambench_trackers.learned.averaging import Averaging
from beambench_trackers.learned.base import BatchSize, LearningRate, Megabytes
from beambench_trackers.learned.network import Hidden, Network, silent
from beambench_trackers.predictive import Memory, pushed


def steering(history: Tensor) -> Tensor:
    """Unit phasors with the mean phase step of ĥ from antenna to antenna: [batch, antenna, age] -> [batch, antenna]."""
    step = (history[:, 1:] * history[:, :-1].conj()).sum((1, 2)).angle()
    return phasor(step[:, None] * torch.arange(history.shape[1], device=history.device))


def picture(history: Tensor, covariance: Tensor) -> Tensor:
    """Q + I beside the recent ĥ, with the user turned to broadside: [batch, 2, antenna, antenna + age], real.

    Q + I has a mean diagonal of 1. The newest ĥ has a mean power of 1 and a real sum.
    """
    turn = steering(history)[..., None]
    history = history * turn.conj()
    newest = history[..., 0]
    history = history * (newest.sum(1).sgn().conj() * abs2(newest).mean(1).rsqrt())[:, None, None]
    loaded = covariance * (turn.conj() * turn.mT) + torch.eye(history.shape[1], device=history.device)
    loaded = loaded / loaded.diagonal(dim1=1, dim2=2).real.mean(-1)[:, None, None]
    return torch.view_as_real(torch.cat([loaded, history], -1)).movedim(-1, 1)


class Direct(Network):
    """`layers` give the difference between the weights and a plain beam on the user, in the picture's frame."""

    layers: nn.Module

    def __init__(self, antennas: int, history: int) -> None:
        super().__init__()
        self.history, self.pixels = history, 2 * antennas * (antennas + history)

    def hear(self, past: Memory, estimate: Tensor, interference: Tensor, index: int) -> Memory:
        return {"history": pushed(past.get("history"), estimate, self.history)}

    def operands(self, memory: Memory) -> tuple[Tensor, ...]:
        return steering(memory["history"]), picture(memory["history"], memory["covariance"])

    def forward(self, summary: Tensor, beam: Tensor, inputs: Tensor | None = None) -> Tensor:
        """Without a picture as `inputs`, the layers read the recurrent layers' output."""
        return beam * (1 + torch.complex(*self.layers(summary if inputs is None else inputs).chunk(2, -1)))


class Dense(Direct):
    def __init__(self, antennas: int, history: int) -> None:
        super().__init__(antennas, history)
        widths = (self.pixels, 256, 256, 256, 128)
        hidden = (nn.Sequential(nn.Linear(a, b, bias=False), nn.BatchNorm1d(b), nn.ReLU()) for a, b in pairwise(widths))
        self.layers = nn.Sequential(nn.Flatten(), *hidden, silent(widths[-1], 2 * antennas))


class Convolutional(Direct):
    def __init__(self, antennas: int, history: int) -> None:
        super().__init__(antennas, history)
        filters = (2, 64, 32, 16)
        # Pooling before the ReLU gives the same numbers for a quarter of its work.
        blocks = (
            nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU())
            for a, b in pairwise(filters)
        )
        pooled = filters[-1] * math.ceil(antennas / 8) * math.ceil((antennas + history) / 8)
        self.layers = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(pooled, 256), nn.ReLU(), silent(256, 2 * antennas))
        self.layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Recurrent(Direct):
    def __init__(self, antennas: int, history: int) -> None:
        super().__init__(antennas, history)
        self.lstm = nn.LSTM(self.pixels, 128, num_layers=2, batch_first=True)
        self.layers = silent(128, 2 * antennas)

    def features(self, memory: Memory) -> Tensor:
        return picture(memory["history"], memory["covariance"]).flatten(1)

    def recall(self, features: Tensor, hidden: Hidden) -> tuple[Tensor, Hidden]:
        summary, hidden = self.lstm(features, tuple(part.transpose(0, 1).contiguous() for part in hidden) or None)
        return summary, tuple(part.transpose(0, 1) for part in hidden)

    def operands(self, memory: Memory) -> tuple[Tensor, ...]:
        return (steering(memory["history"]),)


@dataclass
class DirectTracker(Averaging):
    """It reads the last few values of the mean ĥ, from which it may predict, and the mean Q."""

    version = 2

    history: Annotated[int, Field(ge=1, le=64)] = 4  # values of the mean ĥ


@dataclass
class FCDNN(DirectTracker):
    """Four dense layers with batch normalisation, from recent ĥ and the mean Q to the weights."""

    scored_slots = 48

    def build(self, setup: beambench.TrackingSetup) -> Network:
        return Dense(setup.antennas, self.history)


@dataclass
class CNN(DirectTracker):
    """Convolutions of 64, 32 and 16 filters with pooling, from recent ĥ and the mean Q to the weights."""

    scored_slots = 16

    epochs: PositiveInt = 10
    batch_size: BatchSize = 128
    examples_mb: Megabytes = 200  # its time grows with the pixels that it holds

    def build(self, setup: beambench.TrackingSetup) -> Network:
        return Convolutional(setup.antennas, self.history)


@dataclass
class LSTM(DirectTracker):
    """Two stacked LSTM layers, from recent ĥ and the mean Q to the weights."""

    scored_slots = 80

    epochs: PositiveInt = 7
    batch_size: BatchSize = 640
    learning_rate: LearningRate = 5e-3

    def build(self, setup: beambench.TrackingSetup) -> Network:
        return Recurrent(setup.antennas, self.history)
