"""Groups records into boards, and says what sets two boards apart."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from beambench.digests import digest
from beambench.records import Expense, Header, Record, Score
from beambench.report import text
from beambench.report.ranking import Ranking
from beambench.report.rows import Row, grouped
from beambench.settings import to_text


@dataclass(frozen=True, eq=False)
class Board:
    """The rows that may be compared."""

    ranking: Ranking
    misfits: list[Record]  # left out: they name this board, but have other channels, conditions or blocks
    remeasure: dict[str, set[str]]  # by metric, the algorithms whose values are left out: another version gave them

    @cached_property
    def rows(self) -> list[Row]:
        """Best first."""
        return [row for (row,) in self.ranking.entries]

    @property
    def header(self) -> Header:
        return self.rows[0].header

    @cached_property
    def id(self) -> str:
        return self.header.board

    @property
    def headline(self) -> str:
        return self.ranking.headline

    @property
    def conditions(self) -> list[dict[str, float]]:
        return self.rows[0].records[0].conditions

    @cached_property
    def scores(self) -> dict[str, Score]:
        """What is declared of each score that any row has."""
        return {name: score for row in self.rows for name, score in row.scores.items()}

    @cached_property
    def costs(self) -> dict[str, Expense]:
        return {name: cost for row in self.rows for record in row.records for name, cost in record.costs.items()}

    @property
    def leading(self) -> list[str]:
        """The headline, and the scores that stand beside it."""
        return list(dict.fromkeys([self.headline, *(name for name, score in self.scores.items() if score.summary)]))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that makes the board, under the names that a user knows."""
        header = self.header
        data = {f"dataset.{key}": value for key, value in (header.dataset.settings | header.dataset.identity).items()}
        task = {f"task.{key}": value for key, value in header.task.settings.items()}
        return {"dataset": header.dataset.title, **data, **task, "task.version": header.task_version}

    def differences(self, other: "Board") -> list[str]:
        """The settings that keep two boards of one task apart. Two datasets differ in their names alone."""
        ours, theirs = self.header, other.header
        task = _unequal("task", *(h.task.changed | {"version": h.task_version} for h in (ours, theirs)))
        dataset = _unequal("dataset", ours.dataset.identity, theirs.dataset.identity)
        renamed = ours.dataset.identity != theirs.dataset.identity and ours.dataset.title != theirs.dataset.title
        return [*(["dataset"] if renamed else dataset), *task]

    def contrast(self, other: "Board") -> str:
        """As in `task.users is 2, not 4`."""
        return "; ".join(
            f"{key} is {to_text(self.settings.get(key))}, not {to_text(other.settings.get(key))}"
            for key in self.differences(other)
        )

    def nearest(self, others: Iterable["Board"]) -> "Board | None":
        """The most alike of this task's other boards: on the same dataset, if there is one."""

        def distance(other: Board) -> tuple[bool, int, int]:
            differences = self.differences(other)
            return "dataset" in differences, len(differences), -len(other.rows)

        task = self.header.task.name
        return min((b for b in others if b.header.task.name == task and b.id != self.id), key=distance, default=None)


def boards(records: Iterable[Record]) -> list[Board]:
    """Of two records with the same settings, the later stands."""
    keyed = sorted(((record.header.key, record) for record in records), key=lambda pair: (pair[1].created, pair[0]))
    latest = sorted(dict(keyed).values(), key=lambda record: record.created)
    return sorted(map(_board, grouped(latest, lambda record: record.header.board).values()), key=_order)


def largest(candidates: Sequence[Board]) -> Board:
    """The board with the most rows, and then with the most episodes."""
    return max(candidates, key=lambda board: (len(board.rows), board.rows[0].sizes.sum()))


def names(found: Sequence[Board]) -> dict[Board, str]:
    """Short names for boards of one task: the dataset, and what sets a board apart from the plainest on it."""
    named = {}
    for title, group in grouped(found, lambda board: board.header.dataset.title).items():
        main = largest(min(grouped(group, lambda board: len(board.header.task.changed)).items())[1])
        for board in group:
            apart = {key.partition(".")[2]: board.settings.get(key) for key in board.differences(main)}
            named[board] = text.heading(title, text.assignments(apart))
    return named


def _unequal(group: str, ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    return [f"{group}.{key}" for key in ours | theirs if ours.get(key) != theirs.get(key)]


def _board(records: list[Record]) -> Board:
    """`records` are oldest first. Wherever they disagree, the latest run's channels and versions stand."""
    layouts = grouped(reversed(records), lambda record: repr((record.conditions, record.block_sizes, record.headline)))
    usual, *others = sorted(layouts.values(), key=len, reverse=True)
    on_board, misfits = _by_channels(usual[::-1])
    metrics = {name: version for record in on_board for name, version in record.metric_versions.items()}
    current, remeasure = [], defaultdict(set)
    for record in on_board:
        outdated = {name for name, version in record.metric_versions.items() if version != metrics[name]}
        for name in outdated:
            remeasure[name].add(record.header.algo.label)
        if record.headline not in outdated:
            current.append(record.without(outdated) if outdated else record)
    groups = grouped(current, lambda record: digest(record.header.row)).values()
    labels = Counter(group[-1].header.algo.label for group in groups)
    rows = [_row(group, twin=labels[group[-1].header.algo.label] > 1) for group in groups]
    return Board(Ranking([(row,) for row in rows]), [*itertools.chain(*others), *misfits], dict(remeasure))


def _by_channels(records: list[Record]) -> tuple[list[Record], list[Record]]:
    """Those that met the latest channels, and the others. An edited dataset may give other ones under its name.

    An earlier version of the dataset stays if it is seen, on some seed, to give the same channels.
    """
    latest = {record.header.seed: record for record in records if record.has_dataset_of(records[-1])}
    alike = [record for record in records if record.header.seed in latest]
    alike = [record for record in alike if record.has_channels_of(latest[record.header.seed])]
    editions = {repr((record.versions["dataset"], record.opened)): record for record in alike}.values()
    candidates = [record for record in records if any(map(record.has_dataset_of, editions))]
    latest = {record.header.seed: record for record in candidates} | latest

    def fits(record: Record) -> bool:
        return any(map(record.has_dataset_of, editions)) and record.has_channels_of(latest[record.header.seed])

    split = grouped(records, fits)
    return split[True], split.get(False, [])


def _row(records: list[Record], twin: bool) -> Row:
    current = [record for record in records if record.has_code_of(records[-1])]
    return Row(current, len(records) - len(current), twin)


def _order(board: Board) -> tuple[str, str, list[tuple[float, str]], str]:
    values = board.header.task.settings.values()
    sortable = [(value, "") if isinstance(value, int | float) else (0, to_text(value)) for value in values]
    return board.header.task.name, board.header.dataset.title, sortable, board.id
