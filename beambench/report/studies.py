"""Figures across boards that differ in one task setting: quality under CSI error, cost against size."""

from collections.abc import Iterator, Sequence
from functools import partial

from beambench.common.digests import digest
from beambench.common.settings import to_text
from beambench.common.statistics import Estimate
from beambench.report import charts, text
from beambench.report.charts import MAX_ROWS, Axis, Chart, Line
from beambench.results.board import Board, largest
from beambench.results.row import Row, comparable_costs, grouped

_NO_STUDY = ("episodes", "gain_episodes", "folds")  # they change the sample, not the problem


def of_boards(boards: Sequence[Board]) -> Iterator[Chart]:
    """The headline against each setting in which alone some boards differ, and their costs too if it is a size."""
    keys = dict.fromkeys(key for board in boards for key in board.header.task.settings if key not in _NO_STUDY)
    for key in keys:
        values = {b: value for b in boards if isinstance(value := b.header.task.settings.get(key), int | float)}
        for family, group in grouped(values, partial(_family, key=key)).items():
            steps = {value: largest(same) for value, same in sorted(grouped(group, values.__getitem__).items())}
            if len(steps) > 1:
                yield from _study(family, key, steps)


def _family(board: Board, key: str) -> str:
    """All that makes the board but `key`. RF chains may keep step with the users or streams, as they do if unset."""
    header = board.header
    free = (key, "episodes", "gain_episodes")
    rest = {name: value for name, value in header.task.changed.items() if name not in free}
    if key in ("users", "streams") and rest.get("rf_chains") == header.task.settings[key]:
        rest["rf_chains"] = key
    return digest([header.task.name, header.task_version, header.dataset.identity, board.headline, key, rest])


def _study(family: str, key: str, steps: dict[float, Board]) -> Iterator[Chart]:
    first = steps[min(steps)]
    x = {row: value for value, board in steps.items() for row in board.rows}
    term = text.condition(first, key)
    across = charts.setting_axis(term, {value: to_text(value) for value in steps}, 4 if key in text.SIZES else 30)
    varied = {name.removeprefix("task.") for board in steps.values() for name in board.differences(first)}
    subject = text.title(first, but=varied)

    def chart(metric: str, y: Axis, points: dict[Row, Estimate]) -> Iterator[Chart]:
        lines: list[Line] = [
            charts.with_errors(rows[0], [x[row] for row in rows], [points[row] for row in rows])
            for rows in grouped(points, lambda row: row.label).values()
            if len(rows) > 1
        ]
        if lines:
            name, title = charts.file_name(family, metric, key), f"{text.term(metric).name} against {term.noun}"
            title += charts.averaged(first) if metric == first.headline else ""
            yield Chart(name, first.header.task.name, title, subject, across, y, lines[:MAX_ROWS])

    yield from chart(first.headline, charts.score_axis(first, first.headline), {r: r.estimate(r.headline) for r in x})
    for name, kind in {name: cost for board in steps.values() for name, cost in board.costs.items()}.items():
        if kind.summary and key in text.SIZES:
            machine, costs = comparable_costs(x, name)
            y = Axis(str(text.term(name, kind.unit)) + (f"\non {machine}" if machine else ""), logarithmic=True)
            yield from chart(name, y, {row: Estimate(cost.median or 0, None) for row, cost in costs.items()})
