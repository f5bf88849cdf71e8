"""Runs one job: admit, fit, score, measure the costs, and write the record."""

import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from beambench import limits, storing
from beambench.bars import progress
from beambench.beamformers import Beamformer
from beambench.cache import Fit
from beambench.channels.source import Split
from beambench.fitting import admit, fit
from beambench.job import Job
from beambench.metrics import Cost, Metric, Workload
from beambench.provenance.inputs import Inputs
from beambench.provenance.usage import total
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
    out = job.options.out
    records = out and job.header.path(out).parent.absolute()
    with job.running():
        limits.admit_scores(job)
        folds = job.folds()
        for fold in folds:
            admit(fold)
        if records:  # fail now, not after the work
            records.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=records).close()
        result, inputs = _compute(job, folds)
    job.code.note_own_changes(job.given.captured)
    if out:
        storing.save(job, result.record, inputs, out)
    return result


def _compute(job: Job, folds: list[Job]) -> tuple[Result, Inputs]:
    """Also returns all the files that it used."""
    fits = [fit(fold) for fold in folds]
    fitted = fits[0]
    with seeded(job.options.fit_seed, "score", job.device), torch.no_grad():
        scores = score(folds)
        costs = _costs(job, fitted)
        reports, report_episodes = _reports(job)
    metrics = {name: metric for name, metric in job.metrics.items() if isinstance(metric, Metric)}
    earlier = {"algo": total(done.usage for done in fits), "dataset": total(done.data_usage for done in fits)}
    opened = {part: job.watches[part].for_record(used) for part, used in earlier.items()}
    record = Record(
        format=FORMAT,
        created=datetime.now(UTC),
        header=job.header,
        conditions=job.stage.conditions,
        block_sizes=scores.block_sizes.tolist(),
        checksum=scores.checksum.tolist(),
        fingerprint=scores.fingerprint.tolist(),
        headline=next(iter(metrics)),
        scores={name: scores.reduce(name, metrics[name]) for name in scores.numerators},
        costs=costs,
        measured_by={name: code.version for name, code in job.metric_code.items()},
        traces=scores.traces,
        curves=fitted.curves,
        tuned=fitted.tuned,
        reports=reports | _by_fold(folds, scores.values(next(iter(metrics)))),
        report_episodes=report_episodes or None,
        opened={part: files for part, files in opened.items() if files} or None,
    )
    inputs = total([*earlier.values(), *(watch.usage() for watch in job.watches.values())]).files
    return Result(record, {name: scores.values(name) for name in record.scores}, fitted.reused, job.algorithm), inputs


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


def _reports(job: Job) -> tuple[dict[str, dict[str, float]], dict[str, int]]:
    """The algorithm's own figures on each split, and how many episodes it saw there."""
    reports, episodes = {}, {}
    if job.algorithm.defines("report"):
        splits: list[Split] = ["validation", "test"] if job.algorithm.defines("fit") and not job.frozen else ["test"]
        for split in splits:
            feed = job.stage.feed(split).head(limits.REPORT_EPISODES)
            if report := dict(job.algorithm.report(job.stage.estimates(feed))):
                reports[str(split)], episodes[str(split)] = report, len(feed)
    return reports, episodes
