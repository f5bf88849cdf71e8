"""What each table holds, whether markdown, LaTeX or the terminal lays it out."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beambench.common.digests import is_digest
from beambench.common.settings import to_text
from beambench.report import text
from beambench.report.cells import Cell, Digits, Link, number, rounded
from beambench.results import composite
from beambench.results.board import Board
from beambench.results.overall import Overall
from beambench.results.ranking import Ranking
from beambench.results.record import CostRecord, MetricRecord, Record
from beambench.results.row import Row, grouped, limited, means

_WIDEST = 7  # columns of figures; more go into further tables
_MIXED_SEEDS = "The rows ran on different seeds. Means use all of a row's; order and ties use those in common, if any."


class Column(NamedTuple):
    name: Cell
    cells: Sequence[Cell]
    left: bool = False
    kind: MetricRecord | CostRecord | None = None  # of the metric that `name` is


class Table(NamedTuple):
    title: str
    columns: list[Column]
    notes: Sequence[str] = ()


def standings(board: Board, metrics: Sequence[str], weights: composite.Weights | None = None) -> Table:
    """The board's ranking, with a column for each of `metrics`, which start with the headline."""
    rows = board.rows
    columns, notes = _ranked(board.ranking)
    columns += [_score(board, name) for name in metrics[1:]]
    if any(row.header.hardware != "digital" for row in rows):
        columns.insert(2, Column("hardware", [row.header.hardware.replace("_", " ") for row in rows], left=True))
    notes += _left_out(board)
    if absent := [name for name in weights or () if name not in board.scores | board.costs]:
        notes.append(f"There is no J, since no row has {' or '.join(absent)}.")
    elif weights:
        values, signs = composite.composite(board, weights), composite.signs(board, weights)
        columns.append(Column("J", [Digits(f"{values[row]:.3f}") if row in values else None for row in rows]))
        terms = " ".join(f"{'+' if signs[name] > 0 else '-'} {weight:g}·{name}" for name, weight in weights.items())
        notes.append(f"J = {terms.removeprefix('+ ')}, each scaled to run from 0 to 1 on this board.")
    if any(row.seeds != {0} for row in rows):
        columns.append(Column("seeds", [text.ranges(sorted(row.seeds)) for row in rows]))
    if any(spreads := [row.fit_spread for row in rows]):
        columns.append(Column("fits", [f"{s[0]} (s.d. {s[1]:.2g})" if s else Digits("1") for s in spreads]))
        notes.append("Fits are averaged. Their headlines' standard deviation (s.d.) is not part of the interval.")
    return Table("Ranking", columns, notes)


def overall(ranked: Overall, names: dict[Board, str]) -> Table:
    """An overall ranking, with each board's headline beside it. Its title gives the settings that the boards share."""
    columns, notes = _ranked(ranked.ranking) if ranked.ranking else ([], [])
    if ranked.ranking and len(ranked.boards) > 1:
        for board, rows in zip(ranked.boards, zip(*ranked.ranking.entries, strict=True), strict=True):
            figures = map(rounded, means(rows, board.headline).estimates())
            values = [Digits(figure.value) if isinstance(figure, Digits) else figure for figure in figures]
            columns.append(Column(Link(names[board], board.id), values))
    for lacked, labels in grouped(ranked.absent, lambda label: tuple(ranked.absent[label])).items():
        notes.append(f"Not ranked, since not run on {' or '.join(names[b] for b in lacked)}: {', '.join(labels)}.")
    title = ranked.hardware.replace("_", " ").capitalize()
    if ranked.benchmark:
        title += f", {ranked.benchmark.name} (version {ranked.benchmark.version})"
    elif len(ranked.boards) > 1:
        title += f", over {len(ranked.boards)} datasets"
    first = ranked.boards[0]
    varied = {key.removeprefix("task.") for board in ranked.boards for key in board.differences(first)}
    return Table(text.listed(title, text.setting(first, but={*text.ARRAYS, *varied})), columns, notes)


def details(board: Board) -> Iterator[Table]:
    """The headline under each condition, the scores that the ranking lacks, and the costs on each machine."""
    if len(board.conditions) > 1:
        yield from _by_condition(board)
    yield from _split("Other scores", board.rows, [_score(board, n) for n in board.scores if n not in board.leading])
    machines = {machine for row in board.rows for machine in row.costs}
    for machine in sorted(machines, key=lambda machine: str(machine or "")):
        rows = [row for row in board.rows if machine in row.costs]
        kinds = {name: cost for row in rows for name, cost in row.costs[machine].items()}
        columns = [Column(name, [row.costs[machine].get(name) for row in rows], kind=kinds[name]) for name in kinds]
        yield from _split(f"Cost on {machine or 'any machine'}", rows, columns)


def _by_condition(board: Board) -> Iterator[Table]:
    keys, headline = board.varying, board.headline
    beside = [follower for key in keys for follower in board.followers(key)]
    estimates = [row.estimates(headline) for row in board.rows]
    columns = []
    for values, cells in zip(board.conditions, zip(*estimates, strict=True), strict=True):
        name = text.heading(*(" / ".join(to_text(values[key]) for key in part) for part in (keys, beside)))
        columns.append(Column(Digits(name) if len(keys + beside) == 1 else name, cells))
    by, bracketed = (" / ".join(str(text.condition(board, key)) for key in part) for part in (keys, beside))
    title = f"{text.heading(headline, board.scores[headline].unit)} by {by}"
    return _split(f"{title}, with {bracketed} in brackets" if beside else title, board.rows, columns)


def fits(board: Board) -> Iterator[Table]:
    """Tuned settings, and the algorithms' own reports. Neither is pooled."""
    if tuned := [row for row in board.rows if row.first.tuned]:
        chosen = Column("settings", [text.assignments(row.first.tuned) for row in tuned], left=True)
        yield Table("Tuned on the validation episodes", [_names(tuned), chosen])
    for row in board.rows:
        if (record := row.first).reports:
            seeds = f"seed {record.header.seed}, fit seed {record.header.fit_seed}"
            seeds += "".join(f", {n:,} {split} episodes" for split, n in (record.report_episodes or {}).items())
            yield Table(f"Own report of {row.label} ({seeds})", own_report(record))


def own_report(record: Record) -> list[Column]:
    """The figures that an algorithm reported itself, with a column for each split."""
    names = list(dict.fromkeys(name for report in record.reports.values() for name in report))
    splits = [Column(split, [number(report.get(name)) for name in names]) for split, report in record.reports.items()]
    return [Column("own report", names, left=True), *splits]


def _ranked(ranking: Ranking) -> tuple[list[Column], list[str]]:
    rows, headline = [entry[0] for entry in ranking.entries], ranking.headline
    columns = [
        Column("#", [number(place + 1) for place in range(len(rows))]),
        _names(rows),
        Column(headline, ranking.estimates, kind=rows[0].scores[headline]),
        Column("tied with", [text.ranges((tied.nonzero()[0] + 1).tolist()) for tied in ranking.tied], left=True),
    ]
    return columns, [_MIXED_SEEDS] if ranking.mixed_seeds else []


def _names(rows: Sequence[Row]) -> Column:
    return Column("algorithm", [row.label for row in rows], left=True)


def _score(board: Board, name: str) -> Column:
    rows = [row for row in board.rows if name in row.scores]
    cells = dict(zip(rows, limited(name, means(rows, name)), strict=True))
    return Column(name, [cells.get(row) for row in board.rows], kind=board.scores[name])


def _split(title: str, rows: Sequence[Row], columns: list[Column]) -> Iterator[Table]:
    parts = math.ceil(len(columns) / _WIDEST)
    for part in range(parts):
        chosen = columns[part * len(columns) // parts : (part + 1) * len(columns) // parts]
        yield Table(f"{title}, continued" if part else title, [_names(rows), *chosen])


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
