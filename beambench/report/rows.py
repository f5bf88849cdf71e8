"""Pools the seeds of one algorithm on one board."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np

from beambench.digests import digest
from beambench.records import Expense, Header, Machine, Record, Score
from beambench.statistics import Estimate, Floats, Fraction, Means, NonNegative, block_means

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_SHARES = {"mmse_share": NonNegative} | dict.fromkeys(("ber_qpsk", "ber_16qam", "ber_64qam", "power"), Fraction)


def limited(metric: str, scores: Means) -> list[Estimate]:
    """With intervals that end where a share does."""
    return [_SHARES.get(metric, Estimate)(*estimate) for estimate in scores.estimates()]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def pooled(records: Sequence[Record], values: Callable[[Record], Floats]) -> Floats:
    """The average over each data seed's fits, and then over the data seeds."""
    if len(records) == 1:
        return values(records[0])
    seeds = grouped(records, lambda record: record.header.seed).values()
    return np.asarray(np.mean([np.mean(list(map(values, fits)), 0) for fits in seeds], 0))


@dataclass(frozen=True, eq=False)
class Row:
    """One setting of one algorithm on one board. Seeds are averaged within blocks, which stay independent."""

    records: list[Record]  # oldest first
    outdated: int = 0  # records left out because another version made them
    twin: bool = False  # another row of the board has its name
    _blocks: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)

    @property
    def header(self) -> Header:
        return self.records[-1].header

    @cached_property
    def label(self) -> str:
        label = self.header.algo.label
        return f"{label} ({digest(self.header.row)[:6]})" if self.twin else label

    @property
    def versions(self) -> dict[str, str]:
        """Those of its algorithm and its members, by name."""
        found = self.records[-1].versions
        members = {key.removeprefix("member "): found[key] for key in found if key.startswith("member ")}
        return {self.header.algo.name: found["algo"]} | members

    @property
    def headline(self) -> str:
        return self.records[-1].headline

    @cached_property
    def scores(self) -> dict[str, Score]:
        return {name: score for record in self.records for name, score in record.scores.items()}

    @cached_property
    def seeds(self) -> frozenset[int]:
        return frozenset(record.header.seed for record in self.records)

    @cached_property
    def sizes(self) -> Floats:
        """The episodes in each block."""
        return np.array(self.records[-1].block_sizes, float)

    @property
    def first(self) -> Record:
        """The record of the lowest seeds, for what cannot be pooled."""
        return min(self.records, key=lambda record: (record.header.seed, record.header.fit_seed))

    def on(self, seeds: frozenset[int]) -> "Row":
        """The row on those of its data seeds, or on all if none are given."""
        if not seeds or seeds == self.seeds:
            return self
        return Row([record for record in self.records if record.header.seed in seeds])

    def having(self, metric: str) -> list[Record]:
        return [record for record in self.records if metric in record.scores or metric in record.traces]

    def blocks(self, metric: str) -> Floats:
        """[numerator or denominator, condition, block]"""

        def unpacked(record: Record) -> Floats:
            score = record.scores[metric]
            top = score.blocks.unpack(self.sizes)
            return np.array([top, score.denominators.unpack(self.sizes) if score.denominators else np.ones(top.shape)])

        if metric not in self._blocks:
            self._blocks[metric] = pooled(self.having(metric), unpacked)
        return self._blocks[metric]

    def estimate(self, metric: str, condition: int | None = None) -> Estimate:
        """Under one condition, or averaged over all."""
        return limited(metric, means([self], metric))[0] if condition is None else self.estimates(metric)[condition]

    def estimates(self, metric: str, groups: Iterable[list[int]] | None = None) -> list[Estimate]:
        """Under each condition, or averaged over each group of conditions."""
        blocks = self.blocks(metric)
        top, bottom = blocks if groups is None else np.stack([blocks[:, group].mean(1) for group in groups], 1)
        return limited(metric, block_means(top, self.sizes, bottom))

    def episodes(self, metric: str) -> int:
        seeds = 1 if self.header.dataset.fixed else len({record.header.seed for record in self.having(metric)})
        return seeds * sum(self.records[-1].block_sizes)

    @cached_property
    def fit_spread(self) -> tuple[int, float] | None:
        """The most fits on one data seed, and their headlines' standard deviation."""
        seeds = grouped(self.records, lambda record: record.header.seed)
        seed = max(sorted(seeds), key=lambda seed: len(seeds[seed]))
        fits = grouped(seeds[seed], lambda record: record.header.fit_seed)
        if len(fits) < 2:
            return None
        return len(fits), float(means(list(map(Row, fits.values())), self.headline).values.std(ddof=1))

    @cached_property
    def costs(self) -> dict[Machine | None, dict[str, Expense]]:
        """The latest measurement on each machine. Those that hold on any machine are under None."""
        costs: dict[Machine | None, dict[str, Expense]] = defaultdict(dict)
        for record in self.records:
            for name, cost in record.costs.items():
                costs[None if cost.portable else record.header.machine][name] = cost
        return dict(costs)


def means(rows: Sequence[Row], metric: str) -> Means:
    """For some rows of one board, averaged over the conditions."""
    top, bottom = np.stack([row.blocks(metric) for row in rows], 1).mean(2)
    return block_means(top, rows[0].sizes, bottom)


def comparable_costs(rows: Iterable[Row], name: str) -> tuple[Machine | None, dict[Row, Expense]]:
    """A cost on the machine that measured it for the most rows. Times from different machines never meet."""
    found: dict[Machine | None, dict[Row, Expense]] = defaultdict(dict)
    for row in rows:
        for machine, costs in row.costs.items():
            if name in costs and costs[name].median is not None:
                found[machine][row] = costs[name]
    return max(found.items(), key=lambda item: (len(item[1]), str(item[0])), default=(None, {}))
