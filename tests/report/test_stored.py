"""Records that a release wrote must open whole in every later one. Never regenerate these files."""

import csv
import io
import json
from pathlib import Path

from beambench.records import Record, load_folder
from simulated import altered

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


def test_in_a_format_1_record_all_that_was_built_in_is_version_1():
    [record] = load_folder(FORMAT_1)[0]
    assert record.versions == {"algo": "1", "dataset": "1"}
    assert set(record.metric_versions.values()) == {"1"}
    own = altered(record, algo=record.header.algo.model_copy(update={"name": "mine"}))
    assert own.versions["algo"] == record.header.code["algo"]


def test_files_that_macos_or_an_editor_adds_do_not_matter():
    [path] = (FORMAT_1 / "records").iterdir()
    Path("results/records").mkdir(parents=True)
    Path("results/records", path.name).write_text(path.read_text("utf-8"), "utf-8-sig")
    Path("results/records", f"._{path.name}").write_bytes(b"\0\5\26\7")
    assert load_folder(Path("results")) == load_folder(FORMAT_1)
