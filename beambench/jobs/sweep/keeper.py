"""The process that starts and ends workers: it reads an order a line, and answers each with its result.

It imports torch and the built-ins, but computes nothing and loads no other plugin. So a fork of it is a clean worker
in milliseconds, with no OpenMP threads or CUDA context to inherit, and no job can keep it from watching the clock.
"""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path


def serve(orders: Path) -> None:
    supervisor = os.getppid()
    # The pipes move aside, so that what a plugin prints or reads cannot get into them.
    lines, answers = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    from beambench.jobs.sweep.messages import Order
    from beambench.jobs.sweep.worker import Worker

    def wanted() -> bool:
        return os.getppid() == supervisor and orders.exists()

    worker: Worker | None = None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    modules = {point.module for point in distribution("beambench").entry_points.select(group="beambench")}
    try:
        for line in lines:
            order = Order.model_validate_json(line)
            if worker and not (order.built_in and worker.is_alive()):
                worker.end()
                modules, worker = worker.slow_imports, None
            if not worker:
                _preload(modules)
                worker = Worker(inherited=[lines, answers])
            print(worker.carry_out(order, wanted).model_dump_json(), file=answers, flush=True)
    finally:
        if worker:
            worker.end()
        answers.close()  # left to the collector, a broken pipe would print a traceback


def _preload(modules: set[str]) -> None:
    for module in sorted(modules):
        with suppress(Exception):  # the job that needs it will report it
            import_module(module)
    gc.freeze()  # a collection in a fork would copy the memory of every object


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):  # the supervisor has dismissed it, or has gone
        serve(Path(sys.argv[1]))
    os._exit(0)  # Python takes a while to unload torch
