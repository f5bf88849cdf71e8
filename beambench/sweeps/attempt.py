"""One job of a sweep, from its config to its outcome."""

import os
import time
import traceback
from typing import Literal

from beambench import storing
from beambench.errors import UnsupportedError, explain
from beambench.job import Job
from beambench.records import Record
from beambench.report import terminal
from beambench.runner import execute
from beambench.sweeps.outcomes import Outcome
from beambench.sweeps.supervisor import Order


def attempt(order: Order) -> Outcome:
    start = time.perf_counter()
    try:
        job = Job.from_config(order.config, shared_channels=order.channels)
        done = already_done(job) if order.resume else None
        outcome = done or _success("ran", job, execute(job).record)
    except UnsupportedError as error:
        return Outcome(status="skipped", detail=str(error))
    except Exception as error:
        if os.environ.get("BEAMBENCH_DEBUG"):
            traceback.print_exc()
        return Outcome(status="failed", detail=explain(error))
    return outcome.model_copy(update={"seconds": time.perf_counter() - start})


def already_done(job: Job) -> Outcome | None:
    record = storing.finished(job, job.options.out)
    return _success("already done", job, record) if record else None


def _success(status: Literal["ran", "already done"], job: Job, record: Record) -> Outcome:
    return Outcome(
        status=status,
        detail=terminal.headline(record),
        notes=tuple(record.header.dataset.notes),
        record=job.options.out and record.header.path(job.options.out),
    )
