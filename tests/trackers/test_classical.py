from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench_trackers.estimation import channel_and_interference
from beambench_trackers.lms import LMS, NLMS, lms
from beambench_trackers.mvdr import MVDR
from beambench_trackers.rls import RLS
from beambench_trackers.socp import SOCP
from support import gaussian
from tracker_cases import losses, numpy_lms, numpy_rls, reception, slots, weights_by_slot

SEEDS, ANTENNAS = st.integers(0, 1000), st.integers(1, 12)
MVDR_SETTINGS = {"channel_forgetting": 0.3, "covariance_forgetting": 0.5, "loading": 1}
FIXED = {
    "lms": {"step": 0.5},
    "nlms": {"step": 0.5},
    "rls": {"forgetting": 0.9, "loading": 1},
    "mvdr": MVDR_SETTINGS,
    "socp": MVDR_SETTINGS | {"radius": 0.1},
}


def relative_error(found, expected):
    found, expected = torch.as_tensor(found), torch.as_tensor(expected)
    return float(((found - expected).norm(dim=-1) / expected.norm(dim=-1)).max())


@given(SEEDS, ANTENNAS)
def test_lms_is_the_textbook_recursion(seed, antennas):
    snapshots, symbols = reception(2, antennas, 24, seed=seed)
    expected = [numpy_lms(x.T, s, 0.001) for x, s in zip(snapshots.cdouble().numpy(), symbols.numpy(), strict=True)]
    assert relative_error(lms(None, snapshots, symbols, torch.full((2, 24), 0.001)), np.stack(expected)) < 1e-5


@given(SEEDS, ANTENNAS)
def test_a_whole_nlms_step_leaves_no_error_on_its_pilot(seed, antennas):
    snapshots, symbols = reception(2, antennas, 16, seed=seed)
    weights = weights_by_slot(NLMS(step=1.0), slots(snapshots, symbols))[:, -1]
    torch.testing.assert_close(torch.linalg.vecdot(weights, snapshots[..., -1]), symbols[:, -1], atol=1e-4, rtol=0)


def test_lms_survives_a_sudden_rise_in_power():
    snapshots, symbols = reception(16, 8, 400)
    snapshots[..., 200:] *= 100
    norms = weights_by_slot(LMS(), slots(snapshots, symbols)).norm(dim=-1)
    assert (norms[:, 25:].amax(1) < 1.5 * norms[:, 24]).all()


@pytest.mark.parametrize("tracker", [LMS(step=0.05), NLMS(step=0.05)])
def test_small_steps_reach_the_wiener_filter(tracker):
    snapshots, symbols = reception(4, 4, 4000, power_db=0)
    weighted = snapshots / snapshots.norm(dim=1, keepdim=True) ** (2 if isinstance(tracker, NLMS) else 0)
    wiener = torch.linalg.solve(weighted @ snapshots.mH, weighted @ symbols.conj()[..., None])[..., 0]
    assert relative_error(weights_by_slot(tracker, slots(snapshots, symbols))[:, 150:].mean(1), wiener) < 0.1


@given(SEEDS, ANTENNAS, st.floats(0.8, 1))
def test_rls_is_the_textbook_recursion(seed, antennas, forgetting):
    snapshots, symbols = reception(1, antennas, 32, seed=seed)
    expected = numpy_rls(snapshots[0].T.cdouble().numpy(), symbols[0].numpy(), forgetting)
    assert relative_error(weights_by_slot(RLS(forgetting), slots(snapshots, symbols))[0, -1], expected) < 1e-4


def test_rls_stays_equal_to_the_direct_solve_over_20000_updates_in_single_precision():
    forgetting, (snapshots, symbols) = 0.9, reception(4, 8, 20_000, power_db=20)
    weights = weights_by_slot(RLS(forgetting, loading=10.0), slots(snapshots, symbols, pilots=100))
    assert weights.dtype == torch.complex64
    for heard in (100, 1000, 5000, 10_000, 20_000):
        x, s = snapshots[..., :heard].cdouble(), symbols[:, :heard, None].cdouble()
        weighted = x * forgetting ** torch.arange(heard - 1, -1, -1, dtype=torch.float64)
        direct = torch.linalg.solve(weighted @ x.mH + 10 * forgetting**heard * torch.eye(8), weighted @ s.conj())
        assert relative_error(weights[:, heard // 100 - 1], direct[..., 0]) < 1e-3


def test_the_estimates_are_unbiased():
    _, symbols = reception(20_000, 1, 4)
    channel, mixing = gaussian(3, 1, seed=5), gaussian(3, 3, seed=6)
    snapshots = channel * symbols[:, None] + mixing @ gaussian(20_000, 3, 4, seed=7)
    estimate, interference = channel_and_interference(snapshots, symbols)
    torch.testing.assert_close(estimate.mean(0), channel[:, 0], atol=0.03, rtol=0)
    torch.testing.assert_close(interference.mean(0), mixing @ mixing.mH, atol=0.05, rtol=0)


@given(SEEDS, ANTENNAS, st.floats(0, 0.99), st.floats(0, 0.99))
def test_mvdr_solves_with_the_weighted_means_of_all_slots(seed, antennas, channel_forgetting, covariance_forgetting):
    snapshots, symbols = reception(1, antennas, 40, seed=seed)
    x, s = snapshots[0].cdouble().numpy().reshape(antennas, 5, 8), symbols[0].numpy().reshape(5, 8)
    estimates = np.einsum("ntp,tp->tn", x, s.conj()) / 8
    residual = x - np.einsum("tn,tp->ntp", estimates, s)
    covariances, ages = np.einsum("ntp,mtp->tnm", residual, residual.conj()) / 7, np.arange(5)[::-1]
    covariance = np.average(covariances, 0, covariance_forgetting**ages) + 2 * np.eye(antennas)
    expected = np.linalg.solve(covariance, np.average(estimates, 0, channel_forgetting**ages))
    tracker = MVDR(channel_forgetting, covariance_forgetting, loading=2.0)
    assert relative_error(weights_by_slot(tracker, slots(snapshots, symbols))[0, -1], expected) < 1e-3


def test_mvdr_does_not_null_a_strong_user():
    assert losses({"name": "mvdr", **MVDR_SETTINGS}, snr_db=[20], speed_kmh=[3], episodes=32).mean() < 0.8


@pytest.mark.parametrize("tracker", [LMS(), NLMS(), RLS(), MVDR(), SOCP()], ids=lambda tracker: type(tracker).__name__)
def test_an_episode_does_not_depend_on_its_batch(tracker):
    snapshots, symbols = reception(5, 6, 48)
    together = weights_by_slot(tracker, slots(snapshots, symbols))
    assert relative_error(weights_by_slot(tracker, slots(snapshots[3:4], symbols[3:4]))[0], together[3]) < 1e-3


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nlms", [1.30, 4.85, 7.19, 9.43, 12.87, 14.85]),
        ("rls", [1.60, 2.09, 2.97, 4.96, 9.73, 13.72]),
        ("mvdr", [0.93, 1.46, 2.31, 3.76, 5.98, 8.58]),
        ("socp", [1.16, 1.70, 2.49, 3.83, 5.99, 8.51]),
    ],
)
def test_fixed_settings_lose_what_an_independent_simulation_does(name, expected):
    tolerance = 1 if name == "nlms" else np.repeat([0.2, 0.6], 3)
    found = losses({"name": name, **FIXED[name]}, normalize="none").mean(1)
    np.testing.assert_array_less(abs(found - expected), tolerance)


@pytest.mark.parametrize("name", ["lms", "nlms", "rls", "mvdr"])
def test_tuning_pays_where_the_starts_do_not_suit(name):
    task = {"antennas": 4, "snr_db": [-5], "speed_kmh": [3], "slots": 40, "warmup": 30}
    task |= {"episodes": 32, "train_episodes": 200}
    assert losses(name, **task).mean() < losses({"name": name, **FIXED[name]}, **task).mean() - 0.3


@pytest.mark.parametrize("name", FIXED)
def test_each_serves_64_antennas_and_its_flops_are_counted(name):
    task = {"antennas": 64, "speed_kmh": [3], "slots": 12, "warmup": 8, "episodes": 4}
    result = beambench.run({"name": name, **FIXED[name]}, "clustered", task=task, metrics=["flops"])
    assert 0 < result.values["sinr_loss"].mean() < 10  # weights at random lose over 20 dB
    assert result.record.costs["flops"].median > 16 * 64 * 8  # two complex multiply-adds an antenna and pilot


@pytest.mark.parametrize(
    "settings",
    [["algo=lms", "algo.step=50"], ["algo=rls", "algo.forgetting=1e-9", "algo.loading=1"]],
    ids=["lms", "rls"],
)
def test_a_diverging_tracker_fails_with_a_message_and_leaves_no_record(command, settings):
    result = command("run", *settings, "dataset=clustered", "task.episodes=4")
    assert result.status != 0
    assert "diverged" in result.err
    assert "Traceback" not in result.err
    assert not list(Path().glob("results/**/*.json"))


@pytest.mark.parametrize(
    ("name", "setting"),
    [("lms", "step=0"), ("nlms", "step=2"), ("rls", "forgetting=1.1"), ("mvdr", "loading=0"), ("socp", "radius=1")],
)
def test_a_setting_out_of_range_is_refused(command, name, setting):
    result = command("run", f"algo={name}", f"algo.{setting}", "dataset=clustered")
    assert result.status != 0
    assert f"algo.{setting} is not valid" in result.err
