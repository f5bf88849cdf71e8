"""One job of a sweep, from its order to its result."""

import math
import os
import time
import traceback

from beambench.common.errors import UnsupportedError, explain
from beambench.jobs import storing
from beambench.jobs.job import Job
from beambench.jobs.runner import execute, validation_headline
from beambench.jobs.sweep.messages import JobResult, Order


def attempt(order: Order) -> JobResult:
    start = time.perf_counter()
    try:
        result = _carry_out(order)
    except UnsupportedError as error:
        return JobResult(status="skipped", reason=str(error))
    except Exception as error:
        if os.environ.get("BEAMBENCH_DEBUG"):
            traceback.print_exc()
        return JobResult.failure(explain(error))
    result.seconds = time.perf_counter() - start
    return result


def _carry_out(order: Order) -> JobResult:
    job = Job.from_config(order.config, shared_channels=order.channels)
    if order.trial:
        value = validation_headline(job)
        if not math.isfinite(value):
            return JobResult.failure(f"Its validation headline is {value}.")
        return JobResult(status="ran", validation_headline=value)
    if order.resume and (done := already_done(job)):
        return done
    record, out = execute(job).record, job.options.out
    return JobResult(status="ran", record=record, path=record.header.path(out) if out else None)


def already_done(job: Job) -> JobResult | None:
    out = job.options.out
    if out and (record := storing.finished(job, out)):
        return JobResult(status="already done", record=record, path=record.header.path(out))
    return None
