"""Times beambench beside its peers. Run with `pytest tests/benchmarks --benchmark-only`."""

import time

import pytest
import torch
from tabulate import tabulate

ROWS = pytest.StashKey[list]()


@pytest.fixture
def _one_thread():
    from threadpoolctl import threadpool_limits

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield
    torch.set_num_threads(threads)


@pytest.fixture
def compare(benchmark, request, _one_thread):
    """Time two functions of no arguments in turn, at one thread each, and add their ratio to the summary.

    `ours()` does `items` pieces of work, and `peer()` does `peer_items` if it is too slow to do as many.
    `check(our_result, peer_result)` asserts equal quality. `target` is only shown: time is never asserted.
    The ratio is of the least CPU times, which other work on the machine disturbs least.
    """

    def run(job, *, ours, peer, peer_name, items, check, peer_items=None, target=None, rounds=3):
        # glibc keeps freed memory once it has freed a block this large. Until then, page faults slow
        # whichever side allocates more, and a ratio would depend on the tests that ran before.
        torch.empty(30 * 2**20, dtype=torch.uint8)
        check(ours(), peer())  # also warms both up
        seconds = {ours: [], peer: []}

        def clock(function):
            start = time.process_time()
            function()
            seconds[function].append(time.process_time() - start)

        benchmark.pedantic(lambda: clock(ours), setup=lambda: clock(peer), rounds=rounds)
        speed, peer_speed = items / min(seconds[ours]), (peer_items or items) / min(seconds[peer])
        row = (job, speed, peer_name, peer_speed, speed / peer_speed, target)
        benchmark.extra_info.update(peer=peer_name, ratio=speed / peer_speed)
        request.config.stash.setdefault(ROWS, []).append(row)

    return run


def pytest_terminal_summary(terminalreporter, config):
    if rows := config.stash.get(ROWS, []):
        headers = ("job", "beambench, /s", "peer", "peer, /s", "ratio", "target")
        terminalreporter.section("throughput beside peers, one thread each")
        terminalreporter.line(tabulate(rows, headers, floatfmt=",.1f", intfmt=","))
