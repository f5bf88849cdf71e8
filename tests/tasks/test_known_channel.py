"""`task.known_channel`, under which a slot's snapshots give its channels exactly."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.jobs.job import Job
from beambench_trackers.estimation import channel_and_interference

SMALL = {"name": "tracking", "episodes": 8, "train_episodes": 10, "slots": 12, "speed_kmh": 250}
KNOWN = SMALL | {"known_channel": True}
GENIE = {"name": "mvdr", "channel_forgetting": 0, "covariance_forgetting": 0, "loading": 1e-6}


@given(st.integers(1, 9), st.integers(1, 4), st.integers(1, 16))
def test_a_slot_gives_the_channel_and_the_covariance_of_interference_and_noise(antennas, users, pilots):
    task = KNOWN | {"antennas": antennas, "users": users, "pilots": pilots, "delay": 0}
    stage = Job.from_config({"algo": "mvdr", "dataset": "rayleigh", "task": task, "out": None}).evaluator
    [clip] = stage.examples(stage.loader("train")).clips()
    estimate, interference = channel_and_interference(clip.snapshots, clip.pilots)
    others, count = clip.channel[:, :, 1:], max(pilots, users + antennas)
    torch.testing.assert_close(estimate, clip.channel[:, :, 0], atol=1e-4, rtol=0)
    true = others.mT @ others.conj() + torch.eye(antennas)
    torch.testing.assert_close(interference * (count - 1) / count, true, atol=1e-3, rtol=0)


def test_the_genie_is_the_optimum_of_the_slot_before():
    h = beambench.draw("clustered", task=SMALL | {"delay": 1}).numpy().astype(complex)  # [episode, slot, user, antenna]
    covariance = h[:, :, 1:].swapaxes(2, 3) @ h[:, :, 1:].conj() + np.eye(8)
    best = torch.as_tensor(np.linalg.solve(covariance, h[:, :, 0, :, None])[..., 0])
    now = torch.as_tensor(h[:, 2:])
    loss = 10 * (beambench.output_sinr(now, best[:, 2:]) / beambench.output_sinr(now, best[:, 1:-1])).log10()
    genie = beambench.run(GENIE, "clustered", task=KNOWN, metrics=[])
    np.testing.assert_allclose(genie.values["sinr_loss"][0], loss.mean(1), atol=1e-3)
    assert loss.mean() > 1


def test_without_a_delay_tuned_mvdr_is_the_optimum_on_the_same_channels_as_with_pilots():
    known, heard = (beambench.run("mvdr", "clustered", task=t | {"delay": 0}, metrics=[]) for t in (KNOWN, SMALL))
    assert known.values["sinr_loss"].max() < 0.01 < heard.values["sinr_loss"].min()
    assert known.record.has_channels_of(heard.record)
    assert known.record.header.board != heard.record.header.board


def test_too_large_an_array_is_refused():
    with pytest.raises(beambench.BeambenchError, match=r"Lower task\.antennas"):
        beambench.run("lms", "rayleigh", task=KNOWN | {"antennas": 256})
