"""Means and medians with their 95 % intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, stdtrit


class Estimate(NamedTuple):
    value: float
    ci95: float | None  # half the interval's width; None where there are too few values for one


def block_mean(means: ArrayLike, sizes: ArrayLike, denominators: ArrayLike = 1.0) -> Estimate:
    """The mean over episodes, with Student's interval from the means of independent blocks.

    With `denominators` it is the ratio of two such means, and the interval is the delta method's.
    """
    weights = np.asarray(sizes) / np.sum(sizes)
    top, bottom = weights * np.asarray(means), weights * np.asarray(denominators)
    value, blocks = float(top.sum() / bottom.sum()), len(weights)
    if blocks < 2:
        return Estimate(value, None)
    variance = np.sum((top - value * bottom) ** 2) * blocks / (blocks - 1) / bottom.sum() ** 2
    return Estimate(value, float(stdtrit(blocks - 1, 0.975) * np.sqrt(variance)))


def median(samples: Sequence[float]) -> Estimate:
    """The median, with the longer arm of its distribution-free interval. That needs six samples."""
    ordered = np.sort(samples)
    value = float(np.median(ordered))
    rank = int(np.sum(bdtr(np.arange(len(ordered)), len(ordered), 0.5) <= 0.025))
    if rank == 0:
        return Estimate(value, None)
    return Estimate(value, float(max(value - ordered[rank - 1], ordered[-rank] - value)))
