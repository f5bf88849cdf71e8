"""Groups records into boards, and finds the settings that set two boards apart."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from beambench.common.digests import digest
from beambench.common.settings import to_text
from beambench.results.ranking import Ranking
from beambench.results.record import Record
from beambench.results.row import Row, grouped


class Board:
    """The rows that may be compared, best first: they have one task, with the same settings, and one dataset."""

    def __init__(self, rows: Iterable[Row], misfits: list[Record], remeasure: dict[str, set[str]]) -> None:
        self.misfits = misfits  # left out: they name this board, but have other channels, conditions or blocks
        self.remeasure = remeasure  # by metric, the algorithms whose values another version gave, and are left out
        self.ranking = Ranking([(row,) for row in rows])
        self.rows = [row for (row,) in self.ranking.entries]
        self.header = header = self.rows[0].header
        self.id, self.headline = header.board, self.ranking.headline

        records = [record for row in self.rows for record in row.records]
        self.conditions = records[0].conditions
        self.labels = {key: label for record in records for key, label in (record.labels or {}).items()}
        # Every metric that any row has, for its unit and direction.
        self.scores = {name: score for row in self.rows for name, score in row.scores.items()}
        self.costs = {name: cost for record in records for name, cost in record.costs.items()}
        self.traces = list(dict.fromkeys(name for record in records for name in record.traces))
        beside = [name for name, score in self.scores.items() if score.summary and name != self.headline]
        self.leading = [self.headline, *beside]  # the scores that its ranking shows

        data = {f"dataset.{key}": value for key, value in (header.dataset.settings | header.dataset.identity).items()}
        task = {f"task.{key}": value for key, value in header.task.settings.items()}
        self.settings = {"dataset": header.dataset.title, **data, **task, "task.version": header.task_version}

    @property
    def varying(self) -> list[str]:
        """The keys that tell the conditions apart, or else the first. A key that follows earlier ones is left out."""
        keys: list[str] = []
        for key in self.conditions[0]:
            if self._distinct(*keys, key) > self._distinct(*keys):
                keys.append(key)
        return keys or list(self.conditions[0])[:1]

    def followers(self, key: str) -> list[str]:
        """The other keys that vary with this one, as the Doppler shift does with the speed."""
        others = (other for other in self.conditions[0] if other != key and self._distinct(other) > 1)
        return [other for other in others if self._distinct(key, other) == self._distinct(key)]

    def _distinct(self, *keys: str) -> int:
        return len({tuple(condition[key] for key in keys) for condition in self.conditions})

    def differences(self, other: "Board") -> list[str]:
        """The settings that keep two boards of one task apart. Two datasets differ in their names alone."""
        ours, theirs = self.header, other.header
        task = _unequal("task", *(h.task.changed | {"version": h.task_version} for h in (ours, theirs)))
        dataset = _unequal("dataset", ours.dataset.identity, theirs.dataset.identity)
        if dataset and ours.dataset.title != theirs.dataset.title:
            return ["dataset", *task]
        return dataset + task

    def nearest(self, others: Iterable["Board"]) -> "Board | None":
        """The most alike of this task's other boards: on the same dataset, if there is one."""

        def distance(other: Board) -> tuple[bool, int, int]:
            differences = self.differences(other)
            return "dataset" in differences, len(differences), -len(other.rows)

        task = self.header.task.name
        return min((b for b in others if b.header.task.name == task and b.id != self.id), key=distance, default=None)


def boards(records: Iterable[Record]) -> list[Board]:
    """The records' boards, by task, dataset and settings. Of two records with the same key, the later stands."""
    keyed = sorted(((record.header.key, record) for record in records), key=lambda pair: (pair[1].created, pair[0]))
    latest = sorted(dict(keyed).values(), key=lambda record: record.created)
    return sorted(map(_board, grouped(latest, lambda record: record.header.board).values()), key=_order)


def largest(candidates: Sequence[Board]) -> Board:
    """The board with the most rows, and then with the most episodes."""
    return max(candidates, key=lambda board: (len(board.rows), board.rows[0].sizes.sum()))


def plainest(candidates: Sequence[Board]) -> Board:
    """The largest of the boards whose task has the fewest changed settings."""
    fewest = min(len(board.header.task.changed) for board in candidates)
    return largest([board for board in candidates if len(board.header.task.changed) == fewest])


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
    return Board(rows, [*itertools.chain(*others), *misfits], dict(remeasure))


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
