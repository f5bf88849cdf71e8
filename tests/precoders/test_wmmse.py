import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from scipy.optimize import brentq

import beambench
from beambench_precoders import wmmse as module
from beambench_precoders.linear import mmse
from beambench_precoders.wmmse import WMMSE, wmmse
from precoder_cases import awkward, noise_at, pose, power, street
from support import gaussian, reference, sum_rate


def textbook(channel, noise, start, iterations, bisect):
    """Shi et al.'s iteration with no early stop. The multiplier μ is by bisection, or in closed form."""
    h, f, noise = channel.cdouble().numpy(), start.cdouble().numpy(), noise.double().numpy()[:, None]
    adjoint = h.conj().swapaxes(1, 2)
    for _ in range(iterations):
        gains = h @ f
        own = gains.diagonal(axis1=1, axis2=2)
        u = own / ((abs(gains) ** 2).sum(-1) + noise)
        w = 1 / (1 - u.conj() * own).real
        values, vectors = np.linalg.eigh(adjoint * (w * abs(u) ** 2)[:, None] @ h)
        right = vectors.conj().swapaxes(1, 2) @ adjoint * (w * u)[:, None]
        mu = noise * (w * abs(u) ** 2).sum(-1, keepdims=True)
        energy, low, high = (abs(right) ** 2).sum(-1), 1e-9, 1e3
        for _ in range(36 if bisect else 0):
            mu = np.sqrt(low * high)
            over = (energy / (values + mu) ** 2).sum(-1, keepdims=True) > 1
            low, high = np.where(over, mu, low), np.where(over, high, mu)
        f = vectors @ (right / (values + mu)[..., None])
        if not bisect:
            f /= np.linalg.norm(f, axis=(1, 2), keepdims=True)
    return sum_rate(channel, torch.from_numpy(f), noise[:, 0])


def at_four_snrs(*channels):
    channel = torch.cat(channels)
    return channel.repeat(4, 1, 1), torch.tensor([10, 1, 0.1, 0.01]).repeat_interleave(len(channel))


def test_on_rayleigh_channels_it_ends_where_the_published_iteration_does():
    channel, noise = at_four_snrs(gaussian(5, 4, 8))
    expected = textbook(channel, noise, mmse(channel, noise), 500, bisect=True)
    np.testing.assert_allclose(sum_rate(channel, wmmse(channel, noise), noise), expected, rtol=2e-5)


def test_on_street_channels_it_ends_where_a_long_plain_run_does_or_higher():
    channel, noise = at_four_snrs(street(5), street(5, spread=0.01))
    expected = textbook(channel, noise, mmse(channel, noise), 2000, bisect=False)
    gain = sum_rate(channel, wmmse(channel, noise), noise) / expected - 1
    assert gain.min() > -2e-5
    assert gain.median() < 2e-5 < 0.1 < gain.max()


def test_the_published_iteration_cannot_improve_on_it():
    channel, noise = at_four_snrs(street(5), street(5, spread=0.01))
    precoder = wmmse(channel, noise)
    further = textbook(channel, noise, precoder, 500, bisect=True)
    np.testing.assert_allclose(sum_rate(channel, precoder, noise), further, rtol=2e-5)


@pytest.mark.parametrize("snr_db", [-10, 10, 30, 60])
def test_orthogonal_users_get_water_filling(snr_db):
    gains = np.array([30, 2, 1e-2, 1e-5])
    channel = torch.linalg.qr(gaussian(1, 8, 4)).Q.mH * torch.tensor(gains).float().sqrt()[:, None]
    floors = 10 ** (-snr_db / 10) / gains
    level = brentq(lambda level: np.maximum(level - floors, 0).sum() - 1, 0, 10)
    precoder = wmmse(channel, noise_at(snr_db, channel))
    np.testing.assert_allclose(precoder[0].abs().square().sum(0), np.maximum(level - floors, 0), atol=1e-3)


def test_one_of_two_identical_users_gets_everything():
    channel, noise = torch.tensor([[[1, 1j], [1, 1j]]]).repeat(3, 1, 1), torch.tensor([1, 1e-2, 1e-6])
    rate = sum_rate(channel, wmmse(channel, noise), noise)
    np.testing.assert_allclose(rate, np.log2(1 + 2 / noise.numpy()), rtol=1e-4)


@pytest.mark.parametrize("size", ["8x4", "16x4", "64x8"])
def test_on_the_reference_channels_it_is_level_with_plain_wmmse_and_above_the_authors_mo_altmin(size):
    saved = reference(f"altmin_{size}")
    channel, noise = saved["H"], noise_at(10, saved["H"])
    rate = sum_rate(channel, wmmse(channel, noise), noise)
    plain = textbook(channel, noise, mmse(channel, noise), 100, bisect=False)
    assert (rate / plain).min() > 0.9999
    assert (rate / plain).median() < 1.001  # a few channels gain by serving fewer users
    assert (rate > saved["mo_rate"]).all()


def test_a_result_does_not_depend_on_the_batch():
    channel, noise = street(12), torch.logspace(-3, 1, 12)
    alone = torch.cat([wmmse(h[None], n[None]) for h, n in zip(channel, noise, strict=True)])
    torch.testing.assert_close(wmmse(channel, noise), alone)


@pytest.mark.parametrize("early", [WMMSE(max_iterations=1), WMMSE(tolerance=0.5)])
def test_settings_can_stop_it_early(early):
    channel = gaussian(10, 8, 8)
    problem = pose(channel, noise_at(10, channel))
    short, full = (sum_rate(channel, each.precode(problem), 0.1).mean() for each in (early, WMMSE()))
    assert short < 0.9999 * full


@given(awkward())
def test_it_is_valid_and_never_below_mmse(case):
    channel, noise = case
    precoder = WMMSE().precode(pose(channel, noise))
    np.testing.assert_allclose(power(precoder), 1, rtol=1e-5)
    assert (sum_rate(channel, precoder, noise) >= sum_rate(channel, mmse(*case), noise) * (1 - 1e-5)).all()


def test_it_does_no_worse_than_with_any_one_of_several_close_users_left_out():
    channel = beambench.draw("o1_60", task={"episodes": 60})
    noise = torch.full((60,), 0.01, dtype=torch.float64)
    fewer = (channel[:, torch.arange(4) != user] for user in range(4))
    best = torch.stack([sum_rate(h, wmmse(h, noise), noise) for h in fewer]).amax(0)
    rate = sum_rate(channel, wmmse(channel, noise), noise)
    assert torch.maximum(rate, best).mean() < 1.002 * rate.mean()


def best_zf(channel, noise):
    """The sum rate of zero forcing with water-filling on the best of all subsets of users."""
    h = channel.cdouble().numpy()
    gram, best = h @ h.conj().swapaxes(1, 2), 0
    for size in range(1, min(h.shape[1:]) + 1):
        subsets = np.array(list(itertools.combinations(range(h.shape[1]), size)))
        floors = noise * abs(np.linalg.inv(gram[:, subsets[:, :, None], subsets[:, None]]).diagonal(0, -2, -1))
        ratios = (1 + floors.sum(-1, keepdims=True)) / size / floors
        best = np.maximum(best, np.where((ratios > 1).all(-1), np.log2(ratios).sum(-1), 0).max(1))
    return best


@pytest.mark.parametrize("snr_db", [5, 20, 35])
@pytest.mark.parametrize(
    "channel",
    [gaussian(40, 8, 4, seed=7), gaussian(40, 20, 2, seed=7), street(40, 8, 8, seed=7), street(40, 7, 16, 0.03, 7)],
    ids=["4x8", "2x20", "close 8x8", "close 16x7"],
)
def test_it_matches_zero_forcing_on_the_best_subset_of_users(channel, snr_db):
    noise = 10 ** (-snr_db / 10)
    rate, exhaustive = sum_rate(channel, wmmse(channel, noise_at(snr_db, channel)), noise), best_zf(channel, noise)
    assert rate.mean() > exhaustive.mean() - 1e-4
    assert (rate.numpy() > exhaustive - 1e-4).mean() >= 0.95


@pytest.mark.parametrize("name", ["4x3", "4x4", "4x6", "8x4", "8x4_close"])
def test_it_is_close_to_the_proven_optimum(name):
    saved = reference(f"optimum_{name}")
    channel = saved["H"].cdouble()
    for snr_db, lower, upper in zip(saved["snr_db"].tolist(), saved["lower"], saved["upper"], strict=True):
        rate = sum_rate(channel, wmmse(channel, noise_at(snr_db, channel)), 10 ** (-snr_db / 10))
        assert (rate < upper + 1e-6).all()
        assert rate.mean() > 0.998 * lower.mean()


def test_one_iteration_is_one_textbook_step_from_mmse():
    channel, noise = at_four_snrs(gaussian(5, 8, 8), street(5, 8))
    precoder = WMMSE(max_iterations=1).precode(pose(channel, noise))
    expected = textbook(channel, noise, mmse(channel, noise), 1, bisect=False)
    np.testing.assert_allclose(sum_rate(channel, precoder, noise), expected, rtol=1e-5)


def test_max_iterations_bounds_all_the_climbs_of_a_channel(monkeypatch):
    steps, step = [], module._step
    monkeypatch.setattr(module, "_step", lambda h, *rest, **named: steps.append(len(h)) or step(h, *rest, **named))
    channel, noise = gaussian(1, 8, 4), torch.tensor([0.01])
    wmmse(channel, noise)
    needed, rates = sum(steps), []
    for allowed in range(1, needed + 3):
        steps.clear()
        rates.append(float(sum_rate(channel, wmmse(channel, noise, max_iterations=allowed), noise)))
        assert sum(steps) == min(allowed, needed)
    assert np.diff(rates).min() > -1e-5


def test_each_channel_of_a_batch_has_its_own_iterations():
    channel, noise = street(12), torch.logspace(-3, 1, 12)
    alone = [wmmse(h[None], n[None], max_iterations=12) for h, n in zip(channel, noise, strict=True)]
    torch.testing.assert_close(wmmse(channel, noise, max_iterations=12), torch.cat(alone))
