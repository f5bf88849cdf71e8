"""Which of a sweep's jobs run, and what it says of them."""

from pathlib import Path

from beambench.results.record import load_folder
from support import QUICK_ARGUMENTS

FAULTY = """
from dataclasses import dataclass
import beambench

@dataclass
class Greedy(beambench.Precoder):
    def precode(self, problem):
        return problem.channel.mH

@dataclass
class Buggy(beambench.Precoder):
    def precode(self, problem):
        return problem.channel @ problem.channel

@beambench.hookimpl
def beambench_beamformers():
    return {"greedy": Greedy, "buggy": Buggy}
"""


def labels(folder="results"):
    return sorted((r.header.algo.label, r.header.dataset.title) for r in load_folder(Path(folder))[0])


def test_a_sweep_takes_algo_settings_and_m_anywhere(command):
    run = command("run", "algo=omp,pe_altmin", "-m", "algo.baseband=mmse", "dataset=glob(ray*)", *QUICK_ARGUMENTS)
    assert run.status == 0
    assert labels() == [("omp baseband=mmse", "rayleigh"), ("pe_altmin baseband=mmse", "rayleigh")]


def test_a_sweep_outlives_failures_and_lists_them_all(command):
    Path("faulty.py").write_text(FAULTY)
    arguments = ["-m", "plugins=[faulty.py]", "algo=greedy,buggy,zf,mmse", "task.users=9", *QUICK_ARGUMENTS]
    run = command("run", *arguments)
    assert run.status == 1
    assert "2 failed, 1 skipped, 1 ran" in run.out
    greedy, buggy, zf = run.err.splitlines()
    assert "over the budget" in greedy
    assert "(faulty.py, line 13)" in buggy
    assert zf.startswith("skipped: zf")
    assert "mmse" in Path("results/README.md").read_text(encoding="utf-8")


def test_a_skip_is_no_failure_unless_nothing_ran(command):
    assert command("run", "-m", "algo=zf,mmse", "task.users=9", *QUICK_ARGUMENTS).status == 0
    assert command("run", "-m", "algo=zf", "task.users=9", *QUICK_ARGUMENTS).status == 1


def test_a_sweep_resumes_unless_it_needs_more(command):
    command("run", "-m", "algo=mrt", *QUICK_ARGUMENTS)
    assert "1 already done, 1 ran" in command("run", "-m", "algo=mrt,zf", *QUICK_ARGUMENTS).out
    assert "2 ran" in command("run", "-m", "algo=mrt,zf", *QUICK_ARGUMENTS, "metrics=[sinr]").out


def test_only_a_sweep_resumes(command):
    job = ["algo=mrt", "metrics=[]", "time_limit=60", *QUICK_ARGUMENTS]
    assert "1 ran" in command("run", *job).out
    assert "1 ran" in command("run", *job).out
    assert "1 already done" in command("run", "-m", *job).out
