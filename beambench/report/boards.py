"""Groups records into boards, and pools an algorithm's seeds into one row."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from beambench.records import Expense, Header, Machine, Record, Score
from beambench.statistics import Estimate, block_mean

K = TypeVar("K", bound=Hashable)


def _grouped(records: Iterable[Record], key: Callable[[Header], K]) -> dict[K, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record.header)].append(record)
    return groups


@dataclass(frozen=True)
class Row:
    """One setting of one algorithm on one board."""

    records: list[Record]  # oldest first
    outdated: int = 0  # records left out because other code made them

    @property
    def header(self) -> Header:
        return self.records[-1].header

    @cached_property
    def scores(self) -> dict[str, Score]:
        return {name: score for record in self.records for name, score in record.scores.items()}

    @property
    def headline(self) -> str:
        return self.records[-1].headline

    def _by_seed(self, metric: str) -> dict[int, list[Record]]:
        return _grouped((record for record in self.records if metric in record.scores), lambda h: h.seed)

    def estimate(self, metric: str, condition: int | None = None) -> Estimate:
        """Under one condition, or averaged over all. Seeds are averaged within blocks, which stay independent."""

        def blocks(record: Record) -> NDArray[np.float64]:  # [numerator or denominator, block]
            samples = record.scores[metric].samples
            chosen = samples if condition is None else [samples[condition]]
            return np.asarray(np.mean([[s.blocks, s.denominators or [1.0] * len(s.blocks)] for s in chosen], 0))

        seeds = [np.mean(list(map(blocks, fits)), 0) for fits in self._by_seed(metric).values()]
        means, denominators = np.mean(seeds, 0)
        return block_mean(means, self.records[-1].block_sizes, denominators)

    def episodes(self, metric: str) -> int:
        seeds = 1 if self.header.dataset.fixed else len(self._by_seed(metric))
        return seeds * sum(self.records[-1].block_sizes)

    @property
    def seeds(self) -> list[int]:
        return sorted(self._by_seed(self.headline))

    @cached_property
    def fit_spread(self) -> tuple[int, float] | None:
        """The most fits on one data seed, and their headlines' standard deviation."""
        seed = max(self._by_seed(self.headline).values(), key=len)
        fits = [Row(same).estimate(self.headline).value for same in _grouped(seed, lambda h: h.fit_seed).values()]
        return (len(fits), float(np.std(fits, ddof=1))) if len(fits) > 1 else None

    @cached_property
    def costs(self) -> dict[Machine, dict[str, Expense]]:
        """The latest measurement on each machine."""
        return {
            machine: costs
            for machine, records in _grouped(self.records, lambda h: h.machine).items()
            if (costs := {name: cost for record in records for name, cost in record.costs.items()})
        }


@dataclass(frozen=True)
class Board:
    """The rows that may be compared, best first."""

    rows: list[Row]

    @property
    def header(self) -> Header:
        return self.rows[0].header

    @property
    def conditions(self) -> list[dict[str, float]]:
        return self.rows[0].records[0].conditions


def boards(records: Iterable[Record]) -> list[Board]:
    """Of two records with the same settings, the later stands."""
    latest = {record.header.key: record for record in sorted(records, key=lambda record: record.created)}
    ordered = sorted(latest.values(), key=lambda record: record.created)
    found = [
        Board(sorted(map(_row, _grouped(group, lambda h: h.algo.label).values()), key=_rank))
        for group in _grouped(ordered, lambda h: h.board).values()
    ]
    return sorted(
        found, key=lambda b: (b.header.task.name, b.header.dataset.title, b.header.task.label, b.header.board)
    )


def _row(records: list[Record]) -> Row:
    current = [record for record in records if record.header.code["algo"] == records[-1].header.code["algo"]]
    return Row(current, len(records) - len(current))


def _rank(row: Row) -> tuple[float, str]:
    sign = -1 if row.scores[row.headline].better == "higher" else 1
    return sign * row.estimate(row.headline).value, row.header.algo.label
