"""The command, on a paper of two cheap jobs."""

from pathlib import Path

import pytest

from beambench.commands import reproduce
from beambench.papers import claims, exhibits, experiments
from beambench.papers.quantities import score
from beambench.records import load_folder
from beambench.sweeps import suites
from simulated import altered

BOARD = ["dataset=rayleigh", "task.episodes=60", "metrics=[min_rate]"]
PAGE = Path("results/papers/dl_hbf.md")


@pytest.fixture(autouse=True)
def _small_paper(monkeypatch):
    def sweeps(_paper, arguments):
        return {"main": suites.overridden([["algo=mrt,mmse", *BOARD]], arguments)}

    def page(_paper, results, _overrides):
        mmse, mrt = (results["main"].row(name) for name in ("mmse", "mrt"))
        table = claims.table([claims.Claim("MMSE leads", "", score(mmse, "sum_rate") - score(mrt, "sum_rate"))])
        figure = exhibits.chart(
            "Rate", *[exhibits.categories("a")] * 2, [exhibits.line(mmse, [0], [score(mmse, "sum_rate")])]
        )
        return f"{sorted(mmse.seeds)}\n", {"figures/rate.png": figure}, table

    monkeypatch.setattr(experiments, "sweeps", sweeps)
    monkeypatch.setattr(exhibits, "page", page)
    monkeypatch.setattr(reproduce, "PUBLISHED", Path("published"))


def ran():
    return sorted(record.header.algo.name for record in load_folder(Path("results/papers"))[0])


def outdate(folder):
    for record in load_folder(Path(folder))[0]:
        altered(record, code=record.header.code | {"algo": "0"}).save(Path(folder))


def test_it_runs_what_is_missing_and_then_nothing(command):
    first = command("reproduce", "dl_hbf")
    assert (first.status, ran(), "| agrees " in first.out, "on rayleigh" in first.out) == (
        0,
        ["mmse", "mrt"],
        True,
        True,
    )
    assert PAGE.with_name("figures").joinpath("rate.png").read_bytes().startswith(b"\x89PNG")
    assert "records of 2 of 2 jobs" in command("reproduce", "dl_hbf").err


@pytest.mark.parametrize("folder", ["published", "results"])
def test_it_reuses_a_leaderboards_records(command, folder):
    command("run", "algo=mmse", *BOARD, f"out={folder}")
    assert (command("reproduce", "dl_hbf", "--no-figures").status, ran()) == (0, ["mrt"])


def test_it_does_not_reuse_a_record_that_lacks_a_metric(command):
    command("run", "algo=mmse", *BOARD, "metrics=[]", "out=published")
    assert (command("reproduce", "dl_hbf", "--no-figures").status, ran()) == (0, ["mmse", "mrt"])


def test_fresh_ignores_the_published_records(command):
    command("run", "algo=mmse", *BOARD, "out=published")
    assert (command("reproduce", "dl_hbf", "--fresh", "--no-figures").status, ran()) == (0, ["mmse", "mrt"])


def test_records_of_other_versions_are_used_only_on_request(command):
    command("run", "-m", "algo=mmse,mrt", *BOARD, "out=published")
    outdate("published")
    assert (command("reproduce", "dl_hbf", "--stored", "--no-figures").status, ran()) == (0, [])
    assert (command("reproduce", "dl_hbf", "--no-figures").status, ran()) == (0, ["mmse", "mrt"])


def test_more_seeds_and_another_folder_are_one_override_away(command):
    assert command("reproduce", "dl_hbf", "seed=range(3)", "out=my results (1)", "--no-figures").status == 0
    assert Path("my results (1)/papers/dl_hbf.md").read_text().endswith("[0, 1, 2]\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dlhbf"], "Did you mean 'dl_hbf'?"),
        (["dl_hbf", "dataset=uma"], "experiments fix dataset."),
        (["dl_hbf", "suite=quick"], "experiments fix suite."),
        (["dl_hbf", "out=null"], "needs a folder"),
        (["dl_hbf", "--stored"], "Leave out --stored"),
        (["dl_hbf", "device=cuda:9"], "device=cuda:9"),
    ],
)
def test_a_mistake_gets_one_message_and_no_page(command, arguments, message):
    run = command("reproduce", *arguments)
    assert (run.status, message in run.err, PAGE.exists()) == (1, True, False)


def test_a_failed_job_leaves_the_page_unwritten(command, monkeypatch):
    monkeypatch.setattr("beambench_precoders.linear.MRT.precode", lambda *_: 1 / 0)
    run = command("reproduce", "dl_hbf")
    assert (run.status, "was not written" in run.err, PAGE.exists(), ran()) == (1, True, False, ["mmse"])


def test_a_page_of_ones_own_is_kept(command):
    PAGE.parent.mkdir(parents=True)
    PAGE.write_text("mine")
    assert (command("reproduce", "dl_hbf").status, PAGE.read_text(), ran()) == (1, "mine", [])
