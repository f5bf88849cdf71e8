"""Runs jobs through a Hydra launcher. One job's failure does not end the others."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, open_dict

from beambench.common.errors import BeambenchError, explain
from beambench.common.files import cache_folder
from beambench.jobs.sweep import folder as folders
from beambench.jobs.sweep.configuration import config_loader, hydra_errors
from beambench.jobs.sweep.messages import JobResult, Order
from beambench.jobs.sweep.supervisor import POLL_SECONDS, Supervisor, dismiss

Report = Callable[[int, JobResult], None]  # is told each job's index and result, as it ends


class LauncherSettings(NamedTuple):
    node: dict[str, Any]  # hydra.launcher
    array_size: int  # the most jobs that it is given at once

    @property
    def kind(self) -> str:
        return str(self.node["_target_"]).rpartition(".")[2]

    @property
    def is_serial(self) -> bool:
        return self.kind == "BasicLauncher"

    @property
    def is_local(self) -> bool:
        return self.kind in ("BasicLauncher", "JoblibLauncher", "LocalLauncher")

    @property
    def uses_submitit(self) -> bool:
        return self.kind in ("SlurmLauncher", "LocalLauncher")


@contextmanager
def launching(settings: LauncherSettings, out: Path | None) -> Iterator["Launch"]:
    """A launcher with a folder of its own. No job outlives the block."""
    places = [cache_folder() / "sweeps", out or Path()]
    if settings.is_local:  # a cluster's nodes see the results too, but not our temporary files
        places.append(Path(tempfile.gettempdir()))
    folder = folders.create(places)
    with folders.in_use(folder, has_logs=settings.uses_submitit):
        launch = Launch(settings, folder)
        try:
            yield launch
        finally:
            dismiss()
    if not launch.lost_a_job:
        shutil.rmtree(folder, ignore_errors=True)


class Launch:
    def __init__(self, settings: LauncherSettings, folder: Path) -> None:
        self.settings, self.folder, self.lost_a_job = settings, folder, False
        loader = config_loader()
        self.config: DictConfig = loader.load_configuration("launch", [], RunMode.MULTIRUN)
        with open_dict(self.config), hydra_errors():
            self.config.hydra.sweep.dir = str(folder).replace("${", r"\${")
            self.config.hydra.launcher = settings.node
            self.context = HydraContext(loader, Callbacks(self.config))
            supervisor = Supervisor(folder, bars=settings.is_serial)
            self._launcher = Plugins.instance().instantiate_launcher(self.context, supervisor, self.config)

    def run(self, orders: dict[int, Order], report: Report) -> None:
        """Returns when every job has been reported."""
        indices, waiting = list(orders), set(orders)

        def deliver(index: int, result: JobResult) -> None:
            if index in waiting:
                waiting.remove(index)
                report(index, result)

        try:
            for start in range(0, len(indices), self.settings.array_size):
                array = indices[start : start + self.settings.array_size]
                overrides = [self._write(index, orders[index]) for index in array]
                with self._watching(deliver):
                    returns = self._launch(overrides, array[0])
                for index, returned in zip(array, returns, strict=True):
                    if returned.status == JobStatus.COMPLETED:
                        deliver(index, returned.return_value)
                    elif index in waiting:
                        deliver(index, self._loss(returned._return_value))  # `return_value` would print, and raise it
        except Exception as error:
            for index in sorted(waiting):
                deliver(index, self._loss(error))

    def _write(self, index: int, order: Order) -> list[str]:
        """Returns the overrides that lead a supervisor to the order."""
        order = order.model_copy(update={"channels": self.folder / folders.CHANNELS})
        with (self.folder / folders.ORDERS).open("ab") as file:
            offset = file.tell()
            file.write(order.model_dump_json().encode() + b"\n")
        return [f"+job={index}", f"+offset={offset}"]

    def _launch(self, overrides: list[list[str]], first: int) -> Sequence[JobReturn]:
        if self.settings.uses_submitit:
            with _waiting_for_every_job():
                return self._launcher.launch(overrides, first)
        return self._launcher.launch(overrides, first)

    @contextmanager
    def _watching(self, report: Report) -> Iterator[None]:
        """Report the results that jobs post in the folder, as they come."""
        stop = threading.Event()

        def collect() -> None:
            for path in sorted(self.folder.glob("*.json"), key=lambda path: int(path.stem)):
                report(int(path.stem), JobResult.model_validate_json(path.read_bytes()))
                path.unlink()

        def poll() -> None:
            while not stop.wait(POLL_SECONDS):
                collect()

        thread = threading.Thread(target=poll)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            collect()

    def _loss(self, error: Exception) -> JobResult:
        self.lost_a_job = True
        cause = " ".join(explain(error).split())
        logs = f" Any logs are in {self.folder}" if self.settings.uses_submitit else ""
        return JobResult.failure(f"No word came from the launcher: {cause} Run the same command again to resume.{logs}")


@contextmanager
def _waiting_for_every_job() -> Iterator[None]:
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
        yield
