"""What researchers' code habitually does neither leaves a stale number nor costs a rerun."""

import importlib
import pickle
import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import beambench
from beambench.provenance import inputs
from beambench.report.boards import boards
from support import QUICK_ARGUMENTS, algorithms, brief, quick_run

PLUGIN = """
import os, subprocess
from pathlib import Path
from dataclasses import dataclass

import numpy as np
import torch

import beambench
{head}

@dataclass
class Mine(beambench.Precoder):
    {fields}

    def fit(self, train, validation):
        {in_fit}
        self.share = torch.tensor(float({share}))

    def state(self):
        return {{"share": self.share}}

    def restore(self, state):
        self.share = state["share"]

    def precode(self, problem):
        return self.share.sqrt().float() * beambench.equal_power(problem.channel.mH)


@beambench.hookimpl
def beambench_beamformers():
    return {{"mine": Mine}}
"""


def save(share=1, head="", fields="", in_fit="", path="mine.py"):
    Path(path).write_text(PLUGIN.format(share=share, head=head, fields=fields, in_fit=in_fit))


def run(algo="mine", **options):
    plugins = ["mine.py"] if Path("mine.py").exists() else []
    return quick_run(algo, plugins=plugins, metrics=["power"], out="results", **options)


def power(*arguments, **options):
    return pytest.approx(float(run(*arguments, **options).values["power"].mean()), rel=1e-5)


def seeds():
    return sorted(sorted(row.seeds) for row in boards(beambench.load())[0].rows)


@pytest.mark.parametrize(
    "habit",
    [
        {"fields": "checkpoint: str = 'best.pt'", "in_fit": "torch.save(train.channel, self.checkpoint)"},
        {"in_fit": "torch.save(train.channel, 'best.pt'); torch.load('best.pt')"},
        {"in_fit": "file = Path('history.json'); file.write_text(file.read_text() + ' ')"},
        {"in_fit": "file = open('losses.csv', 'a'); print(1, file=file); file.close()"},
        {"in_fit": "os.mkdir('logs/version_%d' % len(os.listdir('logs')))"},
    ],
)
def test_what_a_fit_writes_keeps_its_seeds_pooled_and_its_cache_valid(habit):
    Path("history.json").write_text("[]")
    Path("logs").mkdir()
    save(**habit)
    first = [run(seed=seed) for seed in (0, 1)]
    assert run(seed=0).reused_fit
    assert seeds() == [[0, 1]]
    assert pickle.dumps(first[0].algorithm)


@pytest.mark.parametrize(
    ("plugin", "replace"),
    [
        (
            {"head": "from safetensors.torch import load_file", "share": "load_file('w.safetensors')['w']"},
            lambda share: save_file({"w": torch.tensor(share)}, "w.safetensors"),
        ),
        ({"share": "subprocess.getoutput('cat ' + 'w.csv')"}, lambda share: Path("w.csv").write_text(str(share))),
        ({"share": "os.environ['SHARE']"}, None),
    ],
)
def test_what_it_reads_unseen_gives_a_new_fit_and_is_not_pooled(monkeypatch, plugin, replace):
    save(**plugin)
    for seed, share in ((0, 1.0), (1, 1.0), (0, 0.5)):
        replace(share) if replace else monkeypatch.setenv("SHARE", str(share))
        assert power(seed=seed) == share
    assert seeds() == [[0]]


def test_a_table_that_it_made_for_itself_may_be_replaced():
    save(in_fit="os.path.exists('table.npy') or np.save('table.npy', 1.0)", share="np.load('table.npy')")
    assert (power(), run().reused_fit) == (1, True)
    np.save("table.npy", 0.5)
    assert power() == 0.5


def test_a_log_in_its_data_folder_hides_no_change_there():
    Path("data").mkdir()
    share = "subprocess.getoutput('cat ' + self.folder + '/w')"
    save(fields="folder: str = 'data'", in_fit="Path(self.folder, 'log').write_text('x')", share=share)
    for text in ("1", "0.5"):
        Path("data/w").write_text(text)
        assert (power(), run().reused_fit) == (float(text), True)


def test_its_constructor_runs_in_the_state_that_it_set_on_import():
    head = "torch.set_default_dtype(torch.float64); torch.use_deterministic_algorithms(True, warn_only=True)"
    fields = "def __post_init__(self): self.layer = torch.nn.Linear(1, 1)"
    in_fit = "self.layer(torch.ones(1)); assert torch.is_deterministic_algorithms_warn_only_enabled()"
    save(head=head, fields=fields, in_fit=in_fit)
    assert power() == 1


@pytest.fixture
def module(monkeypatch):
    """Imports `lab`, as a script would."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield lambda: importlib.import_module("lab")
    sys.modules.pop("lab", None)


def test_a_module_that_is_edited_before_it_is_reloaded_spoils_no_fit(module):
    save(1, path="lab.py")
    lab = module()
    save(0.5, path="lab.py")
    assert (power(lab.Mine(), seed=1), power(lab.Mine())) == (1, 1)
    importlib.reload(lab)
    assert (power(lab.Mine()), run(lab.Mine()).reused_fit, seeds()) == (0.5, True, [[0]])


def test_a_modules_changed_variable_makes_another_run(module):
    save("SHARE", head="SHARE = 1", path="lab.py")
    lab = module()
    assert (power(lab.Mine()), run(lab.Mine()).reused_fit) == (1, True)
    lab.SHARE = 0.5
    assert (power(lab.Mine()), seeds()) == (0.5, [[0], [0]])


def test_a_reloaded_package_runs_its_new_code(module):
    Path("lab-1.dist-info").mkdir()
    Path("lab-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    Path("lab-1.dist-info/entry_points.txt").write_text("[beambench]\nlab = lab\n")
    save(1, path="lab.py")
    assert power() == 1
    save(0.5, path="lab.py")
    importlib.reload(module())
    assert power() == 0.5


ARGS, CONFIG = Namespace(seed=0, share=1.0), {"seed": 0, "share": 1.0}


def configured(h: torch.Tensor):
    return ARGS.share * CONFIG["share"] * beambench.equal_power(h.mH)


def test_a_seed_among_a_scripts_arguments_does_not_split_its_row(monkeypatch):
    for seed, share in ((0, 1.0), (1, 1.0), (2, 0.5)):
        monkeypatch.setattr(ARGS, "seed", seed)
        monkeypatch.setitem(CONFIG, "seed", seed)
        monkeypatch.setattr(ARGS, "share", share)
        run(configured, seed=seed)
    assert seeds() == [[0, 1], [2]]


@dataclass
class Shared(beambench.Precoder):
    share = None

    def precode(self, problem):
        return self.share * beambench.equal_power(problem.channel.mH)


def test_a_default_or_a_class_attribute_that_differs_makes_another_record(monkeypatch):
    for share in (1.0, 0.5):

        def bound(h: torch.Tensor, share=share):
            return share * beambench.equal_power(h.mH)

        monkeypatch.setattr(Shared, "share", share)
        run(bound)
        run(Shared())
    assert len(beambench.load()) == 4


SLOW = """
import time
from pathlib import Path
from dataclasses import dataclass

import beambench


@dataclass
class Slow(beambench.Source):
    def draw(self, request):
        time.sleep(0.03)
        direct = float(Path("direct").read_text())
        return beambench.Channels(direct + request.random("slow").complex_normal(*request.shape))


@beambench.hookimpl
def beambench_channel_sources():
    return {"slow": Slow}
"""


def test_a_job_that_took_anothers_channels_runs_again_with_new_data(command, monkeypatch):
    Path("slow.py").write_text(SLOW)
    arguments = ["run", "-m", "plugins=[slow.py]", "dataset=slow", "algo=mrt,zf", *QUICK_ARGUMENTS]
    # Each job starts with no memory of what the one before opened, as in a process of its own.
    monkeypatch.setattr(beambench.Source, "notes", lambda *_: inputs._opened.clear() or ())
    Path("direct").write_text("0")
    command(*arguments, "seed=0,1")
    Path("direct").write_text("1")
    assert "2 ran" in command(*arguments).out
    assert seeds() == [[0], [0]]


@dataclass
class Forgetful(beambench.Precoder):
    """Its state leaves out something that `fit` sets."""

    def prepare(self, setup):
        self.share = 1.0

    def fit(self, train, validation):
        self.share = 0.25

    def state(self):
        return {}

    def restore(self, state): ...

    def precode(self, problem):
        return self.share**0.5 * beambench.equal_power(problem.channel.mH)


def test_a_frozen_algorithm_keeps_all_that_it_learned_or_is_refused():
    fitted = quick_run(Forgetful()).algorithm
    assert power(fitted, dataset="uma") == 0.25
    with pytest.raises(beambench.UnsupportedError, match="keep all that `fit` sets"):
        run(fitted, task={"users": 2})
    with pytest.raises(beambench.UnsupportedError, match="its training episodes"):
        run(fitted, task={"folds": 2})


@pytest.mark.parametrize("name", ["dl_hbf", "beam_scorer", "neural_mvdr", "lstm"])
def test_a_built_in_network_can_be_frozen_and_taken_to_another_set_up(name):
    tracks = name in algorithms("tracking")
    task = {"episodes": 3, "train_episodes": 20, "snr_db": 5} | ({"slots": 8, "speed_kmh": 3} if tracks else {})
    fitted = beambench.run(brief(name), task=task, metrics=[]).algorithm
    moved = beambench.run(fitted, task=task | ({"pilots": 4} if tracks else {"snr_db": 0}), metrics=[]).algorithm
    assert all(torch.equal(moved.state()[key], tensor) for key, tensor in fitted.state().items())
