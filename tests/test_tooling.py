"""CI fails on a skip that it does not expect, and make uses the interpreter that it is given."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXPECTED = "import pytest\ndef test_passes(): pass\ndef test_data(): pytest.skip('needs x in $BEAMBENCH_TEST_DATA')"
UNEXPECTED = {
    "test_module.py": "import pytest\npytest.importorskip('no_such_peer')\ndef test_it(): pass",
    "test_call.py": "import pytest\ndef test_it(): pytest.skip('needs Octave')",
    "test_mark.py": "import pytest\n@pytest.mark.skipif(True, reason='later')\ndef test_it(): pass",
}


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("others", [{}, UNEXPECTED], ids=["expected", "unexpected"])
def test_only_an_unexpected_skip_fails_the_run(others, workers):
    for name, code in ({"test_expected.py": EXPECTED} | others).items():
        Path(name).write_text(code)
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    options = ["-p", "skips", "-p", "xdist.plugin", f"-n{workers}", "-o", f"pythonpath='{ROOT / 'tests'}'"]
    run = subprocess.run([sys.executable, "-m", "pytest", *options], env=environment, capture_output=True, text=True)
    assert run.returncode == bool(others), run.stdout + run.stderr
    listed = run.stdout.partition("does not expect")[2].splitlines()
    assert {line.partition(":")[0] for line in listed if line.startswith("test_")} == set(others)


def script(path, text):
    Path(path).unlink(missing_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)


@pytest.fixture
def make():
    """Runs make as far as the environment, with `./python` for an interpreter that leaves pip out."""
    if not shutil.which("make") or sys.platform == "win32":
        pytest.skip("needs make and a POSIX shell")
    script("python", f'[ "$1" = -m ] && set -- "$@" --without-pip\nexec "{sys.executable}" "$@"')

    def run(*arguments):
        command = ["make", "-f", ROOT / "Makefile", ".venv/pyvenv.cfg", *arguments]
        return subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)

    return run


@pytest.fixture
def installed():
    """A package in `.venv`."""
    venv.create(".venv", symlinks=True)
    Path(".venv/lib/torch").touch()
    return Path(".venv/lib/torch")


def test_make_keeps_an_environment_of_the_same_interpreter(make, installed):
    made = Path(".venv/pyvenv.cfg").stat().st_mtime_ns
    assert make("PYTHON=./python").returncode == 0
    assert installed.exists()
    assert Path(".venv/pyvenv.cfg").stat().st_mtime_ns == made  # or make would install again


def test_make_replaces_another_interpreter_only_when_one_is_named(make, installed):
    script(".venv/bin/python", "echo another")
    Path(".venv/notes.txt").touch()
    assert make().returncode == 0
    assert installed.exists()
    assert make("PYTHON=./python").returncode == 0
    assert not installed.exists()
    assert Path(".venv/notes.txt").exists()
    assert Path(".venv/bin/python").samefile(sys.executable)


@pytest.mark.parametrize("python", ["./absent", "./old"])
def test_make_loses_nothing_to_an_interpreter_that_cannot_serve(make, installed, python):
    script("old", f'exec "{sys.executable}" -c "import sys; sys.version_info = 3, 10, 0; $2"')
    assert make(f"PYTHON={python}").returncode != 0
    assert installed.exists()


def test_make_leaves_a_folder_that_is_no_environment(make):
    Path(".venv/lib").mkdir(parents=True)
    assert "not a virtual environment" in make("PYTHON=./python").stderr
    assert list(Path(".venv").iterdir()) == [Path(".venv/lib")]


def test_make_asks_for_the_pythons_that_the_package_does():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    least, beyond = (bound.lstrip("<>=").replace(".", ", ") for bound in required.split(","))
    assert f"({least}) <= sys.version_info < ({beyond})" in (ROOT / "Makefile").read_text()
