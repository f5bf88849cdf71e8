"""What a launcher calls for each job. It hands the job to a keeper, so that a job's end is only its own."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from omegaconf import DictConfig

from beambench.common.files import write_atomically
from beambench.jobs.sweep.folder import ORDERS
from beambench.jobs.sweep.messages import JobResult, Order

POLL_SECONDS = 0.1

_keepers: list["subprocess.Popen[str]"] = []  # at most one, kept between jobs: it takes a second to import torch


@dataclass(frozen=True)
class Supervisor:
    """Launchers pickle it for every job, so the orders stay in the sweep's folder."""

    folder: Path
    bars: bool  # several workers' bars would overwrite one another

    def __call__(self, launched: DictConfig) -> JobResult:
        _end_with_parent()
        with (self.folder / ORDERS).open("rb") as orders:
            orders.seek(launched.offset)
            order = Order.model_validate_json(orders.readline())
        result = self.carry_out(order)
        if (self.folder / ORDERS).exists():  # files are the one way back that every launcher has while it runs
            with suppress(OSError):  # the launcher returns it too, only later
                write_atomically(self.folder / f"{launched.job}.json", result.model_dump_json().encode())
        return result

    def carry_out(self, order: Order) -> JobResult:
        keeper, answer = self._keeper(), ""
        assert keeper.stdin is not None
        assert keeper.stdout is not None
        try:
            print(order.model_dump_json(), file=keeper.stdin, flush=True)
            answer = keeper.stdout.readline()
            return JobResult.model_validate_json(answer) if answer else JobResult.death(keeper.wait())
        finally:
            if not answer:
                dismiss()

    def _keeper(self) -> "subprocess.Popen[str]":
        command = [sys.executable, "-P", "-m", "beambench.jobs.sweep.keeper", str(self.folder / ORDERS)]
        if not _keepers or _keepers[0].poll() is not None or _keepers[0].args != command:
            dismiss()
            keeper = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ if self.bars else {**os.environ, "TQDM_DISABLE": "1"},
                encoding="utf-8",
                start_new_session=True,  # it must outlive a signal to the sweep's process group, to end the job's
            )
            _keepers.append(keeper)
        return _keepers[0]


def dismiss() -> None:
    """End this process's keeper, and with it any job."""
    while _keepers:
        keeper = _keepers.pop()
        keeper.terminate()
        keeper.communicate()


@cache
def _end_with_parent() -> None:
    """joblib's processes would outlive a killed sweep by five minutes."""

    def watch(parent: int | None) -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os._exit(1)

    if sys.platform != "win32" and (parent := multiprocessing.parent_process()):
        threading.Thread(target=watch, args=[parent.pid], daemon=True).start()
