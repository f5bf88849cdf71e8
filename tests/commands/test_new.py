import subprocess
import sys
from pathlib import Path

import pytest

from support import QUICK_ARGUMENTS

KINDS = ("precoder", "tracker", "link", "dataset", "metric", "task")


def test_a_new_package_of_each_kind_installs_passes_its_test_and_runs(command, monkeypatch):
    for kind in KINDS:
        assert command("new", f"my_{kind}", "--kind", kind).status == 0
    folders = [f"./my_{kind}" for kind in KINDS]
    subprocess.run([sys.executable, "-m", "pytest", "-q", *folders], check=True)
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--no-compile", "--target", "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, *folders], check=True)
    monkeypatch.syspath_prepend(Path("site").absolute())
    run = command("run", "algo=my_precoder", "dataset=my_dataset", *QUICK_ARGUMENTS, "metrics=[my_metric]")
    assert all(words in run.out for words in ("my_precoder on my_dataset", "my_metric"))
    run = command("run", "-m", "algo=my_tracker,my_link", "task.episodes=4", "task.train_episodes=10", "metrics=[]")
    assert "2 ran" in run.out


@pytest.mark.parametrize(("name", "message"), [("../up", "a-z"), ("A|b", "a-z"), ("mmse", "taken"), ("old", "exists")])
def test_a_bad_name_writes_nothing(command, name, message):
    Path("old").mkdir()
    run = command("new", name)
    assert (run.status, message in run.err) == (1, True)
    assert [path.name for path in Path().rglob("*")] == ["old"]
