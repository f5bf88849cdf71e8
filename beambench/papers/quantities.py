"""Any function of scores, with a 95 % interval: that of the episodes, as on a board, and that of refitting."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from beambench.common.statistics import Estimate, Means, NonNegative, apply, block_means
from beambench.report.cells import plain
from beambench.results.row import Row, comparable_costs, grouped, pooled

_COUNTED = ("flops", "memory", "parameters")


@dataclass(frozen=True, eq=False)
class Quantity(NDArrayOperatorsMixin):
    """One value, as a mean over blocks of episodes and as a mean over fits.

    Arithmetic and NumPy's ufuncs act on both, so `score(a, "sum_rate") - score(b, "sum_rate")` is a paired difference.
    """

    over_blocks: Means
    over_fits: Means

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> "Quantity":
        operands = [given if isinstance(given, Quantity) else of_repeats([given]) for given in inputs]
        over_blocks = apply(getattr(ufunc, method), *(operand.over_blocks for operand in operands))
        return Quantity(over_blocks, apply(getattr(ufunc, method), *(operand.over_fits for operand in operands)))

    @property
    def value(self) -> float:
        return float(self.over_blocks.values[0])

    @property
    def estimate(self) -> Estimate:
        """The two intervals add in quadrature. With one fit, it is the interval that a board shows."""
        widths = [means.estimates()[0].ci95 for means in (self.over_blocks, self.over_fits)]
        known = [width for width in widths if width is not None]
        return Estimate(self.value, math.hypot(*known) if known else None)


def estimate(value: Quantity | Estimate) -> Estimate:
    return value.estimate if isinstance(value, Quantity) else value


def shown(cell: Quantity | Estimate | str) -> str:
    return cell if isinstance(cell, str) else plain(estimate(cell))


def mean(quantities: Iterable[Quantity]) -> Quantity:
    first, *others = quantities
    average: Quantity = sum(others, first) / (1 + len(others))
    return average


def least(quantities: Iterable[Quantity]) -> Quantity:
    return min(quantities, key=lambda quantity: quantity.value)


def greatest(quantities: Iterable[Quantity]) -> Quantity:
    return max(quantities, key=lambda quantity: quantity.value)


def of_repeats(values: Sequence[float]) -> Quantity:
    """The mean of independent runs' values."""
    return Quantity(_mean([float(np.mean(values))]), _mean(values))


def _mean(values: Sequence[float]) -> Means:
    return block_means(np.array([values], float), np.ones(len(values)))


def _with_fits(row: Row, measure: Callable[[Row], Means]) -> Quantity:
    """What `measure` gives for the row, and how that varies between the row's fits."""
    whole = measure(row)
    fits = sorted(grouped(row.records, lambda record: record.header.fit_seed).items())
    over_fits = _mean([measure(Row(records)).values[0] for _, records in fits])
    return Quantity(whole, over_fits._replace(values=whole.values))


def _chosen(row: Row, conditions: dict[str, Collection[float]]) -> list[int]:
    numbered = enumerate(row.first.conditions)
    return [index for index, condition in numbered if all(condition[key] in conditions[key] for key in conditions)]


def score(row: Row, metric: str, **conditions: Collection[float]) -> Quantity:
    """Averaged over the conditions that have one of the given values, as in `score(row, "sinr", snr_db=[0, 5])`."""
    return _with_fits(row, lambda part: part.means(metric, [_chosen(row, conditions)]))


def by_snr(row: Row, metric: str) -> dict[float, Quantity]:
    return {c["snr_db"]: score(row, metric, snr_db=[c["snr_db"]]) for c in row.first.conditions}


def covariance(row: Row, first: str, second: str, **conditions: Collection[float]) -> Quantity:
    """Of two metrics' block means. It is their covariance over episodes, divided by the episodes in a block."""

    def measure(part: Row) -> Means:
        x, y = (part.blocks(metric)[0, _chosen(row, conditions)].mean(0) for metric in (first, second))
        return apply(lambda a, b, ab: ab - a * b, *(block_means(each[None], row.sizes) for each in (x, y, x * y)))

    return _with_fits(row, measure)


def reported(row: Row, split: str, name: str) -> Quantity:
    """A figure of the algorithm's own report. That has no blocks, so the interval is over the fits alone."""
    return _with_fits(row, lambda part: _mean([pooled(part.records, lambda r: np.array([r.reports[split][name]]))[0]]))


def reported_with_interval(row: Row, name: str) -> Estimate:
    """A figure of the report on the test episodes, which comes with its own interval."""
    value, ci95 = pooled(
        row.records, lambda r: np.array([r.reports["test"].get(n, np.nan) for n in (name, f"± {name}")])
    )
    return Estimate(value, None if np.isnan(ci95) else ci95 / math.sqrt(len(row.seeds)))


def costs(rows: Iterable[Row], name: str) -> dict[Row, Estimate]:
    """On one machine, and NaN for a row that has none there. What is counted, not timed, is exact.

    A machine's speed drifts more between jobs than within one, so several jobs give the mean of their medians.
    """
    machine, found = comparable_costs(rows := list(rows), name)

    def over_jobs(row: Row) -> Estimate:
        medians = [r.costs[name].median or 0 for r in row.records if name in r.costs and r.header.machine == machine]
        if len(medians) > 1:
            return of_repeats(medians).estimate
        return Estimate(found[row].median or 0, 0 if name in _COUNTED else found[row].ci95)

    return {row: over_jobs(row) if row in found else Estimate(math.nan, None) for row in rows}


def ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """Of independent, positive measurements, to first order."""
    value = top.value / bottom.value
    if top.ci95 is None or bottom.ci95 is None:
        return Estimate(value, None)
    return NonNegative(value, math.hypot(top.ci95, value * bottom.ci95) / bottom.value)
