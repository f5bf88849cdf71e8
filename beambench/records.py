"""The stored result of one run: one JSON file. Pages are made from these alone."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError, model_validator

from beambench.digests import digest
from beambench.errors import BeambenchError
from beambench.files import write_atomically
from beambench.settings import to_text

FORMAT: Final = 1
QUANTILES = (0.0, 0.01, *(step / 20 for step in range(1, 20)), 0.99, 1.0)


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Choice(_Model):
    """A task, dataset or algorithm as it was configured."""

    name: str
    settings: dict[str, Any]
    changed: dict[str, Any]  # those that are not at their defaults

    @property
    def label(self) -> str:
        return " ".join([self.name, *(f"{key}={to_text(value)}" for key, value in self.changed.items())])


class Dataset(Choice):
    title: str
    identity: dict[str, Any]
    notes: list[str]
    fixed: bool  # every seed gives the same episodes


class Machine(_Model):
    processor: str
    threads: int

    def __str__(self) -> str:
        return f"{self.processor}, {self.threads} thread{'s' * (self.threads != 1)}"


class Header(_Model):
    """What was run: all that is known before the run."""

    task: Choice
    task_version: int
    dataset: Dataset
    algo: Choice
    hardware: str
    plugins: list[str]
    seed: int
    fit_seed: int
    device: str
    code: dict[str, str | None]  # digests of the source of the algo, dataset and metrics
    versions: dict[str, str]
    machine: Machine

    @property
    def board(self) -> str:
        """Records are ranked together only if they agree on this."""
        return digest([self.task.name, self.task_version, self.task.changed, self.dataset.identity])

    @property
    def key(self) -> str:
        """A rerun with the same key replaces the record."""
        return digest([self.board, self.algo.name, self.algo.changed, self.seed, self.fit_seed, self.device])

    def path(self, folder: Path) -> Path:
        return folder / "records" / f"{self.key}.json"


class Sample(_Model):
    """One metric's values under one condition."""

    blocks: list[float]  # means of independent blocks of episodes
    denominators: list[float] | None = None  # the same, for a ratio of means
    variance: float  # between episodes
    quantiles: list[float]  # at QUANTILES


class Score(_Model):
    unit: str
    better: Literal["higher", "lower"] | None
    summary: bool
    samples: list[Sample]  # one for each condition


class Expense(_Model):
    """A cost: the median of `n` measurements, or None for n/a."""

    unit: str
    median: float | None
    ci95: float | None
    n: int


class Record(_Model):
    format: Literal[1]
    created: datetime
    header: Header
    conditions: list[dict[str, float]]
    block_sizes: list[PositiveInt]
    headline: str
    scores: dict[str, Score]
    costs: dict[str, Expense]
    curves: dict[str, list[float]]  # from the fit
    tuned: dict[str, float]  # settings that the search chose
    reports: dict[str, dict[str, float]]  # the algorithm's own figures, by split

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.conditions and self.block_sizes):
            raise ValueError("it has no episodes")
        if self.headline not in self.scores:
            raise ValueError("it has no headline score")
        for name, score in self.scores.items():
            lengths = {len(x) for s in score.samples for x in (s.blocks, s.denominators) if x is not None}
            if len(score.samples) != len(self.conditions) or lengths != {len(self.block_sizes)}:
                raise ValueError(f"its {name} is incomplete")
        return self

    def save(self, folder: Path) -> Path:
        path = self.header.path(folder)
        write_atomically(path, self.model_dump_json().encode() + b"\n")
        return path

    @classmethod
    def load(cls, path: Path) -> "Record":
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] == ("format",) and first["type"] == "literal_error":
                found = json.dumps(first["input"])
                raise BeambenchError(f"{path} has format {found}, not {FORMAT}. Upgrade beambench.") from error
            raise BeambenchError(f"{path} is damaged ({first['msg']}). Delete it or run it again.") from error


def load_folder(folder: Path) -> tuple[list[Record], list[str]]:
    """A results folder's records, and a message for each file that could not be read."""
    records, problems = [], []
    for path in sorted((folder / "records").glob("*.json")):
        try:
            records.append(Record.load(path))
        except BeambenchError as error:
            problems.append(str(error))
    return records, problems
