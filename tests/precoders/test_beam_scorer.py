from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench_precoders.beam_scorer import BeamScorer, ScoringNetwork, likeliest_choices, ranking_loss
from beambench_precoders.dl_hbf import BeamClassifier
from precoder_cases import awkward, pose, power, setup
from support import gaussian, quick_run, sum_rate


def untrained(*sizes, phase_bits=None, **settings):
    torch.manual_seed(0)
    scorer = BeamScorer(**settings)
    scorer.prepare(replace(setup(*sizes), phase_bits=phase_bits))
    scorer.network.requires_grad_(False)
    return scorer


def mean_rate(algo, task):
    return quick_run(algo, "clustered", task).values["sum_rate"].mean()


@given(st.integers(1, 5), st.sampled_from([6, 40]), st.integers(0, 999))
def test_scores_follow_the_beams_and_ignore_the_order_of_users(users, beams, seed):
    torch.manual_seed(seed)
    network, noise = ScoringNetwork(width=8, rounds=3), torch.logspace(-2, 1, 4)
    beamspace = gaussian(4, users, beams, seed=seed, dtype=torch.complex128)
    user_order, beam_order = torch.randperm(users), torch.randperm(beams)
    scores = network(beamspace, noise, users)
    assert scores.isfinite().sum(-1).eq(min(4 * users, beams)).all()
    assert scores.topk(2).values.diff().abs().max() > 1e-3
    permuted = network(beamspace[:, user_order][:, :, beam_order], noise, users)
    torch.testing.assert_close(permuted, scores[..., beam_order], atol=1e-4, rtol=1e-4)


def test_it_has_under_a_twentieth_of_dl_hbfs_parameters_at_any_size():
    networks = untrained(8, 4, 4).network, untrained(256, 16, 32).network, BeamClassifier(4, 8, 70)
    small, large, cnn = (sum(tensor.numel() for tensor in network.parameters()) for network in networks)
    assert small == large < cnn / 20


def test_candidates_are_the_top_beams_and_then_the_cheapest_swaps():
    scores = torch.tensor([[0.0, 9, 4, 5, 3.5]])
    assert likeliest_choices(scores, 2, 4).tolist() == [[[1, 3], [1, 2], [1, 4], [2, 3]]]
    assert likeliest_choices(scores, 5, 4).tolist() == [[[1, 3, 2, 4, 0]]]


def test_the_loss_is_the_surprise_at_a_clearly_best_choice():
    scores, choices = torch.tensor([[[1.0, 2, 3, -torch.inf]]]), torch.tensor([[[0, 1], [1, 2]]])
    assert ranking_loss(scores, choices, torch.tensor([[2.0, 1]])).item() == pytest.approx(np.log(1 + np.exp(5 - 3)))


def test_it_nears_the_exhaustive_rate_and_its_cached_weights_score_the_same():
    algo, task = {"name": "beam_scorer", "epochs": 2, "batch_size": 32}, {"train_episodes": 2000, "episodes": 200}
    first, second = (quick_run(algo, "clustered", task, metrics=["sum_rate", "flops"]) for _ in range(2))
    rate, best = first.values["sum_rate"].mean(), mean_rate("dft_exhaustive", task)
    assert best >= rate > 0.98 * best > 0.95 * best > mean_rate("dft_strongest", task)
    assert first.record.curves["validation_loss"][-1] == pytest.approx(-rate, rel=0.1)
    assert first.record.costs["flops"].median > 0
    assert second.reused_fit
    np.testing.assert_array_equal(second.values["sum_rate"], first.values["sum_rate"])


def test_it_learns_where_no_exhaustive_search_could_label():
    task = {"antennas": 64, "users": 8, "train_episodes": 800}
    algo = {"name": "beam_scorer", "epochs": 2, "batch_size": 16}
    assert mean_rate(algo, task) > 1.08 * mean_rate("dft_strongest", task)


def test_checking_more_candidates_never_lowers_a_rate():
    channel, noise = gaussian(50, 4, 8), torch.logspace(-2, 1, 50)
    one, three = (sum_rate(channel, untrained(candidates=n).precode(pose(channel, noise)), noise) for n in (1, 3))
    assert (three >= one - 1e-5).all()
    assert three.mean() > one.mean()


@given(awkward(antennas=(1, 2, 8, 64), hybrid=True), st.integers(0, 2), st.sampled_from([None, 1]))
def test_awkward_channels_get_finite_scores_and_the_whole_budget(case, spare, bits):
    channel, noise = case
    _, users, antennas = channel.shape
    rf_chains = min(users + spare, antennas)
    scorer = untrained(antennas, users, rf_chains, phase_bits=bits, candidates=2)
    assert scorer.network(scorer.codebook.beamspace(channel), noise, rf_chains).topk(rf_chains).values.isfinite().all()
    np.testing.assert_allclose(power(scorer.precode(pose(channel, noise, rf_chains))), 1, rtol=1e-4)


def test_too_many_rf_chains_are_refused():
    with pytest.raises(beambench.UnsupportedError, match=r"65 RF chains.*64.*dft_strongest"):
        untrained(128, 4, 65)
