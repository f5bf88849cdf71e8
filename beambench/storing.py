"""Saves a job's record in a results folder, and finds one that makes running the job needless."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from beambench import cache
from beambench.errors import BeambenchError
from beambench.job import Job
from beambench.provenance.inputs import Inputs
from beambench.records import Record


def save(job: Job, record: Record, inputs: Inputs, folder: Path) -> None:
    """A rerun for a few metrics keeps the others, if it is the same run and their versions still hold."""
    measured = {name: code.digest for name, code in job.metric_code.items()}
    earlier = _load(job, folder)
    if earlier and _is_same_run(earlier, record):
        record = _merged(job, earlier, record)
        if not job.options.force and (receipt := cache.load_receipt(job.header.path(folder), job.code_digest)):
            measured = {name: code for name, code in receipt.metrics.items() if name in record.measured_by} | measured
            inputs = receipt.inputs | inputs
    path = record.save(folder)
    if job.reusable:
        cache.save_receipt(path, job.code_digest, measured, inputs)


def finished(job: Job, folder: Path | None) -> Record | None:
    """The job's record, if it has every metric and nothing that its run used has changed."""
    if folder is None or job.options.force or not job.reusable:
        return None
    receipt = cache.load_receipt(job.header.path(folder), job.code_digest)
    if receipt and all(receipt.metrics.get(name) == code.digest for name, code in job.metric_code.items()):
        return _load(job, folder)
    return None


def comparable(job: Job, folder: Path | None, any_version: bool = False) -> Record | None:
    """The job's record, if it has every metric and today's versions made it."""
    record = _load(job, folder) if folder else None
    if record is None or not record.measured_by.keys() >= job.metrics.keys():
        return None
    measured_by = record.metric_versions
    same_metrics = all(measured_by[name] == code.version for name, code in job.metric_code.items())
    return record if any_version or (same_metrics and record.versions == job.header.code) else None


def _load(job: Job, folder: Path) -> Record | None:
    with suppress(FileNotFoundError, NotADirectoryError, BeambenchError):
        return Record.load(job.header.path(folder))
    return None


def _is_same_run(earlier: Record, record: Record) -> bool:
    if earlier.headline != record.headline or not (earlier.has_code_of(record) and earlier.has_channels_of(record)):
        return False
    before, now = (each.scores[each.headline].blocks.mean for each in (earlier, record))
    return len(before) == len(now) and bool(np.allclose(before, now, rtol=1e-5, atol=0))


def _merged(job: Job, earlier: Record, record: Record) -> Record:
    known, versions = job.registry.metrics, earlier.metric_versions
    dropped = {name for name in versions.keys() & known.keys() if known.code(known[name]).version != versions[name]}
    dropped |= record.measured_by.keys()
    if earlier.header.machine != record.header.machine:
        dropped |= {name for name, cost in earlier.costs.items() if not cost.portable}
    kept = earlier.model_copy(update={"measured_by": versions}).without(dropped)
    parts = ("scores", "traces", "costs", "measured_by")
    order = list(earlier.measured_by | record.measured_by)
    merged = {part: getattr(kept, part) | getattr(record, part) for part in parts}
    return record.model_copy(update={part: {n: has[n] for n in order if n in has} for part, has in merged.items()})
