"""Means and medians with their 95 % intervals, and tests of their differences. Boards and papers both use these."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, stdtrit

ALPHA = 0.05
_RESOLUTION = 1e-5  # relative differences below this may be single precision's rounding

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    value: float
    ci95: float | None  # half the interval's width; None where there are too few values for one

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - (self.ci95 or 0), self.value + (self.ci95 or 0)


class NonNegative(Estimate):
    """Its interval ends at 0 and at `most`, which takes nothing from its coverage."""

    most: ClassVar[float] = math.inf

    @property
    def interval(self) -> tuple[float, float]:
        low, high = super().interval
        return max(low, 0), min(high, self.most)


class Share(NonNegative):
    most = 100  # %


class Fraction(NonNegative):
    most = 1


class Means(NamedTuple):
    """Means over the same blocks of episodes. A mean's variance is the sum of its squared residuals."""

    values: Floats  # [mean]
    residuals: Floats  # [mean, block]
    degrees: int  # of freedom

    def estimates(self) -> list[Estimate]:
        """With Student's intervals."""
        widths = stdtrit(self.degrees, 1 - ALPHA / 2) * np.sqrt((self.residuals**2).sum(1))
        pairs = zip(self.values.tolist(), widths.tolist(), strict=True)
        return [Estimate(value, width if self.degrees else None) for value, width in pairs]


def block_means(means: Floats, sizes: Floats, denominators: Floats | float = 1.0) -> Means:
    """Means over episodes, from the means x [mean, block] of B independent blocks of n = `sizes` [block] episodes.

    With `denominators` d [mean, block], each value is the ratio v = Σ n·x / Σ n·d. A block's residual is
    n·(x - v·d) / Σ n·d · √(B / (B - 1)). That is the delta method, and for plain means of equal blocks it gives
    Student's interval: the blocks [[1, 2, 3]] give 2 ± 2.48.
    """
    top, bottom = sizes * means, sizes * denominators
    total, blocks = bottom.sum(-1, keepdims=True), len(sizes)
    values = top.sum(1, keepdims=True) / total
    return Means(values[:, 0], (top - values * bottom) / total * _bessel(blocks), blocks - 1)


def apply(function: Callable[..., Floats], *operands: Means) -> Means:
    """An elementwise function of means over the same blocks, such as their difference, which is then paired.

    A block's residual is how far the result moves when every operand loses that block, as in the jackknife.
    """
    degrees = max(operand.degrees for operand in operands)
    step = _bessel(degrees + 1)
    moved = function(*(operand.values[:, None] - step * operand.residuals for operand in operands))
    residuals = (moved.mean(1, keepdims=True) - moved) / step
    return Means(function(*(operand.values for operand in operands)), residuals, degrees)


def _bessel(count: int) -> float:
    return math.sqrt(count / max(count - 1, 1))


def average(parts: Sequence[Means]) -> Means:
    """The parts' average. They may share random numbers, so residuals are added block by block."""
    residuals = np.zeros((len(parts[0].values), max(part.residuals.shape[1] for part in parts)))
    for part in parts:
        residuals[:, : part.residuals.shape[1]] += part.residuals / len(parts)
    return Means(np.mean([part.values for part in parts], 0), residuals, min(part.degrees for part in parts))


def differ_paired(first: Means, second: Means, tests: int) -> NDArray[np.bool_]:
    """Paired t-tests of every first mean with every second, Bonferroni-corrected for `tests`: [first, second]."""
    a, b = first.residuals, second.residuals
    variance = (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T
    margin = stdtrit(first.degrees, 1 - ALPHA / 2 / tests) * np.sqrt(variance.clip(0))  # NaN for one block
    rounding = _RESOLUTION * np.maximum.outer(abs(first.values), abs(second.values))
    return np.asarray(abs(first.values[:, None] - second.values) > np.maximum(margin, rounding))


def differ_unpaired(first: Sequence[Floats], second: Sequence[Floats]) -> NDArray[np.bool_]:
    """Welch's tests, uncorrected: [first, second]. Each side is means, their variances, and degrees of freedom."""
    (a, a_variance, a_degrees), (b, b_variance, b_degrees) = first, second
    variance = np.add.outer(a_variance, b_variance)
    spread = np.add.outer(a_variance**2 / a_degrees, b_variance**2 / b_degrees)
    margin, varies = np.zeros_like(variance), spread > 0
    margin[varies] = stdtrit(variance[varies] ** 2 / spread[varies], 1 - ALPHA / 2) * np.sqrt(variance[varies])
    return np.asarray(abs(a[:, None] - b) > margin)


def median(samples: Sequence[float]) -> Estimate:
    """The median, ± its distance to the farther end of the sign test's 95 % interval. That needs six samples."""
    ordered = np.sort(samples)
    value = float(np.median(ordered))
    rank = int(np.sum(bdtr(np.arange(len(ordered)), len(ordered), 0.5) <= 0.025))
    if rank == 0:
        return Estimate(value, None)
    return Estimate(value, float(max(value - ordered[rank - 1], ordered[-rank] - value)))
