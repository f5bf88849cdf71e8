"""The stored result of one run: one JSON file. Pages are made from these alone."""

import json
import math
from codecs import BOM_UTF8
from collections.abc import Container
from functools import lru_cache
from pathlib import Path
from typing import Any, Final, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    field_serializer,
    model_validator,
)

from beambench.common.digests import digest
from beambench.common.errors import BeambenchError, explain
from beambench.common.files import write_atomically
from beambench.common.settings import to_text
from beambench.results import format_1

FORMAT: Final = 2

Better = Literal["higher", "lower"] | None


def rounded(values: ArrayLike, digits: int) -> Any:
    """Nested lists, to that many significant digits."""
    return np.vectorize(lambda value: float(f"{value:.{digits}g}"))(values).tolist()


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64")


def _added() -> Any:
    """A field that a record may lack, as those of format 1 do."""
    return Field(default=None, exclude_if=lambda value: value is None)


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

    @property
    def is_recording(self) -> bool:
        return "split" in self.identity


class Machine(_Model):
    processor: str
    threads: int

    def __str__(self) -> str:
        return f"{self.processor}, {self.threads} {'thread' if self.threads == 1 else 'threads'}"


class Header(_Model):
    """What was run: all that is known before the run."""

    task: Choice
    task_version: int | str  # a digest stands in for one that is not declared
    dataset: Dataset
    algo: Choice
    instance: str | None = _added()  # tells a caller's object, such as a trained network, from others of its name
    hardware: str
    plugins: list[str]
    seed: int
    fit_seed: int
    device: str
    code: dict[str, str]  # read it through `Record.versions`
    versions: dict[str, str]  # of Python and the libraries
    machine: Machine

    @property
    def board(self) -> str:
        """Records are ranked together only if they agree on this."""
        return digest([self.task.name, self.task_version, self.task.changed, self.dataset.identity])

    @property
    def row(self) -> tuple[Any, ...]:
        """A board pools the records that agree on this."""
        if self.instance:
            return self.algo.name, self.algo.changed, self.instance
        return self.algo.name, self.algo.changed

    @property
    def key(self) -> str:
        """A rerun with the same key replaces the record."""
        return digest([self.board, *self.row, self.seed, self.fit_seed, self.device])

    def path(self, folder: Path) -> Path:
        return folder / "records" / f"{self.key}.json"


class Blocks(_Model):
    """The mean under each condition, and the means of independent blocks of episodes as whole steps about it."""

    mean: list[float]  # [condition]
    step: list[float]  # [condition]
    width: Literal[1, 2]  # bytes a code
    codes: bytes  # [condition, block], unsigned and little-endian

    @classmethod
    def pack(cls, means: NDArray[np.float64], sizes: ArrayLike, width: Literal[1, 2]) -> Self:
        """`means` is [condition, block], of blocks of `sizes` episodes."""
        step = np.ptp(means, axis=1) / (256**width - 1)
        codes = ((means.T - means.min(1)) / np.where(step, step, np.inf)).T.round().astype(f"<u{width}")
        mean = np.average(means, 1, np.asarray(sizes))
        return cls(mean=rounded(mean, 7), step=rounded(step, 3 + width), width=width, codes=codes.tobytes())

    def unpack(self, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
        """[condition, block]. Rounding the blocks does not move their mean."""
        codes = np.frombuffer(self.codes, f"<u{self.width}").reshape(len(self.mean), -1)
        means: NDArray[np.float64] = ((codes.T - codes @ sizes / sizes.sum()) * self.step + self.mean).T
        return means


class MetricRecord(_Model):
    """What a `Metric` measured, under every condition."""

    unit: str
    better: Better
    summary: bool
    logarithmic: bool
    blocks: Blocks
    denominators: Blocks | None = None  # of a ratio of means
    variance: list[float]  # [condition], between episodes
    levels: list[float]
    quantiles: list[list[float]]  # [condition, level]

    def has_shape(self, conditions: int, blocks: int) -> bool:
        for part in filter(None, (self.blocks, self.denominators)):
            if {len(part.mean), len(part.step), len(part.codes) / part.width / blocks} != {conditions}:
                return False
        return len(self.variance) == conditions and _has_shape(self.quantiles, conditions, len(self.levels))


class CostRecord(_Model):
    """What a `Cost` measured: the median of `n` measurements, or None for n/a."""

    unit: str
    better: Better
    summary: bool
    portable: bool  # the same on every machine
    median: float | None
    ci95: float | None
    n: int


class TraceRecord(_Model):
    """What a `Trace` measured: its mean over the episodes, or one example."""

    unit: str
    axis: str
    example: bool
    x: list[float]
    y: list[list[float]]  # [condition, point]; an example has the middle condition alone

    def has_shape(self, conditions: int, _blocks: int) -> bool:
        return _has_shape(self.y, 1 if self.example else conditions, len(self.x))


def _has_shape(table: list[list[float]], rows: int, columns: int) -> bool:
    return columns > 0 and list(map(len, table)) == [columns] * rows


class Record(_Model):
    """One run of one algorithm, on one board and with one pair of seeds. docs/leaderboard.md gives the format."""

    format: Literal[1, 2]
    created: AwareDatetime
    header: Header
    conditions: list[dict[str, float]]
    labels: dict[str, str] | None = _added()  # for a condition's key, its label with its unit, such as "Distance (m)"
    block_sizes: list[PositiveInt]
    checksum: tuple[float, float]  # sums over the test channels
    fingerprint: tuple[float, float] | None = _added()  # random projections of them, which any reordering moves
    headline: str
    scores: dict[str, MetricRecord]
    costs: dict[str, CostRecord]
    traces: dict[str, TraceRecord]
    measured_by: dict[str, str]  # each metric, even one that had to be left out: see `metric_versions`
    curves: dict[str, list[float]]  # from the fit, by epoch
    tuned: dict[str, float]  # settings that the search chose
    reports: dict[str, dict[str, float]]  # the algorithm's own figures, by split
    report_episodes: dict[str, int] | None = _added()  # how many each of those saw
    notes: list[str] | None = _added()  # on this result alone
    opened: dict[str, dict[str, str]] | None = _added()  # digests of the files that a plugin `algo` or `dataset` read

    @property
    def versions(self) -> dict[str, str]:
        """Of the `algo`, each `member NAME` and the `dataset`."""
        header = self.header
        if self.format == 1:
            return format_1.versions(header.code, header.algo.name, header.algo.settings, header.dataset.name)
        return header.code

    @property
    def metric_versions(self) -> dict[str, str]:
        return format_1.metric_versions(self.measured_by) if self.format == 1 else self.measured_by

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.block_sizes or not all(self.conditions) or len(set(map(tuple, self.conditions))) != 1:
            raise ValueError("its episodes or conditions are missing")
        if not self.header.code.keys() >= {"algo", "dataset"}:
            raise ValueError("its versions are missing")
        if self.headline not in self.scores:
            raise ValueError("it has no headline score")
        for name, measured in (self.scores | self.traces).items():
            if not measured.has_shape(len(self.conditions), len(self.block_sizes)):
                raise ValueError(f"its {name} is incomplete")
        return self

    @field_serializer("curves", when_used="json")
    def _short_curves(self, curves: dict[str, list[float]]) -> dict[str, list[float]]:
        return {name: curve and rounded(curve, 5) for name, curve in curves.items()}

    def has_channels_of(self, other: "Record") -> bool:
        """But for the rounding of another machine."""
        pairs = zip(self.checksum, other.checksum, strict=True)
        if not all(math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-9 * sum(self.checksum)) for a, b in pairs):
            return False
        if self.fingerprint is None or other.fingerprint is None:
            return True
        return bool(np.allclose(self.fingerprint, other.fingerprint, rtol=1e-5, atol=0))

    def episodes_reported(self, split: str) -> int:
        """How many the algorithm's own report saw in that split."""
        if self.report_episodes is None:
            return format_1.episodes_reported(self.header.task.settings, split)
        return self.report_episodes[split]

    def has_code_of(self, other: "Record") -> bool:
        """The same algorithm, with the same members and files."""
        ours, theirs = (record.versions | {"dataset": ""} for record in (self, other))
        return ours == theirs and self._read_the_same(other, "algo")

    def has_dataset_of(self, other: "Record") -> bool:
        """The same version, with the same files."""
        return self.versions["dataset"] == other.versions["dataset"] and self._read_the_same(other, "dataset")

    def _read_the_same(self, other: "Record", part: str) -> bool:
        """A file that only one of them read does not count."""
        ours, theirs = ((record.opened or {}).get(part, {}) for record in (self, other))
        return all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())

    def without(self, metrics: Container[str]) -> "Record":
        parts = {part: getattr(self, part) for part in ("scores", "traces", "costs", "measured_by")}
        kept = {part: {name: x for name, x in named.items() if name not in metrics} for part, named in parts.items()}
        return self.model_copy(update=kept)

    def save(self, folder: Path) -> Path:
        path = self.header.path(folder)
        write_atomically(path, self.model_dump_json().encode() + b"\n")
        return path

    @staticmethod
    def load(path: Path) -> "Record":
        try:
            return _parsed(path.read_bytes().removeprefix(BOM_UTF8))
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] == ("format",) and first["type"] == "literal_error":
                found = json.dumps(first["input"])
                raise BeambenchError(
                    f"{path} has format {found}, and the newest known is {FORMAT}. Upgrade beambench."
                ) from error
            fault = first["msg"].removeprefix("Value error, ")
            if first["loc"]:
                fault = f"{'.'.join(map(str, first['loc']))}: {fault}"
            raise BeambenchError(f"{path} is damaged ({fault}). Delete it or run it again.") from error


@lru_cache(maxsize=4096)  # a command reads a folder again under its lock, and parsing is the slow part
def _parsed(content: bytes) -> Record:
    return Record.model_validate_json(content)


def load_folder(folder: Path) -> tuple[list[Record], list[str]]:
    """A results folder's records, and a message for each file that could not be read."""
    records, problems = [], []
    for path in sorted((folder / "records").glob("[!.]*.json")):  # macOS leaves a ._ file beside each on some disks
        try:
            records.append(Record.load(path))
        except (BeambenchError, OSError) as error:
            problems.append(explain(error))
    return records, problems
