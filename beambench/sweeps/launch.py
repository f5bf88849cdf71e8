"""Runs the jobs that are not yet done through a Hydra launcher. One job's failure does not end the others."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext

from beambench.arena import Options
from beambench.configuration import hydra_session, quoted
from beambench.errors import BeambenchError, explain
from beambench.files import cache_folder
from beambench.job import Job
from beambench.sweeps import folder as folders
from beambench.sweeps.attempt import already_done
from beambench.sweeps.outcomes import Outcome, Tally
from beambench.sweeps.supervisor import Order, Supervisor, dismiss

ARRAY_SIZE = 1000  # by default, Slurm takes arrays of 1,001 jobs, and 10,000 jobs in all

_LOCAL_LAUNCHERS = ("basic", "joblib", "submitit_local")


@hydra_session()
def launch(
    configs: list[dict[str, Any]],
    labels: list[str],
    for_hydra: list[str],
    time_limit: float | None,
    resume: bool = True,
    array_size: int = ARRAY_SIZE,
) -> Tally:
    chosen = hydra.compose("config", for_hydra, return_hydra_config=True).hydra
    name, submits = chosen.runtime.choices["hydra/launcher"], "submitit" in chosen.launcher._target_
    tally, built_in = Tally(labels), set()
    for index, config in enumerate(configs):
        with suppress(Exception, SystemExit):  # the job itself will report it
            job = Job.from_config(config)
            if job.built_in and not job.options.plugins:
                built_in.add(index)
            if resume and (done := already_done(job)):
                tally.add(index, done)
    if not (pending := tally.pending):
        return tally

    folder = folders.create(_places(configs[0], local=name in _LOCAL_LAUNCHERS))
    launcher = _launcher(Supervisor(folder, bars=name == "basic"), for_hydra)
    common = Order(config={}, channels=folder / folders.CHANNELS, resume=resume, time_limit=time_limit)
    orders = {i: common.model_copy(update={"config": configs[i], "built_in": i in built_in}) for i in pending}
    size, errors = array_size if submits else len(pending), dict[int, Exception]()
    with folders.in_use(folder, has_logs=submits):
        try:
            overrides = _write(orders, folder)
            for start in range(0, len(pending), size):
                indices = pending[start : start + size]
                with tally.watching(folder):
                    batch = [overrides[index] for index in indices]
                    returns = _submit(launcher, batch, start) if submits else launcher.launch(batch, start)
                errors |= _collect(dict(zip(indices, returns, strict=True)), tally)
        except Exception as error:
            errors = dict.fromkeys(tally.pending, error) | errors
        finally:
            dismiss()
    for index in tally.pending:
        cause = " ".join(explain(errors[index]).split())
        logs = f" Any logs are in {folder}" if submits else ""
        reason = f"{cause} Run the same command again to resume.{logs}"
        tally.add(index, Outcome(status="failed", detail=f"No word came from the launcher: {reason}"))
    if not errors:
        shutil.rmtree(folder, ignore_errors=True)
    return tally


def _places(config: dict[str, Any], local: bool) -> list[Path]:
    """For the sweep's folder, best first. A cluster's nodes see the results too, but not our temporary files."""
    shared = [cache_folder() / "sweeps", Options.from_config(config).out or Path()]
    return [*shared, Path(tempfile.gettempdir())] if local else shared


def _launcher(supervisor: Supervisor, for_hydra: list[str]) -> Launcher:
    overrides = [f"hydra.sweep.dir={quoted(str(supervisor.folder))}", *for_hydra]
    master = hydra.compose("config", overrides, return_hydra_config=True)
    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(master))
    return Plugins.instance().instantiate_launcher(context, supervisor, master)


def _write(orders: dict[int, Order], folder: Path) -> dict[int, list[str]]:
    """Returns, for each job, the overrides that lead a supervisor to its order."""
    overrides = {}
    with (folder / folders.ORDERS).open("wb") as file:
        for index, order in orders.items():
            overrides[index] = [f"+job={index}", f"+offset={file.tell()}"]
            file.write(order.model_dump_json().encode() + b"\n")
    return overrides


def _submit(launcher: Launcher, overrides: list[list[str]], start: int) -> Sequence[JobReturn]:
    """Hydra's submitit launcher stops waiting at the first job that is lost, and gives no handle on the others."""
    import submitit

    results = submitit.Job.results

    def results_or_loss(job: submitit.Job[JobReturn]) -> list[JobReturn]:
        job.wait()
        try:
            if job.paths.result_pickle.exists() or job.state == "COMPLETED":  # or else submitit waits 15 s in vain
                return results(job)
            loss: Exception = BeambenchError(f"Its job {job.job_id} ended in the state {job.state}.")
        except RuntimeError as error:
            loss = error
        return [JobReturn(status=JobStatus.FAILED, _return_value=loss)]

    with patch.object(submitit.Job, "results", results_or_loss):
        return launcher.launch(overrides, start)


def _collect(returns: dict[int, JobReturn], tally: Tally) -> dict[int, Exception]:
    """Add the outcomes that were not posted. Returns the error of each job that has none."""
    errors = {}
    for index in sorted(returns.keys() - tally.outcomes.keys()):
        if returns[index].status == JobStatus.COMPLETED:
            tally.add(index, returns[index].return_value)
        else:
            errors[index] = returns[index]._return_value  # `return_value` would print, and raise it
    return errors
