"""A split's episodes, for a tracker to learn from, be tuned on, or report on. They are drawn on demand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from beambench.channels.loader import Loader
from beambench.common.errors import BeambenchError
from beambench.common.randomness import Random
from beambench.common.statistics import block_means
from beambench.tasks.tracking.clip import Clip
from beambench.tasks.tracking.problem import Tracker, TrackingSetup
from beambench.tasks.tracking.trial import Track, follow

_TUNING_EPISODES, _TUNING_ANTENNAS = 384, 16  # a larger array gets as many antennas times episodes


@dataclass(frozen=True)
class Episodes:
    """Episodes of the tracking task, among which the conditions alternate. Those to fit on are one clip long."""

    setup: TrackingSetup
    segment: int  # slots for which speed and SNR hold
    _loader: Loader
    _chunks: Callable[[Loader], Iterable[Loader]]
    _clips: Callable[[Loader, float], Iterator[Clip]]
    _fit_seed: int

    def __len__(self) -> int:
        return len(self._loader)

    def clips(self, count: int | None = None, change_share: float = 0.0) -> Iterator[Clip]:
        """The first `count` episodes with their truth, a batch at a time. That share has an abrupt change."""
        if self._loader.request.split == "test":
            raise BeambenchError("An algorithm may not see the test channels. Use `track` for its scores.")
        for chunk in self._chunks(self._loader.head(count or len(self))):
            yield from self._clips(chunk, change_share)

    def track(self, tracker: Tracker) -> Track:
        """Run any prepared tracker on these episodes, a batch at a time, in order."""
        tracks = [self._follow(tracker, chunk, self._clips(chunk, 0.0)) for chunk in self._chunks(self._loader)]
        return Track(torch.cat([track.gains for track in tracks]), torch.cat([track.optimum for track in tracks]))

    def loss(self, tracker: Tracker) -> float:
        """The mean loss to the optimum in dB, on the first of the episodes."""
        return float(torch.cat([self._follow(tracker, *batch).loss_db for batch in self._tuning_batches]).mean())

    def interval(self, values: Tensor) -> float | None:
        """Half the 95 % interval of the mean of `values` [episode], as for a score. None for a single block."""
        sizes = self._loader.block_sizes
        means = np.array([[float(block.mean()) for block in values.split(sizes.tolist())]])
        return block_means(means, sizes.astype(float)).estimates()[0].ci95

    @cached_property
    def _tuning_batches(self) -> list[tuple[Loader, list[Clip]]]:
        count = _TUNING_EPISODES * _TUNING_ANTENNAS // max(self.setup.antennas, _TUNING_ANTENNAS)
        return [(chunk, list(self._clips(chunk, 0.0))) for chunk in self._chunks(self._loader.head(count))]

    def _follow(self, tracker: Tracker, chunk: Loader, clips: Iterable[Clip]) -> Track:
        return follow(tracker, clips, Random(("algorithm", self._fit_seed), chunk.request.episodes), self.setup.warmup)
