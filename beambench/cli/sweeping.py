"""Runs a sweep's jobs, and keeps the account that the user sees."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from beambench.cli.planning import Plan
from beambench.common import settings
from beambench.common.progress import progress
from beambench.jobs.job import Job
from beambench.jobs.sweep.attempt import already_done
from beambench.jobs.sweep.launch import launching
from beambench.jobs.sweep.messages import JobResult, Order
from beambench.report import terminal


class Planned(NamedTuple):
    plan: Plan
    job: Job

    def order(self, resume: bool = False, trial: bool = False) -> Order:
        built_in = False
        with suppress(Exception, SystemExit):  # the job itself will report it
            built_in = self.job.provenance.built_in and not self.job.options.plugins
        config, _, time_limit = self.plan
        return Order(config=config, time_limit=time_limit, resume=resume, built_in=built_in, trial=trial)


def distinct_jobs(plans: Iterable[Plan]) -> list[Planned]:
    """Building them finds a typo in any, before the first runs."""
    distinct = {repr(plan.config): plan for plan in plans}
    return [Planned(plan, Job.from_config(plan.config)) for plan in progress(distinct.values(), "checking jobs")]


def run_jobs(jobs: list[Planned], resume: bool = True) -> "Summary":
    """Those that are not yet done, with one launcher after another if a suite has several."""
    summary = Summary(_labels([job for _, job in jobs]), len(jobs))
    by_launcher: dict[str, dict[int, Order]] = defaultdict(dict)
    for index, planned in enumerate(jobs):
        done = None
        with suppress(Exception, SystemExit):  # the job itself will report it
            done = already_done(planned.job) if resume else None
        if done:
            summary.add(index, done)
        else:
            by_launcher[repr(planned.plan.launcher)][index] = planned.order(resume)
    for orders in by_launcher.values():
        plan, job = jobs[min(orders)]
        with launching(plan.launcher, job.options.out) as launch:
            launch.run(orders, summary.add)
    return summary


def _labels(jobs: list[Job]) -> list[str]:
    """Each job's algorithm and dataset, and those of its other settings that vary in the sweep."""
    others = [
        {"task": job.task_name, "seed": job.options.seed, "fit_seed": job.options.fit_seed}
        | {f"task.{key}": value for key, value in settings.changed(job.task).items()}
        | {f"metric.{name}.{key}": value for name, own in job.options.metric.items() for key, value in own.items()}
        for job in jobs
    ]
    common = [item for item in others[0].items() if all(item in other.items() for other in others)]
    return [
        " ".join([job.label, *(f"{k}={settings.to_text(v)}" for k, v in other.items() if (k, v) not in common)])
        for job, other in zip(jobs, others, strict=True)
    ]


class Summary:
    """Prints a line as each job ends, and at last what went wrong."""

    def __init__(self, labels: list[str], total: int) -> None:
        self.labels, self.total = labels, total
        self.results: dict[int, JobResult] = {}  # without their records, which would fill the memory
        self.notes: dict[str, None] = {}

    @property
    def paths(self) -> list[Path]:
        return [result.path for result in self.results.values() if result.path]

    def add(self, index: int, result: JobResult) -> None:
        self.results[index] = result.model_copy(update={"record": None})
        line = f"[{len(self.results)}/{self.total}] {self.labels[index]}"
        if result.record:
            line += f": {terminal.headline(result.record)}"
            self.notes |= dict.fromkeys([*result.record.header.dataset.notes, *(result.record.notes or ())])
        elif result.validation_headline is not None:
            line += f": {result.validation_headline:.5g}"
        status = f"{result.seconds:.1f} s" if result.status == "ran" else result.status
        print(f"{line} ({status})", flush=True)

    def finish(self) -> int:
        """Returns the exit status: 1 if a job failed or all were skipped."""
        results = dict(sorted(self.results.items()))
        counts = Counter(result.status for result in results.values())
        print("\n" + ", ".join(f"{count} {status}" for status, count in counts.items()), flush=True)
        for note in self.notes:
            print(f"note: {note}", file=sys.stderr)
        reasons = defaultdict(list)
        for index, result in results.items():
            if result.status in ("skipped", "failed"):
                reasons[result.status, result.reason].append(self.labels[index])
        for (status, reason), labels in reasons.items():
            print(f"{status}: {'; '.join(labels)}: {reason}", file=sys.stderr)
        return int(counts["failed"] > 0 or counts["skipped"] == len(results))
