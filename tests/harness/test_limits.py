"""Large settings fit in memory or are refused. Small sizes stand in for them, so these tests take little."""

import itertools
import os
import tracemalloc

import numpy as np
import pytest
import torch

import beambench
from beambench.jobs import fitting, memory
from beambench.jobs.export import export
from beambench.jobs.job import Job
from beambench.jobs.scoring import Scores
from beambench.tasks import snapshot_evaluator
from beambench.tasks.downlink import link
from beambench_metrics.rates import SumRate
from beambench_precoders import eigen, hybrid, pieces
from support import quick_run

SNRS = list(range(64))
DELAYED = {"antennas": 16, "user_antennas": 4, "subcarriers": 8, "delay": 1, "episodes": 20}


def peak_bytes(call):
    """Of the tensors that `call` allocates."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    with torch.autograd.profiler.profile(profile_memory=True) as profiler:
        call()
    events = sorted(profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events if event.name() == "[memory]"))


@pytest.mark.parametrize(
    ("algo", "task", "cure"),
    [
        ("mmse", {"episodes": 2_000_000, "snr_db": SNRS}, "task.episodes"),
        ("svd", {"episodes": 100_000, "snr_db": SNRS, "speed_kmh": SNRS, "delay": 1}, "task.speed_kmh"),
        ("nlms", {"episodes": 100_000, "snr_db": SNRS, "speed_kmh": SNRS}, "task.snr_db"),
        ("bandit", {"episodes": 1000, "slots": 100_000}, "task.slots"),
        ("fc_dnn", {"antennas": 256, "folds": 25}, "task.folds"),
        ({"name": "socp_precoder", "target_sinr_db": 0}, {"antennas": 1024, "users": 256}, "task.episodes"),
        ({"name": "socp_precoder", "solver": "cvxpy"}, {"antennas": 512, "users": 64}, "algo.solver"),
        (
            {"name": "beam_scorer", "width": 256, "rounds": 16},
            {"antennas": 128, "users": 32, "train_episodes": 80},
            "algo.width",
        ),
    ],
)
def test_what_cannot_fit_is_refused_with_the_setting_to_lower(algo, task, cure):
    with pytest.raises(beambench.UnsupportedError, match=f"GB of memory.*{cure}"):
        beambench.run(algo, "rayleigh", task=task)


@pytest.mark.parametrize(
    ("algo", "task", "metrics"),
    [
        ("mmse", {"episodes": 2_000_000, "snr_db": SNRS[:27]}, None),
        ("mmse", {"episodes": 2_000_000, "snr_db": SNRS}, []),
        ("socp_precoder", {"antennas": 1024, "users": 256}, None),
        ({"name": "socp_precoder", "solver": "cvxpy"}, {"antennas": 256, "users": 64}, None),
        ("svd", {"antennas": 1024, "subcarriers": 512, "delay": 1, "speed_kmh": SNRS}, None),
        ("bandit", {"slots": 100_000}, None),
    ],
)
def test_what_fits_is_admitted(algo, task, metrics):
    job = Job.from_config({"algo": algo, "dataset": "rayleigh", "task": task, "metrics": metrics})
    fitting.prepare(job)
    memory.check_scores(job)


@pytest.mark.parametrize("name", ["big.mat", "big.npz"])
def test_an_export_that_cannot_fit_is_refused(name, tmp_path):
    job = Job.without_algorithm({"dataset": "rayleigh", "task": {"episodes": 2_000_000, "snr_db": SNRS}})
    with pytest.raises(beambench.UnsupportedError, match=r"GB of memory.*task\.snr_db"):
        export(job, tmp_path / name)
    assert not (tmp_path / name).exists()


def test_a_draw_of_episodes_too_long_to_fit_is_refused():
    with pytest.raises(beambench.BeambenchError, match=r"256 episodes would take 9\.8 GB"):
        beambench.draw("rayleigh", task={"name": "tracking", "slots": 100_000})


def test_a_draw_that_cannot_fit_is_refused():
    with pytest.raises(beambench.UnsupportedError, match=r"8\.4 GB of memory"):
        beambench.draw("rayleigh", task={"antennas": 1024, "users": 256})


def test_speeds_that_are_not_kept_take_no_memory(monkeypatch):
    monkeypatch.setattr(snapshot_evaluator, "_KEPT_BYTES", 2**20)

    def peak(speeds):
        return peak_bytes(lambda: quick_run("svd", task=DELAYED | {"speed_kmh": SNRS[:speeds]}, metrics=[]))

    assert peak(16) < 1.1 * peak(3)


@pytest.mark.parametrize(
    ("module", "constant", "algo", "task"),
    [
        (snapshot_evaluator, "_KEPT_BYTES", "svd", DELAYED),
        (link, "_AT_ONCE", "svd", DELAYED),
        (eigen, "_AT_ONCE", "svd", DELAYED),
        (hybrid, "_CORRELATIONS", "omp", {"episodes": 5}),
        (pieces, "_ENTRIES", {"name": "socp_precoder", "target_sinr_db": 3}, {"episodes": 20}),
    ],
)
def test_working_in_pieces_changes_no_result(module, constant, algo, task, monkeypatch):
    def run():
        return quick_run(algo, task=task | {"csi_nmse": 0.2}, metrics=["robustness", "ber_qpsk"])

    whole = run()
    monkeypatch.setattr(module, constant, 1)
    split = run()
    assert split.record.reports == whole.record.reports
    for name, values in whole.values.items():
        np.testing.assert_allclose(split.values[name], values, rtol=1e-5)


def test_an_analog_stage_is_not_copied_for_each_subcarrier():
    task = {"name": "link", "antennas": 64, "user_antennas": 1, "rf_chains": 64, "subcarriers": 64, "episodes": 2}
    algo = {"name": "pe_altmin", "baseband": "mmse", "iterations": 1}
    assert peak_bytes(lambda: quick_run(algo, task=task, metrics=[])) < 16 * 2 * 64**3 / 2


def test_training_channels_are_not_held_twice():
    task = {"antennas": 256, "users": 16, "train_episodes": 2500}
    board = Job.without_algorithm({"dataset": "rayleigh", "task": task}).evaluator
    assert peak_bytes(lambda: board.examples(board.loader("train"))) < 1.5 * 16 * 256 * 16 * 2000


def test_many_users_on_one_antenna_are_tracked_in_smaller_chunks():
    board = Job.without_algorithm(
        {"dataset": "rayleigh", "task": {"name": "tracking", "antennas": 1, "users": 32, "episodes": 5000}}
    )
    episodes = len(next(board.evaluator.chunks(board.evaluator.loader("test"))))
    assert 16 * episodes * 100 * 32**2 < 2**30  # the users' Gram matrices


def test_reducing_scores_does_not_copy_them():
    values = np.random.default_rng(0).random((64, 10_000), np.float32)
    scores = Scores(np.full(10, 1000), {"sum_rate": values})
    tracemalloc.start()
    scores.reduce("sum_rate", SumRate(), is_headline=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2
