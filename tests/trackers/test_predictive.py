import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.linalg import abs2
from beambench_trackers.predictive import PredictiveMVDR, filtered, pushed, ridge_taps, soft_projection
from support import gaussian

CPU = torch.device("cpu")


def last_weights(tracker, snapshots, delay=1):
    """After `snapshots` [slot, batch, antenna, pilot], whose pilots are all 1."""
    tracker.prepare(beambench.TrackingSetup(snapshots.shape[2], 1, snapshots.shape[3], delay, 1, CPU))
    state = None
    for index, heard in enumerate(snapshots):
        state = tracker.update(state, beambench.Slot(heard, torch.ones_like(heard[:, 0]), index, None))
    return tracker.weights(state)


def test_history_holds_the_newest_first():
    history = None
    for value in (1.0, 2.0, 3.0):
        history = pushed(history, torch.tensor([value]), 4)
    assert history.tolist() == [[3, 2, 1, 1]]
    assert filtered(history, torch.tensor([10.0, 1.0])).tolist() == [32]


@given(st.integers(0, 999), st.integers(1, 8), st.floats(1e-4, 10))
def test_taps_solve_the_ridge_regression(seed, taps, ridge):
    columns = gaussian(20, 1 + taps, seed=seed, dtype=torch.complex128)
    target, regressors = columns[:, 0].numpy(), columns[:, 1:].numpy()
    penalty = np.sqrt(ridge) * np.linalg.norm(target) * np.eye(taps)
    expected = np.linalg.lstsq(np.vstack([regressors, penalty]), np.pad(target, (0, taps)))[0]
    np.testing.assert_allclose(ridge_taps(columns.mH @ columns, ridge), expected, atol=1e-6)


def test_projection_scales_each_direction_by_its_wiener_gain():
    basis, powers = torch.linalg.qr(gaussian(3, 3)).Q, torch.tensor([9.0, 1.0, 0.0])
    projected = soft_projection(basis.sum(1), (basis * powers) @ basis.mH, torch.eye(3))
    np.testing.assert_allclose(basis.mH @ projected, [0.9, 0.5, 0], atol=1e-5)


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_it_points_at_where_three_turning_rays_will_be(delay):
    slots = 80
    phases = torch.arange(slots + delay)[:, None] * torch.tensor([1.1, -0.7, 0.2])
    channel = 10 * torch.exp(1j * phases) @ gaussian(3, 8)
    weights = last_weights(PredictiveMVDR(), channel[:slots, None, :, None].expand(-1, -1, -1, 4), delay)[0]

    def share(beam):
        return beambench.output_sinr(channel[-1:], beam) / abs2(channel[-1]).sum()

    assert share(weights) > 0.99
    assert delay == 0 or share(channel[slots - 1]) < 0.8


@given(st.integers(0, 999), st.integers(1, 6))
def test_mixing_the_antennas_mixes_the_weights(seed, antennas):
    snapshots = 3 * gaussian(5, 2, antennas, 4, seed=seed)
    unitary = torch.linalg.qr(gaussian(antennas, antennas, seed=seed + 1)).Q
    plain, mixed = (last_weights(PredictiveMVDR(taps=3), heard) for heard in (snapshots, unitary @ snapshots))
    torch.testing.assert_close(mixed, plain @ unitary.mT, atol=1e-4, rtol=1e-3)


def test_tuned_it_beats_tuned_mvdr_at_speed_and_keeps_what_the_user_set():
    task = {"speed_kmh": 500, "slots": 50, "episodes": 32, "train_episodes": 40}
    mvdr, predictive = (
        beambench.run(algo, "clustered", task=task, metrics=["flops"])
        for algo in ("mvdr", {"name": "predictive_mvdr", "loading": 1, "projection": 0.3})
    )
    assert predictive.values["sinr_loss"].mean() < mvdr.values["sinr_loss"].mean() - 1.5
    assert set(predictive.record.tuned) == {"covariance_forgetting", "ridge", "regression_forgetting"}
    assert predictive.record.costs["flops"].median > mvdr.record.costs["flops"].median
