import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench_precoders.cone_program import socp_cvxpy
from beambench_precoders.linear import mmse
from beambench_precoders.socp import SOCPPrecoder, socp_duality
from precoder_cases import awkward, noise_at, pose, power, street
from support import gaussian, reference, sinr

SOLVERS = pytest.mark.parametrize("solver", ["duality", "cvxpy"])


@pytest.mark.parametrize(("solve", "count"), [(socp_duality, None), (socp_cvxpy, 3)])
@pytest.mark.parametrize("size", ["8x4", "32x8"])
def test_least_power_matches_the_reference(solve, count, size):
    saved = reference(f"least_power_{size}")
    channel = saved["H"][:count]
    # The reference has noise 1 and no budget. A hundredth of the noise needs a hundredth of the power.
    precoder = solve(channel, noise_at(20, channel), 10.0)
    np.testing.assert_allclose(100 * power(precoder), saved["power"][:count], rtol=1e-6)
    np.testing.assert_allclose(10 * precoder, saved["W"][:count], atol=1e-3)


@SOLVERS
@pytest.mark.parametrize(("target_db", "level"), [(0, 1), (10, 4), (None, 4)])
def test_orthogonal_users_get_channel_inversion(solver, target_db, level):
    channel, noise = torch.tensor([[[1, 1j], [0.5, -0.5j]]]), torch.tensor([0.1])
    precoder = SOCPPrecoder(target_db, solver).precode(pose(channel, noise))
    np.testing.assert_allclose(precoder[0].abs().square().sum(0), [level * 0.05, level * 0.2], rtol=1e-5)
    np.testing.assert_allclose(sinr(channel, precoder, noise), level, rtol=1e-5)


@SOLVERS
def test_identical_users_share_what_no_power_can_raise(solver):
    channel, noise = torch.tensor([[[1, 1j], [1, 1j]]]), torch.tensor([0.01])
    precoder = SOCPPrecoder(10, solver).precode(pose(channel, noise))
    np.testing.assert_allclose(sinr(channel, precoder, noise), 1 / 1.01, rtol=1e-5)


@pytest.mark.parametrize("target", [0.5, math.inf])
@pytest.mark.parametrize(
    "channel",
    [
        gaussian(3, 4, 8),
        street(3, spread=0.02),
        gaussian(3, 4, 2),
        gaussian(3, 3, 4) * torch.logspace(0, -2, 3)[:, None],
    ],
    ids=["rayleigh", "street", "more users than antennas", "near and far"],
)
def test_duality_matches_the_cone_program(channel, target):
    noise = torch.tensor([10, 0.1, 1e-4])
    ours, oracle = socp_duality(channel, noise, target), socp_cvxpy(channel, noise, target)
    np.testing.assert_allclose(power(ours), power(oracle), rtol=1e-5)
    np.testing.assert_allclose(sinr(channel, ours, noise), sinr(channel, oracle, noise), rtol=1e-4)


def test_a_target_out_of_reach_is_reported():
    # One user's SINR is its gain over the noise.
    channels = np.sqrt([0.5, 5, 10, 500], dtype=complex)[:, None, None]
    dataset = {"channels": channels, "axes": ["episode", "user", "antenna"], "split": [0, 0, 1]}

    def report(precoder):
        task = {"snr_db": [-20, 0, 10, 20], "normalize": "none"}
        return beambench.run(precoder, dataset, task=task, metrics=[]).record.reports.get("test", {})

    assert report(SOCPPrecoder(target_sinr_db=9)) == {
        "target met at -20 dB (%)": 0,
        "target met at 0 dB (%)": 50,
        "target met at 10 dB (%)": 75,
        "target met at 20 dB (%)": 100,
    }
    assert report(SOCPPrecoder()) == {}


def test_a_result_does_not_depend_on_the_batch():
    channel, noise = street(12), torch.logspace(-3, 1, 12)
    alone = torch.cat([socp_duality(h[None], n[None], 2) for h, n in zip(channel, noise, strict=True)])
    torch.testing.assert_close(socp_duality(channel, noise, 2), alone)


@given(awkward(), st.sampled_from([0.1, 1, 100]))
def test_every_user_has_the_target_or_the_best_common_sinr(case, target):
    channel, noise = case
    fairest, cheapest = socp_duality(*case), socp_duality(*case, target)
    np.testing.assert_allclose(power(fairest), 1, rtol=1e-5)
    assert (power(cheapest) < 1 + 1e-5).all()
    # At an SNR of 100 dB, rounding the precoder to single precision moves an SINR by up to a percent.
    slack = torch.where(noise < 1e-8, 1e-2, 1e-4)[:, None]
    level = sinr(channel, fairest, noise).amin(-1, keepdim=True)
    assert (level >= sinr(channel, mmse(*case), noise).amin(-1, keepdim=True) * (1 - slack)).all()
    assert ((sinr(channel, cheapest, noise) / level.clamp_max(target) - 1).abs() < slack).all()
