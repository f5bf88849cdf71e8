"""The tracking task's own rules, for every tracker, and its metrics against closed forms."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import j0

import beambench
from beambench.channels import Random
from beambench.jobs.fitting import fit, prepare
from beambench.jobs.job import Job
from beambench.linalg import abs2
from beambench.tasks.tracking.clip import optimal_sinr
from beambench.tasks.tracking.trial import follow
from support import FIXED_MVDR, algorithms, brief, gaussian

SMALL = {"name": "tracking", "episodes": 8, "train_episodes": 20, "slots": 30, "speed_kmh": 60}


@dataclass
class Matched(beambench.Tracker):
    """The latest slot's estimate of the channel."""

    def update(self, state, slot):
        return (slot.snapshots * slot.pilots.conj()[:, None]).mean(-1)


def run(algo, dataset="clustered", metrics=(), out=None, **task):
    return beambench.run(algo, dataset, task=SMALL | task, metrics=metrics, out=out)


@pytest.mark.parametrize("name", algorithms("tracking"))
def test_future_slots_leave_past_weights_unchanged_and_none_beats_the_optimum(name):
    job = Job.from_config({"algo": brief(name), "dataset": "clustered", "task": SMALL, "out": None})
    prepare(job)
    fit(job)
    [clip] = job.evaluator.examples(job.evaluator.loader("train")).clips()
    other = clip.snapshots.clone()
    other[:, 15:] = 5 * gaussian(*other[:, 15:].shape)
    with torch.no_grad():
        first, second = (
            follow(job.algorithm, [heard], Random(("test",), range(len(other))), 0)
            for heard in (clip, replace(clip, snapshots=other))
        )
    assert torch.equal(first.gains[:, :15], second.gains[:, :15])
    assert not torch.allclose(first.gains[:, 15:17], second.gains[:, 15:17])
    assert first.loss_db.min() > -1e-4


@pytest.mark.parametrize("count", [1, 64])
def test_a_report_gets_the_interval_that_a_score_has(count):
    @dataclass
    class Reporting(Matched):
        def report(self, episodes):
            return {"ci95": episodes.interval(episodes.track(self).loss_db.mean(1)) or 0}

    result = run(Reporting(), episodes=count)
    assert result.record.reports["test"]["ci95"] == pytest.approx(result.rows()[0]["ci95"] or 0, rel=1e-3)


@given(st.integers(1, 6), st.integers(1, 9), st.floats(-30, 40), st.integers(0, 999))
def test_the_optimum_is_the_direct_solves_and_bounds_any_weights(users, antennas, level_db, seed):
    h = gaussian(users, antennas, seed=seed, dtype=torch.complex128) * 10 ** (level_db / 20)
    best = torch.linalg.solve(h[1:].T @ h[1:].conj() + torch.eye(antennas), h[0])
    optimum = optimal_sinr(h)
    assert float(optimum) == pytest.approx(float((h[0].conj() @ best).real), rel=1e-7)
    assert float(beambench.output_sinr(h, best)) == pytest.approx(float(optimum), rel=1e-7)
    others = best + 0.1 * best.norm() * gaussian(20, antennas, seed=seed + 1, dtype=torch.complex128)
    assert (beambench.output_sinr(h, others) <= optimum * (1 + 1e-7)).all()


def test_snapshots_hold_the_stated_powers():
    @dataclass
    class Listener(Matched):
        def update(self, state, slot):
            estimate = super().update(state, slot)
            heard.append((abs2(slot.snapshots).mean(), abs2(estimate).mean()))
            return estimate

    heard = []
    run(Listener(), "rayleigh", episodes=300, slots=10, speed_kmh=500)
    total, estimated = torch.tensor(heard).mean(0).tolist()
    signal, rest = 10**0.5, 2 * 10 + 1
    assert (total, estimated) == pytest.approx((signal + rest, signal + rest / 8), rel=0.03)


@pytest.mark.parametrize(("delay", "slots"), [(0, 30), (1, 30), (3, 250)])
def test_a_stale_matched_filter_keeps_the_share_that_gauss_markov_fading_predicts(delay, slots):
    task = {"users": 1, "snr_db": 35, "speed_kmh": 300, "episodes": 100, "delay": delay, "slots": slots}
    share = run(Matched(), "rayleigh", ["adaptability"], antennas=64, **task).values["adaptability"].mean()
    kept = j0(2 * math.pi * 300 / 3.6 * 0.125e-3 * 3.5e9 / 299_792_458) ** (2 * delay)
    assert share == pytest.approx(kept + (1 - kept) / 64, abs=0.005)


def test_csi_error_costs_a_matched_filter_what_the_closed_form_says():
    result = run(Matched(), "rayleigh", ["robustness"], users=1, antennas=64, snr_db=35, delay=0)
    assert result.values["robustness"].mean() == pytest.approx(1 / 1.1, abs=0.005)


def test_convergence_counts_slots_from_the_change_and_censors_those_that_never_arrive():
    @dataclass
    class Late(Matched):
        lag: int = 0

        def update(self, state, slot):
            return [*(state or []), super().update(None, slot)]

        def weights(self, state):
            return state[max(len(state) - 1 - self.lag, 0)]

    metrics = ["convergence_90", "convergence_90_share"]
    task = {"users": 1, "antennas": 32, "snr_db": 35, "speed_kmh": 0}
    for lag, expected in ((0, (1, 1)), (4, (5, 1)), (20, (15, 0))):
        values = run(Late(lag), "rayleigh", metrics, **task).values
        assert tuple(values[name].mean() for name in metrics) == expected


def test_a_tracker_that_diverges_fails_and_leaves_no_record():
    @dataclass
    class Explodes(Matched):
        def update(self, state, slot):
            return super().update(None, slot) if state is None else 1e4 * state

    with pytest.raises(beambench.BeambenchError, match=r"diverged.* in slot (9|10)"):
        run(Explodes(), out="results")
    assert not list(Path().rglob("*.json"))


def test_tuning_finds_the_setting_for_the_speed_and_leaves_a_set_one_alone():
    still, fast = (run("mvdr", speed_kmh=speed, train_episodes=200).record.tuned for speed in (0, 500))
    assert still["channel_forgetting"] >= 0.9 > 0.2 >= fast["channel_forgetting"]
    assert "loading" not in run({"name": "mvdr", "loading": 1.0}).record.tuned


def test_an_episodes_score_does_not_depend_on_the_others():
    few, many = (run(Matched(), episodes=count, slots=130).values["sinr_loss"] for count in (3, 9))
    np.testing.assert_allclose(few, many[:, :3], rtol=1e-5)


def test_a_long_episode_comes_in_short_windows_and_moves_without_a_jump():
    task = SMALL | {"slots": 650, "regime_slots": 200, "speed_kmh": [3, 30], "episodes": 20}
    job = Job.from_config({"algo": Matched(), "dataset": "clustered", "task": task, "out": None})
    clips = list(job.evaluator._mixed_clips(job.evaluator.loader("test"), 0.0))
    assert [len(clip.slots) for clip in clips] == [100] * 6 + [50]
    channel = torch.cat([clip.channel for clip in clips], 1)[:, :, 0]
    steps = channel.diff(dim=1).norm(dim=-1)  # [episode, slot]
    assert (steps.amax(1) < 0.3 * channel.norm(dim=-1).mean(1)).all()
    pace = steps[:, :600].unflatten(1, (3, 200)).mean(-1)
    assert 0.4 < (pace.amax(1) > 4 * pace.amin(1)).float().mean() <= 1  # most episodes have both speeds


def test_test_channels_stay_hidden_from_a_report():
    @dataclass
    class Peeks(Matched):
        def report(self, examples):
            return {"power": float(next(examples.clips()).channel.abs().mean())}

    with pytest.raises(beambench.BeambenchError, match="may not see the test channels"):
        run(Peeks())


def test_the_condition_number_is_numpys_of_the_users_channels():
    task = {"name": "tracking", "episodes": 12, "slots": 10, "speed_kmh": [0], "snr_db": [-3], "inr_db": 20}
    at_one_power = beambench.draw("clustered", task=task | {"inr_db": -3})[:, 0]
    result = beambench.run(FIXED_MVDR, "clustered", task=task, metrics=["condition_number"])
    assert result.values["condition_number"][0] == pytest.approx(20 * np.log10(np.linalg.cond(at_one_power)), abs=1e-3)
