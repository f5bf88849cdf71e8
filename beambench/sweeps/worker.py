"""The process that computes: it reads an order a line, and answers each with its outcome."""

import os
import sys
from contextlib import suppress


def serve() -> None:
    # The pipes move aside, so that what a plugin prints or reads cannot get into them.
    orders, answers = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    from beambench.sweeps.attempt import attempt
    from beambench.sweeps.supervisor import Order

    for line in orders:
        print(file=answers, flush=True)
        print(attempt(Order.model_validate_json(line)).model_dump_json(), file=answers, flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):  # the supervisor reports the first, and has gone at the second
        serve()
