"""Random numbers addressed by episode, so that no result depends on how episodes are batched."""

import hashlib
import itertools
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from beambench.common.digests import digest
from beambench.common.precision import full_precision


class Random:
    """This draws random numbers for a range of episodes, in double precision on the CPU, with the episode first.

    A value depends only on the key, the episode's number, and how many draws were made before it.

    >>> torch.equal(Random(("fading",), range(9)).normal(4)[5:], Random(("fading",), range(5, 9)).normal(4))
    True
    """

    def __init__(self, key: tuple[str | int, ...], episodes: range) -> None:
        self._entropy = int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:16])
        self._episodes = episodes
        self._draws = itertools.count()

    def uniform(self, *shape: int) -> Tensor:
        """U[0, 1): [episode, *shape]."""
        bits = np.random.PCG64([self._entropy, next(self._draws)])
        bits.advance(self._episodes.start * math.prod(shape))  # a double takes one step
        return torch.from_numpy(np.random.Generator(bits).random((len(self._episodes), *shape)))

    def phase(self, *shape: int) -> Tensor:
        """U[0, 2π): [episode, *shape]."""
        return 2 * math.pi * self.uniform(*shape)

    def complex_normal(self, *shape: int) -> Tensor:
        """CN(0, 1): [episode, *shape]."""
        return torch.polar(torch.log1p(-self.uniform(*shape)).neg().sqrt(), self.phase(*shape))

    def normal(self, *shape: int) -> Tensor:
        """N(0, 1): [episode, *shape]."""
        return math.sqrt(2) * self.complex_normal(*shape).real


@contextmanager
def seeded(fit_seed: int, phase: str, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators for plugins that use them, compute at full precision, and then put all back."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    gpus = [device] if device and device.type == "cuda" else []
    with torch.random.fork_rng(gpus), full_precision(gpu=bool(gpus)):
        for seed in (random.seed, np.random.seed, torch.manual_seed if gpus else torch.default_generator.manual_seed):
            seed(int(digest([fit_seed, phase])[:8], 16))
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
