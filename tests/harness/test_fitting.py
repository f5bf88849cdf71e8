"""The cache of fits, and what replaces a record."""

import inspect
from pathlib import Path

import numpy as np
import pytest
import torch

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


NETWORK = """
from dataclasses import dataclass

import torch

import beambench


@dataclass
class Net(beambench.Precoder):
    def prepare(self, setup):
        self.layers = torch.nn.Sequential(torch.nn.Linear(setup.antennas, setup.antennas), torch.nn.Dropout(0.5))
        self.turn, self.share = torch.ones(setup.antennas, 1, dtype=torch.complex128), 1.0

    def fit(self, train, validation):
        self.layers[0].weight.data += train.channel.real.mean()
        self.turn = train.channel[0, :1].T.sgn()
        torch.save(self.turn, "best.pt")
        self.turn = torch.load("best.pt")

    def state(self):
        return {**self.layers.state_dict(), "turn": self.turn}

    def restore(self, state):
        self.turn = state.pop("turn")
        self.layers.load_state_dict(state)

    def precode(self, problem):
        beams = problem.channel + self.layers(problem.channel.real)
        return self.share * beambench.equal_power(beams.mH * self.turn)


@beambench.hookimpl
def beambench_beamformers():
    return {"net": Net}
"""


def net(algo="net", code=NETWORK, **options):
    if not Path("net.py").exists():
        Path("net.py").write_text(code)
    return quick_run(algo, plugins=["net.py"], **options)


def rates(result):
    return result.values["sum_rate"].tolist()


def test_a_cached_fit_with_dropout_a_complex128_state_and_a_checkpoint_scores_as_it_did():
    first, other, second = net(), net(seed=1), net()
    assert (second.reused_fit, rates(second)) == (True, rates(first))
    assert other.record.has_code_of(first.record)
    assert not net(force=True).reused_fit


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("        torch.save", "        self.share = 0.5\n        torch.save"),
        ('self.turn = state.pop("turn")', "pass"),
        ('"turn": self.turn', '"turn": self.turn.numpy()'),
    ],
)
def test_a_state_that_is_not_whole_is_never_scored(caplog, old, new):
    first, second = (net(code=NETWORK.replace(old, new)) for _ in range(2))
    assert (second.reused_fit, rates(second)) == (False, rates(first))
    assert "fit of net on rayleigh" in caplog.text


def test_a_cached_fit_with_its_second_half_zeroed_is_made_again():
    first = net()
    [cached] = Path("cache").rglob("*.safetensors")
    content = cached.read_bytes()
    cached.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    second = net()
    assert (second.reused_fit, rates(second)) == (False, rates(first))


def test_a_cache_that_cannot_be_written_loses_no_run(caplog):
    Path("cache").touch()
    assert net(out="results").record == beambench.load()[0]
    assert "could not be cached" in caplog.text


@pytest.mark.parametrize("code", [NETWORK, NETWORK.replace("def state", "def other")])
def test_a_fitted_instance_is_scored_frozen_unless_it_is_to_be_fitted_again(code):
    fitted = net(code=code, dataset="uma", out="results")
    assert rates(net(fitted.algorithm, dataset="uma")) == rates(fitted)
    frozen, native = (net(algo, dataset="umi", out="results") for algo in (fitted.algorithm, "net"))
    assert torch.equal(frozen.algorithm.turn, fitted.algorithm.turn)
    assert rates(frozen) != rates(native) == rates(net(fitted.algorithm, dataset="umi", refit=True))
    labels = {record.header.algo.label for record in beambench.load() if record.header.dataset.name == "umi"}
    assert labels == {"net", "net fitted_on=uma"}


def test_a_frozen_network_is_refused_other_sizes():
    with pytest.raises(beambench.UnsupportedError, match="refit=True"):
        net(net().algorithm, task={"antennas": 16})


def test_tuned_settings_and_members_stay_frozen_too():
    def track(algo, speed, **options):
        task = {"episodes": 3, "train_episodes": 20, "slots": 30, "speed_kmh": speed}
        return beambench.run(algo, task=task, metrics=[], **options).algorithm.members["mvdr"].channel_forgetting

    task = {"episodes": 3, "train_episodes": 20, "slots": 30, "speed_kmh": 0}
    fitted = beambench.run({"name": "bandit", "arms": ["mvdr"]}, task=task, metrics=[]).algorithm
    assert track(fitted, 500) == fitted.members["mvdr"].channel_forgetting > track(fitted, 500, refit=True)


def test_a_record_says_how_many_episodes_each_report_saw():
    assert quick_run({"name": "dl_hbf", "epochs": 1}).record.report_episodes == {"validation": 20, "test": 60}
