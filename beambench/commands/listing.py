"""`beambench list`: every name, with its settings and their defaults."""

import dataclasses
import inspect
import shutil
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from beambench import settings
from beambench.arena import Options
from beambench.commands.overrides import plugin_files
from beambench.registry import Catalog, Registry
from beambench.sweeps import suites

_PREAMBLE = (
    "# Reference\n\nWritten by `beambench list --format markdown`. `null` is unset: see each page for its effect."
)


class _Entry(NamedTuple):
    name: str
    about: list[str]
    settings: list[str]


def main(overrides: list[str], format: str) -> int:
    registry = Registry.of(plugin_files(overrides))
    sections = {
        ("Algorithms", "algo=NAME"): list(_entries(registry.algorithms, "algo.")),
        ("Datasets", "dataset=NAME"): list(_entries(registry.sources, "dataset.")),
        ("Tasks", "task=NAME"): list(_entries(registry.tasks, "task.")),
        ("Metrics", "metrics=[NAME,...]"): list(_entries(registry.metrics, "")),
        ("Suites", "suite=NAME"): [
            _Entry(name, [suites.summary(path)], []) for name, path in suites.built_in().items()
        ],
        ("Other settings", "KEY=VALUE"): [
            _Entry("run", [], [*_settings(Options, ""), "time_limit=null", "array_size=1000"])
        ],
    }
    render = _markdown if format == "markdown" else _text
    parts = [render(title, usage, entries) for (title, usage), entries in sections.items()]
    broken = [f"The plugin {plugin} did not load: {reason}" for plugin, reason in registry.broken.items()]
    print("\n\n".join([_PREAMBLE] * (format == "markdown") + parts + broken))
    return 0


def _entries(catalog: Catalog[Any], prefix: str) -> Iterator[_Entry]:
    earlier: dict[tuple[str, ...], str] = {}
    for name, cls in catalog.items():
        summary = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
        tags = [*getattr(cls, "tasks", ()), _plain(cls, "hardware").replace("_", " "), _plain(cls, "unit")]
        about = f"{summary} [{', '.join(filter(None, tags))}]" if any(tags) else summary
        credit, own = _plain(cls, "credit"), _settings(cls, prefix)
        if credit and (twin := earlier.setdefault((credit, *own), name)) != name:
            credit, own = f"Credit and settings as for {twin}.", []
        yield _Entry(name, list(filter(None, [about, credit])), own)


def _plain(cls: type, attribute: str) -> str:
    """A class's own text, and not one that depends on its settings."""
    value = getattr(cls, attribute, "")
    return value if isinstance(value, str) else ""


def _settings(cls: type, prefix: str) -> list[str]:
    return [
        f"{prefix}{name}={'(required)' if value is dataclasses.MISSING else settings.to_text(value)}"
        for name, value in settings.defaults(cls).items()
    ]


def _text(title: str, usage: str, entries: list[_Entry]) -> str:
    width, lines = max(shutil.get_terminal_size((100, 24)).columns, 60), [f"{title} ({usage})"]
    for name, about, own in entries:
        for index, text in enumerate(filter(None, [*about, "  ".join(own)])):
            first = f"  {'' if index else name:<20} "
            lines.append(textwrap.fill(text, width, initial_indent=first, subsequent_indent=" " * 23))
    return "\n".join(lines)


def _markdown(title: str, usage: str, entries: list[_Entry]) -> str:
    rows = [
        [f"`{name}`", " ".join(about).replace("|", r"\|"), " ".join(f"`{setting}`" for setting in own)]
        for name, about, own in entries
    ]
    table = [["Name", "What it is", "Settings"], ["---"] * 3, *rows]
    return f"## {title}\n\n`{usage}`\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in table)
