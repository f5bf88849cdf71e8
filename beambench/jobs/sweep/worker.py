"""The process that computes. It leads a process group, so that all that a job starts ends with it."""

import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TextIO, cast

from beambench.common.errors import explain
from beambench.jobs.sweep.attempt import attempt
from beambench.jobs.sweep.messages import JobResult, Order
from beambench.jobs.sweep.supervisor import POLL_SECONDS

# Each takes about a second; the first comes with any optimiser. Once a job has needed one, later forks start with it.
_SLOW_IMPORTS = {"torch._dynamo", "cvxpy"}


class Worker:
    """The keeper's handle on one. It serves jobs of built-ins until it is ended, but only one job of other code."""

    def __init__(self, inherited: Sequence[TextIO]) -> None:
        """`inherited` are the keeper's files, which a fork must close."""
        self.slow_imports: set[str] = set()
        self._connection, theirs = multiprocessing.Pipe()
        self._process: multiprocessing.process.BaseProcess
        if sys.platform == "linux":
            self._process = multiprocessing.get_context("fork").Process(target=_work, args=(theirs, inherited))
        else:  # Windows has no fork, and macOS's own libraries do not survive one
            self._process = multiprocessing.get_context("spawn").Process(target=_work, args=(theirs, ()))
        self._process.start()
        self._ended = False
        theirs.close()

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def carry_out(self, order: Order, wanted: Callable[[], bool]) -> JobResult:
        try:
            self._connection.send(order)
            self._connection.recv()  # it has started up, so the clock starts
            result = self._wait(order.time_limit or math.inf, wanted)
        except (EOFError, ConnectionError):
            self._process.join(1)  # for its own status
            self.end()
            result = JobResult.death(self._process.exitcode)
        if result.status == "failed" or not order.built_in:
            self.end()
        return result

    def _wait(self, time_limit: float, wanted: Callable[[], bool]) -> JobResult:
        deadline = time.monotonic() + time_limit
        while not self._connection.poll(min(POLL_SECONDS, time_limit)):
            if not self.is_alive():  # its children may hold the connection open
                raise EOFError
            if not wanted():
                return JobResult.failure("Its sweep has ended.")
            if time.monotonic() > deadline:
                return JobResult.failure(f"It was stopped at the time limit of {time_limit:g} s. Raise time_limit.")
        result, self.slow_imports = self._connection.recv()
        return cast(JobResult, result)

    def end(self) -> None:
        if not self._ended:  # by a second time, another process may have its number
            assert self._process.pid is not None
            _kill_group(self._process.pid)
            self._process.kill()  # on Windows, or if it leads no group yet
            self._process.join()
            self._ended = True


def _work(connection: Connection, inherited: Sequence[TextIO]) -> None:
    if sys.platform != "win32":
        os.setpgrp()
    # A plugin finds the process as a script would.
    for file in inherited:
        file.close()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    multiprocessing.set_start_method(None, force=True)
    threading.Thread(target=_end_with_keeper, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            order = connection.recv()
            connection.send(None)
            try:
                result = attempt(order)
            except BaseException as error:  # were it to exit, Python would wait for the job's threads and children
                result = JobResult.failure(explain(error))
            connection.send((result, _SLOW_IMPORTS & sys.modules.keys()))


def _end_with_keeper() -> None:
    keeper = multiprocessing.parent_process()
    assert keeper is not None
    keeper.join()
    _kill_group(os.getpid())
    os._exit(1)


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):  # none is left, as Linux and macOS say it
            os.killpg(leader, signal.SIGKILL)
