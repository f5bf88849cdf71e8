"""`beambench export`: a board's problems, for MATLAB or any other language."""

import re
import shlex
import sys
from pathlib import Path

from tabulate import tabulate

from beambench.cli.groups import Config, flattened
from beambench.cli.overrides import as_typed
from beambench.cli.planning import job_configs
from beambench.common.errors import BeambenchError, explain
from beambench.common.settings import to_text
from beambench.jobs.export import check_target, export
from beambench.jobs.exported import Exported
from beambench.jobs.job import Job
from beambench.jobs.options import NAME
from beambench.report import text

_LONGEST_TAG = 100  # characters that a sweep may add to a file's name


def main(file: str, overrides: list[str], multirun: bool) -> int:
    if re.match(r"[\w.]+=", file):
        raise BeambenchError("Name the file first, as in: beambench export problems.mat dataset=rayleigh")
    configs = list({repr(config): config for config in job_configs(overrides, multirun)}.values())
    if any("algo" in config for config in configs):
        raise BeambenchError("The problems are the same for every algorithm. Leave algo out; task=link picks a task.")
    path, varied = Path(file).expanduser(), _varied(configs)
    targets = {tag: path.with_name(path.stem + tag + path.suffix) for tag in _tags(varied)}
    for config, target in zip(configs, targets.values(), strict=True):  # before the first is written
        check_target(target)
        Job.without_algorithm(config)

    answers, failures = [], 0
    for config, own, (tag, target) in zip(configs, varied, targets.items(), strict=True):
        answer = f"F{tag}{path.suffix}"
        try:
            sizes = _write(config, target, answer)
        except BeambenchError as error:
            if len(configs) == 1:
                raise
            print(f"failed: {target}: {explain(error)}", file=sys.stderr)
            failures += 1
        else:
            print(f"Wrote {target}{f' for {text.assignments(own)}' if own else ''}:\n\n{sizes}\n")
            answers.append(answer)
    if answers:
        plugins = {"plugins": list(dict.fromkeys(file for config in configs for file in config["plugins"]))}
        print(f"Save your answers beside `id` and `settings`, and score them with:\n\n    {_command(answers, plugins)}")
    return int(failures > 0)


def _write(config: Config, path: Path, answer: str) -> str:
    """Returns a table of the file's arrays."""
    job = Job.without_algorithm(config)
    task = text.scale_settings(job.header.task, job.header.dataset) | config.get("task", {})
    dataset = config["dataset"] | {NAME: job.registry.sources.name_of(type(job.dataset))}
    exported = Exported(dataset=dataset, task=task | {NAME: job.task_name}, seed=job.options.seed)
    command = _command([answer], flattened(config | {"task": task}))
    arrays = export(job, path, command=command, settings=exported.text())
    for note in job.header.dataset.notes:
        print(f"note: {note}", file=sys.stderr)
    sizes = [(name, " x ".join(map(str, array.shape)) or "scalar") for name, array in arrays.items()]
    return tabulate(sizes, ["variable", "size"], disable_numparse=True)


def _command(answers: list[str], settings: Config) -> str:
    stated = [f"{key}={as_typed(value)}" for key, value in settings.items() if key != "plugins" or value]
    run = ["beambench", "run", "-m"] if len(answers) > 1 else ["beambench", "run"]
    return shlex.join([*run, "algo=file", f"algo.path={','.join(answers)}", *stated])


def _varied(configs: list[Config]) -> list[Config]:
    """Those of each job's settings that another job does not share."""
    flat = [flattened(config) for config in configs]
    common = [item for item in flat[0].items() if all(item in other.items() for other in flat)]
    return [{key: value for key, value in own.items() if (key, value) not in common} for own in flat]


def _tags(varied: list[Config]) -> list[str]:
    """What each job adds to the file's name, as in `_dataset-uma_seed-1`. Numbers, if those would not serve."""

    def word(value: object) -> str:  # needs no quotes in a shell or in MATLAB, and names no folder
        return re.sub(r"[^A-Za-z0-9.-]+", "_", to_text(value)).strip("_.")

    tags = ["".join(f"_{key.rpartition('.')[2]}-{word(value)}" for key, value in own.items()) for own in varied]
    if len({tag.lower() for tag in tags}) < len(tags) or max(map(len, tags)) > _LONGEST_TAG:
        return [f"_{number}" for number in range(1, len(tags) + 1)]
    return tags
