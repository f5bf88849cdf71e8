"""hydra/sweeper=optuna."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from beambench.results.record import load_folder

# The precoder is best at level=0.3, where it spends all its power. The dataset notes each split that it is asked for.
PLUGIN = """
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

import beambench


@dataclass
class Peaked(beambench.Precoder):
    level: Annotated[float, Field(ge=0, le=1)] = 1.0
    note: str = ""

    def precode(self, problem):
        if self.note == "breaks" and self.level > 0.5:
            raise beambench.BeambenchError("Too high.")
        return beambench.equal_power(problem.channel.mH) * (1 - abs(self.level - 0.3))


@dataclass
class Spy(beambench.Source):
    def draw(self, request):
        Path(f"drew-{request.split}").touch()
        return beambench.Channels(request.random("spy").complex_normal(*request.shape))


@beambench.hookimpl
def beambench_beamformers():
    return {"peaked": Peaked}


@beambench.hookimpl
def beambench_channel_sources():
    return {"spy": Spy}
"""
SMALL = ["task.episodes=10", "task.train_episodes=20", "task.snr_db=[0]", "metrics=[]"]
PEAKED = ["run", "hydra/sweeper=optuna", "plugins=[mine.py]", "algo=peaked", *SMALL]


@pytest.fixture(autouse=True)
def _plugin():
    Path("mine.py").write_text(PLUGIN)


def trials(out, setting):
    """Each trial's score, by the setting's value."""
    return {float(value): float(score) for value, score in re.findall(rf"\] .* {setting}=(\S+) .*: (\S+) \(", out)}


def test_a_search_draws_no_test_channel_and_ends_with_the_command_that_scores_its_best(command):
    run = command(*PEAKED, "dataset=spy", "algo.note=1.10", "algo.level=interval(0,1)", "hydra.sweeper.n_trials=12")
    assert (run.status, run.err, "maximize sum_rate" in run.out) == (0, "", True)
    assert [path.name for path in Path().glob("drew-*")] == ["drew-validation"]
    assert not Path("results").exists()
    scores = trials(run.out, "level")
    assert len(scores) == 12
    assert command(*shlex.split(run.out.splitlines()[-1])[1:]).status == 0
    [record] = load_folder(Path("results"))[0]
    assert record.header.algo.settings == {"level": min(scores, key=lambda level: abs(level - 0.3)), "note": "1.10"}


def test_a_loss_is_minimised_from_an_experiment_and_in_parallel(command):
    Path("experiment").mkdir()
    Path("experiment/step.yaml").write_text(
        "# @package _global_\n"
        "defaults: [override /algo: nlms, override /hydra/sweeper: optuna, override /hydra/sweeper/sampler: grid]\n"
        "task: {slots: 20, speed_kmh: [3]}\n"
        "hydra: {sweeper: {n_jobs: 3, params: {algo.step: '0.001,0.3,1.99'}}}\n"
    )
    run = command("run", "-cd", ".", "+experiment=step", *SMALL, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    scores = trials(run.out, "step")
    assert (run.status, "minimize sinr_loss" in run.out, len(scores)) == (0, True, 3)
    assert min(scores, key=scores.get) == 0.3
    assert "algo.step=0.3" in run.out.splitlines()[-1].split()


@pytest.mark.parametrize(("levels", "has_best"), [("0.1,0.6,0.9", True), ("0.6,0.9", False)])
def test_a_failed_trial_is_listed_and_the_others_go_on(command, levels, has_best):
    run = command(*PEAKED, "algo.note=breaks", f"algo.level={levels}", "hydra/sweeper/sampler=grid")
    assert (run.status, "2 failed" in run.out, "algo.level=0.1" in run.out) == (1, True, has_best)
    assert (run.err.count("\n"), "Too high." in run.err) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "a setting to search"),
        ("algo.levl=interval(0,1)", "Did you mean 'algo.level'"),
        ("algo.level=interval(0,1) task.folds=2", "Leave task.folds unset"),
        ("algo.level=interval(0,2)", "algo.level=2 is not valid"),
        ("algo=omp algo.oversampling=interval(1,4)", "integer"),
        ("algo.level=0,1 seed=0,1", "Give seed one value"),
        ("algo.level=0,1 hydra.sweeper.direction=minimize", "can only maximize sum_rate"),
        ("algo.level=0,1 hydra.sweeper.storage=sqlite:///a.db", "storage is not supported"),
        ("algo.level=0,1 hydra.sweeper.n_trials=0", "1 or more"),
        ("algo.level=0,1 --by-version", "a search makes none"),
    ],
)
def test_a_mistake_stops_it_before_any_trial(command, arguments, message):
    run = command(*PEAKED, *arguments.split())
    assert (run.status, run.out, message in run.err) == (1, "", True)


def test_another_sweep_loads_neither_optuna_nor_submitit():
    code = "import sys; from beambench.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", code, "run", "-m", "algo=mrt", *SMALL], text=True)
    assert "1 ran" in out
    assert not {"optuna", "submitit"} & set(out.split())
