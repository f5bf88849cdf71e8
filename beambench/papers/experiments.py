"""A paper's experiments: the sweeps that make each, and its rows once they have run."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from beambench.jobs.sweep import suites
from beambench.results.board import boards
from beambench.results.record import Record
from beambench.results.row import Row


class Experiment:
    def __init__(self, records: Iterable[Record]) -> None:
        self.boards = boards(records)
        self.rows = [row for board in self.boards for row in board.rows]
        self.labelled = {row.label: row for row in self.rows}  # if each algorithm's settings run on one board

    def row(self, algo: str, **settings: object) -> Row:
        """The one row of that algorithm with these settings, its own or its board's."""
        [found] = (
            row for row in self.rows if row.header.algo.name == algo and settings.items() <= _settings(row).items()
        )
        return found

    def values(self, setting: str) -> list[float]:
        """Those that a setting takes, rising."""
        return sorted({_settings(row)[setting] for row in self.rows})


Experiments = Mapping[str, Experiment]


def sweeps(paper: str, arguments: Sequence[str]) -> dict[str, list[list[str]]]:
    """Each experiment's, with the user's arguments."""
    runs = yaml.safe_load((Path(__file__).parent / paper / "runs.yaml").read_bytes())
    return {name: suites.overridden(suites.parse(lines), arguments) for name, lines in runs.items()}


def _settings(row: Row) -> dict[str, Any]:
    return {"dataset": row.header.dataset.title} | row.header.task.settings | row.header.algo.settings
