from pathlib import Path

import pytest

from beambench.cli.planning import job_configs
from beambench.jobs.job import Job
from beambench.jobs.sweep import suites
from beambench.results.record import load_folder
from support import QUICK_ARGUMENTS

SUITE = """\
# Two sweeps.
- algo=mrt,zf dataset=rayleigh
- algo=omp algo.oversampling=2
  dataset=rayleigh,clustered
"""

SLOW = """
import time
from dataclasses import dataclass
from pathlib import Path

import beambench


@dataclass
class Slow(beambench.Source):
    offset: float = 0

    def describe(self):
        return beambench.Description(motion="simulated", carrier_hz=1e9)

    def draw(self, request):
        time.sleep(0.03)
        with Path("draws.log").open("a") as log:
            log.write("x")
        values = self.offset + float(Path("level").read_text()) + request.random("slow").complex_normal(*request.shape)
        travel = request.motion.travel[..., None, None, None, None] if request.motion else 0
        return beambench.Channels(values + travel)


@beambench.hookimpl
def beambench_channel_sources():
    return {"slow": Slow}
"""


def ran(folder="results"):
    return sorted((r.header.algo.label, r.header.dataset.title) for r in load_folder(Path(folder))[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_suite_of_ones_own_runs_each_of_its_sweeps(command, encoding):
    Path("mine.yaml").write_text(SUITE, encoding=encoding, newline="\r\n")
    assert command("run", "suite=mine.yaml", *QUICK_ARGUMENTS).status == 0
    omp = "omp oversampling=2"
    assert ran() == [("mrt", "rayleigh"), (omp, "clustered"), (omp, "rayleigh"), ("zf", "rayleigh")]


def test_ones_own_algorithm_takes_the_place_of_a_suites_on_each_board_once(command):
    Path("mine.yaml").write_text(SUITE)
    assert "2 ran" in command("run", "suite=mine.yaml", "algo=mmse", *QUICK_ARGUMENTS).out
    assert ran() == [("mmse", "clustered"), ("mmse", "rayleigh")]


@pytest.mark.parametrize(
    ("line", "given", "expected"),
    [
        ("task=link task.streams=3", "task=Link", ["task.streams=3 task=Link"]),
        ("task=link task.streams=3", "task=precoding", ["task=precoding"]),
        ("algo=svd task.antennas=4", "task=link", ["algo=svd task.antennas=4 task=link"]),
        ("dataset=cdl dataset.profile=C", "dataset=cdl dataset.profile=A", ["dataset=cdl dataset.profile=A"]),
        ("algo=omp,pe_altmin algo.baseband=mmse", "algo=omp,zf", ["algo.baseband=mmse algo=omp", "algo=zf"]),
        ("hydra/launcher=slurm hydra.launcher.mem_gb=8", "hydra/launcher=joblib", ["hydra/launcher=joblib"]),
        ("algo=omp algo.baseband=mmse", "~algo.baseband", ["algo=omp ~algo.baseband"]),
        ("algo=zf seed=0,1", "algo=glob(*,exclude=zf) seed=2", ["algo=glob(*,exclude=zf) seed=2"]),
    ],
)
def test_a_lines_settings_stay_with_the_names_that_they_are_for(line, given, expected):
    assert [" ".join(sweep) for sweep in suites.overridden([line.split()], given.split())] == expected


def test_a_line_takes_what_the_command_line_does(command):
    Path("slow.py").write_text(SLOW)
    Path("level").write_text("0")
    Path("inner.yaml").write_text("- algo=mmse dataset=uma")
    Path("mine.yaml").write_text(
        "- -m algo=mrt task.snr_db=[-5, 10] plugins=[slow.py] dataset=slow\n"
        "  hydra/launcher=joblib hydra.launcher.n_jobs=1\n"
        "- algo=zf time_limit=1e-6 dataset=slow plugins=[slow.py]\n"
        "- +experiment=rf_chains algo=omp task.rf_chains=${task.users}\n"
        "- suite=inner.yaml dataset=rayleigh\n"
    )
    run = command("run", "suite=mine.yaml", "task.episodes=20", "metrics=[]")
    assert "3 ran, 1 failed" in run.out
    assert "zf on slow" in run.err
    assert "time limit" in run.err
    records = {record.header.algo.name: record for record in load_folder(Path("results"))[0]}
    assert records["mrt"].conditions == [{"snr_db": -5}, {"snr_db": 10}]
    assert {"antennas": 32, "rf_chains": 4}.items() <= records["omp"].header.task.settings.items()
    assert records["mmse"].header.dataset.name == "rayleigh"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("suite=mine.yaml", "includes itself"),
        ("algo=zf --cfg job", "command line"),
        ("hydra.run.dir=x", "not supported"),
    ],
)
def test_what_a_line_cannot_do_is_refused(command, line, message):
    Path("mine.yaml").write_text(f"- {line}")
    assert message in command("run", "suite=mine.yaml").err


def test_naming_a_suites_own_task_changes_no_job():
    plain, named = ([job_configs(sweep, True) for sweep in suites.expand("link", a)] for a in ([], ["task=link"]))
    assert plain == named


def test_macos_files_are_no_suites(monkeypatch):
    Path("suite").mkdir()
    for name in ("mine.yaml", "._mine.yaml"):
        Path("suite", name).touch()
    monkeypatch.setattr(suites, "CONF", Path())
    assert list(suites.built_in()) == ["mine"]


@pytest.mark.parametrize("text", ["", "[]", "algo: mmse", "- algo='mmse", "- [", "- {a: 1}"])
def test_a_faulty_suite_is_explained(command, text):
    Path("mine.yaml").write_text(text)
    run = command("run", "suite=mine.yaml")
    assert (run.status, "such as: - algo=zf,mmse" in run.err) == (1, True)


@pytest.mark.parametrize("name", suites.built_in())
def test_the_built_in_suites_name_valid_jobs_of_their_tasks(name):
    jobs = [Job.from_config(config) for sweep in suites.expand(name, []) for config in job_configs(sweep, True)]
    assert jobs
    assert all(job.task_name in job.algorithm.tasks for job in jobs)


def test_progress_names_the_settings_that_vary(command):
    lines = command("run", "-m", "algo=mrt", "seed=0,1", "task.users=2,3", *QUICK_ARGUMENTS).out.splitlines()
    assert lines[3].startswith("[4/4] mrt on clustered seed=1 task.users=3: sum_rate")


def test_a_sweep_draws_slow_channels_once_and_the_next_sweep_draws_them_anew(command):
    Path("slow.py").write_text(SLOW)
    Path("level").write_text("0")
    board = ["plugins=[slow.py]", "dataset=slow", "task.delay=1", "task.speed_kmh=[0,5000]", *QUICK_ARGUMENTS]
    command("run", "-m", "algo=mrt,zf,mmse", "dataset.offset=0,1", "seed=0,1", *board)
    assert len(Path("draws.log").read_text()) == 2 * 2 * 3  # offsets, seeds, and the estimate with its two futures
    command("run", "algo=mmse", "dataset.offset=1", "seed=1", *board, "out=alone")
    Path("level").write_text("9")
    command("run", "-m", "algo=mmse", "dataset.offset=1", "seed=1", *board, "out=later")
    [alone], [later] = load_folder(Path("alone"))[0], load_folder(Path("later"))[0]
    [shared] = [record for record in load_folder(Path("results"))[0] if record.header.key == alone.header.key]
    assert shared.scores == alone.scores != later.scores
