"""`beambench fetch`, against a stand-in for DeepMIMO's server on the loopback interface."""

import hashlib
import http.server
import importlib
import io
import json
import re
import shlex
import shutil
import threading
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from beambench_channels import catalog, download, hosted
from scenario_cases import make_scenario
from support import QUICK_ARGUMENTS, quick_run

HOME = Path("data/deepmimo_scenarios")
FOLDER, ZIP = HOME / "o1_60", HOME / "o1_60.beambench.zip"


def zipped(files, prefix="o1_60/"):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(prefix + name, data)
    return content.getvalue()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def left():
    return sorted(path.name for path in HOME.iterdir() if path.suffix != ".lock")


@pytest.fixture(autouse=True)
def server(_private_folders, monkeypatch):
    """Serves `server.archive`, but for its last `server.missing` bytes. `server.starts` lists where it began."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            host.requests.append(self.path)
            if self.path.startswith("/api/"):
                reply = {"redirectUrl": "/file.zip"} if "o1_60.zip" in self.path else {"error": "Not found"}
                return self.reply(200, json.dumps(reply).encode())
            whole, headers = host.archive, {"ETag": f'"{hashlib.sha256(host.archive).hexdigest()}"'}
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if host.ranges else 0
            if host.status != 200 or start >= len(whole):
                return self.reply(416 if host.status == 200 else host.status, b"")
            host.starts.append(start)
            if start:
                headers["Content-Range"] = f"bytes {start}-{len(whole) - 1}/{len(whole)}"
            return self.reply(206 if start else 200, whole[start:], headers, host.missing)

        def reply(self, status, body, headers=None, missing=0):
            self.send_response(status)
            for header in ({"Content-Length": len(body)} | (headers or {})).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body[: len(body) - missing])

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as host:
        host.files = contents(make_scenario("hosted", rows=610, columns=2, suffix=".mat"))
        host.archive, host.missing, host.ranges, host.status = zipped(host.files), 0, True, 200
        host.requests, host.starts = [], []
        api = importlib.import_module("deepmimo.api.download")
        monkeypatch.setattr(api, "API_BASE_URL", f"http://127.0.0.1:{host.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        yield host
        host.shutdown()


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(hosted, "_UNPACKED_WHOLE", 1000)


@pytest.fixture
def broken(server, command):
    """How many bytes a broken download has left."""
    server.missing = 50_000
    failed = command("fetch", "o1_60")
    assert (failed.status, "It continues from" in failed.err, catalog.find("o1_60")) == (1, True, None)
    server.missing = 0
    return (HOME / f"{ZIP.name}.part").stat().st_size


def test_o1_is_the_replica_until_it_is_fetched(server, command):
    def header(**settings):
        return quick_run(dataset={"name": "o1_60"} | settings).record.header

    replica = header()
    assert (replica.dataset.title, server.requests) == ("o1_60_replica", [])
    assert f"({len(server.archive) / 1000:.0f}kB)" in command("fetch", "O1_60").err
    real = header()
    assert (real.dataset.title, real.dataset.changed) == ("o1_60", {"origin": "deepmimo"})
    assert real.board != replica.board == header(origin="replica").board
    assert command("fetch", "o1_60").status == 0
    assert len(server.requests) == 2  # the second fetch downloaded nothing


@pytest.mark.parametrize("prefix", ["", "o1_60/", "O1_60/"])
def test_a_small_scenario_is_unpacked_whole(server, command, prefix):
    server.archive = zipped(server.files | {"._params.json": b"", "__MACOSX/x": b""}, prefix)
    assert command("fetch", "o1_60").status == 0
    assert (contents(FOLDER), left()) == (server.files, ["o1_60"])


def test_a_large_scenario_is_unpacked_a_station_at_a_time_from_one_download(server, command, large):
    assert ZIP.name in command("fetch", "o1_60").out
    assert contents(FOLDER) == {name: data for name, data in server.files.items() if "_t001_" not in name}
    other = ["run", "algo=mmse", "dataset=o1_60", *QUICK_ARGUMENTS, "dataset.base_station=BS10"]
    assert command(*other[:-1]).status == 0
    [advice] = re.findall("`beambench (.*)`", command(*other).err)
    assert advice == "fetch o1_60 dataset.base_station=TX_10"
    assert command(*shlex.split(advice)).status == command(*other).status == 0
    assert (contents(FOLDER), left(), server.starts) == (server.files, ["o1_60"], [0])


def test_a_mistyped_station_costs_no_second_download_and_a_list_fetches_each(server, command, large):
    assert "Unknown base station" in command("fetch", "o1_60", "dataset.base_station=BS7").err
    assert command("fetch", "o1_60", "dataset.base_station=BS10,BS1").status == 0
    assert (contents(FOLDER), server.starts) == (server.files, [0])


def test_stations_of_two_versions_are_not_mixed(server, command, large):
    command("fetch", "o1_60")
    before = contents(FOLDER)
    ZIP.unlink()
    server.archive = zipped(server.files | {"params.json": server.files["params.json"].replace(b"600", b"280")})
    assert "another version" in command("fetch", "o1_60", "dataset.base_station=BS10").err
    assert contents(FOLDER) == before


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_continues_if_the_server_lets_it(server, command, broken, ranges):
    server.status = 503  # a refusal loses nothing
    assert command("fetch", "o1_60").status == 1
    server.status, server.ranges = 200, ranges
    assert command("fetch", "o1_60").status == 0
    assert broken > len(server.archive) / 2
    assert (contents(FOLDER), left(), server.starts) == (server.files, ["o1_60"], [0, broken if ranges else 0])


@pytest.mark.parametrize("rows", [610, 20])  # as long as before, and shorter than what was downloaded
def test_a_file_that_has_changed_is_downloaded_afresh(server, command, broken, rows):
    files = contents(make_scenario("new", rows=rows, columns=2, suffix=".mat"))
    files = {name: data if name.endswith(".json") else data[::-1] for name, data in files.items()}
    server.archive = zipped(files)
    assert command("fetch", "o1_60").status == 0
    assert (contents(FOLDER), server.starts[-1]) == (files, 0)


def test_free_space_is_checked_before_downloading_and_before_unpacking(server, command, monkeypatch):
    free = [1000, 10**9, 1000, 10**9]
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free.pop(0)))
    assert re.search(r"Downloading \S+ needs \d+kB, and \S+ has 1.00kB free", command("fetch", "o1_60").err)
    assert not list(HOME.glob("*.part"))
    assert "which is kept, needs" in command("fetch", "o1_60").err
    assert ZIP.read_bytes() == server.archive
    assert (command("fetch", "o1_60").status, len(server.starts)) == (0, 2)


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left"), 1)])
def test_failed_unpacking_keeps_the_zip_and_no_half_of_a_folder(server, command, monkeypatch, fault, status):
    copies = iter(range(5))

    def failing(packed, file):
        if next(copies, None) is None:
            raise fault
        file.write(packed.read())

    with monkeypatch.context() as patch:
        patch.setattr(download.shutil, "copyfileobj", failing)
        assert (command("fetch", "o1_60").status, left()) == (status, [ZIP.name])
    assert command("fetch", "o1_60").status == 0
    assert (contents(FOLDER), server.starts) == (server.files, [0])


def test_a_page_in_place_of_the_zip_is_not_kept(server, command):
    server.archive = b"<html>quota</html>"
    assert ("not a zip file" in command("fetch", "o1_60").err, left()) == (True, [])


def test_a_damaged_member_is_found(server, command):
    middle = len(server.archive) // 3
    server.archive = server.archive[:middle] + b"damage" + server.archive[middle + 6 :]
    assert ("is damaged" in command("fetch", "o1_60").err, left()) == (True, [ZIP.name])


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "..\\outside", "{here}/outside", "C:outside"])
def test_no_member_is_written_outside_the_folder(server, command, name):
    server.archive = zipped(server.files | {name.format(here=Path.cwd()): b"x"})
    assert "outside its folder" in command("fetch", "o1_60").err
    assert not list(Path().rglob("*outside"))


def test_it_clears_what_a_killed_fetch_left_and_nothing_of_the_users(server, command):
    make_scenario(HOME / ".o1_60.partial/o1_60")
    (HOME / "o1_60.zip").write_text("mine")
    FOLDER.mkdir()
    (FOLDER / "notes.txt").write_text("mine")
    assert command("fetch", "o1_60").status == 0
    assert (contents(FOLDER), left()) == (server.files | {"notes.txt": b"mine"}, ["o1_60", "o1_60.zip"])


def test_a_preset_fetches_its_own_scenario_and_passes_a_refusal_on(server, command):
    assert "Not found" in command("fetch", "i3_60").err
    assert "i3_60.zip" in server.requests[0]
