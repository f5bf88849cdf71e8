"""`beambench list`: every name, with its settings and their defaults."""

import dataclasses
import inspect
import shutil
import textwrap
from typing import Any

from beambench import settings
from beambench.arena import Options
from beambench.commands.overrides import plugin_files
from beambench.registry import Catalog, Registry
from beambench.sweeps import suites


def main(overrides: list[str]) -> int:
    registry = Registry(plugin_files(overrides))
    sections: list[tuple[str, Catalog[Any], str]] = [
        ("Algorithms (algo=NAME)", registry.algorithms, "algo."),
        ("Datasets (dataset=NAME)", registry.sources, "dataset."),
        ("Tasks (task=NAME)", registry.tasks, "task."),
        ("Metrics (metrics=[NAME,...])", registry.metrics, ""),
    ]
    for title, catalog, prefix in sections:
        print(title)
        earlier: dict[tuple[str, str], str] = {}
        for name, cls in catalog.items():
            _entry(name, _summary(cls))
            details = getattr(cls, "credit", ""), _settings(cls, prefix)
            repeats = earlier.setdefault(details, name) != name and details[0]
            for text in [f"Credit and settings as for {earlier[details]}."] if repeats else details:
                _entry("", text)
        print()
    print("Suites (suite=NAME)")
    for name, path in suites.built_in().items():
        _entry(name, suites.summary(path))
    print("\nOther settings")
    _entry("", f"{_settings(Options, '')}  time_limit=null")
    for plugin, reason in registry.broken.items():
        print(f"\nThe plugin {plugin} did not load: {reason}")
    return 0


def _summary(cls: type) -> str:
    line = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
    tag = getattr(cls, "hardware", "") or getattr(cls, "unit", "")
    return f"{line} [{tag.replace('_', ' ')}]" if tag else line


def _settings(cls: type, prefix: str) -> str:
    return "  ".join(
        f"{prefix}{name}={'(required)' if value is dataclasses.MISSING else settings.to_text(value)}"
        for name, value in settings.defaults(cls).items()
    )


def _entry(name: str, text: str) -> None:
    width = max(shutil.get_terminal_size((100, 24)).columns, 60)
    if text:
        print(textwrap.fill(text, width, initial_indent=f"  {name:<15} ", subsequent_indent=" " * 18))
