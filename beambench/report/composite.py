"""The composite score J: a weighted sum of scores and costs, each scaled to run from 0 to 1 on the board."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from beambench.common.errors import BeambenchError, unknown
from beambench.results.board import Board
from beambench.results.row import Row, comparable_costs, means

Weights = Mapping[str, float]


def parse_weights(text: str, boards: Sequence[Board]) -> Weights:
    """From `name=weight,...`, checked against what the boards hold."""
    declared = {name: kind for board in boards for name, kind in (board.scores | board.costs).items()}
    weights = {}
    for term in text.split(","):
        name, _, number = (part.strip() for part in term.rpartition("="))
        try:
            weights[name] = float(number)
        except ValueError:
            weights[name] = math.nan
        if not (name and 0 <= weights[name] < math.inf):
            raise BeambenchError(
                f"Cannot read the weight '{term}'. Write METRIC=WEIGHT,... with no negative weight: "
                "a metric of which less is better is subtracted."
            )
        if name not in declared:
            raise unknown("metric", name, [known for known, kind in declared.items() if kind.better])
        if declared[name].better is None:
            raise BeambenchError(f"The metric '{name}' ranks nothing, so J cannot use it. Leave it out.")
    if not any(weights.values()):
        raise BeambenchError("Every weight is 0. Give at least one metric a positive weight.")
    return {name: weight for name, weight in weights.items() if weight}


def missing(board: Board, weights: Weights) -> list[str]:
    """The weighted metrics that no row has."""
    return [name for name in weights if name not in board.scores | board.costs]


def signs(board: Board, weights: Weights) -> dict[str, int]:
    declared = board.scores | board.costs
    return {name: 1 if declared[name].better == "higher" else -1 for name in weights}


def composite(board: Board, weights: Weights) -> dict[Row, float]:
    """J of the rows that have every weighted metric. They alone set the scales."""
    terms = {name: _term(board, name) for name in weights}
    rows = [row for row in board.rows if all(row in term for term in terms.values())]
    if not rows:
        return {}
    total = np.zeros(len(rows))
    for name, sign in signs(board, weights).items():
        values = np.array([terms[name][row] for row in rows])
        if name in board.costs and values.min() > 0:  # costs span decades
            values = np.log(values)
        if not np.isclose(values.min(), values.max(), atol=0):
            total += sign * weights[name] * (values - values.min()) / np.ptp(values)
    return dict(zip(rows, total.tolist(), strict=True))


def _term(board: Board, name: str) -> dict[Row, float]:
    if rows := [row for row in board.rows if name in row.scores]:
        return dict(zip(rows, means(rows, name).values.tolist(), strict=True))
    return {row: cost.median or 0.0 for row, cost in comparable_costs(board.rows, name)[1].items()}
