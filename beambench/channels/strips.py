"""Splits by floor area, for a recording whose route crosses itself."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beambench.channels.slabs import Rows
from beambench.channels.source import Split


class Strips(NamedTuple):
    """Each split is a strip of the floor, at least `gap` from the others. The rows in between are unused."""

    places: NDArray[np.float64]  # [row]: the coordinate across the strips
    gap: float

    def divide(self, rows: Rows, tested: tuple[float, float], shares: Sequence[float]) -> dict[Split, Rows]:
        """The test runs between those two fractions of the rows. Training and validation share what is left."""
        test, left = self._cut(rows, *tested)
        validation, train = self._cut(left, shares[0] / sum(shares) if shares[0] else 0, 1)
        return {"train": train, "validation": validation, "test": test}

    def _cut(self, rows: Rows, start: float, stop: float) -> tuple[Rows, Rows]:
        """A strip, and the rows that are clear of it. Both stay in the order of time."""
        places = self.places[rows]
        inside = places.argsort(kind="stable")[round(start * len(rows)) : round(stop * len(rows))]
        if not len(inside):
            return rows[:0], rows
        clear = (places < places[inside[0]] - self.gap) | (places > places[inside[-1]] + self.gap)
        return rows[np.sort(inside)], rows[clear]
