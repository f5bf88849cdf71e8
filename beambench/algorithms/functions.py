"""Calls a plain function as an algorithm: with one episode at a time in NumPy, or with the whole batch in torch."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from beambench.algorithms.base import Beamformer, Hybrid
from beambench.common import settings
from beambench.common.errors import InvalidOutputError


class FunctionAdapter(Beamformer):
    """An algorithm made from a plain function. Each task has a subclass, which calls it in the task's own method."""

    function: ClassVar[Callable[..., Any]]
    _origin: ClassVar[Callable[..., Any]]  # the caller's object, by which runs are known to be of one algorithm
    wants: ClassVar[list[str]]
    batched: ClassVar[bool]  # it takes the whole batch in torch, not one episode in NumPy

    @classmethod
    def offers(cls, task: type) -> tuple[str, ...]:
        """The names of the parameters that may follow the first."""
        raise NotImplementedError

    def prepare(self, setup: Any) -> None:
        """The caller's network stays on its device and in its mode."""
        if isinstance(self.function, nn.Module):
            settings.assign(self, {"function": copy.deepcopy(self.function).to(setup.device).eval()})

    def call_function(self, first: Any, **offered: Any) -> Any:
        return self.function(first, **{name: offered[name] for name in self.wants}, **settings.values(self))

    def call_with_array(self, first: Tensor, **offered: Any) -> Any:
        try:
            return self.call_function(as_array(first), **offered)
        except (AttributeError, TypeError) as error:
            if "numpy" in str(error):
                error.add_note("It got one NumPy array. For a batch, annotate its first parameter as torch.Tensor.")
            raise

    def answer_batch(self, channel: Tensor, noise: Tensor, **sizes: Any) -> Any:
        if self.batched:
            return self.call_function(channel, noise=noise, **sizes)
        return stacked(
            [self.call_with_array(h, noise=n, **sizes) for h, n in zip(channel, noise.tolist(), strict=True)]
        )

    def as_declared(self, answer: Any) -> Any:
        if self.hardware == "digital" and isinstance(answer, tuple):
            raise InvalidOutputError(
                "It returned several matrices. If they are the analog and baseband stages, declare them: "
                'beambench.algorithm(function, hardware="fully_connected").'
            )
        return answer if self.hardware == "digital" else Hybrid(*pair(answer, "analog, baseband"))


def as_array(tensor: Tensor) -> Any:
    return tensor.numpy(force=True).astype(np.complex128)


def pair(answer: Any, parts: str) -> tuple[Any, Any]:
    if not (isinstance(answer, tuple) and len(answer) == 2):
        raise InvalidOutputError(f"It must return a pair: ({parts}).")
    return answer


def stacked(answers: Iterable[Any]) -> Any:
    """Each episode's matrices, in tuples or not, as tensors with the batch first."""
    answers = list(answers)
    first = answers[0]
    if isinstance(first, tuple):
        return tuple(map(stacked, zip(*answers, strict=True)))
    if not isinstance(first, np.ndarray | np.generic | Tensor):
        raise InvalidOutputError(f"It returned a {type(first).__name__}. Return a NumPy array.")
    return torch.from_numpy(np.array(answers))
