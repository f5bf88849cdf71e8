import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import beambench
from beambench_precoders.codebook import beam_choices, best_choice
from beambench_precoders.dl_hbf import BeamClassifier, canonical, classification_scores, label_entropy
from support import gaussian, quick_run


@pytest.mark.parametrize(("classes", "parameters"), [(64, 626_368), (70, 627_142)])
def test_the_network_has_the_papers_size(classes, parameters):
    assert sum(tensor.numel() for tensor in BeamClassifier(4, 8, classes).parameters()) == parameters


def test_inputs_are_z_scored_for_each_element():
    channel, network, seen = gaussian(500, 4, 8) * torch.arange(1, 9) + 2, BeamClassifier(4, 8, 70), []
    network.standardise(channel)
    network.convolutions.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    network(channel)
    parts = np.stack([np.angle(channel), channel.real, channel.imag], 1)
    np.testing.assert_allclose(seen[0], (parts - parts.mean(0)) / parts.std(0), atol=1e-4)


def test_classification_scores_match_a_count_by_hand():
    scores = classification_scores(torch.tensor([0, 0, 0, 5, 5, 7]), torch.tensor([0, 0, 5, 5, 2, 0]))
    # Classes 0, 2, 5 and 7 occur: precision 2/3, 0, 1/2, 0, and recall the same.
    assert list(scores.values()) == pytest.approx([50, *[100 * (2 / 3 + 1 / 2) / 4] * 3])


def test_it_learns_and_its_cached_weights_score_the_same():
    algo = {"name": "dl_hbf", "epochs": 6, "learning_rate": 1e-3, "batch_size": 32}
    task = {"antennas": 4, "users": 1, "train_episodes": 1500, "episodes": 300}
    first, second = (quick_run(algo, {"name": "clustered", "clusters": 1}, task) for _ in range(2))
    report, losses = first.record.reports["test"], first.record.curves["validation_loss"]
    assert report["accuracy (%)"] > 85 > 50 > report["accuracy of the majority class (%)"]
    assert 100 >= report["share of the exhaustive rate (%)"] > report["share for the majority class (%)"]
    assert losses[-1] < losses[0]
    assert second.reused_fit
    assert second.record.reports == first.record.reports
    np.testing.assert_array_equal(second.values["sum_rate"], first.values["sum_rate"])


def test_a_share_of_the_inputs_is_noisy_and_the_labels_are_clean(monkeypatch):
    calls = []
    monkeypatch.setattr(beambench, "train", lambda _net, _loss, _opt, data, *_, **__: calls.append(data))
    for share in (0, 0.25):
        quick_run({"name": "dl_hbf", "noisy_share": share}, task={"train_episodes": 1000})
    (clean, labels), (mixed, mixed_labels) = calls
    assert torch.equal(labels, mixed_labels)
    assert (clean != mixed).flatten(1).any(1).float().mean() == pytest.approx(0.25, abs=0.05)


def test_each_ablation_changes_the_training():
    changes = [{}, {"optimizer": "rmsprop"}, {"optimizer": "sgdm"}, {"inputs": "abs_angle"}, {"dropout": 0}]
    runs = [quick_run({"name": "dl_hbf", "epochs": 2} | change, task={"episodes": 4}) for change in changes]
    assert len({run.record.curves["train_loss"][-1] for run in runs}) == len(changes)


def test_divergence_fails_the_run():
    with pytest.raises(beambench.BeambenchError, match="diverged"):
        quick_run({"name": "dl_hbf", "optimizer": "sgdm", "learning_rate": 1e30})


def test_the_labels_entropy_is_scipys_and_its_interval_covers():
    shares, random = [0.6, 0.25, 0, 0.1, 0.05], np.random.default_rng(0)
    samples = random.choice(5, (400, 2000), p=shares)
    entropies, arms = np.array([[*label_entropy(torch.from_numpy(labels)).values()] for labels in samples]).T
    assert entropies[0] == pytest.approx(stats.entropy(np.bincount(samples[0]), base=2))
    assert np.mean(abs(entropies - stats.entropy(shares, base=2)) < arms) == pytest.approx(0.95, abs=0.03)


@given(st.permutations(range(4)), st.integers(0, 1000))
def test_the_canonical_channel_ignores_the_users_order_and_phases_and_keeps_the_best_beams(order, seed):
    channel, noise, choices = gaussian(20, 4, 8, dtype=torch.complex128), torch.full((20,), 0.1), beam_choices(8, 4)
    turned = channel[:, order] * gaussian(20, 4, 1, seed=seed, dtype=torch.complex128).sgn()
    torch.testing.assert_close(canonical(turned), canonical(channel))
    assert torch.equal(best_choice(canonical(turned), noise, choices), best_choice(channel, noise, choices))


def test_the_best_effort_sees_canonical_channels_and_keeps_its_best_epoch(monkeypatch):
    forward, seen = BeamClassifier.forward, []
    monkeypatch.setattr(BeamClassifier, "forward", lambda self, channel: seen.append(channel) or forward(self, channel))
    algo, task = {"name": "dl_hbf", "best_effort": True, "learning_rate": 1e-3}, {"train_episodes": 50}
    long = quick_run(algo, task=task)
    best = np.argmin(long.record.curves["validation_loss"]) + 1
    assert len(long.record.curves["validation_loss"]) == best + 10
    assert all(torch.allclose(channel, canonical(channel), atol=1e-5) for channel in seen)
    short = quick_run(algo | {"epochs": int(best)}, task=task)
    np.testing.assert_array_equal(short.values["sum_rate"], long.values["sum_rate"])


def test_a_network_past_the_memory_limit_is_refused():
    with pytest.raises(beambench.UnsupportedError, match=r"would take 5\.0 GB.*algo\.batch_size"):
        quick_run("dl_hbf", task={"antennas": 128, "users": 64, "rf_chains": 128, "episodes": 2, "train_episodes": 10})


def test_posing_the_examples_in_pieces_changes_nothing(monkeypatch):
    whole = quick_run({"name": "dl_hbf", "epochs": 1})
    monkeypatch.setattr("beambench_precoders.pieces._ENTRIES", 7 * 32)
    pieced = quick_run({"name": "dl_hbf", "epochs": 1}, force=True)
    assert not pieced.reused_fit
    assert pieced.record.curves == whole.record.curves
