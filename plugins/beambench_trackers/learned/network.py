"""The stages of a tracker's network, which stepping and training both run."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from beambench_trackers.predictive import Memory

Hidden = tuple[Tensor, ...]  # a recurrent layer's state, each tensor with the batch first


class Network(nn.Module, ABC):
    """`hear`, `features` and `operands` learn nothing, so training runs them once; `recall` and `forward` learn."""

    @abstractmethod
    def hear(self, past: Memory, estimate: Tensor, interference: Tensor, index: int) -> Memory:
        """The running statistics after a slot's ĥ and Q. In the first slot `past` is empty."""

    def features(self, memory: Memory) -> Tensor:
        """What the recurrent layers read in every slot: [batch, feature]. By default, nothing."""
        return memory["history"].real.new_empty(len(memory["history"]), 0)

    def recall(self, features: Tensor, hidden: Hidden) -> tuple[Tensor, Hidden]:
        """Run the recurrent layers, from rest if `hidden` is empty: [batch, slot, feature] -> [batch, slot, unit]."""
        return features, hidden

    @abstractmethod
    def operands(self, memory: Memory) -> tuple[Tensor, ...]:
        """What `forward` needs besides the recurrent layers' output, each [batch, ...]."""

    def over_clip(self, features: Tensor, slots: Tensor, *operands: Tensor) -> Tensor:
        """The weights [batch, chosen, antenna] in the chosen `slots` [batch, chosen] of whole episodes.

        `features` is [batch, slot, feature], and each operand [batch, chosen, ...].
        """
        summary = self.recall(features, ())[0][torch.arange(len(slots), device=slots.device)[:, None], slots]
        weights: Tensor = self(*(tensor.flatten(0, 1) for tensor in (summary, *operands)))
        return torch.unflatten(weights, 0, slots.shape)


def silent(inputs: int, outputs: int) -> nn.Linear:
    """An output layer that starts at zero, so that an untrained network is the method that it corrects."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
