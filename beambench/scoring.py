"""Scores a fitted algorithm on the test episodes, and reduces the values to what a record keeps."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, TypeGuard

import numpy as np
import torch
from numpy.typing import NDArray

from beambench import isolation
from beambench.bars import progress
from beambench.errors import BeambenchError, UnsupportedError
from beambench.job import Job
from beambench.metrics import Cost, Metric, Points, Ratio, Trace
from beambench.randomness import Random
from beambench.records import Blocks, Expense, Score, Series, rounded
from beambench.statistics import Floats, median

Values = NDArray[np.float32]  # [condition, episode]

MAX_POINTS = 1000
_CDF_LEVELS = [0.0, 0.01, *(step / 20 for step in range(1, 20)), 0.99, 1.0]  # for headlines
_FEW_LEVELS = [0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0]


@dataclass
class Scores:
    """Every episode's values by metric, and the traces."""

    block_sizes: NDArray[np.intp]
    numerators: dict[str, Values] = field(default_factory=dict)
    denominators: dict[str, Values] = field(default_factory=dict)  # of ratios only
    traces: dict[str, Series] = field(default_factory=dict)
    checksum: Floats = field(default_factory=lambda: np.zeros(2))
    fingerprint: Floats = field(default_factory=lambda: np.zeros(2))

    def add(self, name: str, measured: object, shape: tuple[int, int], condition: int, episodes: range) -> None:
        parts = measured if isinstance(measured, Ratio) else (measured,)
        for store, part in zip((self.numerators, self.denominators), parts, strict=False):
            if name not in store:
                store[name] = np.empty(shape, np.float32)
            store[name][condition, episodes.start : episodes.stop] = _checked(name, part, len(episodes))

    def values(self, name: str) -> Values:
        return self.numerators[name] / self.denominators[name] if name in self.denominators else self.numerators[name]

    def reduce(self, name: str, metric: Metric) -> Score:
        """A condition at a time, since each statistic copies its input."""
        values, top, bottom = self.values(name), self.numerators[name], self.denominators.get(name)
        levels = _CDF_LEVELS if metric.ranks else _FEW_LEVELS
        # A byte gives an interval to about 0.1 %. Paired tests and ratios subtract like numbers, and need more.
        width: Literal[1, 2] = 2 if metric.ranks or metric.summary or bottom is not None else 1
        return Score(
            unit=metric.unit,
            better=metric.better,
            summary=metric.summary,
            logarithmic=metric.logarithmic,
            variance=rounded(np.array([row.var(dtype=np.float64, ddof=min(1, len(row) - 1)) for row in values]), 4),
            levels=levels,
            quantiles=rounded(np.array([np.quantile(row, levels) for row in values]), 4),
            blocks=self._blocks(top, width),
            denominators=None if bottom is None else self._blocks(bottom, width),
        )

    def _blocks(self, values: Values, width: Literal[1, 2]) -> Blocks:
        starts = self.block_sizes.cumsum() - self.block_sizes
        sums = np.array([np.add.reduceat(row, starts, dtype=np.float64) for row in values])
        return Blocks.pack(sums / self.block_sizes, self.block_sizes, width)


@dataclass
class _Tracer:
    """Sums one trace over the episodes."""

    name: str
    trace: Trace
    conditions: int
    sums: dict[int, Floats] = field(default_factory=dict)  # by condition

    def add(self, trial: object, episodes: range, condition: int) -> None:
        if self.trace.example and (episodes.start or condition != self.conditions // 2):
            return
        self.x, y = _checked_points(self.name, self.trace.measure(trial), len(episodes))
        self.sums[condition] = self.sums.get(condition, 0) + (y[0] if self.trace.example else y.sum(0))

    def series(self, episodes: int) -> Series:
        trace = self.trace
        y = np.array(list(self.sums.values())) / (1 if trace.example else episodes)
        return Series(unit=trace.unit, axis=trace.axis, example=trace.example, x=rounded(self.x, 6), y=rounded(y, 3))


def score(folds: Sequence[Job]) -> Scores:
    """Measures the metrics and traces on each fold's test episodes in turn. Most jobs have one fold."""
    job, tests = folds[0], [fold.stage.feed("test") for fold in folds]
    shape = len(job.stage.conditions), sum(map(len, tests))
    scores = Scores(np.concatenate([test.block_sizes for test in tests]))
    wanted = {name: metric for name, metric in job.metrics.items() if isinstance(metric, Metric | Trace)}
    tracers = {name: _Tracer(name, trace, shape[0]) for name, trace in wanted.items() if isinstance(trace, Trace)}
    chunks = [(fold, chunk) for fold, test in zip(folds, tests, strict=True) for chunk in fold.stage.chunks(test)]

    def trials() -> Iterator[tuple[range, int, Any]]:
        episodes = range(0)
        for fold, chunk in chunks:
            episodes = range(episodes.stop, episodes.stop + len(chunk))
            for condition, trial in enumerate(fold.stage.trials(fold.algorithm, chunk)):
                yield episodes, condition, trial

    for episodes, condition, trial in progress(trials(), "scoring", len(chunks) * shape[0]):
        scores.checksum += trial.checksum.sum(0).numpy(force=True)
        if condition == 0:
            scores.fingerprint += _fingerprint(trial.channel, episodes)
        for name, metric in list(wanted.items()):
            try:
                with nullcontext(trial) if job.metric_code[name].built_in else _lent(trial, type(metric)) as own:
                    if isinstance(metric, Trace):
                        tracers[name].add(own, episodes, condition)
                    else:
                        scores.add(name, metric.measure(own), shape, condition, episodes)
            except UnsupportedError as error:  # a variant that the algorithm or the data cannot give
                if job.options.metrics is not None:
                    raise UnsupportedError(f"The metric '{name}' needs a second run. Leave it out. {error}") from error
                for store in (wanted, tracers, scores.numerators):
                    store.pop(name, None)
    scores.traces = {name: tracer.series(shape[1]) for name, tracer in tracers.items()}
    return scores


def _fingerprint(channel: torch.Tensor, episodes: range) -> Floats:
    """[episode, ...] -> [2]. It moves if episodes, users or antennas change places, or entries are conjugated."""
    entries = channel.flatten(1).to("cpu", torch.complex128)
    direction = Random(("fingerprint",), range(entries.shape[1])).complex_normal()
    weights = Random(("fingerprint weights",), episodes).uniform()
    return (weights @ torch.view_as_real(entries @ direction).abs()).numpy()


@contextmanager
def _lent(trial: Any, metric: type) -> Iterator[Any]:
    """A trial whose tensors a plugin's metric may change in place, with no effect on other metrics."""
    algorithms_state = isolation.current()

    def variant(**changes: Any) -> Any:
        with isolation.contained(algorithms_state):
            return copy.deepcopy(trial.variant(**changes))

    own = copy.copy(trial)
    vars(own).update({name: copy.deepcopy(value) for name, value in vars(trial).items() if not name.startswith("_")})
    own.variant = variant
    with isolation.running(metric):
        yield own


def expense(cost: Cost, samples: Sequence[float]) -> Expense:
    middle, ci95 = median(samples) if samples else (None, None)
    return Expense(
        unit=cost.unit,
        better=cost.better,
        summary=cost.summary,
        portable=cost.portable,
        median=middle,
        ci95=ci95,
        n=len(samples),
    )


def _checked(name: str, values: object, episodes: int) -> NDArray[np.float32]:
    if not _is_real(values, (episodes,)):
        raise BeambenchError(f"The metric '{name}' must return a tensor with one real value for each episode.")
    return _finite(name, values)


def _checked_points(name: str, points: object, episodes: int) -> tuple[NDArray[np.float32], Floats]:
    x, y = points if isinstance(points, Points) else (None, None)
    count = x.numel() if isinstance(x, torch.Tensor) else 0
    if not (0 < count <= MAX_POINTS and _is_real(x, (count,)) and _is_real(y, (episodes, count))):
        raise BeambenchError(
            f"The metric '{name}' must return beambench.Points(x, y): real tensors [point] and [episode, point], "
            f"with at most {MAX_POINTS:,} points."
        )
    return _finite(name, x), _finite(name, y).astype(np.float64)


def _is_real(values: object, shape: tuple[int, ...]) -> TypeGuard[torch.Tensor]:
    return isinstance(values, torch.Tensor) and values.shape == shape and not values.is_complex()


def _finite(name: str, values: torch.Tensor) -> NDArray[np.float32]:
    if not values.float().isfinite().all():
        raise BeambenchError(f"The metric '{name}' gave NaN or infinity. Leave it out with metrics=[...].")
    return values.float().numpy(force=True)
