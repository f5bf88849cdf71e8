import numpy as np
import pytest
import torch
from hypothesis import given

import beambench
from beambench.linalg import phasor
from beambench_precoders.baseband import mmse_baseband
from beambench_precoders.linear import MMSE, MRT, ZF, mmse, mrt, zf
from precoder_cases import awkward, noise_at, numpy_hybrid, pose, power, setup, street
from support import gaussian, reference, sinr, sum_rate


@pytest.mark.parametrize("algorithm", [MRT, ZF, MMSE])
def test_one_user_gets_the_array_gain(algorithm):
    channel, noise = torch.tensor([[[1, 1j]]]), torch.ones(1)
    assert sinr(channel, algorithm().precode(pose(channel, noise)), noise).item() == pytest.approx(2)


def test_zf_is_the_pseudo_inverse_even_for_nearby_users():
    channel = street(20, spread=0.01)
    expected = np.linalg.pinv(channel.cdouble().numpy())
    expected /= 2 * np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(zf(channel), expected, atol=1e-5)


def test_zf_refuses_more_users_than_antennas():
    ZF().prepare(setup(antennas=4, users=4))
    with pytest.raises(beambench.UnsupportedError, match="4 antennas cannot null 5 users"):
        ZF().prepare(setup(antennas=4, users=5))


def test_mmse_runs_from_mrt_to_zf():
    channel = gaussian(10, 4, 8)
    torch.testing.assert_close(mmse(channel, noise_at(-100, channel)), mrt(channel))
    torch.testing.assert_close(mmse(channel, noise_at(100, channel)), zf(channel))


@pytest.mark.parametrize("size", ["8x4", "16x4", "64x8"])
def test_mmse_matches_the_reference(size):
    saved = reference(f"altmin_{size}")
    channel = saved["H"].cdouble()  # stored in single precision, which sets the tolerances
    precoder = mmse(channel, 0.1)
    np.testing.assert_allclose(precoder * channel.shape[1] ** 0.5, saved["F_opt"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(sum_rate(channel, precoder, 0.1), saved["opt_rate"], rtol=1e-7)


@pytest.mark.parametrize("rf_chains", [4, 6])
def test_baseband_follows_its_formula_on_beams_that_overlap(rf_chains):
    channel, analog = gaussian(5, 4, 8), gaussian(5, 8, rf_chains, seed=1).sgn() / 8**0.5
    pairs = zip(channel.cdouble().numpy(), analog.cdouble().numpy(), strict=True)
    expected = [numpy_hybrid(h, beams, 0.1) for h, beams in pairs]
    baseband = mmse_baseband(channel, analog, noise_at(10, channel))
    np.testing.assert_allclose(analog @ baseband, expected, atol=1e-5)


def test_a_repeated_beam_adds_nothing():
    channel, analog = gaussian(5, 2, 8), gaussian(5, 8, 3, seed=1).sgn() / 8**0.5
    noise, repeated = noise_at(10, channel), analog[:, :, [0, 1, 2, 2]]
    once, twice = (beams @ mmse_baseband(channel, beams, noise) for beams in (analog, repeated))
    torch.testing.assert_close(once, twice)


@pytest.mark.parametrize("gap", [0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2])
def test_beams_that_nearly_coincide_stay_within_the_budget(gap):
    channel, turns = gaussian(2000, 4, 8), gaussian(2000, 8, 4, seed=1).angle()
    analog = phasor(turns[:, :, :1] + gap * turns) / 8**0.5
    used = power(beambench.Hybrid(analog, mmse_baseband(channel, analog, noise_at(30, channel))))
    assert 0.99 < used.min() <= used.max() <= 1 + 1e-12


@given(awkward())
def test_awkward_channels_use_the_whole_budget(case):
    for algorithm in MRT, ZF, MMSE:
        np.testing.assert_allclose(power(algorithm().precode(pose(*case))), 1, rtol=1e-5)
