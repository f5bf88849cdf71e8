"""`beambench run`: one job, or a sweep of them."""

import sys
from pathlib import Path

from beambench.commands import sweep
from beambench.commands.overrides import composer, job_configs, plugin_files, split_argument
from beambench.errors import BeambenchError, explain
from beambench.job import Job
from beambench.registry import Registry
from beambench.report import publish, terminal
from beambench.runner import execute


def main(overrides: list[str], multirun: bool) -> int:
    for_hydra = [argument for argument in overrides if split_argument(argument)[0].startswith("hydra")]
    if for_hydra and not multirun:
        raise BeambenchError(f"{for_hydra[0]} applies to sweeps. Add -m.")
    registry = Registry(plugin_files(overrides))
    for plugin, reason in registry.broken.items():
        print(f"warning: the plugin {plugin} did not load: {reason}", file=sys.stderr)
    with composer(registry):
        configs = job_configs([a for a in overrides if a not in for_hydra], registry, multirun)
        jobs = [Job.from_config(config) for config in configs]  # a typo in any job stops all, now
        folders = {job.options.out for job in jobs if job.options.out}
        for folder in folders:
            publish.check_folder(folder)
        status = sweep.launch(configs, for_hydra) if multirun else _run_one(jobs[0])
    for folder in folders:
        _refresh_page(folder)
    return status


def _run_one(job: Job) -> int:
    try:
        for note in job.header.dataset.notes:
            print(f"note: {note}", file=sys.stderr)
        result = execute(job)
    except Exception as error:
        raise BeambenchError(f"{job.label}: {explain(error)}") from error
    print(terminal.render(result.record, every_score=job.options.metrics is not None))
    if result.reused_fit:
        print("\nReused the cached fit; fit_time is that of the first run.")
    return 0


def _refresh_page(folder: Path) -> None:
    if any(folder.glob("records/*.json")):
        for problem in publish.write_pages(folder):
            print(f"warning: {problem}", file=sys.stderr)
        print(f"\nLeaderboard, with every metric: {folder / publish.INDEX}")
