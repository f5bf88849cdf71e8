"""Scores a fitted algorithm on the test episodes, and reduces the values to what a record keeps."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from beambench.bars import progress
from beambench.errors import BeambenchError
from beambench.job import Job
from beambench.metrics import Metric, Ratio
from beambench.records import QUANTILES, Sample, Score

Values = NDArray[np.float32]  # [condition, episode]


@dataclass
class Scores:
    """Every episode's values, by metric."""

    block_sizes: NDArray[np.intp]
    numerators: dict[str, Values] = field(default_factory=dict)
    denominators: dict[str, Values] = field(default_factory=dict)  # of ratios only

    def values(self, name: str) -> Values:
        return self.numerators[name] / self.denominators[name] if name in self.denominators else self.numerators[name]

    def reduce(self, name: str, metric: Metric) -> Score:
        samples = [
            Sample(
                blocks=self._block_means(self.numerators[name][index]),
                denominators=self._block_means(self.denominators[name][index]) if name in self.denominators else None,
                variance=_rounded(values.var(dtype=np.float64, ddof=min(1, len(values) - 1), keepdims=True), 4)[0],
                quantiles=_rounded(np.quantile(values, QUANTILES), 4),
            )
            for index, values in enumerate(self.values(name))
        ]
        return Score(unit=metric.unit, better=metric.better, summary=metric.summary, samples=samples)

    def _block_means(self, values: NDArray[np.float32]) -> list[float]:
        starts = self.block_sizes.cumsum() - self.block_sizes
        return _rounded(np.add.reduceat(values, starts, dtype=np.float64) / self.block_sizes, 6)


def _rounded(values: NDArray[np.floating], digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values.tolist()]


def score(job: Job, metrics: dict[str, Metric]) -> Scores:
    test, conditions = job.stage.feed("test"), len(job.stage.conditions)
    scores = Scores(np.bincount(np.arange(len(test)) * test.request.blocks // len(test)))
    chunks = list(job.stage.chunks(test))

    def trials() -> Iterator[tuple[range, int, object]]:
        for chunk in chunks:
            for index, trial in enumerate(job.stage.trials(job.algorithm, chunk)):
                yield chunk.request.episodes, index, trial

    for episodes, index, trial in progress(trials(), "scoring", len(chunks) * conditions):
        for name, metric in metrics.items():
            measured = metric.measure(trial)
            parts = measured if isinstance(measured, Ratio) else (measured,)
            for store, part in zip((scores.numerators, scores.denominators), parts, strict=False):
                if name not in store:
                    store[name] = np.empty((conditions, len(test)), np.float32)
                store[name][index, episodes.start : episodes.stop] = _checked(name, part, len(episodes))
    return scores


def _checked(name: str, values: object, episodes: int) -> NDArray[np.float32]:
    if not isinstance(values, torch.Tensor) or values.shape != (episodes,) or values.is_complex():
        raise BeambenchError(f"The metric '{name}' must return a tensor with one real value for each episode.")
    if not values.float().isfinite().all():
        raise BeambenchError(f"The metric '{name}' gave NaN or infinity. Leave it out with metrics=[...].")
    return values.float().numpy(force=True)
