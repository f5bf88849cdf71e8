"""Records that a release wrote must open whole in every later one. Never regenerate these files."""

import csv
import io
import json
from pathlib import Path

from beambench.records import Record

FORMAT_1 = Path(__file__).parent / "format_1"


def test_a_format_1_record_opens_whole_under_its_name():
    [path] = (FORMAT_1 / "records").iterdir()
    record = Record.load(path)
    assert json.loads(record.model_dump_json()) == json.loads(path.read_bytes())
    assert record.header.path(FORMAT_1) == path


def test_a_format_1_record_keeps_its_figures(command):
    found = csv.DictReader(io.StringIO(command("leaderboard", FORMAT_1, "--format", "csv").out))
    with (FORMAT_1 / "expected.csv").open(encoding="utf-8", newline="") as file:
        assert all(row.items() >= expected.items() for row, expected in zip(found, csv.DictReader(file), strict=True))
