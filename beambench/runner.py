"""Runs one job: admit, fit, score, measure the costs, and write the record."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import torch

from beambench import statistics
from beambench.bars import progress
from beambench.beamformers import Beamformer
from beambench.channels.source import Split
from beambench.errors import BeambenchError
from beambench.fitting import Fit, admit, fit, seeded
from beambench.job import Job
from beambench.metrics import Cost, Metric, Workload
from beambench.records import FORMAT, Expense, Record
from beambench.report import terminal
from beambench.scoring import Values, score

_REPORT_EPISODES = 10_000


@dataclass(frozen=True, repr=False)
class Result:
    """A run's record, and each metric's value in every episode as [condition, episode]."""

    record: Record
    values: dict[str, Values]
    reused_fit: bool
    algorithm: Beamformer  # the copy that was fitted and scored

    def __repr__(self) -> str:
        return terminal.render(self.record)


def execute(job: Job) -> Result:
    header, stage, out = job.header, job.stage, job.options.out
    admit(job)
    if out:  # fail now, not after the work
        header.path(out).parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=header.path(out).parent).close()
    fitted = fit(job)
    metrics = {name: metric for name, metric in job.metrics.items() if isinstance(metric, Metric)}
    with seeded(job, "score"), torch.no_grad():
        scores = score(job, metrics)
        costs = _costs(job, fitted)
        reports = _reports(job)
    record = Record(
        format=FORMAT,
        created=datetime.now(UTC),
        header=header,
        conditions=stage.conditions,
        block_sizes=scores.block_sizes.tolist(),
        headline=next(iter(metrics)),
        scores={name: scores.reduce(name, metric) for name, metric in metrics.items()},
        costs=costs,
        curves=fitted.curves,
        tuned=fitted.tuned,
        reports=reports,
    )
    if out:
        _with_earlier_metrics(record, stored(job)).save(out)
    return Result(record, {name: scores.values(name) for name in metrics}, fitted.reused, job.algorithm)


def stored(job: Job) -> Record | None:
    """The job's record in the output folder, if the same code made it."""
    if job.options.out and None not in job.header.code.values():
        with suppress(FileNotFoundError, BeambenchError):
            record = Record.load(job.header.path(job.options.out))
            return record if record.header.code == job.header.code else None
    return None


def _with_earlier_metrics(record: Record, earlier: Record | None) -> Record:
    """A rerun for a few metrics keeps the others."""
    if earlier is None:
        return record
    costs = earlier.costs if earlier.header.machine == record.header.machine else {}
    return record.model_copy(update={"scores": earlier.scores | record.scores, "costs": costs | record.costs})


def _costs(job: Job, fitted: Fit) -> dict[str, Expense]:
    wanted = {name: metric for name, metric in job.metrics.items() if isinstance(metric, Cost)}
    if not wanted:
        return {}
    chunk = next(job.stage.chunks(job.stage.feed("test")))
    seconds = fitted.seconds if fitted.machine == job.header.machine else None
    workload = Workload(job.algorithm, job.device, len(chunk), job.stage.calls(job.algorithm, chunk), seconds)
    costs = {}
    for name, cost in progress(wanted.items(), "measuring costs"):
        samples = cost.measure(workload)
        median, ci95 = statistics.median(samples) if samples else (None, None)
        costs[name] = Expense(unit=cost.unit, median=median, ci95=ci95, n=len(samples))
    return costs


def _reports(job: Job) -> dict[str, dict[str, float]]:
    if not job.algorithm.defines("report"):
        return {}
    splits: list[Split] = ["validation", "test"] if job.algorithm.defines("fit") else ["test"]
    reports = {
        split: dict(job.algorithm.report(job.stage.estimates(job.stage.feed(split).head(_REPORT_EPISODES))))
        for split in splits
    }
    return {split: report for split, report in reports.items() if report}
