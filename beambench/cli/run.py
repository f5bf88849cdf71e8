"""`beambench run`: one job, or a sweep of them."""

import sys
from contextlib import suppress
from pathlib import Path

import yaml

from beambench.cli import groups, planning
from beambench.cli.composition import Composer
from beambench.cli.interpolation import resolved
from beambench.cli.search import Search
from beambench.cli.sweeping import Planned, distinct_jobs, run_jobs
from beambench.common.errors import BeambenchError, explain
from beambench.jobs import storing
from beambench.jobs.job import Job
from beambench.jobs.runner import execute
from beambench.jobs.sweep import suites
from beambench.plugins.registry import Registry
from beambench.report import publish, terminal
from beambench.results.record import load_folder

_SHOWN_BOARDS = 4  # more rankings than this would bury a sweep's summary


def main(
    overrides: list[str],
    multirun: bool,
    force: bool,
    by_version: bool,
    config_dir: Path | None,
    cfg: str | None,
    resolve: bool,
) -> int:
    if force and by_version:
        raise BeambenchError("--force runs every job, and --by-version skips some. Leave one out.")
    if resolve and not cfg:
        raise BeambenchError("--resolve changes what --cfg job prints. Add that, or leave it out.")
    if force:
        overrides = [*overrides, "force=true"]
    for plugin, reason in Registry.of().broken.items():
        print(f"warning: the plugin {plugin} did not load: {reason}", file=sys.stderr)

    suite, arguments = suites.split_off(overrides)
    lines, composer = suites.expand(suite, arguments) if suite else [arguments], Composer(config_dir)
    sweeps = [sweep for line in lines for sweep in planning.sweeps(line, composer, multirun or bool(suite))]
    searches = [Search(sweep) for sweep in sweeps if sweep.is_search]
    if cfg:
        _show(sweeps, resolve)
        return 0
    if searches and by_version:
        raise BeambenchError("--by-version looks for records, and a search makes none. Leave it out.")
    jobs = distinct_jobs(plan for sweep in sweeps if not sweep.is_search for plan in sweep.plans())
    status = _run(jobs, any(sweep.multirun for sweep in sweeps), by_version)
    return max([status, *(search.run() for search in searches)])


def _show(sweeps: list[planning.Sweep], resolve: bool) -> None:
    """Print each job's config, and then any mistake in it."""
    configs = []
    for sweep in sweeps:
        for point in sweep.points():
            flat, _ = sweep.compose(point)
            flat |= {key: override.get_value_string() for key, override in sweep.searched.items()}
            if resolve:
                flat = resolved(flat, sweep.registry)
            configs.append(groups.with_defaults(groups.nested(flat), sweep.registry))
    print("---\n".join(yaml.safe_dump(config, sort_keys=False, allow_unicode=True) for config in configs), end="")
    plans = [plan for sweep in sweeps if not sweep.is_search for plan in sweep.plans()]
    distinct_jobs(plan for plan in plans if "algo" in plan.config)


def _run(jobs: list[Planned], multirun: bool, by_version: bool) -> int:
    folders = {job.options.out for _, job in jobs if job.options.out}
    for folder in folders:
        publish.check_folder(folder)
    if by_version:
        missing = [planned for planned in jobs if not _has_record(planned.job)]
        print(f"{len(jobs) - len(missing)} of {len(jobs)} jobs have a record of today's versions.", file=sys.stderr)
        jobs = missing

    written: list[Path] = []
    if not jobs:
        status = 0
    elif multirun or jobs[0].plan.time_limit or not jobs[0].plan.launcher.is_serial:
        summary = run_jobs(jobs, resume=multirun)
        status, written = summary.finish(), summary.paths
    else:
        status, written = 0, _run_one(jobs[0].job)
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
