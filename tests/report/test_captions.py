"""Captions and headings say what their numbers hold for, and beambench knows its files after an editor has."""

import re
from codecs import BOM_UTF8
from pathlib import Path

import pytest

from beambench.report import gallery, latex, markdown, publish, text
from beambench.results.board import boards
from support import FIXED_MVDR, quick_run


@pytest.fixture(autouse=True)
def _no_drawing(monkeypatch):
    monkeypatch.setattr(publish, "_drawn", lambda *_: b"a figure")


@pytest.mark.parametrize(
    ("algo", "task", "stated"),
    [
        ("mmse", {"snr_db": [10]}, "SNR 10 dB"),
        ("mmse", {"snr_db": [0, 2, 4, 6], "csi_nmse": 0.1}, "4 SNRs from 0 to 6 dB"),
        ("mmse", {"delay": 1, "speed_kmh": 30}, "SNRs 0 and 10 dB, speed 30 km/h"),
        (FIXED_MVDR, {"snr_db": 5, "speed_kmh": 60, "slot_ms": 1, "slots": 10}, "SNR 5 dB, speed 60 km/h, slot 1 ms"),
    ],
)
def test_every_caption_and_heading_states_the_conditions(algo, task, stated):
    found = boards(quick_run(algo, dataset, task, metrics=()).record for dataset in ("rayleigh", "clustered"))
    publish.write_paper(Path("paper"), found)
    captions = re.findall(r"\\caption.*", Path("paper/beambench.tex").read_text("utf-8"))
    *board_pages, index = markdown.pages(found).values()
    headings = [page.partition("\n")[0] for page in board_pages]
    headings += re.findall("### (?:Digital|Overall|Board:).*", index + markdown.summary(found))
    assert (len(captions) > 4, len(headings)) == (True, 6)
    assert [line for line in captions + headings if stated not in line] == []


def test_a_papers_caption_has_the_sizes_and_settings():
    record = quick_run(task={"csi_nmse": 0.1, "snr_db": 10}).record
    assert r"on rayleigh, 4 users, 4 RF chains, SNR 10 dB, csi\_nmse=0.1: Ranking" in latex.render(boards([record]))
    assert text.title(boards([record])[0]).endswith("8 antennas, 4 users, 4 RF chains, SNR 10 dB, csi_nmse=0.1")


def test_files_saved_again_on_windows_are_still_beambenchs_own(command):
    quick_run(out="results")
    assert command("leaderboard", "results", "--paper", "paper").status == 0
    pictures = gallery.listed(Path("results"))
    saved = [*Path().rglob("*.md"), *Path().rglob("beambench.*")]
    for path in saved:
        path.write_bytes(BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    Path("results/boards/._0123456789abcdef.md").write_bytes(b"\0\5\26\7")
    assert (len(saved), gallery.listed(Path("results"))) == (5, pictures)
    assert command("leaderboard", "results", "--paper", "paper").status == 0
