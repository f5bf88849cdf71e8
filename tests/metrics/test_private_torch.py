"""A torch that has lost one of the private names in use costs one metric, and nothing else."""

import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.utils import _python_dispatch

import beambench
from beambench import flops

ROOT = Path(__file__).parents[2]
BANDIT = {"name": "bandit", "arms": ["nlms", "lms"], "policy": "thompson"}
TASK = {"name": "tracking", "episodes": 2, "train_episodes": 5, "slots": 4, "warmup": 1, "speed_kmh": 30}


class Without:
    """Stands for an object that lacks an attribute."""

    def __init__(self, whole, name):
        self._whole, self._name = whole, name

    def __getattr__(self, name):
        if name == self._name:
            raise AttributeError(name)
        return getattr(self._whole, name)


def lost():
    result = beambench.run(BANDIT, task=TASK, metrics=["flops", "memory", "parameters"])
    return {name for name, cost in result.record.costs.items() if cost.median is None}


def test_only_the_flop_counter_imports_from_a_private_module():
    files = [file for folder in ("beambench", "plugins") for file in (ROOT / folder).rglob("*.py")]
    private = re.compile(r"\btorch(\.\w+)*\._[a-zA-Z]|from torch[\w.]* import (.*, )?_")
    users = {file.name for file in files if private.search(file.read_text("utf-8"))}
    assert users == {"flops.py", "worker.py"}  # the worker only asks whether one is loaded


def test_with_every_name_nothing_is_lost():
    assert lost() == set()


def test_everything_imports_and_runs_without_the_private_modules():
    script = """
import sys, torch
sys.modules["torch.utils._python_dispatch"] = sys.modules["torch.utils._pytree"] = None
import beambench
print(beambench.run("mmse", task={"episodes": 2}, metrics=["flops"]).record.costs["flops"].median)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["None"]


def test_without_the_dispatch_mode_only_flops_and_budgets_are_lost(monkeypatch):
    monkeypatch.delattr(_python_dispatch, "TorchDispatchMode")
    assert lost() == {"flops"}
    with pytest.raises(beambench.UnsupportedError, match="cannot be counted"):
        beambench.run(BANDIT | {"budget": [1e6]}, task=TASK, metrics=[])


@pytest.mark.parametrize("name", ["overloadpacket", "is_view", "tags"])
def test_without_an_operators_attribute_only_flops_are_lost(name, monkeypatch):
    count = flops._flops
    monkeypatch.setattr(flops, "_flops", lambda operator, *rest: count(Without(operator, name), *rest))
    assert lost() == {"flops"}


@pytest.mark.parametrize("name", ["kineto_results", "events", "name", "nbytes", "start_ns", "[memory]"])
def test_without_a_part_of_the_profiler_only_memory_is_lost(name, monkeypatch):
    class Profile(torch.autograd.profiler.profile):
        def __exit__(self, *error):
            super().__exit__(*error)
            events = [Without(event, name) for event in self.kineto_results.events() if event.name() != name]
            self.kineto_results = Without(SimpleNamespace(events=lambda: events), name)
            if name == "kineto_results":
                del self.kineto_results

    monkeypatch.setattr(torch.autograd.profiler, "profile", Profile)
    assert lost() == {"memory"}
