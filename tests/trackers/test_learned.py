from dataclasses import dataclass
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import beambench
from beambench.metrics import count_flops
from beambench.tasks import Clip
from beambench_trackers.estimation import channel_and_interference
from beambench_trackers.learned import CNN, FCDNN, LSTM, MBDL, NeuralMVDR
from beambench_trackers.learned.base import examples
from beambench_trackers.learned.covariances import SPANS, mixed
from beambench_trackers.learned.unfolded import heavy_ball, proximal_gradient
from support import gaussian

NETWORKS = {"fc_dnn": FCDNN, "cnn": CNN, "lstm": LSTM, "mbdl": MBDL, "neural_mvdr": NeuralMVDR}
SMALL = {"antennas": 4, "slots": 12, "episodes": 12, "train_episodes": 10, "speed_kmh": 30}


def run(name, task=None, metrics=(), **settings):
    algo = {"name": name, "epochs": 1} | settings
    return beambench.run(algo, "rayleigh", task=SMALL | (task or {}), metrics=metrics)


def scrambled(cls, antennas):
    """A prepared tracker in which every weight matters, as after training."""
    tracker = cls()
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        tracker.prepare(beambench.TrackingSetup(antennas, 2, 4, 1, 1, torch.device("cpu")))
        for parameter in tracker.network.requires_grad_(False).parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return tracker


def stepped(tracker, snapshots):
    """[episode, slot, antenna] from snapshots [episode, slot, antenna, pilot], whose pilots are all 1."""
    state, weights = None, []
    for index, heard in enumerate(snapshots.unbind(1)):
        state = tracker.update(state, beambench.Slot(heard, torch.ones_like(heard[:, 0]), index, None))
        weights.append(tracker.weights(state))
    return torch.stack(weights, 1)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=2e-3 * float(expected.abs().mean()))


@pytest.mark.parametrize("cls", [*NETWORKS.values(), partial(MBDL, predictor=True)])
@pytest.mark.parametrize("antennas", [1, 5, 64])
def test_training_sees_the_weights_that_stepping_gives_each_episode_alone(cls, antennas):
    tracker, snapshots, chosen = scrambled(cls, antennas), 2 * gaussian(2, 6, antennas, 4), [5, 2, 5]
    clip = Clip(snapshots, torch.ones_like(snapshots[:, :, 0]), gaussian(2, 6, 2, antennas), range(6))
    channel, _, *inputs = examples(tracker, clip, slice(None), chosen)
    alone = torch.cat([stepped(tracker, episode) for episode in snapshots.split(1)])
    assert_close(tracker.network.over_clip(*inputs), alone[:, chosen])
    assert torch.equal(channel, clip.channel[:, chosen])


@pytest.mark.parametrize("name", NETWORKS)
def test_it_learns_has_its_costs_and_scores_the_same_from_the_cache(name):
    easy = {"antennas": 3, "users": 1, "snr_db": 0, "train_episodes": 40, "episodes": 32}
    first, second = (run(name, easy, costs, epochs=3) for costs in (["flops", "parameters"], []))
    untrained = run(name, easy | {"train_episodes": 5}, learning_rate=1e-12)
    assert first.values["sinr_loss"].mean() < 0.9 * untrained.values["sinr_loss"].mean()
    assert [len(first.record.curves[curve]) for curve in ("train_loss", "validation_loss")] == [3, 3]
    assert first.record.costs["flops"].median > 1.9 * first.record.costs["parameters"].median > 0
    assert second.reused_fit
    assert second.record.curves == first.record.curves
    np.testing.assert_array_equal(second.values["sinr_loss"], first.values["sinr_loss"])


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(
    "task",
    [{"snr_db": 42, "inr_db": 42}, {"snr_db": -60, "users": 1, "pilots": 1, "delay": 0, "slots": 2}],
    ids=["loud", "bare"],
)
def test_it_trains_at_the_edges_of_the_task(name, task):
    loss = run(name, task | {"train_episodes": 5}).values["sinr_loss"]
    assert 0 <= loss.min() <= loss.max() < 60


@pytest.mark.parametrize("cls", [FCDNN, CNN, LSTM])
def test_a_direct_network_turns_its_weights_with_the_scene(cls):
    tracker, snapshots = scrambled(cls, 6), 2 * gaussian(3, 5, 6, 4)
    turn = torch.exp(0.8j * torch.arange(6))
    assert_close(stepped(tracker, snapshots * (1j * turn[:, None])), stepped(tracker, snapshots) * turn)


@given(st.integers(0, 999), st.integers(1, 12))
def test_one_neural_mvdr_serves_any_number_and_mix_of_antennas(seed, antennas):
    tracker, snapshots = scrambled(NeuralMVDR, 8), 2 * gaussian(2, 3, antennas, 4, seed=seed)
    unitary = torch.linalg.qr(gaussian(antennas, antennas, seed=seed + 1)).Q
    assert_close(stepped(tracker, unitary @ snapshots), stepped(tracker, snapshots) @ unitary.mT)


def test_a_fitted_neural_mvdr_runs_on_other_channels_without_a_new_fit():
    fitted = run("neural_mvdr").algorithm

    @dataclass
    class Transferred(beambench.Tracker):
        update, weights = fitted.update, fitted.weights

    task = SMALL | {"antennas": 16}
    moved, mvdr = (beambench.run(algo, "clustered", task=task, metrics=[]) for algo in (Transferred(), "mvdr"))
    assert moved.record.curves == {}
    assert moved.values["sinr_loss"].mean() < mvdr.values["sinr_loss"].mean() + 1.5


@given(st.integers(0, 999), st.floats(0, 1e4))
def test_any_mix_of_covariances_is_positive_definite(seed, scale):
    _, means = channel_and_interference(gaussian(3, len(SPANS), 5, 2, seed=seed), torch.ones(2))
    outputs = scale * gaussian(3, len(SPANS) + 1, seed=seed).real
    assert torch.linalg.eigvalsh(mixed(means, outputs[:, 1:], outputs[:, :1])).min() > 0.01


@pytest.mark.parametrize("penalty", [0.0, 0.6])
@pytest.mark.parametrize(("descend", "loading"), [(proximal_gradient, 0.5), (heavy_ball, 0)])
def test_many_proximal_steps_reach_the_minimum_that_cvxpy_finds(descend, loading, penalty):
    """The second of a layer's three numbers is one's loading, and the other's momentum."""
    root, target, step = gaussian(12, 5) / 12**0.5, gaussian(5, seed=1), 0.3
    w = cp.Variable(5, complex=True)
    cost = cp.sum_squares(root.numpy() @ w) / 2 - cp.real(target.numpy().conj() @ w) + penalty * cp.sum(cp.abs(w))
    cp.Problem(cp.Minimize(cost + loading * cp.sum_squares(w) / 2)).solve(solver=cp.CLARABEL)
    layers = torch.tensor([step, 0.5, step * penalty])[:, None].expand(3, 200)
    np.testing.assert_allclose(descend((root.mH @ root)[None], target[None], *layers)[0], w.value, atol=2e-3)


def test_mbdl_without_memory_knows_nothing_of_earlier_slots_unless_it_has_its_predictor():
    heard, other = 2 * gaussian(3, 5, 6, 4), 2 * gaussian(3, 5, 6, 4, seed=1)
    other[:, -1] = heard[:, -1]
    plain, predicting = (
        scrambled(partial(MBDL, 1, channel_forgetting=0, covariance_forgetting=0, predictor=p), 6)
        for p in (False, True)
    )
    assert_close(stepped(plain, heard)[:, -1], stepped(plain, other)[:, -1])
    assert not torch.allclose(stepped(predicting, heard)[:, -1], stepped(predicting, other)[:, -1], rtol=0.05)


@pytest.mark.parametrize("name", ["fc_dnn", "cnn", "lstm", "mbdl"])
def test_its_memories_are_those_that_mvdr_tunes_and_come_back_from_the_cache(name):
    still = {"speed_kmh": 0, "snr_db": -5, "slots": 40}
    mvdr = beambench.run("mvdr", "rayleigh", task=SMALL | still, metrics=[]).record.tuned
    del mvdr["loading"]
    first, second = run(name, still), run(name, still)
    assert first.record.tuned == second.record.tuned == mvdr
    assert second.algorithm.channel_forgetting == mvdr["channel_forgetting"] >= 0.9


def test_a_memory_that_the_user_sets_is_not_tuned():
    result = run("mbdl", channel_forgetting=0.25)
    assert (result.algorithm.channel_forgetting, list(result.record.tuned)) == (0.25, ["covariance_forgetting"])
    assert run("mbdl", predictor=True).record.tuned == {}


def test_examples_stay_within_their_memory_and_cover_only_scored_slots(monkeypatch):
    calls = []
    monkeypatch.setattr(beambench, "train", lambda _net, _loss, _opt, data, *_, **__: calls.append(data))
    run("neural_mvdr", {"train_episodes": 200, "warmup": 4}, examples_mb=1)
    (data,) = calls
    assert sum(tensor[1:].nbytes for tensor in data) < 1e6 <= sum(tensor.nbytes for tensor in data)
    assert data[3].unique().tolist() == list(range(4, 12))


def test_a_batch_that_cannot_be_normalised_is_refused():
    with pytest.raises(beambench.BeambenchError, match="batch_size=1 is not valid"):
        run("fc_dnn", batch_size=1)


def test_the_networks_layers_are_counted_as_by_hand():
    gru, steps = nn.GRU(6, 7), torch.ones(9, 2, 6)
    assert count_flops(lambda: gru(steps)) == 18 * (2 * 3 * 7 * (6 + 7) + 10 * 7)
    assert count_flops(lambda: nn.functional.max_pool2d(torch.ones(5, 4, 6), 2)) == 5 * 2 * 3 * 3


def test_a_gpus_recurrent_layer_is_counted_as_the_cpus():
    lstm, steps, rest = nn.LSTM(6, 7), torch.ones(9, 2, 6), torch.empty(1, 2, 7, device="meta")
    weights = [weight.to("meta") for weight in lstm.parameters()]
    options = (2, 7, 0, 1, False, 0.0, False, False, [], None)  # an LSTM of 7 units and one layer, not training
    on_gpu = count_flops(lambda: torch._cudnn_rnn(steps.to("meta"), weights, 4, None, rest, rest, *options))
    assert on_gpu == count_flops(lambda: lstm(steps)) == 2 * 18 * 4 * 7 * (6 + 7)
