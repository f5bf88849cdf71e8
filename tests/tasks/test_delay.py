"""task.delay against closed forms: the design is made from one slot, and scored on a later one."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy.constants import speed_of_light
from scipy.special import j0

import beambench
from beambench.channels import loader as loader
from beambench_precoders.linear import MRT
from link_cases import SMALL, rates

TASKS = {"mmse": {"name": "precoding", "episodes": 12, "snr_db": [0, 10]}, "svd": SMALL, "pe_altmin": SMALL}
ONE_STREAM = {
    "mrt": {"name": "precoding", "users": 1},
    "svd": {"name": "link", "user_antennas": 1, "subcarriers": 1},
}


def radians_per_slot(speeds_kmh, slot_ms):
    return 2 * np.pi * np.array(speeds_kmh) / 3.6 * 3.5e9 / speed_of_light * slot_ms / 1000


def assert_mean(samples, expected):
    """Within four standard errors, in each condition."""
    assert (abs(samples.mean(1) - expected) <= 4 * samples.std(1) / samples.shape[1] ** 0.5 + 1e-4).all()


@pytest.mark.parametrize("algo", ONE_STREAM)
@pytest.mark.parametrize("delay", [1, 4])
def test_on_rayleigh_the_array_gain_ages_as_gauss_markov(algo, delay):
    """With h' = ρh + √(1 - ρ²)·new, a beam matched to h has a mean gain of ρ²N + 1 - ρ²."""
    speeds = [0, 30, 60, 118]  # the last is the first zero of J0
    task = {"antennas": 8, "episodes": 4000, "snr_db": [0], "delay": delay, "speed_kmh": speeds, "slot_ms": 1}
    rho = j0(radians_per_slot(speeds, 1)) ** delay
    assert_mean(2 ** rates(algo, "rayleigh", **ONE_STREAM[algo], **task) - 1, 1 + 7 * rho**2)


def examples_seen(dataset, **task):
    """What an algorithm for one antenna and one user is given to fit, and to report on."""
    seen = {}

    @dataclass
    class Spy(MRT):
        def fit(self, train, validation):
            seen["train"] = train

        def report(self, examples):
            seen["report"] = examples
            return {}

    rates(Spy(), dataset, antennas=1, users=1, episodes=5, snr_db=[0], **task)
    return seen["train"], seen["report"]


def test_on_rays_from_all_around_the_correlation_is_j0_of_the_whole_delay():
    speeds = [10, 30, 60]  # which take turns among the training episodes
    train, _ = examples_seen("clustered", train_episodes=15_000, delay=3, speed_kmh=speeds, slot_ms=1)
    assert_mean((train.later * train.channel.conj()).real.reshape(-1, 3).T.numpy(), j0(3 * radians_per_slot(speeds, 1)))


def test_a_report_does_not_see_the_later_slot():
    train, report = examples_seen("rayleigh", train_episodes=10, delay=1)
    assert not torch.equal(train.channel, train.later)
    assert torch.equal(report.channel, report.later)


@pytest.mark.parametrize("dataset", ["rayleigh", "clustered", "o1_60_replica"])
@pytest.mark.parametrize("algo", TASKS)
def test_zero_speed_equals_no_delay_in_every_episode(algo, dataset):
    task = TASKS[algo] | {"csi_nmse": 0.05}
    still, moving = rates(algo, dataset, **task, delay=3, speed_kmh=[0, 300]).reshape(2, 2, -1).swapaxes(0, 1)
    np.testing.assert_allclose(still, rates(algo, dataset, **task), rtol=1e-5)
    assert not np.allclose(still, moving, rtol=1e-3)


@pytest.mark.parametrize("dataset", ["rayleigh", "clustered"])
@pytest.mark.parametrize("algo", ["mmse", "svd"])
def test_a_score_depends_neither_on_the_chunks_nor_on_the_other_speeds(algo, dataset, monkeypatch):
    task = TASKS[algo] | {"delay": 2, "snr_db": [10]}
    together = rates(algo, dataset, **task, speed_kmh=[30, 120])
    monkeypatch.setattr(loader, "_CHUNK_EPISODES", 5)
    np.testing.assert_allclose(rates(algo, dataset, **task, speed_kmh=[120]), together[1:], rtol=1e-5)


@dataclass
class Turning(beambench.Source):
    """A recording of two antennas, the second of which turns by 0.3 radians a slot."""

    def describe(self):
        return beambench.Description(motion="recorded", slots=5, antennas=2)

    def draw(self, request):
        channel = torch.exp(0.3j * torch.tensor(request.slots)[:, None] * torch.arange(2))
        return beambench.Channels(channel[:, None, None, None].expand(len(request.episodes), *request.shape))


@pytest.mark.parametrize("algo", ONE_STREAM)
@pytest.mark.parametrize("delay", [0, 1, 4])
def test_a_recording_is_scored_exactly_that_many_slots_later(algo, delay):
    ours = rates(algo, Turning(), **ONE_STREAM[algo], episodes=3, snr_db=[0], delay=delay)
    np.testing.assert_allclose(ours, np.log2(2 + np.cos(0.3 * delay)), rtol=1e-6)


@dataclass
class Still(Turning):
    def describe(self):
        return beambench.Description()


@pytest.mark.parametrize("algo", ONE_STREAM)
@pytest.mark.parametrize(
    ("dataset", "task", "message"),
    [
        ("rayleigh", {"speed_kmh": [3]}, "Add task.delay"),
        ("rayleigh", {"delay": 101}, "100"),
        (Still(), {"delay": 1}, "no time axis"),
        (Turning(), {"delay": 5}, "Lower task.delay"),
        (Turning(), {"delay": 1, "speed_kmh": [3]}, "moves as it was recorded"),
    ],
)
def test_impossible_timing_is_refused_with_the_cure(algo, dataset, task, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        rates(algo, dataset, **ONE_STREAM[algo], **task)
