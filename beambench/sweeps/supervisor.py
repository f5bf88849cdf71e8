"""Hands jobs to a worker process, so that a crash, the out-of-memory killer or the time limit ends only that job."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import DictConfig
from pydantic import BaseModel

from beambench.sweeps.outcomes import Outcome

_workers: list["subprocess.Popen[str]"] = []  # at most one, kept between jobs: it takes a second to import torch


class Order(BaseModel):
    config: dict[str, Any]
    channels: Path  # where the sweep's jobs share what they draw
    resume: bool = True  # whether a record that is already there will do


@dataclass(frozen=True)
class Supervisor:
    """What a launcher calls for each job."""

    configs: list[dict[str, Any]]
    folder: Path
    time_limit: float | None
    bars: bool  # several workers' bars would overwrite one another
    resume: bool

    def __call__(self, launched: DictConfig) -> None:
        order = Order(config=self.configs[launched.job], channels=self.folder / "channels", resume=self.resume)
        self.carry_out(order).post(self.folder, launched.job)

    def carry_out(self, order: Order) -> Outcome:
        worker = self._worker()
        assert worker.stdin is not None
        assert worker.stdout is not None
        with ThreadPoolExecutor(1) as reader:
            answer = ""
            try:
                print(order.model_dump_json(), file=worker.stdin, flush=True)
                worker.stdout.readline()  # it has started up, so the clock starts
                answer = reader.submit(worker.stdout.readline).result(self.time_limit)
                if answer:
                    return Outcome.model_validate_json(answer)
                reason = (
                    f"Its process died with status {worker.wait()}: it crashed or ran out of memory. "
                    "Run it by itself to see which."
                )
            except TimeoutError:
                reason = f"It was stopped at the time limit of {self.time_limit:g} s. Raise time_limit."
            finally:
                if not answer:
                    dismiss()
        return Outcome(status="failed", detail=reason)

    def _worker(self) -> "subprocess.Popen[str]":
        if not _workers or _workers[0].poll() is not None:
            command = [sys.executable, "-P", "-m", "beambench.sweeps.worker"]
            environment = os.environ if self.bars else {**os.environ, "TQDM_DISABLE": "1"}
            pipe = subprocess.PIPE
            _workers[:] = [subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, encoding="utf-8")]
        return _workers[0]


def dismiss() -> None:
    """End this process's worker. One whose supervisor has gone ends by itself, after its job."""
    while _workers:
        worker = _workers.pop()
        worker.kill()
        worker.wait()
