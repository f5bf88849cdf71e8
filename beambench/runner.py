"""Runs one job: admit, fit, score, measure the costs, and write the record."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from beambench import limits
from beambench.bars import progress
from beambench.beamformers import Beamformer
from beambench.channels.source import Split
from beambench.errors import BeambenchError
from beambench.fitting import Fit, admit, fit
from beambench.job import Job
from beambench.metrics import Cost, Metric, Workload
from beambench.provenance import reusable
from beambench.randomness import seeded
from beambench.records import FORMAT, Expense, Record
from beambench.report import csv, terminal
from beambench.scoring import Values, expense, score

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Result:
    """A run's record, and each metric's value in every episode as [condition, episode]. It prints as a table."""

    record: Record
    values: dict[str, Values]
    reused_fit: bool
    algorithm: Beamformer  # the copy that was fitted and scored

    def __repr__(self) -> str:
        return terminal.render(self.record)

    def rows(self) -> list[dict[str, Any]]:
        """The CSV's rows, for `pandas.DataFrame`."""
        return csv.rows([self.record])

    def plot(self, metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """The headline, or another metric, against the conditions."""
        from beambench.report import figures  # matplotlib is slow to import

        return figures.plot([self.record], metric, ax)


def execute(job: Job) -> Result:
    header, folds, out = job.header, job.folds(), job.options.out
    limits.admit_scores(job)
    for fold in folds:
        admit(fold)
    if out:  # fail now, not after the work
        header.path(out).parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=header.path(out).parent).close()
    fitted, *_ = [fit(fold) for fold in folds]
    with seeded(job.options.fit_seed, "score", job.device), torch.no_grad():
        scores = score(folds)
        costs = _costs(job, fitted)
        reports = _reports(job)
    metrics = {name: metric for name, metric in job.metrics.items() if isinstance(metric, Metric)}
    record = Record(
        format=FORMAT,
        created=datetime.now(UTC),
        header=header,
        conditions=job.stage.conditions,
        block_sizes=scores.block_sizes.tolist(),
        checksum=scores.checksum.tolist(),
        headline=next(iter(metrics)),
        scores={name: scores.reduce(name, metrics[name]) for name in scores.numerators},
        costs=costs,
        measured_by={name: job.metric_code[name] for name in job.metrics},
        traces=scores.traces,
        curves=fitted.curves,
        tuned=fitted.tuned,
        reports=reports | _by_fold(folds, scores.values(next(iter(metrics)))),
    )
    if out:
        _with_earlier_metrics(job, record).save(out)
    return Result(record, {name: scores.values(name) for name in record.scores}, fitted.reused, job.algorithm)


def stored(job: Job, folder: Path | None) -> Record | None:
    """The job's record in a results folder, if the same code made it."""
    if folder and folder.is_dir() and reusable(*job.header.code.values()):
        with suppress(FileNotFoundError, BeambenchError):
            record = Record.load(job.header.path(folder))
            return record if record.header.code == job.header.code else None
    return None


def _with_earlier_metrics(job: Job, record: Record) -> Record:
    """A rerun for a few metrics keeps the others, unless their code or the channels have changed."""
    if (earlier := stored(job, job.options.out)) is None or not earlier.has_channels_of(record):
        return record
    valid = {name for name, code in earlier.measured_by.items() if job.metric_code.get(name, code) == code}
    if earlier.header.machine != record.header.machine:
        valid -= earlier.costs.keys()
    merged = {
        part: {name: value for name, value in getattr(earlier, part).items() if name in valid} | getattr(record, part)
        for part in ("scores", "traces", "costs", "measured_by")
    }
    return record.model_copy(update=merged)


def _costs(job: Job, fitted: Fit) -> dict[str, Expense]:
    wanted = {name: metric for name, metric in job.metrics.items() if isinstance(metric, Cost)}
    if not wanted:
        return {}
    chunk = next(job.stage.chunks(job.stage.feed("test")))
    seconds = fitted.seconds if fitted.machine == job.header.machine else None
    workload = Workload(job.algorithm, job.device, len(chunk), job.stage.calls(job.algorithm, chunk), seconds)
    costs = {}
    for name, cost in progress(wanted.items(), "measuring costs"):
        costs[name] = expense(cost, cost.measure(workload))
    return costs


def _by_fold(folds: list[Job], headline: Values) -> dict[str, dict[str, float]]:
    """The interval does not show how far the score depends on which region is tested."""
    if len(folds) == 1:
        return {}
    ends = np.cumsum([len(fold.stage.feed("test")) for fold in folds])
    means = [float(part.mean()) for part in np.split(headline, ends[:-1], axis=1)]
    figures = {f"headline in fold {number}": mean for number, mean in enumerate(means, 1)}
    return {"folds": figures | {"standard deviation over folds": float(np.std(means, ddof=1))}}


def _reports(job: Job) -> dict[str, dict[str, float]]:
    if not job.algorithm.defines("report"):
        return {}
    splits: list[Split] = ["validation", "test"] if job.algorithm.defines("fit") else ["test"]
    reports = {
        split: dict(job.algorithm.report(job.stage.estimates(job.stage.feed(split).head(limits.REPORT_EPISODES))))
        for split in splits
    }
    return {split: report for split, report in reports.items() if report}
