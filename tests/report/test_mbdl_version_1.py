"""A released record of `mbdl`, whose version has risen since. Never regenerate these files.

expected.csv is what the release printed for it.
"""

import csv
import io
from pathlib import Path

import pytest

from beambench.results.board import boards
from beambench.results.record import load_folder
from beambench.results.row import Row

RELEASED = Path(__file__).parent / "mbdl_version_1"
PUBLISHED = Path(__file__).parents[2] / "leaderboard"


def beside_todays_records():
    [old] = load_folder(RELEASED)[0]
    [board] = boards([old, *(new for new in load_folder(PUBLISHED)[0] if new.header.board == old.header.board)])
    return old, {row.label: row for row in board.rows}


def test_it_opens_on_its_old_board_with_the_same_values(command):
    found = csv.DictReader(io.StringIO(command("leaderboard", RELEASED, "--format", "csv").out))
    with (RELEASED / "expected.csv").open(encoding="utf-8", newline="") as file:
        assert all(row.items() >= expected.items() for row, expected in zip(found, csv.DictReader(file), strict=True))


def test_it_is_not_pooled_with_version_2():
    _, rows = beside_todays_records()
    assert {record.versions["algo"] for record in rows["mbdl"].records} == {"2"}


def test_the_row_with_the_predictor_has_its_scores():
    old, rows = beside_todays_records()
    ours, released = (Row([record]).estimates("sinr_loss") for record in (rows["mbdl predictor=true"].first, old))
    assert [mean.value for mean in ours] == pytest.approx([mean.value for mean in released], abs=0.02)
