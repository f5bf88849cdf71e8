"""`beambench new`: a working plugin package, with a test."""

import re
import shlex
from importlib.resources import files
from pathlib import Path

from beambench.common.errors import BeambenchError
from beambench.plugins.registry import NAME_PATTERN, Registry

_PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

# beambench is not among the dependencies: on PyPI that name is another project's.
[project]
name = "{module}"
version = "0.1.0"
requires-python = ">=3.11"

[project.entry-points.beambench]
{name} = "{module}"

[tool.hatch.build.targets.wheel]
only-include = ["{module}.py"]

[tool.pytest.ini_options]
pythonpath = ["."]
"""
_ALGORITHM_TEST = """\
import beambench
from {module} import {cls}


def test_it_passes_the_checks():
    beambench.check({cls}())
"""
_TESTS = {
    "task": """\
import math
from importlib.metadata import entry_points
from pathlib import Path

import beambench

INSTALLED = "{name}" in entry_points(group="beambench").names
PLUGINS = [] if INSTALLED else [Path(__file__).with_name("{module}.py")]


def test_aligned_phases_give_the_closed_form_snr():
    \"""With Rayleigh paths g and h, the mean of (Σ|g||h|)² over N elements is N + N(N - 1)π²/16.\"""
    task = {{"antennas": 16, "snr_db": 0, "episodes": 20_000}}
    result = beambench.run("{name}_aligned", "rayleigh", task=task, metrics=[], plugins=PLUGINS)
    snr = 2 ** result.values["{name}_rate"] - 1
    assert math.isclose(snr.mean(), 16 + 16 * 15 * math.pi**2 / 16, rel_tol=0.01)


def test_it_passes_the_checks():
    beambench.check("{name}_aligned", plugins=PLUGINS)
""",
    "dataset": """\
import beambench
from {module} import {cls}


def test_an_episode_does_not_depend_on_how_many_are_drawn():
    few, many = (beambench.draw({cls}(), task={{"episodes": count}}) for count in (5, 50))
    assert few.allclose(many[:5])
""",
    "metric": """\
from types import SimpleNamespace

import torch

from {module} import {cls}


def test_it_runs_from_one_user_served_to_all_alike():
    trial = SimpleNamespace(outcome=SimpleNamespace(sinr=torch.tensor([[3.0, 0, 0, 0], [3, 3, 3, 3]])))
    assert {cls}().measure(trial).tolist() == [1 / 4, 1]
""",
}
_RUNS = {"task": "algo={name}_aligned", "dataset": "algo=mmse dataset={name}", "metric": "algo=mmse metrics=[{name}]"}


def main(name: str, kind: str) -> int:
    registry, folder, module = Registry(), Path(name), f"beambench_{name}_plugin"
    if not re.fullmatch(NAME_PATTERN, name) or "__" in name or len(name) > 64:
        raise BeambenchError(f"Cannot call a plugin {name!r}: use up to 64 of a-z, 0-9 and _, with a letter first.")
    names = {"name": name, "module": module, "cls": name.title().replace("_", "") + kind.title()}
    template = (files("beambench") / "plugins" / "templates" / f"{kind}.py").read_text(encoding="utf-8")
    code = template.replace('"example', f'"{name}').replace("Example", names["cls"])
    for catalog in (registry.algorithms, registry.sources, registry.metrics, registry.tasks):
        for taken in catalog.owners:
            if taken == name or (taken.startswith(f"{name}_") and f'"{taken}"' in code):
                raise BeambenchError(f"The name '{taken}' is taken. Choose another.")
    if folder.exists():
        raise BeambenchError(f"{folder} exists already. Choose another name, or another folder to work in.")
    contents = {
        "pyproject.toml": _PROJECT.format(**names),
        f"{module}.py": code,
        f"test_{name}.py": _TESTS.get(kind, _ALGORITHM_TEST).format(**names),
    }
    folder.mkdir()
    for file, content in contents.items():
        (folder / file).write_text(content, encoding="utf-8")
    run = shlex.join(_RUNS.get(kind, "algo={name}").format(**names).split())
    print(f"Wrote {folder / module}.py, its test and pyproject.toml. Edit the first, then:\n")
    print(f"    pip install pytest --editable ./{folder}\n    pytest {folder}\n    beambench run {run}")
    return 0
