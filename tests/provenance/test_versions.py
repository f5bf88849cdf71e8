"""Versions decide what is compared, and two different runs never share a record."""

import inspect
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import beambench
from beambench.report import markdown
from beambench.report.boards import boards
from beambench.templates import dataset, metric, precoder
from beambench_precoders.linear import ZF
from beambench_trackers.lms import NLMS
from support import QUICK_ARGUMENTS, quick_run

ROOT = Path(__file__).parents[2]


def save(template, version=None, old="", new=""):
    code = inspect.getsource(template).replace(old, new)
    if version:
        code = code.replace('"""\n\n', f'"""\n\n    version: ClassVar[int] = {version}\n', 1)
    Path("mine.py").write_text(f"from typing import ClassVar\n{code}")


def run(algo="example", **options):
    return quick_run(algo, plugins=["mine.py"], out="results", **options)


def board():
    [found] = boards(beambench.load())
    return found


@pytest.mark.parametrize(("before", "after", "seeds"), [(None, None, {1}), (1, 1, {0, 1}), (1, 2, {1})])
def test_seeds_are_pooled_across_an_edit_only_under_one_declared_version(before, after, seeds):
    save(precoder, before)
    run(seed=0)
    save(precoder, after, "# a setting", "# a comment")
    run(seed=1)
    assert board().rows[0].seeds == seeds


def test_a_declared_version_does_not_keep_a_job_from_running_again(command):
    arguments = ["run", "-m", "plugins=[mine.py]", "algo=example", *QUICK_ARGUMENTS]
    save(precoder, 3)
    command(*arguments)
    save(precoder, 3, "# a setting", "# a comment")
    assert "1 of 1 jobs have a record" in command(*arguments, "--by-version").err
    assert "1 ran" in command(*arguments).out
    assert "1 already done" in command(*arguments).out
    assert "1 ran" in command(*arguments, "--force").out
    assert "example is at version 3." in markdown.summary([board()])
    save(precoder, 4)
    assert "1 ran" in command(*arguments, "--by-version").out


def test_a_subclass_does_not_inherit_a_version_and_a_setting_is_none():
    code = inspect.getsource(precoder).replace("    loading:", "    version: int = 1\n    loading:")
    Path("mine.py").write_text(
        f"from beambench_precoders.wmmse import WMMSE\n{code}".replace("beambench.Precoder", "WMMSE")
    )
    assert len(run().record.versions["algo"]) == 16


def test_a_column_holds_one_definition_of_its_metric():
    save(metric)
    run("zf", metrics=["example"])
    save(metric, None, "return rates", "return 2 * rates")
    run("mmse", metrics=["example"])
    assert {row.label: "example" in row.scores for row in board().rows} == {"mmse": True, "zf": False}
    assert "zf: left out example, measured by an earlier version" in markdown.summary([board()])


def test_a_comment_in_a_dataset_keeps_its_rows_but_other_channels_on_another_seed_do_not():
    save(dataset)
    run("zf", dataset="example")
    save(dataset, None, "# a setting", "# a comment")
    run("mmse", dataset="example")
    assert len(board().rows) == 2
    save(dataset, None, "self.k_factor**0.5", "2")
    run("mrt", dataset="example", seed=1)
    assert [row.label for row in board().rows] == ["mrt"]


def test_an_overall_ranking_does_not_mix_versions(monkeypatch):
    records = [quick_run(algo, name).record for algo in ("zf", "mmse") for name in ("rayleigh", "clustered")]
    monkeypatch.setattr(ZF, "version", 2, raising=False)
    page = markdown.summary(boards([*records, quick_run("zf", "clustered").record]))
    assert "Not ranked, since not run on rayleigh: zf." in page


def test_a_members_version_is_told_apart_from_the_algorithms_own(monkeypatch):
    def track(algo):
        task = {"episodes": 2, "train_episodes": 5, "slots": 5, "speed_kmh": 3}
        return beambench.run(algo, task=task, metrics=[]).record

    records = [track({"name": "bandit", "arms": arms}) for arms in (["lms", "nlms"], ["lms"])]
    assert "earlier version" not in markdown.summary(boards(records))
    monkeypatch.setattr(NLMS, "version", 2, raising=False)
    page = markdown.summary(boards([*records, track("nlms")]))
    assert page.count("earlier version") == page.count("nlms\\]: made with an earlier version of nlms than nlms") == 1


def scaled(h, opts=None, finish=np.conj):
    return (opts or {"a": 1})["a"] * finish(h.T) / np.linalg.norm(h)


def closure(share):
    def mine(h):
        return share * scaled(h)

    return mine


class Shrink(torch.nn.Module):
    def __init__(self, share):
        super().__init__()
        self.share = torch.nn.Parameter(torch.tensor(share))

    def forward(self, h):
        return self.share * beambench.equal_power(h.mH)


@pytest.mark.parametrize(
    "make",
    [
        lambda share: partial(scaled, opts={"a": share}),
        lambda share: partial(scaled, opts={"a": share, "unrecordable": np.sin}),
        lambda share: partial(scaled, finish=lambda h: share * h.conj()),
        lambda share: beambench.algorithm(partial(scaled, opts={"a": share}), name="mine"),
        closure,
        Shrink,
    ],
)
def test_two_runs_that_differ_keep_a_record_and_a_row_each_and_a_rerun_replaces_its_own(make):
    for share in (0.5, 1.0, 0.5):
        quick_run(make(share), metrics=["power"], out="results")
    assert len(beambench.load()) == len({row.label for row in board().rows}) == 2
    assert [row.estimate("power").value for row in board().rows] == pytest.approx([1, 0.25])


def test_so_do_runs_of_a_script_that_changes_a_variable_while_its_own_counters_do_not_matter():
    Path("script.py").write_text(
        "import numpy as np, beambench\n"
        "calls, rng = [], np.random.default_rng()\n"
        "def mine(h):\n"
        "    calls.append(rng.random())\n"
        "    return share * h.conj().T / np.linalg.norm(h)\n"
        "for share, seed in ((1, 0), (1, 1), (0.5, 0)):\n"
        "    beambench.run(mine, task={'episodes': 2}, seed=seed, metrics=[], out='results')\n"
    )
    subprocess.run([sys.executable, "script.py"], check=True)
    assert [row.seeds for row in board().rows] == [{0, 1}, {0}]


def test_labels_that_are_equal_as_numbers_stay_text(command):
    save(precoder, None, "    loading:", "    label: str | None = None\n    loading:")
    command("run", "-m", "plugins=[mine.py]", "algo=example", "algo.label=1.10,1.1,007,1e3", *QUICK_ARGUMENTS)
    assert {record.header.algo.changed["label"] for record in beambench.load()} == {"1.10", "1.1", "007", "1e3"}


def test_after_a_comment_in_every_source_file_a_paper_reuses_all_its_records_but_a_sweep_runs_again():
    for folder in ("beambench", "plugins", "conf"):
        shutil.copytree(ROOT / folder, f"clone/{folder}", ignore=shutil.ignore_patterns("__pycache__"))
    Path("clone/leaderboard").symlink_to(ROOT / "leaderboard")
    path = os.pathsep.join(str(Path(folder).absolute()) for folder in ("clone", "clone/plugins"))

    def beambench_command(*arguments):
        process = [sys.executable, "-m", "beambench", *arguments]
        return subprocess.run(
            process, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, timeout=300
        )

    sweep = ["run", "-m", "algo=mmse", *QUICK_ARGUMENTS]
    beambench_command(*sweep)
    for file in Path("clone").glob("[bp]*/**/*.py"):
        file.write_text(file.read_text("utf-8") + "# a comment\n", "utf-8")
    assert "1 ran" in beambench_command(*sweep).stdout
    done = beambench_command("reproduce", "dl_hbf", "--no-figures", "time_limit=0.001")
    assert (done.returncode, "A whole paper takes" in done.stderr) == (0, False)
