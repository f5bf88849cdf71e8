"""Numbers and labels as every view writes them."""

import math
from collections.abc import Mapping

from beambench.records import Expense, Header, Record
from beambench.settings import to_text
from beambench.statistics import Estimate


def estimate(measured: Estimate) -> str:
    """`value ± interval`, to two digits of the interval and at most four of the value."""
    value, ci95 = measured
    size = max(abs(value), ci95 or 0)
    if 0 < size < 1e-3:
        return f"{value:.2e} ± {ci95:.1e}" if ci95 else f"{value:.2e}"
    decimals = max(0, 3 - math.floor(math.log10(size or 1)))
    if not ci95 or ci95 < 0.5 * 10**-decimals:
        return number(value)
    decimals = max(0, min(decimals, 1 - math.floor(math.log10(ci95))))
    return f"{value:,.{decimals}f} ± {ci95:,.{decimals}f}"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def expense(cost: Expense | None) -> str:
    return "n/a" if cost is None or cost.median is None else estimate(Estimate(cost.median, cost.ci95))


def heading(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def assignments(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={to_text(value)}" for key, value in values.items())


def setting(record: Record) -> str:
    return f"{record.header.task.name}, {assignments(record.header.task.changed)}"


def arguments(header: Header) -> list[str]:
    """The settings that put a run on this header's board."""
    groups = {"dataset": header.dataset, "task": header.task}
    return [f"dataset={header.dataset.name}"] + [
        f"{group}.{key}={to_text(value)}" for group, choice in groups.items() for key, value in choice.changed.items()
    ]


def report_columns(record: Record) -> dict[str, list[str]]:
    """The algorithm's own figures, with a column for each split."""
    names = list(dict.fromkeys(name for report in record.reports.values() for name in report))
    return {"own report": names} | {
        split: [number(report[name]) if name in report else "n/a" for name in names]
        for split, report in record.reports.items()
    }
