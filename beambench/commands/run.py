"""`beambench run`: one job, or a sweep of them."""

import sys
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from beambench import settings
from beambench.commands.overrides import job_configs, split_argument
from beambench.errors import BeambenchError, explain
from beambench.job import Job
from beambench.records import load_folder
from beambench.registry import Registry
from beambench.report import publish, terminal
from beambench.runner import execute
from beambench.sweeps import suites
from beambench.sweeps.launch import launch

_SHOWN_BOARDS = 4  # more rankings than this would bury a sweep's summary


def main(overrides: list[str], multirun: bool) -> int:
    pairs = [(argument, *split_argument(argument)) for argument in overrides]
    for_hydra = [argument for argument, key, _ in pairs if key.startswith("hydra")]
    for_sweep = {key: value for _, key, value in pairs if key in ("suite", "time_limit")}
    arguments = [argument for argument, key, _ in pairs if argument not in for_hydra and key not in for_sweep]
    seconds = Annotated[float, Field(gt=0, le=1e6)] | None
    time_limit = settings.validate(seconds, for_sweep.get("time_limit"), "time_limit")

    if any(key.startswith("hydra.launcher.") for _, key, _ in pairs) and "hydra/launcher" not in " ".join(for_hydra):
        raise BeambenchError("Choose a launcher for that setting: add hydra/launcher=joblib or hydra/launcher=slurm.")
    for plugin, reason in Registry().broken.items():
        print(f"warning: the plugin {plugin} did not load: {reason}", file=sys.stderr)

    if "suite" in for_sweep:
        sweeps = [job_configs(sweep, True) for sweep in suites.expand(for_sweep["suite"], arguments)]
    else:
        sweeps = [job_configs(arguments, multirun)]
    jobs = _distinct_jobs([config for sweep in sweeps for config in sweep])  # a typo in any job stops all, now
    folders = {job.options.out for _, job in jobs if job.options.out}
    for folder in folders:
        publish.check_folder(folder)

    if multirun or for_hydra or for_sweep:
        tally = launch([config for config, _ in jobs], _labels(jobs), for_hydra, time_limit)
        status, written = tally.summarise(), [done.record for done in tally.outcomes.values() if done.record]
    else:
        status, written = 0, _run_one(jobs[0][1])
    for folder in folders:
        _publish(folder, written)
    return status


def _distinct_jobs(configs: list[dict[str, Any]]) -> list[tuple[dict[str, Any], Job]]:
    return [(config, Job.from_config(config)) for config in {repr(config): config for config in configs}.values()]


def _labels(jobs: list[tuple[dict[str, Any], Job]]) -> list[str]:
    """Each job's algorithm and dataset, and those of its other settings that vary in the sweep."""
    others = [
        {"task": job.task_name, "seed": job.options.seed, "fit_seed": job.options.fit_seed}
        | {f"task.{key}": value for key, value in settings.changed(job.requested_task).items()}
        for _, job in jobs
    ]
    common = [item for item in others[0].items() if all(item in other.items() for other in others)]
    return [
        " ".join([job.label, *(f"{k}={settings.to_text(v)}" for k, v in other.items() if (k, v) not in common)])
        for (_, job), other in zip(jobs, others, strict=True)
    ]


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
