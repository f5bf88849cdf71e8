"""`beambench run`: one job, or a sweep of them."""

import sys
from contextlib import suppress
from pathlib import Path

from beambench import storing
from beambench.commands.sweeping import Instructions, distinct_jobs
from beambench.errors import BeambenchError, explain
from beambench.job import Job
from beambench.records import load_folder
from beambench.registry import Registry
from beambench.report import publish, terminal
from beambench.runner import execute
from beambench.sweeps import suites

_SHOWN_BOARDS = 4  # more rankings than this would bury a sweep's summary


def main(overrides: list[str], multirun: bool, force: bool, by_version: bool) -> int:
    if force and by_version:
        raise BeambenchError("--force runs every job, and --by-version skips some. Leave one out.")
    if force:
        overrides = [*overrides, "force=true"]
    given = Instructions.parse(overrides)
    for plugin, reason in Registry.of().broken.items():
        print(f"warning: the plugin {plugin} did not load: {reason}", file=sys.stderr)

    sweeps = suites.expand(given.suite, given.arguments) if given.suite else [given.arguments]
    jobs = distinct_jobs(sweeps, multirun or bool(given.suite))  # a typo in any job stops all, now
    folders = {job.options.out for _, job in jobs if job.options.out}
    for folder in folders:
        publish.check_folder(folder)

    if by_version:
        missing = [(config, job) for config, job in jobs if not _has_record(job)]
        print(f"{len(jobs) - len(missing)} of {len(jobs)} jobs have a record of today's versions.", file=sys.stderr)
        jobs = missing

    written: list[Path] = []
    if not jobs:
        status = 0
    elif multirun or given.arguments != overrides:
        tally = given.launch(jobs, resume=multirun or bool(given.suite))
        status, written = tally.summarise(), [done.record for done in tally.outcomes.values() if done.record]
    else:
        status, written = 0, _run_one(jobs[0][1])
    for folder in folders:
        _publish(folder, written)
    return status


def _has_record(job: Job) -> bool:
    with suppress(BeambenchError):  # the job itself will report it
        return storing.comparable(job, job.options.out) is not None
    return False


def _run_one(job: Job) -> list[Path]:
    """Returns its record's path, if it has one."""
    try:
        for note in job.header.dataset.notes:
            print(f"note: {note}", file=sys.stderr)
        result = execute(job)
    except Exception as error:
        raise BeambenchError(f"{job.label}: {explain(error)}") from error
    print(terminal.render(result.record, every_score=job.options.metrics is not None))
    if result.reused_fit:
        print("\nReused the cached fit; fit_time is that of the first run.")
    return [job.header.path(job.options.out)] if job.options.out else []


def _publish(folder: Path, written: list[Path]) -> None:
    """Rewrite the pages, and show how the runs rank."""
    records, problems = load_folder(folder)
    for problem in problems:
        print(f"warning: {problem}", file=sys.stderr)
    if not records:
        return
    publish.write_pages(folder)
    joined = {record.header.board for record in records if record.header.path(folder) in written}
    rivals = [record for record in records if record.header.board in joined]
    if len(joined) <= _SHOWN_BOARDS and len(rivals) > len(joined):
        print(f"\n{terminal.ranking(rivals)}")
    print(f"\nLeaderboard, with every metric: {folder / publish.INDEX}")
