"""Rankings over several boards: those of a named benchmark, and those that differ only in their dataset."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from beambench.common.digests import digest
from beambench.results.board import Board, plainest
from beambench.results.ranking import Ranking
from beambench.results.row import grouped

_FOLLOW_THE_DATA = ("episodes", "train_episodes", "gain_episodes", "slot_ms")  # so they may differ within a ranking


class Benchmark(NamedTuple):
    """A named, versioned list of boards: one task with fixed settings, on each of some datasets."""

    name: str
    version: int
    task: str
    task_version: int
    settings: dict[str, Any]
    datasets: dict[str, dict[str, Any]]  # by name, the rest of each one's identity

    def includes(self, board: Board) -> bool:
        task, identities = board.header.task, [{"source": name, **rest} for name, rest in self.datasets.items()]
        alike = (task.name, board.header.task_version, task.changed) == (self.task, self.task_version, self.settings)
        return alike and board.header.dataset.identity in identities


BENCHMARKS = [Benchmark(**entry) for entry in yaml.safe_load(Path(__file__).with_name("benchmarks.yaml").read_bytes())]


class Overall(NamedTuple):
    """The algorithms of one class of hardware, ranked by the mean of their headlines on some boards."""

    hardware: str
    boards: Sequence[Board]
    benchmark: Benchmark | None  # that lists these boards
    ranking: Ranking | None  # of the algorithms that ran on all the boards, if any did
    absent: dict[str, list[Board]]  # the boards that each of the others lacks


def rankings(boards: Sequence[Board]) -> Iterator[Overall]:
    """The overall rankings among boards of one task. One algorithm's further runs never take away another's place.

    Each class of hardware is ranked on every benchmark whose boards are all there, and on every set of datasets that
    one of its algorithms ran on with the same task settings. Failing both, it is ranked on its plainest board.
    """
    listed = {tuple(filter(benchmark.includes, boards)): benchmark for benchmark in reversed(BENCHMARKS)}
    complete = {chosen: benchmark for chosen, benchmark in listed.items() if len(chosen) == len(benchmark.datasets)}
    for hardware in sorted({row.header.hardware for board in boards for row in board.rows}):
        runs = [(row.label, board) for board in boards for row in board.rows if row.header.hardware == hardware]
        used = [board for _, board in runs]
        sets = [chosen for chosen in complete if set(chosen) & set(used)]
        for alike in grouped(runs, lambda run: (run[0], _problem(run[1]))).values():
            sets += [chosen for chosen in _one_for_each_dataset([board for _, board in alike]) if len(chosen) > 1]
        for chosen in dict.fromkeys(sets or [(plainest(used),)]):
            yield _overall(hardware, chosen, complete.get(chosen))


def _problem(board: Board) -> str:
    """What boards must share to be averaged."""
    header = board.header
    settings = {key: value for key, value in header.task.changed.items() if key not in _FOLLOW_THE_DATA}
    if header.dataset.is_recording and settings.get("normalize") == "dataset":  # a recording's default
        del settings["normalize"]
    return digest([header.task_version, board.headline, settings])


def _one_for_each_dataset(boards: list[Board]) -> Iterator[tuple[Board, ...]]:
    """For each length of slot, every dataset's board of that length if any, in its latest version and largest size."""
    datasets = grouped(boards, lambda board: digest(board.header.dataset.identity | {"version": None})).values()
    for slot_ms in dict.fromkeys(board.settings.get("task.slot_ms") for board in boards):
        chosen = {max(group, key=partial(_preference, slot_ms=slot_ms)) for group in datasets}
        yield tuple(board for board in boards if board in chosen)


def _preference(board: Board, slot_ms: float | None) -> tuple[int, ...]:
    counts = (board.settings.get(key) or 0 for key in ("dataset.version", "task.episodes", "task.train_episodes"))
    return board.settings.get("task.slot_ms") == slot_ms, *counts


def _overall(hardware: str, boards: Sequence[Board], benchmark: Benchmark | None) -> Overall:
    rows = {(row.label, board): row for board in boards for row in board.rows if row.header.hardware == hardware}
    latest = {row.label: row.versions for row in sorted(rows.values(), key=lambda row: row.records[-1].created)}
    rows = {key: row for key, row in rows.items() if row.versions == latest[row.label]}  # a mean must not mix versions
    entries, absent = [], {}
    for label in sorted(latest):
        if lacking := [board for board in boards if (label, board) not in rows]:
            absent[label] = lacking
        else:
            entries.append([rows[label, board] for board in boards])
    return Overall(hardware, boards, benchmark, Ranking(entries) if entries else None, absent)
