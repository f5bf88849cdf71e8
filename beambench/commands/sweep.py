"""Runs many jobs through a Hydra launcher. One job's failure does not end the others."""

import os
import sys
import time
from collections import Counter
from functools import partial
from typing import Any, Literal, NamedTuple

import hydra
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from beambench.commands.overrides import quoted
from beambench.errors import UnsupportedError, explain
from beambench.files import cache_folder
from beambench.job import Job
from beambench.report import terminal
from beambench.runner import execute, stored


class Outcome(NamedTuple):
    status: Literal["ran", "already done", "skipped", "failed"]
    label: str
    detail: str
    notes: tuple[str, ...] = ()


def launch(configs: list[dict[str, Any]], for_hydra: list[str]) -> int:
    folder = f"hydra.sweep.dir={quoted(str(cache_folder() / 'sweeps'))}"
    master = hydra.compose("config", [folder, *for_hydra], return_hydra_config=True)
    launcher = Plugins.instance().instantiate_launcher(
        HydraContext(GlobalHydra.instance().config_loader(), Callbacks(master)),
        partial(_work, configs),
        master,
    )
    returns = launcher.launch([[f"+job={index}"] for index in range(len(configs))], initial_job_idx=0)
    return _summarise([returned.return_value for returned in returns])


def _work(configs: list[dict[str, Any]], launched: DictConfig) -> Outcome:
    start = time.perf_counter()
    outcome = _attempt(configs[launched.job], f"job {launched.job + 1}")
    status = f"{time.perf_counter() - start:.1f} s" if outcome.status == "ran" else outcome.status
    score = f": {outcome.detail}" if outcome.status in ("ran", "already done") else ""
    print(f"[{launched.job + 1}/{len(configs)}] {outcome.label}{score} ({status})", flush=True)
    return outcome


def _attempt(config: dict[str, Any], label: str) -> Outcome:
    try:
        job = Job.from_config(config)
        label = job.label
        record, notes = stored(job), tuple(job.header.dataset.notes)
        if record and job.metrics.keys() <= record.metrics:
            return Outcome("already done", label, terminal.headline(record), notes)
        return Outcome("ran", label, terminal.headline(execute(job).record), notes)
    except UnsupportedError as error:
        return Outcome("skipped", label, str(error))
    except Exception as error:
        if os.environ.get("BEAMBENCH_DEBUG"):
            raise
        return Outcome("failed", label, explain(error))


def _summarise(outcomes: list[Outcome]) -> int:
    counts = Counter(outcome.status for outcome in outcomes)
    print("\n" + ", ".join(f"{count} {status}" for status, count in counts.items()), flush=True)
    for note in dict.fromkeys(note for outcome in outcomes for note in outcome.notes):
        print(f"note: {note}", file=sys.stderr)
    for status, label, detail, _ in outcomes:
        if status in ("skipped", "failed"):
            print(f"{status}: {label}: {detail}", file=sys.stderr)
    return int(counts["failed"] > 0 or counts["skipped"] == len(outcomes))
