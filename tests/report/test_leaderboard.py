import csv
import io
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from beambench.records import Machine
from beambench.report import markdown, text
from beambench.report.boards import boards
from beambench.statistics import Estimate
from support import quick_run


def table(command, *folders):
    return list(csv.DictReader(io.StringIO(command("leaderboard", *folders, "--format", "csv").out)))


def altered(record, **header):
    return record.model_copy(update={"header": record.header.model_copy(update=header)})


def test_csv_has_a_row_for_each_algorithm_metric_and_condition(command):
    result = quick_run(task={"snr_db": [-10, 10]}, metrics=["flops"], out="results")
    low, high, flops = table(command)
    assert [low[key] for key in ("task", "dataset", "algo", "metric", "snr_db", "speed_kmh", "n")] == (
        ["precoding", "rayleigh", "mmse", "sum_rate", "-10", "", "60"]
    )
    values = result.values["sum_rate"][1]
    assert float(high["mean"]) == pytest.approx(values.mean(), rel=1e-5)
    assert float(high["ci95"]) == pytest.approx(2 * values.std() / 60**0.5, rel=0.2)
    assert (flops["metric"], flops["snr_db"], flops["ci95"]) == ("flops", "", "")


def test_boards_are_apart_and_rows_are_ranked():
    runs = [quick_run("mrt"), quick_run("mmse"), quick_run("omp"), quick_run({"name": "omp", "oversampling": 4})]
    found = boards(run.record for run in [*runs, quick_run("zf", task={"users": 2})])
    ranked = sorted(runs, key=lambda run: -run.values["sum_rate"].mean())
    assert [[row.header.algo.label for row in board.rows] for board in found] == [
        ["zf"],
        [run.record.header.algo.label for run in ranked],
    ]


def test_data_seeds_add_episodes_and_fit_seeds_do_not():
    runs = [quick_run("pe_altmin", **seeds) for seeds in ({}, {"fit_seed": 1}, {"seed": 1})]
    [[row]] = (board.rows for board in boards(run.record for run in runs))
    first, refit, other = (float(run.values["sum_rate"].mean()) for run in runs)
    assert row.estimate("sum_rate").value == pytest.approx(((first + refit) / 2 + other) / 2, rel=1e-5)
    assert row.episodes("sum_rate") == 120
    assert row.fit_spread == pytest.approx((2, np.std([first, refit], ddof=1)), rel=1e-2)


def test_seeds_add_nothing_to_a_fixed_list_of_episodes(command):
    np.save("H.npy", np.random.default_rng(0).normal(size=(400, 2, 4)) * 1j)
    dataset = {"name": "file", "path": "H.npy", "axes": ["episode", "user", "antenna"]}
    quick_run(dataset=dataset, out="results")
    before = table(command)
    quick_run(dataset=dataset, out="results", seed=1)
    assert table(command) == before


def test_seeds_from_earlier_code_are_not_pooled():
    old = altered(quick_run(seed=1).record, code={"algo": "earlier"})
    [board] = boards([old, quick_run().record])
    assert board.rows[0].seeds == [0]
    assert "left out 1 record" in markdown.render([board])


def test_costs_from_different_machines_are_in_different_tables():
    here, there = (quick_run(algo, metrics=["latency"]).record for algo in ("mmse", "zf"))
    page = markdown.render(boards([here, altered(there, machine=Machine(processor="Abacus", threads=1))]))
    tables = page.split("### Cost on ")[1:]
    assert sorted(("| mmse" in part, "| zf" in part) for part in tables) == [(False, True), (True, False)]


def test_the_printed_command_joins_the_board(command):
    dataset = {"name": "clustered", "clusters": 2}
    board = quick_run(dataset=dataset, task={"csi_nmse": 1e-5, "users": 2}, out="results").record.header.board
    [line] = (line for line in command("leaderboard").out.splitlines() if line.startswith("    beambench"))
    command(*shlex.split(line.replace("NAME", "zf"))[1:], "metrics=[sum_rate]")
    assert {(row["algo"], row["board"]) for row in table(command)} == {("mmse", board), ("zf", board)}


def test_folders_merge_and_a_copy_counts_once(command):
    quick_run("mmse", out="a").record.save(Path("b"))
    quick_run("zf", out="b")
    assert [(row["algo"], row["n"]) for row in table(command, "a", "b")] == [("mmse", "60")] * 2 + [("zf", "60")] * 2


def test_a_users_text_stays_text(command):
    name = "=1+1|<b>*x*.npy"
    np.save(name, np.ones((20, 2, 4), complex))
    dataset = {"name": "file", "path": name, "axes": ["episode", "user", "antenna"]}
    quick_run(dataset=dataset, task={"episodes": None, "train_episodes": None}, out="results")
    assert table(command)[0]["dataset"] == f"'{name}"
    assert r"## =1+1\|\<b\>\*x\*.npy" in command("leaderboard").out


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:200], "is damaged"),
        (lambda content: json.dumps(json.loads(content) | {"block_sizes": [60]}), "is damaged"),
        (lambda content: json.dumps(json.loads(content) | {"format": 99}), "Upgrade beambench"),
    ],
)
def test_a_damaged_record_is_named_and_the_others_render(command, damage, message):
    quick_run("zf", out="results")
    path = quick_run("mmse", out="results").record.header.path(Path("results"))
    path.write_text(damage(path.read_text()))
    run = command("leaderboard")
    assert run.status == 1
    assert path.name in run.err
    assert message in run.err
    assert "| zf" in run.out


def test_an_empty_folder_says_how_to_fill_it(command):
    assert "beambench run" in command("leaderboard", "nothing").err


@pytest.mark.parametrize(
    ("value", "ci95", "written"),
    [
        (11.1534, 0.1312, "11.15 ± 0.13"),
        (-3.21, 1.26, "-3.2 ± 1.3"),
        (100.0000001, 1e-7, "100"),
        (1.234e-5, 2.1e-6, "1.23e-05 ± 2.1e-06"),
        (627142, None, "627,142"),
        (0, 0, "0"),
    ],
)
def test_numbers_show_no_more_digits_than_they_have(value, ci95, written):
    assert text.estimate(Estimate(value, ci95)) == written
