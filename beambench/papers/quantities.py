"""Any function of scores, with its 95 % interval, by the jackknife over blocks of episodes and over fits."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy.special import stdtrit

from beambench.common.statistics import ALPHA, Estimate, Floats, NonNegative
from beambench.report import text
from beambench.results.row import Row, comparable_costs, pooled

_COUNTED = ("flops", "memory", "parameters")

Statistic = Callable[[Row, Floats], Floats]  # of a row and its blocks' weights: [replicate, block] -> [replicate]


@dataclass(frozen=True, eq=False)
class Quantity(NDArrayOperatorsMixin):
    """A value, and what it becomes without each block and each fit.

    Arithmetic and NumPy's ufuncs act on all three, so a comparison on the same episodes stays paired.
    """

    value: float
    without_block: Floats  # [block], or the value alone
    without_fit: Floats  # [fit], or the value alone

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Quantity":
        value, without_block, without_fit = (
            getattr(ufunc, method)(*(getattr(operand, part, operand) for operand in inputs), **options)
            for part in ("value", "without_block", "without_fit")
        )
        return Quantity(float(value), without_block, without_fit)

    @property
    def estimate(self) -> Estimate:
        """Each source of error has its own Student's interval, and those add in quadrature."""
        arms = [
            stdtrit(len(part) - 1, 1 - ALPHA / 2) * math.sqrt((len(part) - 1) * part.var())
            for part in (self.without_block, self.without_fit)
            if len(part) > 1
        ]
        return Estimate(self.value, math.hypot(*arms) if arms else None)


def estimate(value: Quantity | Estimate) -> Estimate:
    return value.estimate if isinstance(value, Quantity) else value


def shown(cell: Quantity | Estimate | str) -> str:
    return cell if isinstance(cell, str) else text.estimate(estimate(cell))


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
    total, count = math.fsum(values), len(values)
    return Quantity(total / count, np.array([total / count]), (total - np.array(values)) / (count - 1))


def resampled(row: Row, statistic: Statistic, by_block: bool = True) -> Quantity:
    whole, blocks = row.sizes[None], len(row.sizes)
    fits = sorted({record.header.fit_seed for record in row.records})
    fewer = [Row([record for record in row.records if record.header.fit_seed != fit]) for fit in fits]
    return Quantity(
        float(statistic(row, whole)[0]),
        statistic(row, whole * (1 - np.eye(blocks)) if by_block and blocks > 1 else whole),
        np.concatenate([statistic(part, whole) for part in (fewer if len(fits) > 1 else [row])]),
    )


def block_scores(row: Row, metric: str, **conditions: Collection[float]) -> Floats:
    """[block], averaged over the conditions that have one of the given values, as in `snr_db=[0, 5]`."""
    chosen = [all(condition[key] in values for key, values in conditions.items()) for condition in row.first.conditions]
    means: Floats = row.blocks(metric)[0, chosen].mean(0)
    return means


def score(row: Row, metric: str, **conditions: Collection[float]) -> Quantity:
    """Of a metric that is a mean over episodes, and no ratio."""
    return resampled(row, lambda part, weights: weights @ block_scores(part, metric, **conditions) / weights.sum(1))


def by_snr(row: Row, metric: str) -> dict[float, Quantity]:
    return {c["snr_db"]: score(row, metric, snr_db=[c["snr_db"]]) for c in row.first.conditions}


def covariance(row: Row, first: str, second: str, **conditions: Collection[float]) -> Quantity:
    """Of two metrics' block means. It is their covariance over episodes, divided by the episodes in a block."""

    def statistic(part: Row, weights: Floats) -> Floats:
        a, b = (block_scores(part, metric, **conditions) for metric in (first, second))
        shares = weights / weights.sum(1, keepdims=True)
        return np.asarray(shares @ (a * b) - (shares @ a) * (shares @ b))

    return resampled(row, statistic)


def reported(row: Row, split: str, name: str) -> Quantity:
    """A figure of the algorithm's own report. That has no blocks, so the interval is over the fits alone."""
    return resampled(row, lambda part, _: pooled(part.records, lambda r: np.array([r.reports[split][name]])), False)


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
