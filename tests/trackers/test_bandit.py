import math
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

import beambench
from beambench_trackers.bandit import report
from beambench_trackers.bandit.costs import flops_per_slot
from beambench_trackers.bandit.signals import observe, pilot_rates
from beambench_trackers.bandit.thompson import Posterior
from beambench_trackers.bandit.tracker import Bandit
from beambench_trackers.lms import NLMS
from beambench_trackers.mvdr import MVDR
from beambench_trackers.rls import RLS
from support import gaussian
from tracker_cases import losses, reception, slots, weights_by_slot

POLICIES = pytest.mark.parametrize("policy", ["thompson", "leader"])
SMALL = ["dataset=clustered", "task.episodes=4", "task.train_episodes=10", "task.slots=20", "metrics=[sinr_loss]"]
PLUGIN = """
from dataclasses import dataclass

import beambench
from beambench_trackers.mvdr import MVDR


@dataclass
class Calm(MVDR):
    channel_forgetting: float = 0.9
    covariance_forgetting: float = 0.9
    loading: float = 1.0


@dataclass
class Nimble(MVDR):
    channel_forgetting: float = 0.0
    covariance_forgetting: float = 0.5
    loading: float = 1.0


@dataclass
class Outside(beambench.Tracker):
    def update(self, state, slot):
        return slot.snapshots.new_tensor(slot.snapshots.numpy()[..., 0])


@dataclass
class Selfish(beambench.Tracker):
    def update(self, state, slot):
        self.latest = slot.snapshots[..., 0]

    def weights(self, state):
        return self.latest


@dataclass
class Wild(beambench.Tracker):
    def update(self, state, slot):
        return slot.snapshots[..., 0] / 0


@beambench.hookimpl
def beambench_beamformers():
    return {"calm": Calm, "nimble": Nimble, "outside": Outside, "selfish": Selfish, "wild": Wild}
"""


@pytest.fixture
def plugin():
    Path("arms.py").write_text(PLUGIN)
    return "arms.py"


@dataclass
class Beam(beambench.Tracker):
    """Weights that never change."""

    values: tuple[float, ...]

    def update(self, state, slot):
        return slot.snapshots.new_tensor(self.values).expand(len(slot.pilots), -1)


def setup(antennas, delay=1):
    return beambench.TrackingSetup(antennas, 3, pilots=8, delay=delay, warmup=1, device=torch.device("cpu"))


def bandit_over(members, antennas, delay=1, **settings):
    bandit = Bandit(tuple(members), **settings)
    bandit.members = members
    bandit.prepare(setup(antennas, delay))
    return bandit


def choices(bandit, heard):
    """[episode, slot]"""
    state = None
    return torch.stack([(state := bandit.update(state, slot)).decisions[-1].arm for slot in heard], 1)


def test_the_posterior_is_that_of_ridge_regression():
    contexts, rewards = gaussian(30, 1, 4, dtype=torch.float64), gaussian(30, 1, seed=1, dtype=torch.float64)
    posterior = Posterior.prior(contexts[0], arms=3, std=2.0)
    for context, reward in zip(contexts, rewards, strict=True):
        posterior = posterior.learn(torch.tensor([1]), context, reward, std=0.5)
    design = contexts[:, 0]
    covariance = torch.linalg.inv(design.T @ design / 0.25 + torch.eye(4) / 4)
    torch.testing.assert_close(posterior.covariance[0, 1], covariance)
    torch.testing.assert_close(posterior.mean[0, 1], covariance @ design.T @ rewards[:, 0] / 0.25)
    assert not posterior.mean[0, [0, 2]].any()


def test_regret_is_sublinear_where_one_arm_is_best_in_each_context():
    """A jammer on antenna 1 comes and goes at random. Both antennas are best without it, and antenna 0 with it."""
    episodes, count, spell = 32, 1600, 50
    _, symbols = reception(episodes, 1, 8 * count)
    jammed = (gaussian(episodes, count // spell, seed=3).real > 0).repeat_interleave(spell, 1)
    snapshots = 3 * symbols[:, None] + gaussian(episodes, 2, 8 * count, seed=4)
    snapshots[:, 1] += 3 * gaussian(episodes, 8 * count, seed=5) * jammed.repeat_interleave(8, 1)
    arms = {"one": Beam((1, 0)), "other": Beam((0, 1)), "both": Beam((1, 1))}
    choice = choices(bandit_over(arms, antennas=2), slots(snapshots, symbols))

    rates = beambench.rate(torch.tensor([[9, 9, 18], [9, 9 / 10, 36 / 11]]))[jammed.long()]
    regret = (rates.amax(-1, keepdim=True) - rates).unflatten(1, (-1, spell))[:, :, spell // 2 :].flatten(1, 2)
    choice = choice.unflatten(1, (-1, spell))[:, :, spell // 2 :].flatten(1)  # once the context has caught up
    total = regret.gather(-1, choice[..., None]).mean(0).cumsum(0)[:, 0]
    assert total[-1] < 2 * total[len(total) // 4]  # under √T
    assert total[-1] < 0.1 * regret.mean(0).sum(0).min()  # far below the best fixed arm's


def test_the_reward_is_the_rate_on_the_pilots_whatever_the_scale():
    _, symbols = reception(1, 1, 20_000)
    snapshots = 3 * symbols[:, None] + gaussian(1, 2, 20_000, seed=4) * torch.tensor([[1], [3]])
    weights = torch.tensor([[[1, 0], [0, 50j], [1, 1], [0, 0], [math.nan, 1]]])
    rates, leakage = pilot_rates(weights, next(slots(snapshots, symbols, pilots=20_000)))
    torch.testing.assert_close(rates[0], beambench.rate(torch.tensor([9, 1, 3.6, 0, 0])), atol=0.05, rtol=0)
    torch.testing.assert_close(leakage[0, :3], torch.tensor([1.0, 9, 5]), atol=0, rtol=0.03)


@pytest.mark.parametrize("antennas", [4, 16])
def test_the_context_holds_the_condition_number_and_the_interference_ratio(antennas):
    _, symbols = reception(1, 1, 8)
    jamming = gaussian(1, antennas, 1, seed=1) * gaussian(1, 1, 8, seed=2) * 30
    jamming -= (jamming * symbols.conj()).mean(-1, keepdim=True) * symbols
    _, context = observe(None, next(slots(symbols[:, None] + jamming, symbols)), leakage=torch.tensor([100.0]))
    power = float(jamming.norm() ** 2 / 7)  # Q's one eigenvalue
    torch.testing.assert_close(10 ** context[0, 1:], torch.tensor([1, power, power / antennas, 100]), atol=0, rtol=0.01)


@POLICIES
def test_weights_are_rewarded_on_the_slot_that_they_are_meant_for(policy):
    """The user hops between two antennas in every slot, and an arm is right only at its own delay."""

    @dataclass
    class Hopper(beambench.Tracker):
        ahead: int

        def update(self, state, slot):
            return torch.eye(2).to(slot.snapshots)[(slot.index + self.ahead) % 2].expand(len(slot.pilots), 2)

    _, symbols = reception(8, 1, 8 * 40)
    present = torch.eye(2)[:, torch.arange(8 * 40) // 8 % 2]
    snapshots = 5 * present * symbols[:, None] + gaussian(8, 2, 8 * 40, seed=4)
    for delay in (1, 2, 3):
        bandit = bandit_over({"even": Hopper(0), "odd": Hopper(1)}, 2, delay, policy=policy)
        assert (choices(bandit, slots(snapshots, symbols))[:, 20:] == delay % 2).all()


@POLICIES
def test_it_plays_the_weights_that_the_chosen_arm_has_alone_whatever_the_batch(policy):
    snapshots, symbols = reception(6, 4, 8 * 30)
    members = {"mvdr": MVDR(), "rls": RLS(), "nlms": NLMS()}
    bandit = bandit_over(members, 4, policy=policy)
    choice = choices(bandit, slots(snapshots, symbols))
    assert len(choice.unique()) > 1
    alone = torch.stack([weights_by_slot(arm, slots(snapshots, symbols)) for arm in members.values()], 2)
    chosen = alone.take_along_dim(choice[..., None, None], 2)[:, :, 0]
    torch.testing.assert_close(weights_by_slot(bandit, slots(snapshots, symbols)), chosen, atol=1e-4, rtol=1e-3)
    assert torch.equal(choices(bandit, slots(snapshots[4:], symbols[4:], first_episode=4)), choice[4:])


@POLICIES
def test_a_schedule_of_budgets_excludes_costly_arms_in_turn(policy):
    members, cost = {"mvdr": MVDR(), "beam": Beam((1,) * 8)}, flops_per_slot(MVDR(), setup(8))
    bandit = bandit_over(members, 8, policy=policy, budget=(cost, cost - 1), budget_slots=10)
    choice = choices(bandit, slots(*reception(8, 8, 8 * 40))).unflatten(1, (4, 10))
    assert not choice[:, [1, 3]].any()  # the reference is now `beam`
    assert (choice[:, 2] == 1).all()


def test_an_arm_that_no_budget_allows_is_left_out_and_not_charged():
    task = {"episodes": 8, "train_episodes": 10, "slots": 30, "speed_kmh": [30]}
    alone, bandit = (
        beambench.run(algo, "clustered", task=task, metrics=["flops"]).record
        for algo in ("nlms", {"name": "bandit", "arms": ["mvdr", "nlms"], "budget": 3000})
    )
    figures, cost = bandit.reports["test"], alone.costs["flops"].median
    assert figures["slots given to nlms (%)"] == 100
    assert figures["cost of nlms (FLOPs)"] == pytest.approx(cost, rel=0.01)
    assert bandit.costs["flops"].median == pytest.approx(cost + figures["cost of a decision (FLOPs)"], rel=0.01)


def test_one_arm_scores_as_it_does_alone():
    task = {"episodes": 4, "train_episodes": 10, "slots": 20, "speed_kmh": [30]}
    assert (losses({"name": "bandit", "arms": ["nlms"]}, **task) == losses("nlms", **task)).all()


def test_over_third_party_arms_the_leader_beats_each_where_regimes_switch(plugin):
    task = {"antennas": 4, "slots": 400, "regime_slots": 200, "speed_kmh": [3, 250], "snr_db": [0], "episodes": 32}
    algo = {"name": "bandit", "arms": ["nimble", "calm"], "policy": "leader"}
    result = beambench.run(algo, "clustered", task=task, metrics=["sinr_loss"], plugins=[plugin])
    figures = result.record.reports["test"]
    best_fixed = min(figures[f"loss of {name} alone (dB)"] for name in algo["arms"])
    gain = figures["gain over the best fixed arm (dB)"]
    assert gain == pytest.approx(best_fixed - result.values["sinr_loss"].mean(), abs=1e-4)
    assert gain > figures["± gain over the best fixed arm (dB)"]
    assert figures["selection accuracy (%)"] > 75
    assert figures["cost of a decision (FLOPs)"] > 0


def test_the_report_of_a_known_course():
    """Arm 0 is best for 20 slots, and then arm 1. One episode switches 5 slots late, and the other never does."""
    alone = torch.tensor([[1.0, 3.0], [4.0, 1.0]]).repeat_interleave(20, 0).expand(2, 40, 2)
    choice = (torch.arange(40) >= torch.tensor([[25], [40]])).long()
    loss, allowed = alone.gather(-1, choice[..., None])[..., 0], torch.ones(40, 2, dtype=torch.bool)
    segments = torch.arange(40) // 20
    figures = report.selection(loss, choice, alone, allowed, segments, lambda values: float(values[0] - values[1]))
    assert figures["selection accuracy, second half (%)"] == pytest.approx(100 * 15 / 40)
    assert figures["± selection accuracy, second half (%)"] == pytest.approx(75)
    assert figures["fall of regret a slot between the halves (dB)"] == pytest.approx(-3 * 25 / 40)
    assert figures["selection accuracy (%)"] == pytest.approx(100 * 55 / 80)
    oracle = float(alone.amin(-1).mean())
    assert figures["loss of the oracle (dB)"] == pytest.approx(oracle)
    assert figures["the oracle's gain over the best fixed arm (dB)"] == pytest.approx(alone.mean((0, 1)).min() - oracle)
    assert figures["regret a slot, first 20 scored (dB)"] == 0
    assert figures["regret a slot, first 40 scored (dB)"] == pytest.approx(3 * 25 / 80)
    assert figures["slots to re-adapt, censored"] == (5 + 20) / 2
    assert figures["changes re-adapted to (%)"] == 50

    figures = report.gain(loss, {"a": alone[..., 0], "b": alone[..., 1]}, lambda gains: float(gains[0] - gains[1]))
    assert figures["gain over the best fixed arm (dB)"] == pytest.approx((0.625 - 0.5) / 2)
    assert figures["± gain over the best fixed arm (dB)"] == pytest.approx(1.125)

    allowed[:, 1] = False
    assert report.selection(loss, choice * 0, alone, allowed, segments, lambda _: None)["selection accuracy (%)"] == 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["algo.arms=[]"], "one or more trackers"),
        (["algo.arms=[rls,RLS]"], "each once"),
        (["algo.arms=[mvdr,rsl]"], "Did you mean 'rls'?"),
        (["algo.arms=[mvdr,mmse]"], "does not serve the task 'tracking'"),
        (["algo.arms=[nlms]", "algo.budget=10"], "excludes every arm (nlms "),
        (["algo.arms=[calm,outside]", "algo.budget=1e6"], "FLOPs of 'outside' cannot be counted"),
        (["algo.arms=[calm,selfish]"], "'selfish' must give weights"),
        (["algo.arms=[calm,wild]"], "diverged"),
        (["algo.arms=[calm,wild]", "algo.policy=leader"], "'wild' fails by itself"),
        (["task.pilots=1"], "Raise task.pilots"),
    ],
)
def test_bad_input_gets_a_message(command, plugin, settings, message):
    result = command("run", "algo=bandit", f"plugins=[{plugin}]", *settings, *SMALL)
    assert result.status != 0
    assert message in result.err
    assert "Traceback" not in result.err
