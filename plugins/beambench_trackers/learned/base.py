"""How every learned tracker is stepped, trained and stored."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

import beambench
from beambench.algorithms import progress
from beambench.tasks import Clip
from beambench_trackers.estimation import channel_and_interference
from beambench_trackers.learned.network import Hidden, Network
from beambench_trackers.predictive import Memory

State = tuple[Memory, Hidden, Tensor]  # the last is the recurrent layers' output
LearningRate = Annotated[float, Field(gt=0, le=1)]
Megabytes = Annotated[int, Field(ge=1, le=1_000_000)]
BatchSize = Annotated[int, Field(ge=2, multiple_of=2)]  # even, so that no batch to normalise is left with one slot

_CHANGE_SHARE = 0.25
_VALIDATION_SHARE, _VALIDATION_EPISODES = 0.1, 600  # at most: of the memory for training examples, and in number
_EPOCH_STEPS = 128  # with few episodes, batches shrink to give about this many


def examples(tracker: "Learned", clip: Clip, episodes: slice, chosen: list[int]) -> list[Tensor]:
    """The channel and optimum in the chosen slots, then the arguments of `network.over_clip`, each [episode, ...]."""
    memory: Memory = {}
    network, features, operands = tracker.network, [], {}
    for index in clip.slots:
        heard = channel_and_interference(clip.snapshots[episodes, index], clip.pilots[episodes, index])
        memory = tracker.hear(memory, *heard, index)
        features.append(network.features(memory))
        if index in chosen:
            operands[index] = network.operands(memory)
    channel, optimum = clip.channel[episodes, chosen], clip.optimum[episodes, chosen].float()
    slots = torch.tensor(chosen, device=channel.device).expand(len(channel), -1)
    by_operand = zip(*(operands[index] for index in chosen), strict=True)
    return [channel, optimum, torch.stack(features, 1), slots, *(torch.stack(parts, 1) for parts in by_operand)]


def singly(channel: Tensor, optimum: Tensor, features: Tensor, slots: Tensor, *operands: Tensor) -> list[Tensor]:
    """Examples with each chosen slot as an episode of its own, so that a batch mixes many episodes."""
    channel, optimum, slots, *rest = (tensor.flatten(0, 1)[:, None] for tensor in (channel, optimum, slots, *operands))
    return [channel, optimum, features.new_empty(len(slots), 1, 0), torch.zeros_like(slots), *rest]


@dataclass
class Learned(beambench.Tracker):
    """A tracker around a `Network`, trained on -log(SINR / optimum + 0.001)."""

    scored_slots: ClassVar[int]  # of each training episode

    epochs: PositiveInt = 12
    batch_size: BatchSize = 256  # scored slots
    learning_rate: LearningRate = 3e-3  # at its peak
    patience: PositiveInt = 10
    examples_mb: Megabytes = 650  # episodes that do not fit are left out, which bounds memory and time

    @abstractmethod
    def build(self, setup: beambench.TrackingSetup) -> Network: ...

    def prepare(self, setup: beambench.TrackingSetup) -> None:
        self.network = self.build(setup).to(setup.device).eval()

    def hear(self, past: Memory, estimate: Tensor, interference: Tensor, index: int) -> Memory:
        """The running statistics after a slot's ĥ and Q."""
        return self.network.hear(past, estimate, interference, index)

    def update(self, state: State | None, slot: beambench.Slot) -> State:
        past, hidden = state[:2] if state else ({}, ())
        memory = self.hear(past, *channel_and_interference(slot.snapshots, slot.pilots), slot.index)
        summary, hidden = self.network.recall(self.network.features(memory)[:, None], hidden)
        return memory, hidden, summary[:, 0]

    def weights(self, state: State) -> Tensor:
        memory, _, summary = state
        weights: Tensor = self.network(summary, *self.network.operands(memory))
        return weights

    def fit(self, train: beambench.Episodes, validation: beambench.Episodes) -> dict[str, list[float]]:
        room = 1e6 * self.examples_mb / sum(tensor.nbytes for tensor in self._examples(train, 1))  # in episodes
        data = self._examples(train, math.ceil(room))
        held_out = self._examples(validation, min(math.ceil(_VALIDATION_SHARE * room), _VALIDATION_EPISODES))
        rows, slots = data[0].shape[:2]
        return beambench.train(
            self.network,
            self._loss,
            torch.optim.Adam(self.network.parameters(), lr=self.learning_rate, fused=True),
            data,
            held_out,
            epochs=self.epochs,
            batch_size=min(math.ceil(self.batch_size / slots), 2 * math.ceil(rows / (2 * _EPOCH_STEPS))),
            patience=self.patience,
            anneal=True,
            max_gradient_norm=1.0,
        )

    def state(self) -> dict[str, Tensor]:
        return self.network.state_dict()

    def restore(self, state: dict[str, Tensor]) -> None:
        self.network.load_state_dict(state)

    def _loss(self, channel: Tensor, optimum: Tensor, *inputs: Tensor) -> Tensor:
        sinr = beambench.output_sinr(channel, self.network.over_clip(*inputs))
        return -(sinr / optimum.clamp_min(1e-30) + 1e-3).log().mean()

    def _examples(self, episodes: beambench.Episodes, most: int) -> list[Tensor]:
        """Filled a small part at a time, so that nothing large is in memory twice."""
        count, filled = min(most, len(episodes)), 0
        part = math.ceil(count / 32)
        kept: list[Tensor] = []
        for clip in progress(episodes.clips(count, _CHANGE_SHARE), "drawing episodes"):
            scored = torch.tensor(clip.slots[episodes.setup.warmup :])
            for start in range(0, len(clip.pilots), part):
                chosen = scored[torch.randperm(len(scored))[torch.arange(self.scored_slots) % len(scored)]]
                new = examples(self, clip, slice(start, start + part), chosen.tolist())
                if not kept:
                    kept = [tensor.new_empty(count, *tensor.shape[1:]) for tensor in new]
                for whole, tensor in zip(kept, new, strict=True):
                    whole[filled : filled + len(tensor)] = tensor
                filled += len(new[0])
        return kept if kept[2].numel() else singly(*kept)  # only recurrent layers, which read features, need episodes
