"""The composite score J: a weighted sum of scores and costs, each scaled to run from 0 to 1 on the board."""

from collections.abc import Mapping

import numpy as np

from beambench.results.board import Board
from beambench.results.row import Row, comparable_costs, means

Weights = Mapping[str, float]


def signs(board: Board, weights: Weights) -> dict[str, int]:
    declared = board.scores | board.costs
    return {name: 1 if declared[name].better == "higher" else -1 for name in weights}


def composite(board: Board, weights: Weights) -> dict[Row, float]:
    """J = Σ ± weight · (value - least) / (greatest - least), with the logarithms of costs as their values.

    Only the rows that have every weighted metric get a J, and they alone set the least and the greatest.
    """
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
