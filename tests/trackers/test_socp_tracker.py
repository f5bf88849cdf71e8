import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench_trackers.socp import robust_cvxpy, robust_interior_point, robust_newton
from support import gaussian, reference
from tracker_cases import reception

SOLVERS = pytest.mark.parametrize("solve", [robust_newton, robust_interior_point, robust_cvxpy])


def problems(count, antennas, power_db=10, seed=0):
    heard, _ = reception(count, antennas, 16, power_db, seed)
    return heard @ heard.mH / 16 + torch.eye(antennas), gaussian(count, antennas, seed=seed + 9)


def objective(covariance, weights):
    w = weights.cdouble()
    return torch.linalg.vecdot(w, (covariance.cdouble() @ w[..., None])[..., 0]).real


def worst_gain(channel, weights, radius):
    a, w = channel.cdouble(), weights.cdouble()
    return torch.linalg.vecdot(w, a).real - radius * a.norm(dim=-1) * w.norm(dim=-1)


@pytest.mark.parametrize("antennas", [8, 32])
def test_it_matches_the_reference_solutions(antennas):
    case = reference(f"robust_mvdr_{antennas}")
    radii = case["eps"] / case["a"].norm(dim=-1)
    cases = zip(case["R"], case["a"], radii.tolist(), strict=True)
    weights = torch.cat([robust_newton(covariance[None], a[None], radius) for covariance, a, radius in cases])
    assert ((weights - case["w"]).norm(dim=-1) / case["w"].norm(dim=-1)).max() < 1e-3
    torch.testing.assert_close(objective(case["R"], weights), case["obj"], rtol=1e-4, atol=0)


@pytest.mark.parametrize("solve", [robust_newton, robust_interior_point])
@given(st.integers(0, 1000), st.sampled_from([2, 8]), st.sampled_from([1e-4, 0.1, 0.5, 0.99]), st.floats(-10, 40))
def test_our_solvers_are_feasible_and_as_good_as_cvxpy(solve, seed, antennas, radius, power_db):
    covariance, channel = problems(2, antennas, power_db, seed)
    ours, peer = solve(covariance, channel, radius), robust_cvxpy(covariance, channel, radius)
    torch.testing.assert_close(worst_gain(channel, ours, radius), torch.ones(2).double(), atol=1e-4, rtol=0)
    torch.testing.assert_close(objective(covariance, ours), objective(covariance, peer), rtol=1e-3, atol=0)


@SOLVERS
@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
def test_white_noise_gives_the_matched_filter_at_any_scale(solve, scale):
    channel = scale * gaussian(3, 8)
    covariance = scale**2 * torch.eye(8, dtype=torch.complex64).expand(3, 8, 8)
    expected = channel / (0.7 * channel.norm(dim=-1, keepdim=True) ** 2)
    torch.testing.assert_close(scale * solve(covariance, channel, 0.3), scale * expected, atol=1e-4, rtol=0)


@SOLVERS
def test_an_impossible_problem_gives_nan_and_spares_the_others(solve):
    covariance, channel = problems(3, 4)
    covariance[0], channel[1] = -covariance[0], 0
    assert solve(covariance, channel, 0.1).isfinite().all(-1).tolist() == [False, False, True]


def test_the_solvers_score_alike_and_only_newton_is_tuned():
    task = {"speed_kmh": [120], "slots": 10, "episodes": 3}
    starts = {"channel_forgetting": 0.3, "covariance_forgetting": 0.5, "loading": 1, "radius": 0.1}
    newton, general, cvxpy = (
        beambench.run({"name": "socp", **settings}, "clustered", task=task, metrics=["flops"])
        for settings in (starts, {"solver": "interior_point"}, {"solver": "cvxpy"})
    )
    for other in (general, cvxpy):
        np.testing.assert_allclose(newton.values["sinr_loss"], other.values["sinr_loss"], atol=5e-3)
        assert not other.record.tuned
    assert general.record.costs["flops"].median > 10 * newton.record.costs["flops"].median
    assert cvxpy.record.costs["flops"].median is None
