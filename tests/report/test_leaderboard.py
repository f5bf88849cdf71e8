import csv
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

import beambench
from beambench.errors import BeambenchError
from beambench.records import Machine
from beambench.report import latex, markdown, publish, terminal, text
from beambench.report.boards import boards, names
from beambench.report.csv import rows
from beambench.statistics import Estimate
from simulated import altered, simulated
from support import quick_run

AWKWARD = r"=1+1|<b>*x*$\frac$&%#_[a](b)~^{../../up"


def pages(folder="results"):
    return {path: path.read_text(encoding="utf-8") for path in Path(folder).rglob("*.md")}


def table(command, *folders):
    return list(csv.DictReader(io.StringIO(command("leaderboard", *folders, "--format", "csv").out)))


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


def test_rows_for_pandas_hold_the_csvs_numbers_as_numbers(command):
    record = quick_run(task={"snr_db": [-10, 10]}, metrics=["latency", "mmse_share"], out="results").record
    for row, written in zip(rows([record]), table(command), strict=True):
        assert list(row) == list(written)
        for column in ("snr_db", "speed_kmh", "mean", "n"):
            assert row[column] == (pytest.approx(float(written[column]), rel=1e-6) if written[column] else None)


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
    old = altered(quick_run(seed=1).record, code={"algo": "earlier", "dataset": "1"})
    [board] = boards([old, quick_run().record])
    assert board.rows[0].seeds == {0}
    assert "left out 1 record" in markdown.summary([board])


def test_times_from_different_machines_are_in_different_tables_but_flops_are_not():
    here, there = (quick_run(algo, metrics=["latency", "flops"]).record for algo in ("mmse", "zf"))
    page, _ = markdown.pages(boards([here, altered(there, machine=Machine(processor="Abacus", threads=1))])).values()
    tables = [("| mmse" in part, "| zf" in part, "latency" in part) for part in page.split("## Cost on ")[1:]]
    assert sorted(tables) == [(False, True, True), (True, False, True), (True, True, False)]


def test_the_printed_command_joins_the_board(command):
    dataset = {"name": "clustered", "clusters": 2}
    board = quick_run(dataset=dataset, task={"csi_nmse": 1e-5, "users": 2}, out="results").record.header.board
    [line] = (
        line for line in command("leaderboard", "--no-figures").out.splitlines() if line.startswith("    beambench")
    )
    command(*shlex.split(line.replace("NAME", "zf"))[1:], "metrics=[sum_rate]")
    assert {(row["algo"], row["board"]) for row in table(command)} == {("mmse", board), ("zf", board)}


def test_folders_merge_and_a_copy_counts_once(command):
    quick_run("mmse", out="a").record.save(Path("b"))
    quick_run("zf", out="b")
    assert [(row["algo"], row["n"]) for row in table(command, "a", "b")] == [("mmse", "60")] * 2 + [("zf", "60")] * 2


def test_merging_changes_neither_folder_and_says_why_a_run_stays_apart(command):
    for algo in ("mmse", "zf", "omp"):
        quick_run(algo, out="published")
    quick_run("zf", "clustered", out="published")
    quick_run("mrt", out="mine")
    quick_run("wmmse", task={"users": 2, "rf_chains": 4}, out="mine")
    before = pages("mine") | pages("published")
    run = command("leaderboard", "mine", "published", "--out", "both", "--no-figures")
    assert run.err.count("note: ") == 1
    assert "wmmse cannot join the nearest board in published: task.users is 2, not 4." in run.err
    assert pages("mine") | pages("published") == before
    assert any("| mrt" in page and "| mmse" in page for page in pages("both/boards").values())


def test_pages_depend_on_the_records_alone():
    records = [simulated(np.arange(10.0), name, seed=seed) for name in "abc" for seed in (0, 1)]
    assert markdown.pages(boards(records)) == markdown.pages(boards(reversed(records)))


def test_the_page_of_a_board_that_is_gone_goes_too():
    quick_run(out="results")
    gone = quick_run(task={"users": 2}, out="results").record.header
    publish.write_pages(Path("results"))
    Path("results/boards/notes.md").write_text("mine")
    gone.path(Path("results")).unlink()
    publish.write_pages(Path("results"))
    assert len(pages()) == 3
    assert not any(gone.board in f"{path} {page}" for path, page in pages().items())


@pytest.mark.parametrize("name", ["README.md", "boards", "figures", "boards/0123456789abcdef.md"])
def test_a_users_file_is_not_overwritten(name, command):
    quick_run().record.save(Path())
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    with pytest.raises(BeambenchError, match="not written by beambench"):
        publish.check_folder(Path())
    assert command("leaderboard", ".").status == 1
    assert Path(name).read_text() == "mine"


def test_pages_need_neither_torch_nor_matplotlib():
    quick_run(out="results")
    script = (
        "import pathlib, sys; from beambench.report.publish import write_pages; write_pages(pathlib.Path('results'))\n"
        "assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(pages()) == 2


def awkward_records():
    values = np.arange(20.0).reshape(2, 10)
    records = [simulated(values, AWKWARD, dataset=name, metric=AWKWARD) for name in (AWKWARD, "plain")]
    return [record.model_copy(update={"curves": {AWKWARD: [2.0, 1.0]}}) for record in records]


def test_a_users_text_stays_text_in_pages_and_csv(command):
    for record in awkward_records():
        record.save(Path("results"))
    assert {table(command)[0][column] for column in ("dataset", "algo", "metric")} == {f"'{AWKWARD}"}
    publish.write_pages(Path("results"))
    for page in pages().values():
        inline = [token.children for token in MarkdownIt().enable("table").parse(page) if token.type == "inline"]
        words = [child.content for children in inline for child in children if "1+1" in child.content]
        assert AWKWARD in words  # a whole cell
        assert all(AWKWARD in phrase for phrase in words)


def test_a_users_text_reaches_no_path_and_compiles(command, tmp_path):
    awkward_records()[0].save(Path("a/b/results"))
    assert command("leaderboard", "a/b/results", "--paper", "a/b/paper").status == 0
    made = [path.relative_to("a/b").as_posix() for path in Path().rglob("*") if path.is_file()]
    assert all(re.fullmatch(r"(paper|results(/\w+)?)/[\w-]*\.\w+", path) for path in made)
    assert sum(path.endswith(".pdf") for path in made) == sum(path.endswith(".png") for path in made) == 3
    tex = Path("a/b/paper/beambench.tex").read_text(encoding="utf-8")
    assert r"=1+1\textbar{}\textless{}b\textgreater{}" in tex
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex to compile")
    document = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{beambench}\end{document}"
    subprocess.run(["pdflatex", "-halt-on-error", document], cwd="a/b/paper", check=True, stdin=subprocess.DEVNULL)


def test_latex_writes_numbers_as_mathematics():
    tex = latex.render(boards([simulated(np.array([-1.1e-5, -0.9e-5] * 5))]))
    assert r"$-1.00\cdot 10^{-5} \pm 7.5\cdot 10^{-7}$" in tex


def test_the_terminals_ranking_names_ties():
    values = np.random.default_rng(0).normal(5, 1, 20)
    records = [simulated(values, "a"), simulated(values, "b"), simulated(values + 1, "c")]
    lines = [line.split() for line in terminal.ranking(records).splitlines()[3:]]
    assert [[*line[:2], *line[5:]] for line in lines] == [["1", "c"], ["2", "a", "3"], ["3", "b", "2"]]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:200], "is damaged"),
        (lambda content: json.dumps(json.loads(content) | {"block_sizes": [60]}), "is damaged"),
        (lambda content: json.dumps(json.loads(content) | {"conditions": [{}, {}]}), "is damaged"),
        (lambda content: json.dumps(json.loads(content) | {"created": "2027-01-01T00:00:00"}), "is damaged"),
        (lambda content: content.replace('"codes":"', '"codes":"AAAA'), "is damaged"),
        (lambda content: json.dumps(json.loads(content) | {"format": 99}), "Upgrade beambench"),
    ],
)
def test_a_damaged_record_is_named_and_the_others_render(command, damage, message):
    quick_run("zf", out="results")
    path = quick_run("mmse", out="results").record.header.path(Path("results"))
    path.write_text(damage(path.read_text()))
    run = command("leaderboard", "--no-figures")
    assert run.status == 1
    assert path.name in run.err
    assert message in run.err
    assert all("| zf" in page for page in (run.out, *pages().values()))
    assert publish.write_pages(Path("results")) == [run.err.splitlines()[0].removeprefix("error: ")]


def test_a_record_that_does_not_fit_its_board_is_left_out_by_name():
    records = [simulated(np.arange(10.0), "a"), simulated(np.arange(10.0), "b"), simulated(np.ones((2, 5)), "c")]
    [board] = boards(records)
    assert [row.label for row in board.rows] == ["a", "b"]
    assert "c: left out a record" in markdown.summary([board])


def test_a_whole_record_is_small():
    record = quick_run(task={"snr_db": [-10, -5, 0, 5, 10, 15, 20]}, metrics=None).record
    assert record.save(Path()).stat().st_size < 27_000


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


def test_the_manuals_example_decodes_a_record():
    values = quick_run(task={"episodes": 50}, metrics=["ber_qpsk"], out="results").values["sum_rate"]
    manual, names = (Path(__file__).parents[2] / "docs/leaderboard.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["means"] == pytest.approx(values.T, abs=1e-3)


def test_a_function_that_is_defined_again_is_not_pooled_with_its_former_self():
    def define():
        def mine(h):
            return h.conj().T / np.linalg.norm(h)

        return mine

    first = define()
    records = [quick_run(first, seed=seed).record for seed in (0, 1)]
    assert boards(records)[0].rows[0].seeds == {0, 1}
    [row] = boards([*records, quick_run(define(), seed=2).record])[0].rows
    assert (row.seeds, row.outdated) == ({2}, 2)


@pytest.mark.parametrize(("old", "new"), [("zf", "mmse"), ("lms", "nlms")])
def test_runs_on_an_edited_datasets_former_channels_are_left_out(old, new):
    @dataclass
    class Mine(beambench.Source):
        def describe(self):
            return beambench.Description(motion="simulated", carrier_hz=1e9)

        def draw(self, request):
            return beambench.Channels(offset + request.random("mine").complex_normal(*request.shape))

    def run(algo):
        return quick_run(algo, Mine(), {"episodes": 5, "train_episodes": 5, "snr_db": 0}, metrics=[]).record

    offset = 0
    records = [run(old), run(new)]
    assert len(boards(records)[0].rows) == 2
    offset = 0.01
    [board] = boards([*records, run(new)])
    assert [row.label for row in board.rows] == [new]
    assert f"{old}: left out a record with other channels" in markdown.summary([board])


def test_the_board_at_the_defaults_has_the_plain_name_however_few_its_rows():
    side = [simulated([1, 2], algo, task={"csi_nmse": 0.1}) for algo in "ab"]
    assert sorted(names(boards([simulated([1, 2]), *side])).values()) == ["d", "d (csi_nmse=0.1)"]


def test_a_folders_preface_opens_its_index():
    quick_run(out="results")
    Path("results/PREFACE.md").write_text("Ask [Zoë](zoe.md).\n", encoding="utf-8-sig", newline="\r\n")
    publish.write_pages(Path("results"))
    assert "# Leaderboard\n\nAsk [Zoë](zoe.md).\n\nA board is" in Path("results/README.md").read_bytes().decode()
