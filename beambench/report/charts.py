"""What each figure of a board shows, as numbers and labels."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from beambench.common.digests import digest
from beambench.common.settings import to_text
from beambench.common.statistics import Estimate, Floats
from beambench.report import text
from beambench.results.board import Board
from beambench.results.record import Record
from beambench.results.row import Row, comparable_costs, grouped, pooled

MAX_ROWS = 20  # a figure of a larger board shows the best
_EXAMPLES = 4  # rows whose example traces can be told apart in one figure


class Axis(NamedTuple):
    label: str
    logarithmic: bool = False
    ticks: dict[float, str] | None = None


class Line(NamedTuple):
    row: Row
    x: ArrayLike
    y: ArrayLike
    error: ArrayLike | None = None  # [below or above, point]: the arms of the 95 % interval
    name: str = ""  # in the legend, if not the row's label


class Chart(NamedTuple):
    name: str  # fit for a file
    scope: str  # the board, or the task whose boards it spans
    title: str
    subject: str
    x: Axis
    y: Axis
    lines: list[Line]
    joined: bool = True  # whether a line's points are


def file_name(owner: str, *parts: str) -> str:
    """`owner` is a hash. A part that is not a plain word is hashed too, so that no name can steer a path."""
    return "-".join([owner, *(part if re.fullmatch(r"[a-z0-9_]{1,40}", part) else digest(part) for part in parts)])


def with_errors(row: Row, x: Sequence[float], estimates: Sequence[Estimate]) -> Line:
    y = [mean.value for mean in estimates]
    return Line(row, x, y, abs(np.array([mean.interval for mean in estimates]).T - y))


def score_axis(board: Board, metric: str) -> Axis:
    return Axis(str(text.term(metric, board.scores[metric].unit)), board.scores[metric].logarithmic)


def setting_axis(term: text.Term, ticks: dict[float, str], span: float = 30) -> Axis:
    """Logarithmic if the largest value is `span` times the smallest, and marked at the values if they leave room."""
    logarithmic = not term.unit.startswith("dB") and len(ticks) > 2 and 0 < span * min(ticks) <= max(ticks)
    places = np.log(sorted(ticks)) if logarithmic else np.array(sorted(ticks))
    roomy = (np.diff(places) >= np.ptp(places) / 12).all()
    return Axis(str(term), logarithmic, ticks if roomy else None)


def averaged(board: Board, but: str = "") -> str:
    """The end of a title, naming the conditions that its scores are averaged over."""
    keys = [text.condition(board, key).noun for key in board.varying if key != but]
    return f", averaged over {' and '.join(keys)}" if keys and len(board.conditions) > 1 else ""


def of_board(board: Board) -> Iterator[Chart]:
    """Every figure of a board's page."""
    if len(board.conditions) > 1:
        yield from (against(board, name, key) for name in board.leading for key in board.varying)
    yield _distribution(board)
    yield from (trace(board, name, few=True) for name in board.traces)
    for name, cost in board.costs.items():
        if cost.summary and len(comparable_costs(board.rows, name)[1]) > 1:
            yield quality_against(board, name)
    yield from _training(board)


def against(board: Board, metric: str, key: str) -> Chart:
    """A score against one of the conditions' keys, averaged over any other."""
    conditions = board.conditions
    groups = dict(sorted(grouped(range(len(conditions)), lambda index: conditions[index][key]).items()))
    keys = [key, *board.followers(key)]
    ticks = {x: "\n".join(to_text(conditions[group[0]][k]) for k in keys) for x, group in groups.items()}
    x = setting_axis(text.condition(board, key), ticks)
    if x.ticks:
        x = x._replace(label=", above ".join(str(text.condition(board, each)) for each in keys))
    rows = [row for row in board.rows if metric in row.scores][:MAX_ROWS]
    lines = [with_errors(row, list(groups), row.estimates(metric, groups.values())) for row in rows]
    title = f"{text.term(metric).name} against {text.condition(board, key).noun}" + averaged(board, but=key)
    return _chart(board, (metric, key), title, x, score_axis(board, metric), lines)


def trace(board: Board, name: str, few: bool = False) -> Chart:
    """Under the middle condition. With `few`, examples are of the best rows of each class of hardware."""
    by_row = {row: records for row in board.rows if (records := row.having(name))}
    kind = next(iter(by_row.values()))[0].traces[name]
    if kind.example:  # the same episode for all
        seeds = Counter(seed for records in by_row.values() for seed in {record.header.seed for record in records})
        seed = max(sorted(seeds), key=seeds.__getitem__)
        by_row = {row: own[:1] for row in by_row if (own := [r for r in by_row[row] if r.header.seed == seed])}
    rows = list(by_row)[:MAX_ROWS]
    if kind.example and few:
        leaders = [group[0] for group in grouped(by_row, lambda row: row.header.hardware).values()]
        rows = list(dict.fromkeys([*leaders, *rows]))[:_EXAMPLES]

    def values(record: Record) -> Floats:
        stored = record.traces[name]
        return np.interp(kind.x, stored.x, stored.y[len(stored.y) // 2], np.nan, np.nan)

    title = f"{text.term(name)}{' in one episode' if kind.example else ''}{_middle(board)}"
    lines = [Line(row, kind.x, pooled(by_row[row], values)) for row in rows]
    return _chart(board, (name,), title, Axis(kind.axis), Axis(str(text.term(name, kind.unit))), lines)


def quality_against(board: Board, cost: str) -> Chart:
    machine, costs = comparable_costs(board.rows, cost)
    lines = [with_errors(row, [costs[row].median or 0], [row.estimate(board.headline)]) for row in costs][:MAX_ROWS]
    term = text.term(cost, board.costs[cost].unit)
    x = Axis(f"{term} on {machine}" if machine else str(term), logarithmic=True)
    title = f"{text.term(board.headline).name} against {term.noun}" + averaged(board)
    return _chart(board, (board.headline, cost), title, x, score_axis(board, board.headline), lines)


def _distribution(board: Board) -> Chart:
    lines = [_cdf(row, board.headline, len(board.conditions) // 2) for row in board.rows[:MAX_ROWS]]
    title = f"{text.term(board.headline)} by episode{_middle(board)}"
    return _chart(board, (board.headline, "cdf"), title, score_axis(board, board.headline), Axis("CDF"), lines)


def _cdf(row: Row, metric: str, condition: int) -> Line:
    """Seeds are pooled as a mixture of their distributions."""
    if len(row.records) == 1:
        return Line(row, row.scores[metric].quantiles[condition], row.scores[metric].levels)
    x = np.unique([value for record in row.records for value in record.scores[metric].quantiles[condition]])
    y = pooled(row.records, lambda r: np.interp(x, r.scores[metric].quantiles[condition], r.scores[metric].levels))
    return Line(row, [x[0], *x], [0, *y])


def _training(board: Board) -> Iterator[Chart]:
    """A figure for each algorithm and quantity: two networks' losses are not one thing."""
    curves = [(row, name, curve) for row in board.rows for name, curve in row.first.curves.items() if curve]
    groups = grouped(curves, lambda item: (item[0].header.algo.name, item[1].rpartition("_")[2]))
    for (algorithm, quantity), group in groups.items():
        lines = [
            Line(row, range(1, len(curve) + 1), curve, name=f"{row.label}, {name.rpartition('_')[0]}".rstrip(", "))
            for row, name, curve in group
        ]
        axes = Axis("Epoch"), Axis(str(text.term(quantity)))
        yield _chart(board, ("training", algorithm, quantity), f"Training of {algorithm}", *axes, lines[:MAX_ROWS])


def _middle(board: Board) -> str:
    condition = board.conditions[len(board.conditions) // 2]
    return " at " + " and ".join(text.in_words(text.condition(board, key), condition[key]) for key in board.varying)


def _chart(board: Board, name: Sequence[str], title: str, x: Axis, y: Axis, lines: list[Line]) -> Chart:
    best = f", the best {MAX_ROWS} rows" if len(lines) == MAX_ROWS < len(board.rows) else ""
    return Chart(file_name(board.id, *name), board.id, title, text.title(board) + best, x, y, lines)
