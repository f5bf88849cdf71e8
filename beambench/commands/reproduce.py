"""`beambench reproduce`: runs those of a paper's jobs that have no record yet, and writes its page."""

import sys
from collections.abc import Sequence
from pathlib import Path

from beambench import papers, storing
from beambench.arena import Options
from beambench.bars import progress
from beambench.commands.overrides import job_configs, split_argument
from beambench.commands.sweeping import Instructions, distinct_jobs
from beambench.configuration import CONF, quoted
from beambench.errors import BeambenchError, unknown
from beambench.job import Job
from beambench.papers import exhibits, experiments
from beambench.records import Record
from beambench.report import markdown, publish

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
    given = Instructions.parse(overrides)
    out = _out(given)
    page = out / PAPERS / f"{paper}.md"
    publish.check_pages(page.parent, [page])
    sweeps = experiments.sweeps(paper, [*given.arguments, f"out={quoted(str(page.parent))}"])
    plan = {name: distinct_jobs(part) for name, part in sweeps.items()}
    folders = [folder for root in ([out] if fresh else [out, PUBLISHED]) for folder in (root / PAPERS, root)]

    jobs = {repr(config): (config, job) for part in plan.values() for config, job in part}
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
        tally = given.launch([(config | {"force": force}, job) for config, job in missing.values()])
        tally.summarise()
        for index, key in enumerate(missing):
            path = tally.outcomes[index].record
            found[key] = Record.load(path) if path else None
    records = {key: record for key, record in found.items() if record}
    if len(records) < len(jobs):
        raise BeambenchError("The page needs every job, so it was not written. Those that ran are kept.")

    results = {name: experiments.Experiment(records[repr(config)] for config, _ in part) for name, part in plan.items()}
    text, figures, claims = exhibits.page(paper, results, [a for a in given.arguments if split_argument(a)[0] != "out"])
    publish.write_illustrated(page, text, {} if no_figures else figures)
    datasets = sorted({record.header.dataset.title for record in records.values()})
    print(f"{markdown.body(claims)}\n\nThese are results on {', '.join(datasets)}, and on our reading of the paper.")
    print(f"\nTables, figures, and where we differ from the paper: {page}", file=sys.stderr)
    return 0


def _out(given: Instructions) -> Path:
    """The results folder, once the settings are known to leave the experiments whole."""
    keys = [split_argument(argument)[0] for argument in given.arguments] + ["suite"] * bool(given.suite)
    for key in keys:
        if key not in _OPEN:
            raise BeambenchError(
                f"A paper's experiments fix {key}. Use `beambench run`, or set only {', '.join(_OPEN)}."
            )
    [config] = job_configs([argument for argument, key in zip(given.arguments, keys, strict=True) if key == "out"])
    if (out := Options.from_config(config).out) is None:
        raise BeambenchError("The page needs a folder. Leave out out=null.")
    return out


def _record(job: Job, folders: Sequence[Path], any_version: bool) -> Record | None:
    """From the first folder that has it, with all the job's metrics."""
    return next(filter(None, (storing.comparable(job, folder, any_version) for folder in folders)), None)
