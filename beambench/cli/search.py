"""`hydra/sweeper=optuna`: the sweeper picks an algorithm's settings, and is told their validation headline."""

import copy
import itertools
import logging
import shlex
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.core.plugins import Plugins
from omegaconf import open_dict

from beambench.cli.groups import Config, flattened
from beambench.cli.overrides import as_typed, plain, split_arguments
from beambench.cli.planning import MAX_JOBS, Plan, Sweep
from beambench.cli.sweeping import Planned, Summary, distinct_jobs
from beambench.common.errors import BeambenchError
from beambench.jobs.job import Job
from beambench.jobs.sweep.configuration import hydra_errors
from beambench.jobs.sweep.launch import Launch, launching
from beambench.jobs.sweep.messages import JobResult


class Search:
    """Making one checks its settings, and runs nothing."""

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        if not sweep.searched:
            raise BeambenchError("Give the sweeper a setting to search, as in 'algo.loading=interval(0.1,10)'.")
        for key in sweep.searched:
            if not key.startswith("algo."):
                raise BeambenchError(f"A search varies only the algorithm's settings. Give {key} one value.")
        samples = {key: _samples(override) for key, override in sweep.searched.items()}
        first = {key: values[0] for key, values in samples.items()}
        points = [first | {key: value} for key, values in samples.items() for value in values]
        self.first, *_ = distinct_jobs(_plan(sweep, point) for point in points)
        if self.first.job.task.folds:
            raise BeambenchError(
                "One fold's validation channels are another's test channels, so a search cannot use them. "
                "Leave task.folds unset, or make the setting `tunable`, which each fold tunes by itself."
            )
        self.headline = next(iter(self.first.job.metrics))
        self.direction = "maximize" if self.first.job.headline.better == "higher" else "minimize"
        self.sweeper = _checked(sweep.sweeper, self.headline, self.direction)

    def run(self) -> int:
        """Returns the exit status."""
        import optuna

        optuna.logging.set_verbosity(logging.WARNING)
        logging.getLogger("hydra_plugins.hydra_optuna_sweeper").setLevel(logging.CRITICAL)  # the summary says it all
        print(f"Searching for the settings that {self.direction} {self.headline} on validation channels.", flush=True)
        with launching(self.first.plan.launcher, self.first.job.options.out) as launch:
            config = copy.deepcopy(launch.config)
            with open_dict(config), hydra_errors():
                config.hydra.sweeper = self.sweeper
                sweeper: Any = Plugins.instance().instantiate_sweeper(
                    hydra_context=launch.context, task_function=lambda _: None, config=config
                )
            trials = sweeper.sweeper.launcher = _Trials(self.sweep, launch, self.sweeper["n_trials"])
            try:
                sweeper.sweep([override.input_line for override in self.sweep.searched.values()])
            except _TrialError:
                print("Stopped: more trials failed than hydra.sweeper.max_failure_rate allows.", file=sys.stderr)
            except RuntimeError as error:
                if "`Study.stop`" not in str(error):  # the sweeper lets that escape if a grid's last trial fails
                    raise
            except ValueError:
                if trials.scores or not trials.configs:  # otherwise it is Optuna's word that no trial is the best
                    raise
        status = trials.summary.finish()
        if scores := trials.scores:
            best_of = max if self.direction == "maximize" else min
            best = best_of(scores, key=lambda index: scores[index])
            self._print_best(trials.configs[best], scores[best])
        return status

    def _print_best(self, config: Config, score: float) -> None:
        flat = flattened(config)
        flat.pop("force", None)
        if not flat["plugins"]:
            del flat["plugins"]
        arguments = {key: f"{key}={as_typed(value)}" for key, value in flat.items()}
        found = " ".join(arguments[key] for key in self.sweep.searched if key in arguments)
        print(f"\nBest validation {self.headline}: {score:.5g}, with {found}")
        print(f"Score it on the test channels with:\n\n    {shlex.join(['beambench', 'run', *arguments.values()])}")


class _Trials:
    """What the sweeper takes for its launcher. It makes each trial a job, and hands that to the real one."""

    def __init__(self, sweep: Sweep, launch: Launch, total: int) -> None:
        self._sweep, self._launch = sweep, launch
        self.configs: list[Config] = []
        self.summary = Summary([], total)

    @property
    def scores(self) -> dict[int, float]:
        results = sorted(self.summary.results.items())
        return {i: result.validation_headline for i, result in results if result.validation_headline is not None}

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> list["_Return"]:
        orders, first = {}, len(self.configs)
        for index, arguments in enumerate(job_overrides, first):
            values = {key: self._sweep.parse(key, text).value() for key, text in split_arguments(arguments).items()}
            plan = _plan(self._sweep, values)
            self.configs.append(plan.config)
            try:
                job = Job.from_config(plan.config)
            except BeambenchError as error:  # each value is valid, but not these together
                self.summary.labels.append(" ".join(arguments))
                self.summary.add(index, JobResult.failure(str(error)))
            else:
                self.summary.labels.append(job.label)
                orders[index] = Planned(plan, job).order(trial=True)
        self._launch.run(orders, self.summary.add)
        return [_Return(self.summary.results[index].validation_headline) for index in range(first, len(self.configs))]


class _TrialError(Exception): ...


class _Return(NamedTuple):
    """In place of Hydra's JobReturn, which prints a line whenever a failure is read."""

    score: float | None

    @property
    def return_value(self) -> float:
        if self.score is None:
            raise _TrialError
        return self.score


def _plan(sweep: Sweep, values: Config) -> Plan:
    [fixed] = sweep.points()
    return sweep.plan(fixed | values)


def _samples(override: Override) -> list[Any]:
    """Values to check before the search starts: every choice, or the ends of an interval and a point between."""
    interval = override.value()
    if isinstance(interval, IntervalSweep):
        start, end = interval.start, interval.end
        assert start is not None
        assert end is not None
        return [start, end] if isinstance(start, int) else [start, end, start + 0.618034 * (end - start)]
    values = [plain(value) for value in itertools.islice(override.sweep_iterator(), MAX_JOBS)]
    if not values:
        raise BeambenchError(f"{override.input_line} has no values to search.")
    return [values[0], values[-1]] if override.is_range_sweep() else values


def _checked(sweeper: Config, headline: str, direction: str) -> Config:
    """The sweeper's settings, with the headline's direction and a seed."""
    for key in ("storage", "study_name", "search_space", "custom_search_space"):
        if sweeper[key] is not None:
            raise BeambenchError(
                f"hydra.sweeper.{key} is not supported. A study lasts for one command, "
                "which lists its ranges as arguments or in hydra.sweeper.params."
            )
    if sweeper["direction"] not in (None, direction):
        raise BeambenchError(f"A search can only {direction} {headline}. Leave hydra.sweeper.direction out.")
    if min(sweeper["n_trials"], sweeper["n_jobs"]) < 1:
        raise BeambenchError("Set hydra.sweeper.n_trials and hydra.sweeper.n_jobs to 1 or more.")
    sampler = dict(sweeper["sampler"])
    if "seed" in sampler and sampler["seed"] is None:
        sampler["seed"] = 0
    return sweeper | {"direction": direction, "sampler": sampler, "params": None}
