"""Cross-validation."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

import beambench
from beambench.jobs.job import Job
from support import gaussian, quick_run

ALL = {"episodes": None, "train_episodes": None}


def file(episodes=23):
    np.save("H.npy", gaussian(episodes, 2, 4).numpy())
    return {"name": "file", "path": "H.npy", "axes": ["episode", "user", "antenna"]}


def test_each_episode_of_a_file_is_tested_once_by_a_fit_that_never_saw_it():
    @dataclass
    class Rote(beambench.Precoder):
        def fit(self, train, validation):
            assert not hasattr(self, "seen")
            self.seen = torch.cat([examples.problem(0).channel for examples in (train, validation)])
            fitted.append(len(self.seen))

        def precode(self, problem):
            assert not torch.isin(problem.channel.real, self.seen.real).any()
            return beambench.equal_power(problem.channel.mH)

    fitted, dataset = [], file()
    folded = quick_run(Rote(), dataset, ALL | {"folds": 5})
    whole = quick_run("mrt", dataset | {"split": [0, 0, 1]}, ALL)
    np.testing.assert_allclose(folded.values["sum_rate"], whole.values["sum_rate"], rtol=1e-6)
    assert (len(fitted), min(fitted), sum(folded.record.block_sizes)) == (5, 18, 23)
    assert folded.record.reports["folds"]["headline in fold 1"] == pytest.approx(whole.values["sum_rate"][:, :5].mean())
    assert folded.record.header.board != quick_run("mrt", dataset, ALL).record.header.board


def test_a_sites_folds_are_regions_that_share_no_position():
    source = Job.without_algorithm({"dataset": "o1_60"}).source
    splits = ("train", "validation", "test")
    folds = [{split: source.fold(index, 4)._groups(split, 4).flatten() for split in splits} for index in range(4)]
    assert torch.equal(torch.cat([fold["test"] for fold in folds]), torch.arange(610 * 181))
    assert all(len(torch.cat([*fold.values()]).unique()) == sum(map(len, fold.values())) == 610 * 181 for fold in folds)


def test_a_simulations_folds_are_new_draws_with_fits_of_their_own():
    algo, task = {"name": "dl_hbf", "epochs": 1}, {"folds": 3, "episodes": 150, "train_episodes": 20}
    first, again = (quick_run(algo, task=task) for _ in range(2))
    assert len(np.unique(first.values["sum_rate"][0])) == 150
    assert len(first.record.block_sizes) <= 50
    assert (first.reused_fit, again.reused_fit) == (False, True)
    np.testing.assert_array_equal(first.values["sum_rate"], again.values["sum_rate"])


def test_more_folds_than_episodes_are_refused():
    with pytest.raises(beambench.UnsupportedError, match=r"Lower task\.folds"):
        quick_run("mrt", file(3), ALL | {"folds": 5})
