"""`beambench reproduce`: runs those of a paper's jobs that have no record yet, and writes its page."""

import sys
from collections.abc import Sequence
from pathlib import Path

from beambench import papers
from beambench.cli import planning
from beambench.cli.composition import Composer
from beambench.cli.groups import LAUNCH_KEYS
from beambench.cli.overrides import split_arguments
from beambench.cli.sweeping import Planned, distinct_jobs, run_jobs
from beambench.common.errors import BeambenchError, unknown
from beambench.common.progress import progress
from beambench.jobs import storing
from beambench.jobs.job import Job
from beambench.jobs.options import Options
from beambench.jobs.sweep.configuration import CONF, quoted
from beambench.papers import exhibits, experiments
from beambench.report import markdown, publish
from beambench.results.record import Record

PUBLISHED = CONF.parent / "leaderboard"
PAPERS = "papers"  # in a results folder: their pages, and the records that are theirs alone

# Any other setting would make an experiment something else than its page says.
_OPEN = (
    *("seed", "fit_seed", "task.folds", "task.episodes", "task.train_episodes"),
    *("dataset.origin", "dataset.path", "device", "out"),
)


def main(paper: str, overrides: list[str], fresh: bool, force: bool, stored: bool, no_figures: bool) -> int:
    if paper not in papers.NAMES:
        raise unknown("paper", paper, papers.NAMES)
    if force and stored:
        raise BeambenchError("--force runs every job, and --stored runs none. Leave one out.")
    out = _out(overrides)
    page = out / PAPERS / f"{paper}.md"
    publish.check_pages(page.parent, [page])
    arguments, composer = [*overrides, f"out={quoted(str(page.parent))}", f"force={force}"], Composer()
    parts = {name: _jobs(lines, composer) for name, lines in experiments.sweeps(paper, arguments).items()}
    folders = [folder for root in ([out] if fresh else [out, PUBLISHED]) for folder in (root / PAPERS, root)]

    jobs = {repr(planned.plan.config): planned for part in parts.values() for planned in part}
    found = {key: _record(job, folders, stored) for key, (_, job) in progress(jobs.items(), "finding records")}
    missing = {key: jobs[key] for key, record in found.items() if record is None or force}
    if missing and stored:
        _, first = next(iter(missing.values()))
        raise BeambenchError(
            f"{len(missing)} jobs have no record, such as {first.label}. Leave out --stored to run them."
        )
    print(f"Reusing the records of {len(jobs) - len(missing)} of {len(jobs)} jobs.", file=sys.stderr)
    if missing:
        print(
            "A whole paper takes one to two hours of one core. The same command resumes; --stored runs nothing.",
            file=sys.stderr,
        )
        summary = run_jobs(list(missing.values()))
        summary.finish()
        for index, key in enumerate(missing):
            path = summary.results[index].path
            found[key] = Record.load(path) if path else None
    records = {key: record for key, record in found.items() if record}
    if len(records) < len(jobs):
        raise BeambenchError("The page needs every job, so it was not written. Those that ran are kept.")

    results = {
        name: experiments.Experiment(records[repr(plan.config)] for plan, _ in part) for name, part in parts.items()
    }
    stated = [argument for argument in overrides if _key(argument) in _OPEN and _key(argument) != "out"]
    text, figures, claims = exhibits.page(paper, results, stated)
    publish.write_illustrated(page, text, {} if no_figures else figures)
    datasets = sorted({record.header.dataset.title for record in records.values()})
    print(f"{markdown.body(claims)}\n\nThese are results on {', '.join(datasets)}, and on our reading of the paper.")
    print(f"\nTables, figures, and where we differ from the paper: {page}", file=sys.stderr)
    return 0


def _jobs(lines: list[list[str]], composer: Composer) -> list[Planned]:
    sweeps = [sweep for line in lines for sweep in planning.sweeps(line, composer, multirun=True)]
    return distinct_jobs(plan for sweep in sweeps for plan in sweep.plans())


def _key(argument: str) -> str:
    [key] = split_arguments([argument])
    return key


def _out(overrides: list[str]) -> Path:
    """The results folder, once the settings are known to leave the experiments whole."""
    for key in map(_key, overrides):
        if key not in (*_OPEN, *LAUNCH_KEYS) and not key.startswith(("hydra/launcher", "hydra.launcher.")):
            raise BeambenchError(
                f"A paper's experiments fix {key}. Use `beambench run`, or set only {', '.join(_OPEN)}."
            )
    [config] = planning.job_configs([argument for argument in overrides if _key(argument) == "out"])
    if (out := Options.from_config(config).out) is None:
        raise BeambenchError("The page needs a folder. Leave out out=null.")
    return out


def _record(job: Job, folders: Sequence[Path], any_version: bool) -> Record | None:
    """From the first folder that has it, with all the job's metrics."""
    return next(filter(None, (storing.comparable(job, folder, any_version) for folder in folders)), None)
