from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import j0

import beambench
from beambench.channels import Motion
from beambench.linalg import abs2
from beambench.tasks.downlink.link import Link
from beambench.tasks.tracking.task import Tracking
from beambench_channels.statistical import Clustered, Rayleigh
from support import draw


def covariance(source):
    channel = draw(source, episodes=10_000)[0].flatten(0, 1)
    return (channel.T @ channel.conj() / len(channel)).numpy()


def test_rayleigh_is_white():
    np.testing.assert_allclose(covariance(Rayleigh()), np.eye(8), atol=0.02)


def test_clustered_has_the_correlation_of_uniform_angles():
    lags = np.subtract.outer(range(8), range(8))
    np.testing.assert_allclose(covariance(Clustered().for_task({})), j0(np.pi * lags), atol=0.025)


def test_a_clusters_rays_have_the_stated_spread():
    angles = np.radians(10) * np.random.default_rng(0).normal(size=100_000)
    expected = np.exp(1j * np.pi * np.outer(range(8), np.sin(angles))).mean(1)
    source = Clustered(clusters=1, cluster_rays=8, spread_deg=10, sector_deg=0).for_task({})
    np.testing.assert_allclose(covariance(source)[:, 0], expected, atol=0.025)


def test_a_links_clusters_are_laplacian_in_all_four_angles():
    request = beambench.Request("test", beambench.Sizes(1, 4), 0, range(2000), 2000, 1)
    rays = Clustered().for_task(Link.dataset_defaults).rays(request)
    assert float(abs2(rays.gain).sum(-1).mean()) == pytest.approx(1, abs=0.02)
    for angle in rays[2:]:
        gaps = angle.rad2deg().view(-1, 2).diff()  # between two rays of one cluster
        assert float(gaps.std()) == pytest.approx(10 * 2**0.5, rel=0.02)
        assert float(gaps.abs().mean()) == pytest.approx(15 / 2**0.5, rel=0.02)  # Gaussian rays: 6 % more


def moving(source, slots, wavelengths_per_slot, episodes=4000):
    """A request for these slots of episodes at one speed."""
    step = torch.full((episodes, len(slots)), wavelengths_per_slot * 299_792_458 / source.describe().carrier_hz)
    motion = Motion(step.double() * torch.tensor(slots), step.double())
    return beambench.Request("test", beambench.Sizes(3, 2, 20), 0, range(episodes), episodes, 1, slots, motion)


def correlation_with_first_slot(*windows):
    channel = torch.cat(windows, 1).flatten(2)
    return (channel * channel[:, :1].conj()).mean((0, 2)).numpy()


def test_clustered_fades_with_clarkes_correlation_across_windows():
    source = Clustered(carrier_ghz=28).for_task(Tracking.dataset_defaults)
    windows = (source.draw(moving(source, slots, 0.1)).values for slots in (range(8), range(8, 20)))
    np.testing.assert_allclose(correlation_with_first_slot(*windows), j0(2 * np.pi * 0.1 * np.arange(20)), atol=0.03)


def test_rayleigh_ages_as_a_gauss_markov_process_across_windows():
    source = Rayleigh(carrier_ghz=28)
    first = source.draw(moving(source, range(8), 0.1)).values
    second = source.draw(replace(moving(source, range(8, 20), 0.1), previous=first[:, -1])).values
    expected = j0(2 * np.pi * 0.1) ** np.arange(20)
    np.testing.assert_allclose(correlation_with_first_slot(first, second), expected, atol=0.02)
    np.testing.assert_allclose(abs2(second).mean((0, 2, 3, 4, 5)), 1, atol=0.03)
