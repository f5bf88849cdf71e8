"""Runs one job: prepare, fit, score, measure the costs, and write the record."""

import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import torch

from beambench.algorithms.base import Beamformer, Precomputed
from beambench.channels.source import Split
from beambench.common import limits
from beambench.common.progress import progress
from beambench.common.randomness import seeded
from beambench.jobs import memory, storing
from beambench.jobs.cache import Fit
from beambench.jobs.fitting import fit, prepare
from beambench.jobs.job import Job
from beambench.jobs.scoring import Values, cost_record, score
from beambench.metrics import Cost, Metric, Workload
from beambench.plugins.provenance.inputs import Inputs
from beambench.plugins.provenance.usage import total
from beambench.results.record import FORMAT, CostRecord, Record

_FAR_HIGHER = 1.25  # times the score that an answer earned


@dataclass(frozen=True, repr=False)
class Run:
    """A run's record, and each metric's value in every episode as [condition, episode]."""

    record: Record
    values: dict[str, Values]
    reused_fit: bool
    algorithm: Beamformer  # the copy that was fitted and scored


def execute(job: Job) -> Run:
    out = job.options.out
    records = out and job.header.path(out).parent.absolute()
    with job.running():
        memory.check_scores(job)
        folds = job.folds()
        for fold in folds:
            prepare(fold)
        if records:  # fail now, not after the work
            records.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=records).close()
        result, inputs = _compute(job, folds)
    if out:
        storing.save(job, result.record, inputs, out)
    return result


def validation_headline(job: Job) -> float:
    """Fit the algorithm, and give its mean headline on the validation episodes. No test episode is scored."""
    with job.running():
        folds, losses = job.folds(), []
        for fold in folds:
            prepare(fold)
            validation = fold.evaluator.loader("validation")
            fit(fold)
            with seeded(job.options.fit_seed, "score", job.device), torch.no_grad():
                losses.append(fold.evaluator.examples(validation).loss(fold.algorithm))
    loss = float(np.mean(losses))
    return -loss if job.headline.better == "higher" else loss


def _compute(job: Job, folds: list[Job]) -> tuple[Run, Inputs]:
    """Also returns all the files that it used."""
    fits = [fit(fold) for fold in folds]
    fitted = fits[0]
    with seeded(job.options.fit_seed, "score", job.device), torch.no_grad():
        scores = score(folds)
        costs = _costs(job, fitted)
        reports, report_episodes = _reports(job)
        notes = _conjugate_notes(job)
    metrics = {name: metric for name, metric in job.metrics.items() if isinstance(metric, Metric)}
    earlier = {"algo": total(done.usage for done in fits), "dataset": total(done.data_usage for done in fits)}
    opened = {part: job.provenance.watches[part].for_record(used) for part, used in earlier.items()}
    record = Record(
        format=FORMAT,
        created=datetime.now(UTC),
        header=job.header,
        conditions=job.evaluator.conditions,
        labels=dict(job.task.labels) or None,
        block_sizes=scores.block_sizes.tolist(),
        checksum=scores.checksum.tolist(),
        fingerprint=scores.fingerprint.tolist(),
        headline=next(iter(metrics)),
        scores={name: scores.reduce(name, metrics[name], metrics[name] is job.headline) for name in scores.numerators},
        costs=costs,
        measured_by={name: code.version for name, code in job.provenance.metrics.items()},
        traces=scores.traces,
        curves=fitted.curves,
        tuned=fitted.tuned,
        reports=reports | _by_fold(folds, scores.values(next(iter(metrics)))),
        report_episodes=report_episodes or None,
        notes=notes or None,
        opened={part: files for part, files in opened.items() if files} or None,
    )
    inputs = total([*earlier.values(), *(watch.usage() for watch in job.provenance.watches.values())]).files
    return Run(record, {name: scores.values(name) for name in record.scores}, fitted.reused, job.algorithm), inputs


def _costs(job: Job, fitted: Fit) -> dict[str, CostRecord]:
    wanted = {name: metric for name, metric in job.metrics.items() if isinstance(metric, Cost)}
    if not wanted:
        return {}
    chunk = next(job.evaluator.chunks(job.evaluator.loader("test")))
    seconds = fitted.seconds if fitted.machine == job.header.machine else None
    workload = Workload(job.algorithm, job.device, len(chunk), job.evaluator.calls(job.algorithm, chunk), seconds)
    costs = {}
    for name, cost in progress(wanted.items(), "measuring costs"):
        costs[name] = cost_record(cost, cost.measure(workload))
    return costs


def _conjugate_notes(job: Job) -> list[str]:
    """An answer made for another convention, as with .' in place of ', is valid and merely scores badly."""
    if not isinstance(job.algorithm, Precomputed) or job.headline.better != "higher":
        return []
    chunk = next(job.evaluator.chunks(job.evaluator.loader("test"))).head(limits.REPORT_EPISODES)
    examples = job.evaluator.examples(chunk)
    earned = -examples.loss(job.algorithm)
    others = [(-examples.loss(other), part) for part, other in job.algorithm.conjugates().items()]
    best, part = max(others, default=(0.0, ""))
    if not part or best <= _FAR_HIGHER * earned:
        return []
    return [
        f"The conjugate of {part} in {job.algorithm} would score {best:.3g} {job.headline.unit} in place of "
        f"{earned:.3g}, on the first {len(chunk):,} episodes. A signal arrives as H*F, and a link combines it as "
        "W'*H*F: look for a missing or extra conjugate, such as .' in place of '."
    ]


def _by_fold(folds: list[Job], headline: Values) -> dict[str, dict[str, float]]:
    """The interval does not show how far the score depends on which region is tested."""
    if len(folds) == 1:
        return {}
    ends = np.cumsum([len(fold.evaluator.loader("test")) for fold in folds])
    means = [float(part.mean()) for part in np.split(headline, ends[:-1], axis=1)]
    figures = {f"headline in fold {number}": mean for number, mean in enumerate(means, 1)}
    return {"folds": figures | {"standard deviation over folds": float(np.std(means, ddof=1))}}


def _reports(job: Job) -> tuple[dict[str, dict[str, float]], dict[str, int]]:
    """The algorithm's own figures on each split, and how many episodes it saw there."""
    reports, episodes = {}, {}
    if job.algorithm.defines("report"):
        splits: list[Split] = ["validation", "test"] if job.algorithm.defines("fit") and not job.frozen else ["test"]
        for split in splits:
            loader = job.evaluator.loader(split).head(limits.REPORT_EPISODES)
            if report := dict(job.algorithm.report(job.evaluator.estimates(loader))):
                reports[str(split)], episodes[str(split)] = report, len(loader)
    return reports, episodes
