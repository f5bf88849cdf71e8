"""What a table's cell may hold, and how its numbers are rounded. Each view then writes the digits in its own way."""

import math
from collections.abc import Callable
from typing import NamedTuple

from beambench.common.statistics import Estimate
from beambench.results.record import CostRecord


class Digits(NamedTuple):
    """A rounded number, with the half-width or the two ends of its interval. Each is a numeral, such as `4.02e-05`."""

    value: str
    ci95: str = ""
    ends: tuple[str, str] | None = None

    def write(self, numeral: Callable[[str], str] = str, plus_minus: str = " ± ", around: str = "{}") -> str:
        """As `value ± ci95`, or `value (low to high)`. `around` is a template for each run of mathematics."""
        if self.ends:
            value, low, high = (around.format(numeral(part)) for part in (self.value, *self.ends))
            return f"{value} ({low} to {high})"
        return around.format(plus_minus.join(numeral(part) for part in (self.value, self.ci95) if part))


class Link(NamedTuple):
    """A board's name, which a page links to the board."""

    name: str
    board: str  # its id


Cell = str | Link | Digits | Estimate | CostRecord | None  # text is never read as a number; None is n/a


def plain(cell: Cell) -> str:
    """A cell as plain text: `Estimate(11.1534, 0.1312)` gives `11.15 ± 0.13`."""
    content = rounded(cell)
    return content if isinstance(content, str) else content.write()


def rounded(cell: Cell) -> Digits | str:
    """The digits that a cell shows, or its text."""
    if isinstance(cell, CostRecord):
        if cell.median is None:
            return "n/a"
        if cell.ci95 and cell.ci95 > cell.median:  # a few slow calls must not round the median away
            return Digits(_numeral(float(f"{cell.median:.2g}")), _numeral(float(f"{cell.ci95:.2g}")))
        return _estimate(Estimate(cell.median, cell.ci95))
    if isinstance(cell, Estimate):
        return _estimate(cell)
    if isinstance(cell, Link):
        return cell.name
    return "n/a" if cell is None else cell


def number(value: float | None) -> Digits | None:
    """A number without an interval, to four digits."""
    return None if value is None else Digits(_numeral(value))


def _numeral(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _estimate(measured: Estimate) -> Digits | str:
    """To two digits of the interval and at most four of the value. One that is cut at a limit shows its ends."""
    value, ci95 = measured
    size = max(abs(value), ci95 or 0)
    if not math.isfinite(size):
        return "n/a"
    low, high = measured.interval
    is_cut = (low, high) != Estimate(value, ci95).interval
    if 0 < size < 1e-3:
        if is_cut:
            return Digits(f"{value:.2e}", ends=("0", f"{high:.2e}"))
        return Digits(f"{value:.2e}", f"{ci95:.1e}" if ci95 else "")
    decimals = max(0, 3 - math.floor(math.log10(size or 1)))
    if not ci95 or ci95 < 0.5 * 10**-decimals:
        return Digits(_numeral(value))
    style = f",.{max(0, min(decimals, 1 - math.floor(math.log10(ci95))))}f"
    if is_cut:
        return Digits(format(value, style), ends=(format(low, style), format(high, style)))
    return Digits(format(value, style), format(ci95, style))
