"""What users wait for: whole commands, start-up included. These go by the wall clock, so use an idle machine."""

import os
import shutil
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

import beambench

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads a child's peak memory as Linux gives it")


# A child's peak memory starts at its parent's, so the parent must be a small process, not pytest.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def python(*arguments):
    """A fresh process of one thread, with no results or cached fits to resume from."""
    for folder in ("results", "cache"):
        shutil.rmtree(folder, ignore_errors=True)
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    figures = subprocess.check_output([sys.executable, "-c", STOPWATCH, sys.executable, *arguments], env=environment)
    return Usage(*map(float, figures.split()))


def run(*settings):
    return python("-m", "beambench", "run", *settings)


@pytest.fixture
def measure(benchmark, capsys):
    """Calls a function once, and shows the figures that it returns."""

    def show(function):
        benchmark.extra_info.update(benchmark.pedantic(function, rounds=1))
        with capsys.disabled():
            print("".join(f"\n{name}: {value:,.2f}" for name, value in benchmark.extra_info.items()))

    return show


def test_start_up(measure):
    def figures():
        commands = [("-c", "import torch"), ("-m", "beambench", "--help"), ("-m", "beambench", "run", "algo=mmse")]
        torch, usage, mmse = (min(python(*command).seconds for _ in range(3)) for command in commands)
        return {"import torch, s": torch, "--help over that": usage / torch, "run algo=mmse over that": mmse / torch}

    measure(figures)


@pytest.mark.parametrize(("algo", "episodes"), [("mmse", 20_000), ("mvdr", 256), ("svd", 2000)])
def test_ten_times_the_episodes(measure, algo, episodes):
    def figures():
        few, many = (run(f"algo={algo}", f"task.episodes={count}") for count in (episodes, 10 * episodes))
        time_ratio, memory_ratio = np.divide(many, few)
        return {f"{algo}, time for 10x the episodes": time_ratio, f"{algo}, memory for 10x the episodes": memory_ratio}

    measure(figures)


def test_a_million_channels(measure):
    def figures():
        seconds, megabytes = run("algo=mmse", "task.episodes=1000000")
        return {"a million 8x4 channels, s": seconds, "a million 8x4 channels, MB": megabytes}

    measure(figures)


def test_two_workers(measure):
    def figures():
        sweep = ["-m", "algo=wmmse,pe_altmin,hybrid_wmmse,dft_exhaustive", "dataset=clustered,uma", "seed=0,1"]
        one, two = run(*sweep), run(*sweep, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
        return {"a sweep of 16 jobs, s": one.seconds, "two workers' speed over one's": one.seconds / two.seconds}

    measure(figures)


def test_a_jobs_overhead(measure):
    def figures():
        tiny = ["-m", "algo=mrt", "task.episodes=10", "metrics=[]"]
        few, many = (run(*tiny, f"seed=range({count})").seconds for count in (1, 41))
        return {"each further job of next to no work, s": (many - few) / 40}

    measure(figures)


def test_a_run_beside_the_loop_that_a_script_has(compare):
    """Drawing, precoding and scoring: the sum rate of MMSE on Rayleigh channels at seven SNRs."""

    def loop():
        random, rates = np.random.default_rng(0), []
        for _ in range(500):
            h = (random.normal(size=(4, 8)) + 1j * random.normal(size=(4, 8))) / np.sqrt(2)
            for noise in 10 ** (-np.arange(-10, 21, 5) / 10):
                f = h.conj().T @ np.linalg.inv(h @ h.conj().T + 4 * noise * np.eye(4))
                power = abs(h @ f / np.linalg.norm(f, axis=0) / 2) ** 2
                rates.append(np.log2(1 + power.diagonal() / (power.sum(1) - power.diagonal() + noise)).sum())
        return np.mean(rates)

    compare(
        "whole MMSE run, 8x4",
        ours=lambda: beambench.run("mmse", "rayleigh", task={"episodes": 20_000}, metrics=[]).values["sum_rate"].mean(),
        peer=loop,
        peer_name="NumPy loop",
        items=20_000,
        peer_items=500,
        check=lambda ours, peer: np.testing.assert_allclose(ours, peer, rtol=0.02),
        target=100,
    )
