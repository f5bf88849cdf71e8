"""Orders algorithms by their headline on one board or several, and finds who is tied with whom."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from beambench.common.statistics import Estimate, Means, average, differ_paired, differ_unpaired
from beambench.results.row import Row, grouped, means

Entry = Sequence[Row]  # an algorithm's row on each board
Seeds = tuple[frozenset[int], ...]  # on each board


class Ranking:
    """`entries` are best first, judged on the data seeds that all of them share."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.headline = entries[0][0].headline
        sign = -1 if entries[0][0].scores[self.headline].better == "higher" else 1
        self.shared = _shared(map(_seeds, entries))
        values = sign * self._means(entries, self.shared).values
        order = sorted(range(len(entries)), key=lambda index: (float(f"{values[index]:.9g}"), entries[index][0].label))
        self.entries = [entries[index] for index in order]
        self.mixed_seeds = any(_seeds(entry) != self.shared for entry in entries)

    @cached_property
    def estimates(self) -> list[Estimate]:
        """Each entry's headline over all its seeds, averaged over the boards."""
        return self._means(self.entries, (frozenset(),) * len(self.shared)).estimates()

    @cached_property
    def tied(self) -> NDArray[np.bool_]:
        """[entry, entry]. Two differ if the gap stands out from the episodes' noise, and from that of refitting."""
        count = len(self.entries)
        tied, tests = np.empty((count, count), bool), max(math.comb(count, 2), 1)
        refits = np.array(list(map(_refitting, self.entries)))
        groups = grouped(range(count), lambda index: _seeds(self.entries[index]))
        for (seeds, these), (others, those) in itertools.combinations_with_replacement(groups.items(), 2):
            common = _shared([seeds, others])
            first, second = (self._means([self.entries[i] for i in group], common) for group in (these, those))
            differ = differ_paired(first, second, tests)
            differ &= differ_unpaired((first.values, *refits[these].T), (second.values, *refits[those].T))
            tied[np.ix_(these, those)], tied[np.ix_(those, these)] = ~differ, ~differ.T
        np.fill_diagonal(tied, False)
        return tied

    def _means(self, entries: Sequence[Entry], seeds: Seeds) -> Means:
        boards = zip(zip(*entries, strict=True), seeds, strict=True)
        return average([means([row.on(chosen) for row in rows], self.headline) for rows, chosen in boards])


def _seeds(entry: Entry) -> Seeds:
    return tuple(row.seeds for row in entry)


def _shared(seeds: Iterable[Seeds]) -> Seeds:
    return tuple(frozenset.intersection(*board) for board in zip(*seeds, strict=True))


def _refitting(entry: Entry) -> tuple[float, int]:
    """The variance of an entry's headline that its fits show, and the degrees of freedom of that."""
    spreads = [row.fit_spread for row in entry if row.fit_spread]
    variance = sum(deviation**2 / fits for fits, deviation in spreads) / len(entry) ** 2
    return variance, min((fits - 1 for fits, _ in spreads), default=1)
