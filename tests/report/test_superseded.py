"""Released records of datasets whose version has risen since. Never regenerate these files.

expected.csv is what the release printed for them: every score at 10 dB, and every cost.
"""

import csv
import io
from pathlib import Path

from beambench.results.board import boards
from beambench.results.record import load_folder

SUPERSEDED = Path(__file__).parent / "superseded"
PUBLISHED = Path(__file__).parents[2] / "leaderboard"


def test_they_open_on_their_old_boards_with_the_same_values(command):
    printed = csv.DictReader(io.StringIO(command("leaderboard", SUPERSEDED, "--format", "csv").out))
    found = [row for row in printed if row["snr_db"] in ("10", "")]
    with (SUPERSEDED / "expected.csv").open(encoding="utf-8", newline="") as file:
        assert all(row.items() >= expected.items() for row, expected in zip(found, csv.DictReader(file), strict=True))


def test_they_are_never_ranked_with_todays_records():
    old = load_folder(SUPERSEDED)[0]
    new = [r for r in load_folder(PUBLISHED)[0] if r.header.dataset.name in ("o1_60_replica", "techtile")]
    assert sorted(len(board.rows) > 1 for board in boards(old + new)) == [False, False, True, True]
