"""No job harms another, and nothing that a job starts outlives it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import QUICK_ARGUMENTS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PLUGIN = """
import json, multiprocessing, os, re, subprocess, sys, threading, time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch

import beambench

NOTES = Path(os.environ["NOTES"])


def note(name, value):
    with (NOTES / name).open("a") as file:
        print(json.dumps(value), file=file)


def ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@dataclass
class Mine(beambench.Precoder):
    fate: str = "works"

    def precode(self, problem):
        if not (NOTES / self.fate).exists():
            getattr(self, self.fate)()
        return beambench.equal_power(problem.channel.mH)

    def breed(self):
        self.pool = ProcessPoolExecutor(1)
        children = [self.pool.submit(os.getpid).result(), subprocess.Popen(["sleep", "100"]).pid]
        self.pool.submit(time.sleep, 100)
        note(self.fate, [os.getpid(), *children])

    def hangs(self):
        self.breed()
        re.match("(a*)*b", "a" * 35)  # for minutes, with the interpreter's lock held

    def quits(self):
        self.breed()
        os._exit(0)

    def exits(self):
        self.breed()
        sys.exit()

    def litters(self):
        self.breed()
        os.environ["LITTER"] = "1"
        sys.modules["litter"] = sys
        torch.litter = 1
        threading.Thread(target=time.sleep, args=[100], name="litter").start()
        torch.set_default_dtype(torch.float64)
        os.chdir("lab")

    def works(self):
        multiprocessing.set_start_method("spawn")
        torch.ones(500, 500).mm(torch.ones(500, 500)).exp()  # OpenMP would hang here, in a fork of a used process
        earlier = [pid for path in NOTES.iterdir() for pid in json.loads(path.read_text())]
        threads = [thread.name for thread in threading.enumerate()]
        litter = ["LITTER" in os.environ, "litter" in sys.modules, hasattr(torch, "litter"), "litter" in threads]
        note("works", [any(litter), str(torch.get_default_dtype()), os.getcwd(), all(map(ended, earlier))])


@beambench.hookimpl
def beambench_beamformers():
    return {"mine": Mine}
"""

# Notes the process of each record that is written.
SPY = """
import os, sys

def spy(event, arguments):
    if event == "os.rename" and "records" in str(arguments[1]):
        with open(os.environ["NOTES"] + ".pids", "a") as file:
            print(os.getpid(), file=file)

sys.addaudithook(spy)
"""


@pytest.fixture(autouse=True)
def _plugin(tmp_path, monkeypatch):
    for folder in ("lab", "notes"):
        Path(folder).mkdir()
    Path("lab/mine.py").write_text(PLUGIN)
    monkeypatch.setenv("NOTES", str(tmp_path / "notes"))
    yield
    for pid in processes():
        os.kill(pid, signal.SIGKILL)


def processes():
    """Those that this test's sweeps have started, and that still run."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"NOTES={os.environ['NOTES']}\0".encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("It never happened.")


def start(*arguments):
    command = [sys.executable, "-m", "beambench", "run", "-m", *QUICK_ARGUMENTS, *arguments]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),  # a background job ignores it
    )


def test_a_job_ends_with_all_that_it_started_and_leaves_nothing_to_the_next(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    sweep = start("plugins=[lab/mine.py]", "algo=mine", "algo.fate=hangs,quits,exits,litters,works", "time_limit=4")
    out, err = sweep.communicate(timeout=90)
    assert sweep.returncode == 1
    assert "fate=hangs on clustered: It was stopped at the time limit of 4 s" in err
    assert "fate=quits on clustered: Its process died with status 0" in err
    assert "fate=exits on clustered (failed)" in out
    assert "mine on clustered: sum_rate" in out
    assert json.loads(Path("notes/works").read_text()) == [False, "torch.float32", str(Path.cwd()), True]
    wait_until(lambda: not processes())


@pytest.mark.parametrize(
    ("launcher", "kill", "number"),
    [
        ("basic", os.kill, signal.SIGTERM),
        ("basic", os.killpg, signal.SIGINT),
        ("basic", os.killpg, signal.SIGKILL),
        ("joblib", os.kill, signal.SIGKILL),
        ("submitit_local", os.kill, signal.SIGKILL),
    ],
)
def test_the_end_of_a_sweep_ends_its_jobs(launcher, kill, number):
    sweep = start("plugins=[lab/mine.py]", "algo=mine", "algo.fate=hangs", f"hydra/launcher={launcher}")
    wait_until(lambda: Path("notes/hangs").exists() and Path("notes/hangs").read_text())
    job = set(json.loads(Path("notes/hangs").read_text()))
    assert job <= set(processes())
    kill(sweep.pid, number)
    sweep.wait()
    wait_until(lambda: not job & set(processes()))
    if launcher != "joblib":  # whose processes that were given no job stay for five minutes
        wait_until(lambda: not processes())
        assert "Traceback" not in sweep.stderr.read()


def test_only_built_ins_share_a_process(tmp_path, monkeypatch):
    """With another package installed, whose algorithm two of the jobs use."""
    info = Path("lab/mine-1.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[beambench]\nmine = mine\n")
    Path("lab/sitecustomize.py").write_text(SPY)
    Path("notes/works").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lab"), prepend=os.pathsep)
    Path("suite.yaml").write_text("- algo=mrt,zf\n- algo=mine seed=0,1\n- algo=mrt,zf seed=1\n")
    assert "6 ran" in start("suite=suite.yaml").communicate(timeout=90)[0]
    pids = Path("notes.pids").read_text().split()
    assert [pids.index(pid) for pid in pids] == [0, 0, 2, 3, 4, 4]
