"""Rankings across datasets: one for each task, array size and class of hardware."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beambench.digests import digest
from beambench.report import text
from beambench.report.boards import Board, largest
from beambench.report.ranking import Ranking
from beambench.report.rows import Row, grouped

_FOLLOW_THE_DATA = ("episodes", "train_episodes", "gain_episodes", "slot_ms")  # so they may differ within a ranking


class Overall(NamedTuple):
    hardware: str
    boards: list[Board]
    ranking: Ranking | None  # of the algorithms that ran on all the boards, if any did
    absent: dict[str, list[Board]]  # the boards that each of the others lacks

    @property
    def conditions(self) -> str:
        """Those that all its boards share."""
        first, *others = (board.header.task.changed for board in self.boards)
        differing = {key for key in first if any(other.get(key) != first[key] for other in others)}
        return text.conditions(self.boards[0].header, but=differing)


def sections(boards: Sequence[Board]) -> Iterator[tuple[str, list[Board]]]:
    """The boards of each task and array size, with a title."""

    def key(board: Board) -> tuple[str, tuple[int, ...]]:
        counts = map(board.header.task.settings.get, ("antennas", "user_antennas"))
        return board.header.task.name, tuple(count for count in counts if isinstance(count, int))

    for (task, size), group in sorted(grouped(boards, key).items()):
        yield f"{task.capitalize()}, {' × '.join(map(str, size))} antennas", group


def rankings(boards: Sequence[Board]) -> Iterator[Overall]:
    """For the boards of one section."""
    main = _main(boards)
    for hardware in sorted({row.header.hardware for board in main for row in board.rows}):
        rows = {board: {row.label: row for row in board.rows if row.header.hardware == hardware} for board in main}
        rows = _of_latest_versions(rows)
        used = [board for board in main if any(row.header.hardware == hardware for row in board.rows)]
        labels = sorted({label for board in used for label in rows[board]})
        lacking = {label: [board for board in used if label not in rows[board]] for label in labels}
        entries = [[rows[board][label] for board in used] for label in labels if not lacking[label]]
        absent = {label: lacked for label, lacked in lacking.items() if lacked}
        yield Overall(hardware, used, Ranking(entries) if entries else None, absent)


def _of_latest_versions(rows: dict[Board, dict[str, Row]]) -> dict[Board, dict[str, Row]]:
    """A mean over boards must not mix an algorithm's versions."""
    by_age = sorted((row for named in rows.values() for row in named.values()), key=lambda row: row.records[-1].created)
    latest = {row.label: row.versions for row in by_age}
    return {
        board: {label: row for label, row in named.items() if row.versions == latest[label]}
        for board, named in rows.items()
    }


def _main(boards: Sequence[Board]) -> list[Board]:
    """One board a dataset, under the task settings that have the most rows.

    Otherwise a study of one setting, run for a few algorithms, would put all the others out of the ranking.
    """

    def setting(board: Board) -> str:
        changed = board.header.task.changed
        kept = {key: changed[key] for key in changed if key not in _FOLLOW_THE_DATA}
        if text.is_recording(board.header.dataset) and kept.get("normalize") == "dataset":  # a recording's default
            del kept["normalize"]
        return digest([board.header.task_version, board.headline, kept])

    candidates = [
        list(map(largest, grouped(group, lambda board: digest(board.header.dataset.identity)).values()))
        for group in grouped(boards, setting).values()
    ]
    return max(candidates, key=lambda group: sum(len(board.rows) for board in group))
