"""Whatever part of a plugin is edited, a folder with a history gives what a fresh one gives."""

import itertools
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import beambench

PLUGIN = """
import importlib
import os
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import torch

import beambench
import neighbour
import shelf.tools

HERE = Path(__file__).parent
AT_IMPORT = float(np.loadtxt(HERE / "at_import.txt"))


@dataclass
class Mine(beambench.Precoder):
    listed: tuple[str, ...] = ("listed.txt",)
    folder: Path = Path("folder")

    def fit(self, train, validation):
        import lazy

        with h5py.File(HERE / "tables" / "table.h5") as file:
            table = file["value"][()]
        with h5py.File(self.folder / "inner" / ("part" + ".h" + str(5))) as file:
            part = file["value"][()]
        parts = [
            OWN, AT_IMPORT, neighbour.VALUE, lazy.VALUE, shelf.tools.VALUE, table, part,
            importlib.import_module("by_" + "name").VALUE,
            float(Path("computed" + ".txt").read_text()),
            float(Path(self.listed[0]).read_text()),
            float(os.environ["MINE_VALUE"]),
            len(list((HERE / "counted").glob("*"))),
        ]
        self.power = torch.tensor(sum(value * 2.0**-place for place, value in enumerate(parts)) / 100)

    def state(self):
        return {"power": self.power}

    def restore(self, state):
        self.power = state["power"]

    def precode(self, problem):
        late = float((HERE / "late.txt").read_text())
        return beambench.equal_power(problem.channel.mH) * (self.power * late / 10).sqrt().float()


@beambench.hookimpl
def beambench_beamformers():
    return {"mine": Mine}


OWN = """
ARGUMENTS = ["run", "-m", "plugins=[lab/mine.py]", "algo=mine", "metrics=[power]"]
ARGUMENTS += ["task.episodes=4", "task.train_episodes=10", "task.snr_db=0"]


def _text(path, prefix=""):
    return lambda value: Path(path).write_text(f"{prefix}{value}")


def _table(path):
    def write(value):
        with h5py.File(path, "w") as file:
            file["value"] = value

    return write


def _count(value):
    shutil.rmtree("lab/counted", ignore_errors=True)
    Path("lab/counted").mkdir()
    for index in range(value):
        Path(f"lab/counted/{index}").touch()


PARTS = {
    "its file": _text("lab/mine.py", PLUGIN),
    "a neighbour": _text("lab/neighbour.py", "VALUE = "),
    "a neighbour that a function imports": _text("lab/lazy.py", "VALUE = "),
    "a neighbour imported by name": _text("lab/by_name.py", "VALUE = "),
    "a library's own import": _text("library/shelf/deep.py", "VALUE = "),
    "a file read on import": _text("lab/at_import.txt"),
    "a file read while scoring": _text("lab/late.txt"),
    "a file at a computed path": _text("computed.txt"),
    "a file in a list": _text("listed.txt"),
    "a file read from C": _table("lab/tables/table.h5"),
    "a file in a setting's folder": _table("folder/inner/part.h5"),
    "a listed folder": _count,
    "an environment variable": lambda value: os.environ.update(MINE_VALUE=str(value)),
}


def lay_out(values):
    for folder in ("lab/tables", "library/shelf", "folder/inner"):
        Path(folder).mkdir(parents=True)
    Path("library/shelf/__init__.py").touch()
    Path("library/shelf/tools.py").write_text("from .deep import VALUE")
    for part, value in values.items():
        PARTS[part](value)


def expected(values):
    """What the plugin computes from these values, as it does in a fresh folder."""
    order = ["its file", "a file read on import", "a neighbour", "a neighbour that a function imports"]
    order += ["a library's own import", "a file read from C", "a file in a setting's folder"]
    order += ["a neighbour imported by name", "a file at a computed path", "a file in a list"]
    order += ["an environment variable", "a listed folder"]
    total = sum(values[part] * 2.0**-place for place, part in enumerate(order))
    return pytest.approx(total / 100 * values["a file read while scoring"] / 10, rel=2e-6)


def power():
    [record] = beambench.load()
    return record.scores["power"].blocks.mean[0]


@pytest.fixture
def project(monkeypatch, tmp_path):
    """Makes a new folder with the plugin, whose library is on the path."""
    monkeypatch.setenv("MINE_VALUE", "")
    numbers = itertools.count()

    def make(values):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder / "library")
        for name in [name for name in sys.modules if name.partition(".")[0] == "shelf"]:
            del sys.modules[name]
        lay_out(values)

    return make


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(st.sampled_from(list(PARTS)), st.integers(1, 3), max_size=2), min_size=2, max_size=6))
def test_any_edits_give_what_a_fresh_folder_gives(project, command, edits):
    values = dict.fromkeys(PARTS, 1)
    project(values)
    for edit in [{}, *edits]:
        for part, value in edit.items():
            PARTS[part](value)
        values |= edit
        assert command(*ARGUMENTS).status == 0
        assert power() == expected(values)
    after_edits = power()
    project(values)
    assert "1 ran" in command(*ARGUMENTS).out
    assert power() == after_edits


@pytest.mark.parametrize("part", PARTS)
def test_each_edit_runs_the_job_again_and_no_other_change_does(project, command, part):
    values = dict.fromkeys(PARTS, 1)
    project(values)
    command(*ARGUMENTS)
    Path("lab/bystander.py").write_text("VALUE = 5")
    Path("notes.txt").write_text("unread")
    assert "1 already done" in command(*ARGUMENTS).out
    PARTS[part](2)
    assert "1 ran" in command(*ARGUMENTS).out
    assert power() == expected(values | {part: 2})


def test_so_it_is_across_processes(project):
    def sweep():
        path = os.pathsep.join(filter(None, [str(Path("library").absolute()), os.environ.get("PYTHONPATH")]))
        process = [sys.executable, "-m", "beambench", *ARGUMENTS]
        return subprocess.run(process, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True).stdout

    values = dict.fromkeys(PARTS, 1)
    project(values)
    assert ("1 ran" in sweep(), "1 already done" in sweep()) == (True, True)
    PARTS["a library's own import"](2)
    assert "1 ran" in sweep()
    assert power() == expected(values | {"a library's own import": 2})


def test_seeds_from_before_an_edit_of_its_data_are_not_pooled(project, command):
    project(dict.fromkeys(PARTS, 1))
    command(*ARGUMENTS, "seed=0,1")
    assert {row["n"] for row in beambench.rows(beambench.load())} == {8}
    PARTS["a file at a computed path"](2)
    command(*ARGUMENTS, "seed=2")
    assert {row["n"] for row in beambench.rows(beambench.load())} == {4}


def test_a_copy_of_the_folder_with_other_data_does_not_get_the_originals_fit(project, command):
    values = dict.fromkeys(PARTS, 1)
    project(values)
    command(*ARGUMENTS)
    shutil.copytree(".", "../copy")
    with chdir("../copy"):
        PARTS["a file at a computed path"](2)
        command(*ARGUMENTS)
        assert power() == expected(values | {"a file at a computed path": 2})


DATASET = """
from dataclasses import dataclass

import numpy as np
import torch

import beambench


@dataclass
class Mine(beambench.Source):
    def draw(self, request):
        rows = np.load("%s.%s" % ("channels", "npy"))[request.episodes.start : request.episodes.stop]
        return beambench.Channels(torch.from_numpy(rows).reshape(len(rows), *request.shape))


@beambench.hookimpl
def beambench_channel_sources():
    return {"mine": Mine}
"""


@pytest.mark.parametrize(
    "change", [np.conj, lambda h: h[:, ::-1], lambda h: h[:, :, ::-1], lambda h: h[::-1], lambda h: h + 0.01]
)
def test_other_data_runs_a_datasets_jobs_again_and_the_rows_that_met_the_old_data_leave(command, change):
    Path("mine.py").write_text(DATASET)
    channels = np.random.default_rng(0).normal(size=(20, 4, 8, 2)) @ [1, 1j]
    np.save("channels.npy", channels)
    arguments = ["run", "-m", "plugins=[mine.py]", "dataset=mine", "task.episodes=20", "metrics=[]"]
    command(*arguments, "algo=mrt,zf")
    assert "1 already done" in command(*arguments, "algo=zf").out
    np.save("channels.npy", change(channels))
    assert "1 ran" in command(*arguments, "algo=zf").out
    assert {row["algo"] for row in beambench.rows(beambench.load())} == {"zf"}
