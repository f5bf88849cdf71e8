"""A paper's claim, and the one rule that judges them all."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from beambench.common.statistics import Estimate
from beambench.papers.quantities import Quantity, estimate, shown
from beambench.report.tables import Column, Table

AGREES = "agrees"
OTHER_SIZE = "same direction, other size"
OPPOSITE = "opposite"
INCONCLUSIVE = "inconclusive"
NOT_TESTABLE = "not testable here"

RULE = (
    "Agrees: our 95 % interval meets what the paper states, and rules out that there is no effect. "
    "Same direction, other size: it shows the effect, but not at the paper's size. "
    "Opposite: all of it lies on the other side of no effect. "
    "Inconclusive: it allows for no effect. "
    "Not testable here: the claim needs what we lack, or no method or reference row meets it on this board.",
    "For a bound, such as 'at most 1.2', twice the bound stands for no effect, and a miss is opposite if our value "
    "passes that. No interval is corrected for the number of claims.",
)


class Stated(NamedTuple):
    """The paper puts a number between `low` and `high`. Between `floor` and `ceiling` it has the paper's direction."""

    low: float
    high: float
    floor: float = -math.inf
    ceiling: float = math.inf
    is_bound: bool = False

    def meets(self, ours: Estimate) -> bool:
        low, high = ours.interval
        return low <= self.high and self.low <= high

    def is_within_reach(self, best: Estimate) -> bool:
        """Whether that meets it, or passes it on the side away from no effect."""
        low, high = best.interval
        return (self.floor == -math.inf or self.low <= high) and (self.ceiling == math.inf or low <= self.high)


def size(value: float, to: float | None = None, *, none: float = 0) -> Stated:
    """An effect of that size or range, to the digits given. `none` is no effect: 0 for a lead, 1 for a factor."""
    last = value if to is None else to
    low, high = value - _rounding(value), last + _rounding(last)
    return Stated(low, high, floor=none) if value > none else Stated(low, high, ceiling=none)


def above(none: float = 0) -> Stated:
    """An order without a size."""
    return Stated(none, math.inf, floor=none)


def below(none: float = 0) -> Stated:
    return Stated(-math.inf, none, ceiling=none)


def at_most(bound: float) -> Stated:
    """A positive bound on a loss or an excess, which is ideally 0."""
    return Stated(-math.inf, bound, ceiling=2 * bound, is_bound=True)


def within(bound: float) -> Stated:
    """A bound on a difference of either sign."""
    return Stated(-bound, bound, -2 * bound, 2 * bound, is_bound=True)


def _rounding(value: float) -> float:
    return 0.5 * 10.0 ** int(Decimal(f"{value:g}").as_tuple().exponent)


class Claim(NamedTuple):
    statement: str
    paper: str  # what it states, as the page shows it
    ours: Quantity | Estimate | str  # or why there is none
    stated: Stated = above()
    references: Sequence[Quantity | Estimate] = ()  # the same figure for the reference rows and the other methods

    @property
    def verdict(self) -> str:
        if isinstance(self.ours, str) or math.isnan((ours := estimate(self.ours)).value):
            return NOT_TESTABLE
        if ours.ci95 is None:
            return INCONCLUSIVE
        stated, (low, high) = self.stated, ours.interval
        if self.references and not any(map(stated.is_within_reach, [ours, *map(estimate, self.references)])):
            return NOT_TESTABLE
        has_effect = stated.floor < low and high < stated.ceiling
        if has_effect:
            return AGREES if stated.meets(ours) else OTHER_SIZE
        if stated.is_bound and not stated.meets(ours):
            return OTHER_SIZE if stated.floor < ours.value < stated.ceiling else OPPOSITE
        return OPPOSITE if high < stated.floor or stated.ceiling < low else INCONCLUSIVE

    @property
    def finding(self) -> str:
        """The verdict. An interval that leaves the direction open may still rule out the paper's size."""
        if self.verdict == INCONCLUSIVE and not isinstance(self.ours, str):
            ours = estimate(self.ours)
            if ours.ci95 is not None and not self.stated.meets(ours):
                return f"{INCONCLUSIVE} in direction; not the paper's size"
        return self.verdict


def table(claims: Sequence[Claim]) -> Table:
    columns = [
        Column("#", [str(number) for number in range(1, len(claims) + 1)]),
        Column("claim", [claim.statement for claim in claims], left=True),
        Column("the paper", [claim.paper for claim in claims]),
        Column("ours", [shown(claim.ours) for claim in claims]),
        Column("verdict", [claim.finding for claim in claims], left=True),
    ]
    return Table("Claims", columns, list(RULE))
