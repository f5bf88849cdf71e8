"""The cache of fits, and what replaces a record."""

import inspect
from pathlib import Path

import numpy as np
import pytest

import beambench
from beambench.records import load_folder
from beambench.templates import dataset
from support import quick_run

PLUGIN = """
from dataclasses import dataclass
from pathlib import Path

import torch

import beambench


@dataclass
class Learner(beambench.Precoder):
    power: float = 0.5

    def fit(self, train, validation):
        with Path("fits.log").open("a") as log:
            print(len(train.channel), len(validation.channel), file=log)
        if Path("break").exists():
            raise RuntimeError("no luck")
        self.beam = torch.randn(8, 4, dtype=torch.complex64)
        return {"loss": [2.0, 1.0]}

    def state(self):
        return {"beam": self.beam}

    def restore(self, state):
        self.beam = state["beam"]

    def precode(self, problem):
        return self.power * beambench.equal_power(self.beam + torch.randn_like(problem.channel.mT))


@beambench.hookimpl
def beambench_beamformers():
    return {"learner": Learner}
"""


@pytest.fixture
def learn():
    Path("mine.py").write_text(PLUGIN)
    return lambda algo="learner", **settings: quick_run(algo, plugins=["mine.py"], out="results", **settings)


def fits():
    return Path("fits.log").read_text().splitlines()


def test_a_second_run_reuses_the_fit_and_scores_the_same(learn):
    first, second = learn(metrics=["fit_time"]), learn(metrics=["fit_time"])
    assert fits() == ["80 20"]
    assert (first.reused_fit, second.reused_fit) == (False, True)
    np.testing.assert_array_equal(first.values["sum_rate"], second.values["sum_rate"])
    assert (second.record.costs, second.record.curves) == (first.record.costs, {"loss": [2, 1]})
    assert learn(task={"episodes": 30}).reused_fit


@pytest.mark.parametrize(
    "change",
    [
        {"algo": {"name": "learner", "power": 0.4}},
        {"seed": 1},
        {"fit_seed": 1},
        {"dataset": "clustered"},
        {"task": {"train_episodes": 50}},
        {"task": {"normalize": "none"}},
    ],
)
def test_other_settings_fit_again(learn, change):
    learn()
    assert not learn(**change).reused_fit


def test_edited_code_fits_again_and_replaces_the_record(learn):
    learn()
    Path("mine.py").write_text(PLUGIN.replace("self.power *", "self.power**2 *"))
    edited = learn()
    assert not edited.reused_fit
    assert load_folder(Path("results")) == ([edited.record], [])


def test_a_damaged_cache_is_fitted_again(learn):
    learn()
    [cached] = Path("cache").rglob("*.safetensors")
    cached.write_bytes(cached.read_bytes()[:-9])
    assert not learn().reused_fit
    assert learn().reused_fit


def test_a_failure_is_not_cached_and_replaces_nothing(learn):
    before = learn().record
    Path("mine.py").write_text(PLUGIN + "# edited")
    Path("break").touch()
    with pytest.raises(RuntimeError, match="no luck"):
        learn()
    assert load_folder(Path("results")) == ([before], [])
    assert len(list(Path("cache").rglob("*.safetensors"))) == 1


def test_a_rerun_for_one_metric_keeps_the_others():
    quick_run(metrics=["sinr", "parameters"], out="results")
    quick_run(metrics=["power"], out="results")
    [record], _ = load_folder(Path("results"))
    assert {*record.scores, *record.costs} == {"sum_rate", "sinr", "power", "parameters"}


def test_a_rerun_on_other_channels_keeps_no_earlier_metric():
    code = inspect.getsource(dataset).replace("self.k_factor**0.5", 'float(Path("direct").read_text())')
    Path("mine.py").write_text(f"from pathlib import Path\n{code}")
    for direct, metric in (("0", "sinr"), ("1", "power")):
        Path("direct").write_text(direct)
        quick_run(dataset="example", metrics=[metric], plugins=["mine.py"], out="results")
    assert beambench.load()[0].scores.keys() == {"sum_rate", "power"}


def test_an_algorithm_that_trains_is_refused_without_training_data(learn):
    np.save("H.npy", np.ones((9, 4, 8), complex))
    dataset = {"name": "file", "path": "H.npy", "axes": ["episode", "user", "antenna"], "split": [0, 0, 1]}
    with pytest.raises(beambench.UnsupportedError, match="train split"):
        learn(dataset=dataset, task={"episodes": None, "train_episodes": None})


def test_an_interrupted_write_leaves_the_old_record_and_no_draft(monkeypatch):
    before = quick_run(out="results").record

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        quick_run(out="results")
    assert len(list(Path("results/records").glob("*.[jt]*"))) == 1
    assert load_folder(Path("results")) == ([before], [])
