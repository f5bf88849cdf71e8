"""What the tables say, as plain text, whether markdown, LaTeX or the terminal lays them out."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beambench.digests import is_digest
from beambench.records import Expense, Score
from beambench.report import composite, text
from beambench.report.boards import Board
from beambench.report.overall import Overall
from beambench.report.ranking import Ranking
from beambench.report.rows import Row, grouped, limited, means
from beambench.settings import to_text

_WIDEST = 7  # columns of figures; more go into further tables


class Column(NamedTuple):
    name: str
    cells: list[str]
    left: bool = False
    kind: Score | Expense | None = None  # of the metric that `name` is
    board: Board | None = None  # that `name` stands for


class Table(NamedTuple):
    title: str
    columns: list[Column]
    notes: Sequence[str] = ()


def standings(board: Board, metrics: Sequence[str], weights: composite.Weights | None = None) -> Table:
    """The board's ranking. `metrics` start with the headline."""
    rows = board.rows
    place, names, headline, tied = _ranked(board.ranking)
    hardware = Column("hardware", [row.header.hardware.replace("_", " ") for row in rows], left=True)
    columns = [place, names, headline, tied, *(_score(board, name) for name in metrics[1:])]
    if set(hardware.cells) != {"digital"}:
        columns.insert(2, hardware)
    notes = [*_seed_notes(board.ranking), *_left_out(board)]
    if weights and (absent := composite.missing(board, weights)):
        notes.append(f"There is no J, since no row has {' or '.join(absent)}.")
    elif weights:
        values, signs = composite.composite(board, weights), composite.signs(board, weights)
        columns.append(Column("J", [f"{values[row]:.3f}" if row in values else "n/a" for row in rows]))
        terms = " ".join(f"{'+' if signs[name] > 0 else '-'} {weight:g}·{name}" for name, weight in weights.items())
        notes.append(f"J = {terms.removeprefix('+ ')}, each scaled to run from 0 to 1 on this board.")
    if any(row.seeds != {0} for row in rows):
        columns.append(Column("seeds", [text.ranges(sorted(row.seeds)) for row in rows]))
    if any(spreads := [row.fit_spread for row in rows]):
        columns.append(Column("fits", [f"{s[0]} (s.d. {s[1]:.2g})" if s else "1" for s in spreads]))
        notes.append("Fits are averaged. Their headlines' standard deviation (s.d.) is not part of the interval.")
    return Table("Ranking", columns, notes)


def overall(ranked: Overall, names: dict[Board, str]) -> Table:
    columns, notes = [], []
    if ranked.ranking:
        columns, notes = _ranked(ranked.ranking), list(_seed_notes(ranked.ranking))
        for board, rows in zip(ranked.boards, zip(*ranked.ranking.entries, strict=True), strict=True):
            values = [text.estimate(mean).partition(" ±")[0] for mean in means(rows, board.headline).estimates()]
            if len(ranked.boards) > 1:
                columns.append(Column(names[board], values, board=board))
    for lacked, labels in grouped(ranked.absent, lambda label: tuple(ranked.absent[label])).items():
        notes.append(
            f"Not ranked, since not run on {' or '.join(map(names.__getitem__, lacked))}: {', '.join(labels)}."
        )
    return Table(ranked.hardware.replace("_", " ").capitalize(), columns, notes)


def by_condition(board: Board) -> Iterator[Table]:
    conditions, headline = board.conditions, board.headline
    if len(conditions) > 1:
        keys = text.varying(conditions)
        beside = [follower for key in keys for follower in text.followers(conditions, key)]

        def joined(main: list[str], rest: list[str]) -> str:
            return text.heading(" / ".join(main), " / ".join(rest))

        names = [joined(*([to_text(values[key]) for key in part] for part in (keys, beside))) for values in conditions]
        cells = zip(*(map(text.estimate, row.estimates(headline)) for row in board.rows), strict=True)
        title = f"{text.heading(headline, board.scores[headline].unit)} by {joined(keys, beside)}"
        yield from _split(title, board.rows, list(map(Column, names, map(list, cells))))


def other_scores(board: Board) -> Iterator[Table]:
    return _split("Other scores", board.rows, [_score(board, n) for n in board.scores if n not in board.leading])


def costs(board: Board) -> Iterator[Table]:
    """A table for each machine: times from different ones are not comparable."""
    machines = {machine for row in board.rows for machine in row.costs}
    for machine in sorted(machines, key=lambda machine: str(machine or "")):
        rows = [row for row in board.rows if machine in row.costs]
        kinds = {name: cost for row in rows for name, cost in row.costs[machine].items()}
        columns = [
            Column(name, [text.expense(row.costs[machine].get(name)) for row in rows], kind=kind)
            for name, kind in kinds.items()
        ]
        yield from _split(f"Cost on {machine or 'any machine'}", rows, columns)


def fits(board: Board) -> Iterator[Table]:
    """Tuned settings, and the algorithms' own reports. Neither is pooled."""
    if tuned := [row for row in board.rows if row.first.tuned]:
        chosen = Column("settings", [text.assignments(row.first.tuned) for row in tuned], left=True)
        yield Table("Tuned on the validation episodes", [_names(tuned), chosen])
    for row in board.rows:
        if (record := row.first).reports:
            columns = [Column(*column, left=not i) for i, column in enumerate(text.report_columns(record).items())]
            seeds = f"seed {record.header.seed}, fit seed {record.header.fit_seed}"
            seeds += "".join(f", {n:,} {split} episodes" for split, n in (record.report_episodes or {}).items())
            yield Table(f"Own report of {row.label} ({seeds})", columns)


def _ranked(ranking: Ranking) -> list[Column]:
    rows, headline = [entry[0] for entry in ranking.entries], ranking.headline
    return [
        Column("#", [str(place + 1) for place in range(len(rows))]),
        _names(rows),
        Column(headline, list(map(text.estimate, ranking.estimates)), kind=rows[0].scores[headline]),
        Column("tied with", [text.ranges((tied.nonzero()[0] + 1).tolist()) for tied in ranking.tied], left=True),
    ]


def _names(rows: Sequence[Row]) -> Column:
    return Column("algorithm", [row.label for row in rows], left=True)


def _score(board: Board, name: str) -> Column:
    rows = [row for row in board.rows if name in row.scores]
    cells = dict(zip(rows, map(text.estimate, limited(name, means(rows, name))), strict=True))
    return Column(name, [cells.get(row, "n/a") for row in board.rows], kind=board.scores[name])


def _split(title: str, rows: Sequence[Row], columns: list[Column]) -> Iterator[Table]:
    parts = math.ceil(len(columns) / _WIDEST)
    for part in range(parts):
        chosen = columns[part * len(columns) // parts : (part + 1) * len(columns) // parts]
        yield Table(f"{title}, continued" if part else title, [_names(rows), *chosen])


def _seed_notes(ranking: Ranking) -> Iterator[str]:
    if ranking.mixed_seeds:
        yield "The rows ran on different seeds. Means use all of a row's; order and ties use those in common, if any."


def _left_out(board: Board) -> Iterator[str]:
    by_age = sorted(board.rows, key=lambda row: row.records[-1].created)
    latest = {name: row for row in by_age for name in row.versions}
    for row in board.rows:
        for name, version in row.versions.items():
            if version != latest[name].versions[name]:
                yield (
                    f"{row.label}: made with an earlier version of {name} than {latest[name].label}. "
                    "Run it again before you compare them."
                )
        if row.outdated:
            yield f"{row.label}: left out {text.plural(row.outdated, 'record')} made with an earlier version."
    for metric, labels in board.remeasure.items():
        yield f"{', '.join(sorted(labels))}: left out {metric}, measured by an earlier version of it. Run it again."
    for record in board.misfits:
        yield f"{record.header.algo.label}: left out a record with other channels, conditions or blocks. Run it again."
    raised = {name: row.versions[name] for name, row in sorted(latest.items()) if row.versions[name] != "1"}
    if declared := [f"{name} is at version {version}" for name, version in raised.items() if not is_digest(version)]:
        yield f"{', '.join(declared)}."
