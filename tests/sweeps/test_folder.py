"""Where a sweep keeps its own files, and what it deletes."""

import errno
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from beambench.errors import BeambenchError
from beambench.records import load_folder
from beambench.sweeps import folder as folders
from beambench.sweeps.outcomes import Outcome
from beambench.sweeps.supervisor import Supervisor
from support import QUICK_ARGUMENTS

SWEEP = ["run", "-m", "algo=mrt,zf", *QUICK_ARGUMENTS]
SWEEPS = Path("cache/sweeps")


def age(folder):
    for path in (folder, *folder.iterdir()):
        os.utime(path, (time.time() - 8 * 24 * 3600,) * 2)


@pytest.fixture
def places(command, monkeypatch):
    """The places in which the jobs have found their sweep's folder."""
    found, carry_out = set(), Supervisor.carry_out

    def spy(supervisor, order):
        found.add(supervisor.folder.parent)
        return carry_out(supervisor, order)

    monkeypatch.setattr(Supervisor, "carry_out", spy)
    return found


def test_only_a_sweeps_own_old_folder_is_deleted(command):
    old, recent = folders.create([SWEEPS]), folders.create([SWEEPS])
    theirs = [SWEEPS / name for name in ("thesis", "tmpabcd1234", "beambench-sweep-mine")]
    for folder in theirs:
        shutil.copytree(old, folder)
        age(folder)
    age(old)
    assert command(*SWEEP).status == 0
    assert {path.name for path in SWEEPS.iterdir()} == {path.name for path in [recent, *theirs]}
    assert all(list(folder.iterdir()) for folder in theirs)


def test_a_running_sweeps_folder_stays_however_old():
    folder = folders.create([SWEEPS])
    [mark] = folder.iterdir()
    with folders.in_use(folder, has_logs=False):
        for _ in range(2):  # at its start, and later
            age(folder)
            aged = mark.stat().st_mtime
            for _ in range(600):
                if mark.stat().st_mtime > aged + 3600:
                    break
                time.sleep(0.05)
            folders.create([SWEEPS])
            assert mark.exists()


def test_a_cache_that_cannot_be_made_gives_way_to_the_results_folder(command, places):
    Path("cache").touch()
    assert "2 ran" in command(*SWEEP).out
    assert places == {Path.cwd() / "results"}
    assert len(load_folder(Path("results"))[0]) == 2
    assert not list(Path("results").glob("beambench-sweep-*"))


def fill(monkeypatch, full):
    usage = shutil.disk_usage
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage(path)._replace(free=0 if full(path) else 1e10))


def test_a_full_cache_gives_way_to_the_working_folder(command, places, monkeypatch):
    fill(monkeypatch, lambda path: "cache" in Path(path).parts)
    assert "2 ran" in command(*SWEEP, "out=null").out
    assert places == {Path.cwd()}


def test_only_a_local_sweep_falls_back_on_temporary_files(command, places, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no Slurm
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    fill(monkeypatch, lambda path: Path(path).name != "temporary")
    assert "2 ran" in command(*SWEEP, "out=null").out
    assert places == {tmp_path / "temporary"}
    assert "Set BEAMBENCH_CACHE" in command(*SWEEP, "out=null", "hydra/launcher=slurm").err


def test_a_cache_that_fills_during_the_sweep_loses_no_outcome(command, monkeypatch):
    def post(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Outcome, "post", post)
    run = command(*SWEEP)
    assert (run.status, "2 ran" in run.out) == (0, True)


def test_no_place_at_all_is_one_message():
    Path("file").touch()
    with pytest.raises(BeambenchError, match="Set BEAMBENCH_CACHE"):
        folders.create([Path("file/a"), Path("file/b")])


def test_a_cache_that_cannot_be_made_stops_no_job_that_fits(command):
    Path("cache").touch()
    assert "1 ran" in command("run", "-m", "algo=mvdr", "task.train_episodes=10", "task.episodes=10", "metrics=[]").out
