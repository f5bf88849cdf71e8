import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.linalg import phasor
from beambench_precoders.baseband import mmse_baseband
from beambench_precoders.hybrid import MOAltMin, PEAltMin
from beambench_precoders.hybrid_wmmse import HybridWMMSE, change_gains, rate_and_slopes, switch_phases
from beambench_precoders.linear import row_space
from beambench_precoders.wmmse import wmmse
from precoder_cases import awkward, noise_at, pose, power, street
from support import gaussian, quick_run, reference, sum_rate


def precode(channel, noise, rf_chains, bits=None, **settings):
    return HybridWMMSE(**settings).precode(replace(pose(channel, noise, rf_chains), phase_bits=bits))


def share_of_digital(channel, noise, rf_chains):
    hybrid, digital = precode(channel, noise, rf_chains), wmmse(channel, noise)
    return float(sum_rate(channel, hybrid, noise).mean() / sum_rate(channel, digital, noise).mean())


def uplink_errors(weighted, analog):
    """Each user's MSE behind the analog beams, in the textbook's form. The ridge is the algorithm's."""
    effective, gram = weighted @ analog, analog.mH @ analog + 1e-4 * torch.eye(analog.shape[-1], dtype=torch.float64)
    errors = (torch.eye(weighted.shape[-2]) + effective @ gram.inverse() @ effective.mH).inverse()
    return errors.diagonal(dim1=-2, dim2=-1).real


def drawn(batch, users, antennas, rf_chains):
    weighted = 2 * gaussian(batch, users, antennas, dtype=torch.complex128)
    return weighted, gaussian(batch, antennas, rf_chains, seed=1, dtype=torch.complex128).sgn() / antennas**0.5


@pytest.mark.parametrize(("size", "share"), [("8x4", 0.995), ("16x4", 0.985), ("64x8", 0.98)])
def test_it_nears_digital_wmmse_on_the_reference_channels(size, share):
    channel = reference(f"altmin_{size}")["H"]
    assert share_of_digital(channel, noise_at(10, channel), channel.shape[1]) > share


def test_the_slopes_are_autograds():
    channel, analog = drawn(4, 3, 8, 5)
    phase, logs = analog.angle().requires_grad_(), channel[:, :, 0].real.clone().requires_grad_()
    rate = -uplink_errors((logs / 2).exp()[:, :, None] * channel, phasor(phase) / 8**0.5).log().sum(-1)
    expected = rate, *torch.autograd.grad(rate.sum(), (phase, logs))
    torch.testing.assert_close(rate_and_slopes(*row_space(channel), phase.detach(), logs.detach().exp()), expected)


def test_the_gain_of_a_change_is_that_of_trying_it():
    weighted, analog = drawn(2, 2, 5, 3)
    changes = gaussian(2, 1, 5, 3, seed=2, dtype=torch.complex128)
    gains = change_gains(weighted, analog, changes)
    for antenna, chain in itertools.product(range(5), range(3)):
        changed = analog.clone()
        changed[:, antenna, chain] += changes[:, 0, antenna, chain]
        expected = (1 - uplink_errors(weighted, changed) / uplink_errors(weighted, analog)).sum(-1)
        torch.testing.assert_close(gains[:, 0, antenna, chain], expected)


@pytest.mark.parametrize("bits", [1, 2, 3])
def test_switching_ends_where_no_shifter_gains_from_its_next_level(bits):
    weighted, analog = drawn(10, 2, 6, 2)
    switched = switch_phases(weighted, analog, bits)
    torch.testing.assert_close(switched, beambench.quantize(switched.sgn(), bits) / 6**0.5)
    for antenna, chain, turn in itertools.product(range(6), range(2), (-1, 1)):
        changed = switched.clone()
        changed[:, antenna, chain] *= np.exp(2j * np.pi * turn / 2**bits)
        assert (1 - uplink_errors(weighted, changed) / uplink_errors(weighted, switched)).sum(-1).max() < 1.001e-4


def test_one_user_gets_equal_gain_transmission():
    channel = gaussian(10, 1, 16)
    noise = torch.logspace(-8, 4, 10)
    expected = beambench.rate(channel.abs().sum((1, 2)).double() ** 2 / 16 / noise)
    np.testing.assert_allclose(sum_rate(channel, precode(channel, noise, 1), noise), expected, rtol=1e-5)


def test_each_further_rf_chain_helps_and_two_a_user_are_as_good_as_digital():
    channel = gaussian(30, 2, 16)
    shares = [share_of_digital(channel, noise_at(0, channel), rf_chains) for rf_chains in (2, 3, 4)]
    assert shares[0] < shares[1] < shares[2] == pytest.approx(1, abs=2e-3)


def test_users_that_coincide_are_not_left_to_share_a_beam():
    channel = gaussian(20, 2, 8)[:, [0, 0, 1, 1]]
    assert share_of_digital(channel, noise_at(20, channel), 4) > 0.99


@pytest.mark.parametrize("snr_db", [-10, 20])
def test_it_beats_the_factorisations_with_the_mmse_baseband(snr_db):
    for channel in gaussian(40, 4, 8), street(40):
        noise = noise_at(snr_db, channel)
        rivals = [kind(baseband="mmse").precode(pose(channel, noise)) for kind in (MOAltMin, PEAltMin)]
        ours, *others = (sum_rate(channel, each, noise).mean() for each in (precode(channel, noise, 4), *rivals))
        assert ours > max(others)


@pytest.mark.parametrize("bits", [1, 2])
def test_it_beats_rounding_its_own_exact_phases(bits):
    channel = gaussian(40, 4, 16)
    noise = noise_at(20, channel)
    analog = beambench.quantize(precode(channel, noise, 4).analog, bits)
    rounded = sum_rate(channel, analog @ mmse_baseband(channel, analog, noise), noise)
    assert sum_rate(channel, precode(channel, noise, 4, bits), noise).mean() > 1.02 * rounded.mean()


def test_a_channels_rate_does_not_depend_on_its_batch():
    channel = gaussian(6, 4, 16)
    noise = noise_at(10, channel)
    alone = torch.cat([sum_rate(h, precode(h, noise[:1], 4), noise[:1]) for h in channel.split(1)])
    np.testing.assert_allclose(sum_rate(channel, precode(channel, noise, 4), noise), alone, rtol=1e-3)


@given(awkward(antennas=(1, 2, 8, 32), hybrid=True), st.integers(0, 2), st.sampled_from([None, 1, 3]))
def test_awkward_channels_get_valid_hardware_and_the_whole_budget(case, spare, bits):
    _, users, antennas = case[0].shape
    precoder = precode(*case, min(users + spare, antennas), bits, iterations=8)
    torch.testing.assert_close(precoder.analog, beambench.quantize(precoder.analog.sgn(), bits) / antennas**0.5)
    assert 0.99 < power(precoder).min() <= power(precoder).max() < 1 + 1e-6


def test_a_quantised_run_with_spare_chains_has_its_flops_counted():
    task = {"rf_chains": 5, "phase_bits": 2, "episodes": 8}
    assert quick_run("hybrid_wmmse", task=task, metrics=["sum_rate", "flops"]).record.costs["flops"].median > 0
