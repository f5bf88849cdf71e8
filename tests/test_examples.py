"""The examples in docstrings give the output that they show. They may use `torch` and their own module's names."""

import doctest
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

ROOT = Path(__file__).parents[1]
MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("plugins.").removesuffix(".__init__")
    for folder in ("beambench", "plugins")
    for path in (ROOT / folder).rglob("*.py")
    if ">>> " in path.read_text("utf-8")
)


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_in_docstrings_hold(name):
    names = {"torch": torch, "SimpleNamespace": SimpleNamespace}
    failed, attempted = doctest.testmod(import_module(name), extraglobs=names, verbose=False)
    assert attempted > 0
    assert failed == 0
