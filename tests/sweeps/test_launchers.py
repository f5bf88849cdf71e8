"""Sweeps in real processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from beambench.results.record import load_folder
from support import QUICK_ARGUMENTS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and submitit")

PLUGINS = """
import os, signal, time
from dataclasses import dataclass
from pathlib import Path

import torch

import beambench
from neighbour import matched


@dataclass
class Mine(beambench.Precoder):
    fate: str = "works"

    def precode(self, problem):
        print("chatter")
        Path(f"threads-{torch.get_num_threads()}").touch()
        if self.fate == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fate == "hangs":
            time.sleep(1000)
        return matched(problem.channel + 0.1 * problem.random.normal(1, 1).float())


@dataclass
class Flat(beambench.Source):
    def draw(self, request):
        return beambench.Channels(1 + request.random("flat").complex_normal(*request.shape))


@dataclass
class Best(beambench.Metric):
    def measure(self, trial):
        return trial.outcome.sinr.amax(-1)


@beambench.hookimpl
def beambench_beamformers():
    return {"mine": Mine}


@beambench.hookimpl
def beambench_channel_sources():
    return {"flat": Flat}


@beambench.hookimpl
def beambench_metrics():
    return {"best": Best}
"""


@pytest.fixture(autouse=True)
def _plugins():
    Path("lab").mkdir()
    Path("lab/mine.py").write_text(PLUGINS)
    Path("lab/neighbour.py").write_text("import beambench\ndef matched(h): return beambench.equal_power(h.mH)")


def start(*arguments, **options):
    command = [sys.executable, "-m", "beambench", "run", "-m", "plugins=[lab/mine.py]", *QUICK_ARGUMENTS, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def sweep(*arguments, **options):
    with start(*arguments, **options) as process:
        out, err = process.communicate()
    assert "Traceback" not in err
    return process.returncode, out, err


def scores(folder="results"):
    records, problems = load_folder(Path(folder))
    assert not problems
    return {record.header.key: record.scores for record in records}


def test_every_launcher_gives_the_same_scores_with_loose_plugins_of_each_kind():
    for launcher in ("basic", "joblib", "submitit_local"):
        jobs = ["algo=mine,pe_altmin", "dataset=flat", "metrics=[best]"]
        status, out, _ = sweep(*jobs, f"hydra/launcher={launcher}", f"out={launcher}")
        assert (status, out.count("/2] "), "chatter" in out) == (0, 2, False)
    assert len(scores("basic")) == 2
    assert scores("basic") == scores("joblib") == scores("submitit_local")
    assert not list(Path("cache/sweeps").iterdir())


def test_a_death_and_a_hang_end_only_their_own_jobs_and_joblib_shares_out_the_cores():
    unlimited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    arguments = ["algo=mine", "algo.fate=dies,hangs,works", "time_limit=5", "hydra/launcher=joblib"]
    status, out, err = sweep(*arguments, env=unlimited | {"LOKY_MAX_CPU_COUNT": "2"})
    assert (status, "2 failed, 1 ran" in out) == (1, True)
    assert "fate=dies on clustered: Its process died with status -9" in err
    assert "fate=hangs on clustered: It was stopped at the time limit of 5 s" in err
    assert [path.name for path in Path().glob("threads-*")] == ["threads-1"]


def test_a_killed_sweep_is_finished_by_two_that_share_its_folder(command):
    jobs = ["algo=mmse,mvdr,mine", "task.train_episodes=10", "task.snr_db=5", "metrics=[]", "seed=0,1,2"]
    with start(*jobs, start_new_session=True) as process:
        while process.poll() is None and not list(Path().glob("cache/fits/*.lock")):
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)  # while it holds the lock on a fit
    kept = scores()
    assert 3 <= len(kept) < 9
    with start(*jobs) as first, start(*jobs) as second:
        outputs = [first.communicate()[0], second.communicate()[0]]
    assert (first.returncode, second.returncode) == (0, 0)
    assert all(output.count("(already done)") >= len(kept) for output in outputs)
    assert len(scores()) == 9
    assert kept.items() <= scores().items()
    rows = command("leaderboard", "--format", "csv").out.splitlines()[1:]
    assert {row.split(",")[8] for row in rows} == {"180"}  # three seeds of 60 episodes, pooled


def test_a_full_disk_is_named_and_spoils_nothing():
    import resource

    sweep("algo=mmse")
    before = scores()

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    status, _, err = sweep("algo=zf", preexec_fn=fill)
    assert (status, "failed: zf on clustered: File too large: results/records/" in err) == (1, True)
    assert scores() == before
    assert not list(Path().rglob("*.tmp"))
