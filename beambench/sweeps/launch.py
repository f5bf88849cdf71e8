"""Runs the jobs that are not yet done through a Hydra launcher. One job's failure does not end the others."""

import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import hydra
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext

from beambench.configuration import hydra_session, quoted
from beambench.errors import explain
from beambench.files import cache_folder
from beambench.job import Job
from beambench.sweeps.attempt import already_done
from beambench.sweeps.outcomes import Outcome, Tally
from beambench.sweeps.supervisor import Supervisor, dismiss

_KEPT_SECONDS = 7 * 24 * 3600  # for the folder of a sweep that did not end well


@hydra_session()
def launch(
    configs: list[dict[str, Any]],
    labels: list[str],
    for_hydra: list[str],
    time_limit: float | None,
    resume: bool = True,
) -> Tally:
    folder, tally = _new_folder(), Tally(labels)
    master = hydra.compose("config", [f"hydra.sweep.dir={quoted(str(folder))}", *for_hydra], return_hydra_config=True)
    serial = master.hydra.runtime.choices["hydra/launcher"] == "basic"
    supervisor = Supervisor(configs, folder, time_limit, serial, resume)
    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(master))
    launcher = Plugins.instance().instantiate_launcher(context, supervisor, master)

    for index, config in enumerate(configs):
        with suppress(Exception):  # the job itself will report it
            if resume and (done := already_done(Job.from_config(config))):
                tally.add(index, done)
    try:
        with tally.watching(folder):
            pending = [[f"+job={index}"] for index in tally.pending]
            for returned in launcher.launch(pending, initial_job_idx=0) if pending else ():
                returned.return_value  # noqa: B018 (raises what the supervisor raised)
    except Exception as error:
        reason = f"{' '.join(explain(error).split())} Run the same command again to resume. Any logs are in {folder}"
        for index in tally.pending:
            tally.add(index, Outcome(status="failed", detail=f"No word came from the launcher: {reason}"))
    else:
        shutil.rmtree(folder, ignore_errors=True)
    finally:
        dismiss()
        shutil.rmtree(folder / "channels", ignore_errors=True)
    return tally


def _new_folder() -> Path:
    """For the launcher's logs, the outcomes and the shared channels. Every node must see it."""
    sweeps = cache_folder().absolute() / "sweeps"
    sweeps.mkdir(parents=True, exist_ok=True)
    for old in sweeps.iterdir():
        with suppress(OSError):  # another sweep has just removed it
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(old)
    return Path(tempfile.mkdtemp(dir=sweeps))
