"""From a command's arguments to a running sweep."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, PositiveInt

from beambench.cli.overrides import job_configs, split_argument
from beambench.common import settings
from beambench.common.errors import BeambenchError
from beambench.common.progress import progress
from beambench.jobs.job import Job
from beambench.jobs.sweep.launch import ARRAY_SIZE, launch
from beambench.jobs.sweep.outcomes import Summary

Jobs = list[tuple[dict[str, Any], Job]]  # each with its config


class Instructions(NamedTuple):
    arguments: list[str]  # for the jobs
    for_hydra: list[str]
    suite: str | None
    time_limit: float | None
    array_size: int

    @classmethod
    def parse(cls, overrides: Sequence[str]) -> Self:
        pairs = [(argument, *split_argument(argument)) for argument in overrides]
        for_hydra = [argument for argument, key, _ in pairs if key.startswith("hydra")]
        for_sweep = {key: value for _, key, value in pairs if key in ("suite", "time_limit", "array_size")}
        arguments = [argument for argument, key, _ in pairs if argument not in for_hydra and key not in for_sweep]
        seconds = Annotated[float, Field(gt=0, le=1e6)] | None
        time_limit = settings.validate(seconds, for_sweep.get("time_limit"), "time_limit")
        size = settings.validate(PositiveInt, for_sweep.get("array_size", ARRAY_SIZE), "array_size")
        sets_launcher = any(key.startswith("hydra.launcher.") for _, key, _ in pairs)
        if sets_launcher and "hydra/launcher" not in " ".join(for_hydra):
            raise BeambenchError(
                "Choose a launcher for that setting: add hydra/launcher=joblib or hydra/launcher=slurm."
            )
        return cls(arguments, for_hydra, for_sweep.get("suite"), time_limit, size)

    def launch(self, jobs: Jobs, resume: bool = True) -> Summary:
        configs = [config for config, _ in jobs]
        return launch(configs, _labels(jobs), self.for_hydra, self.time_limit, resume, self.array_size)


def distinct_jobs(sweeps: Sequence[Sequence[str]], multirun: bool = True) -> Jobs:
    configs = {repr(config): config for sweep in sweeps for config in job_configs(sweep, multirun)}
    return [(config, Job.from_config(config)) for config in progress(configs.values(), "checking jobs")]


def _labels(jobs: Jobs) -> list[str]:
    """Each job's algorithm and dataset, and those of its other settings that vary in the sweep."""
    others = [
        {"task": job.task_name, "seed": job.options.seed, "fit_seed": job.options.fit_seed}
        | {f"task.{key}": value for key, value in settings.changed(job.task).items()}
        for _, job in jobs
    ]
    common = [item for item in others[0].items() if all(item in other.items() for other in others)]
    return [
        " ".join([job.label, *(f"{k}={settings.to_text(v)}" for k, v in other.items() if (k, v) not in common)])
        for (_, job), other in zip(jobs, others, strict=True)
    ]
