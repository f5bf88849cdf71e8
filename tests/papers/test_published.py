"""The published leaderboard: its pages follow from its records, and its records from the code."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from beambench import papers
from beambench.cli.planning import job_configs
from beambench.jobs.job import Job
from beambench.jobs.sweep import suites
from beambench.report import text
from beambench.results.board import boards
from beambench.results.record import load_folder
from beambench.results.row import Row
from support import outside

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "leaderboard"
RECORDS, SIDE_RECORDS = (load_folder(folder)[0] for folder in (PUBLISHED, PUBLISHED / "papers"))
BOARDS = boards(RECORDS)


def pages(folder):
    return {page.relative_to(folder): page.read_text("utf-8") for page in folder.rglob("*.md")}


def install_techtile():
    shutil.copytree(outside("data/techtile"), "data/techtile")


def test_the_pages_are_those_of_the_records(command):
    shutil.copytree(PUBLISHED, "copy", ignore=lambda _, names: [n for n in names if n.endswith(".md")])
    shutil.copy(PUBLISHED / "PREFACE.md", "copy")
    assert command("leaderboard", "copy", "--no-figures").status == 0
    for paper in papers.NAMES:
        assert command("reproduce", paper, "--stored", "--fresh", "--no-figures", "out=copy").status == 0
    assert pages(Path("copy")) == pages(PUBLISHED), "make pages"


def test_the_figures_are_those_that_the_pages_show():
    shown = {
        (PUBLISHED / name.parent / path).resolve()
        for name, page in pages(PUBLISHED).items()
        for path in re.findall(r"\(([^()]*\.png)\)", page)
    }
    assert shown == set(PUBLISHED.resolve().rglob("*.png")), "make pages"


def test_it_is_small_and_names_no_folder():
    assert sum(path.stat().st_size for path in PUBLISHED.rglob("*") if path.is_file()) < 15e6
    assert not [record for record in RECORDS + SIDE_RECORDS if re.search(r'"/|\\\\', record.header.model_dump_json())]


@pytest.mark.parametrize("suite", ["precoding", "tracking", "link"])
def test_every_job_of_a_suite_is_published(suite):
    """But for those on a dataset that must be fetched: their boards are named by its contents."""
    configs = [config for line in suites.expand(suite, []) for config in job_configs(line, True)]
    jobs = [Job.from_config(config) for config in configs if config["dataset"]["name"] != "techtile"]
    assert {job.header.key for job in jobs} <= {record.header.key for record in RECORDS}


def test_no_record_is_left_out_or_doubted():
    assert not [name for name, page in pages(PUBLISHED).items() if "Run it again" in page]
    assert sum(len(row.records) for board in BOARDS for row in board.rows) == len(RECORDS)


def test_no_row_passes_its_bound():
    """`wmmse` is a bound only in practice, but the manual says that nothing passes it."""
    bounded = {
        "wmmse": None,
        "svd water_filling=true": None,
        "dft_exhaustive": {"dl_hbf", "dl_hbf best_effort=true", "beam_scorer", "dft_strongest"},
    }
    for board in BOARDS:
        means = {row.label: np.array([mean.value for mean in row.estimates(board.headline)]) for row in board.rows}
        assert all((values > 0).all() for values in means.values())  # so no tracker beats the optimum
        for bound in bounded.keys() & means.keys():
            for name in means.keys() & (bounded[bound] or means.keys()):
                assert (means[name] <= means[bound] * (1 + 1e-6)).all(), name


def test_the_genie_and_trackers_tuned_for_each_speed_met_the_leaderboards_channels():
    """The paper's page pairs them."""

    def mvdr(records, *speeds):
        settings = {"episodes": 256, "slots": 100, "delay": 1, "speed_kmh": list(speeds), "snr_db": [5]}.items()
        found = [r for r in records if (r.header.algo.name, r.header.dataset.name) == ("mvdr", "clustered")]
        return next(record.checksum for record in found if settings <= record.header.task.settings.items())

    speeds = (3, 30, 60, 120, 250, 500)
    assert np.sum([mvdr(SIDE_RECORDS, speed) for speed in speeds], 0) == pytest.approx(mvdr(RECORDS, *speeds))
    assert mvdr(SIDE_RECORDS, *speeds) == pytest.approx(mvdr(RECORDS, *speeds))


@pytest.mark.parametrize(
    ("dataset", "antennas", "label", "tolerance"),
    [
        ("o1_60_replica", 8, "dft_exhaustive", 1e-5),
        ("room", 8, "omp baseband=mmse", 1e-5),
        ("uma", 8, "mmse", 1e-5),
        ("umi", 8, "sdr_altmin", 1e-4),
        ("rma", 8, "socp_precoder", 1e-4),
        ("techtile", 8, "zf", 1e-5),
        ("rayleigh", 8, "hybrid_wmmse", 1e-3),
        ("clustered", 8, "beam_scorer", 3e-3),  # another processor rounds, and so trains, differently
        ("clustered", 64, "dft_strongest", 1e-5),
        ("clustered", 144, "pe_altmin", 1e-4),
        ("cdl", 64, "svd", 1e-5),
        ("rayleigh", 8, "mvdr", 1e-4),
        ("clustered", 8, "nlms", 1e-4),
    ],
)
def test_a_record_reruns_to_the_same_scores(command, dataset, antennas, label, tolerance):
    """By the command on its board's page."""
    if dataset == "techtile":
        install_techtile()
    published = next(
        row.first
        for board in BOARDS
        for row in board.rows
        if (board.header.dataset.name, board.settings["task.antennas"], row.label) == (dataset, antennas, label)
    )
    algo = [f"algo{'.' if index else '='}{word}" for index, word in enumerate(label.split())]
    assert command("run", *algo, *shlex.split(text.arguments(published.header)), "metrics=[sinr]").status == 0
    [again] = load_folder(Path("results"))[0]
    assert (again.header.key, again.has_channels_of(published), again.tuned) == (
        published.header.key,
        True,
        published.tuned,
    )
    for metric in again.scores:
        ours, theirs = ([mean.value for mean in Row([record]).estimates(metric)] for record in (again, published))
        assert ours == pytest.approx(theirs, rel=tolerance, abs=10 * tolerance)


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_the_manual_quotes_the_pages(page):
    published = " ".join(pages(PUBLISHED).values()).replace("\N{NBSP}", " ")
    quoted = re.findall(r"-?[\d.]+ ± [\d.]*\d", (ROOT / page).read_text("utf-8"))
    assert quoted
    assert [figure for figure in quoted if f" {figure} " not in published] == []
