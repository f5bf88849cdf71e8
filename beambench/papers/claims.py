"""A paper's claim, and the one rule that judges them all."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from beambench.papers.quantities import Quantity, estimate, shown
from beambench.report.tables import Column, Table
from beambench.statistics import Estimate

HOLDS, FAILS, UNTESTED = "holds", "does not hold", "cannot be tested here"


class Claim(NamedTuple):
    """It says that `ours` lies between `low` and `high`."""

    statement: str
    paper: str  # its value
    ours: Quantity | Estimate | str  # or why there is none
    low: float = -math.inf
    high: float = math.inf

    @property
    def verdict(self) -> str:
        value, ci95 = (0, None) if isinstance(self.ours, str) else estimate(self.ours)
        if ci95 is None:
            return UNTESTED
        if self.low < value - ci95 and value + ci95 < self.high:
            return HOLDS
        return FAILS if value + ci95 <= self.low or self.high <= value - ci95 else UNTESTED

    @property
    def bounds(self) -> str:
        sides = (("over", self.low), ("under", self.high))
        return " and ".join(f"{side} {bound:,g}" for side, bound in sides if math.isfinite(bound))


def table(claims: Sequence[Claim]) -> Table:
    counts = Counter(claim.verdict for claim in claims)
    columns = [
        Column("#", [str(number) for number in range(1, len(claims) + 1)]),
        Column("claim", [claim.statement for claim in claims], left=True),
        Column("the paper", [claim.paper for claim in claims]),
        Column("ours", [shown(claim.ours) for claim in claims]),
        Column("holds if", [claim.bounds for claim in claims]),
        Column("verdict", [claim.verdict for claim in claims], left=True),
    ]
    rule = (
        "A claim holds if the whole 95 % interval meets its condition, and does not hold if none of it does. "
        "If the interval spans the limit, these runs cannot test it. No interval is corrected for the number of claims."
    )
    tally = f"{counts[HOLDS]} hold, {counts[FAILS]} do not hold, and {counts[UNTESTED]} cannot be tested here."
    return Table("Claims", columns, [rule, f"Of these {len(claims)}, {tally}"])
