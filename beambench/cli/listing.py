"""`beambench list`: every name, with its settings and their defaults."""

import dataclasses
import inspect
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from beambench.cli import api_reference
from beambench.cli.overrides import plugin_files, split_arguments
from beambench.common import settings
from beambench.common.errors import BeambenchError
from beambench.jobs.options import Options
from beambench.jobs.sweep import suites
from beambench.jobs.sweep.configuration import CONF
from beambench.plugins.registry import Catalog, Registry

_PREAMBLE = (
    "# Reference\n\nWritten by `beambench list --format markdown`. `null` is unset: see each page for its effect."
)


class _Entry(NamedTuple):
    name: str
    about: list[str]
    settings: list[str]


def main(overrides: list[str], format: str) -> int:
    given = split_arguments(overrides)
    if given.keys() - {"plugins"}:
        raise BeambenchError(
            "`beambench list` takes only plugins=[FILE,...]. For one job's settings, use run --cfg job."
        )
    registry = Registry.of(plugin_files(given.get("plugins", "")))
    options = [setting for setting in _settings(Options, "") if not setting.startswith("metric=")]
    sections = {
        ("Algorithms", "algo=NAME"): list(_entries(registry.algorithms, "algo.")),
        ("Datasets", "dataset=NAME"): list(_entries(registry.sources, "dataset.")),
        ("Tasks", "task=NAME"): list(_entries(registry.tasks, "task.")),
        ("Metrics", "metrics=[NAME,...]"): list(_entries(registry.metrics, "metric.{name}.")),
        ("Suites", "suite=NAME"): list(map(_file_entry, suites.built_in().values())),
        ("Experiments", "+experiment=NAME"): list(map(_file_entry, sorted(CONF.glob("experiment/[!.]*.yaml")))),
        ("Other settings", "KEY=VALUE"): [_Entry("run", [], [*options, "time_limit=null", "array_size=1000"])],
    }
    render = _markdown if format == "markdown" else _text
    parts = [render(title, usage, entries) for (title, usage), entries in sections.items()]
    broken = [f"The plugin {plugin} did not load: {reason}" for plugin, reason in registry.broken.items()]
    if format == "markdown":
        parts = [_PREAMBLE, *parts, api_reference.markdown()]
    print("\n\n".join(parts + broken))
    return 0


def _entries(catalog: Catalog[Any], prefix: str) -> Iterator[_Entry]:
    earlier: dict[tuple[str, ...], str] = {}
    for name, cls in catalog.items():
        summary = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
        tags = [*getattr(cls, "tasks", ()), _plain(cls, "hardware").replace("_", " "), _plain(cls, "unit")]
        about = f"{summary} [{', '.join(filter(None, tags))}]" if any(tags) else summary
        credit, own = _plain(cls, "credit"), _settings(cls, prefix.format(name=name))
        if credit and (twin := earlier.setdefault((credit, *own), name)) != name:
            credit, own = f"Credit and settings as for {twin}.", []
        yield _Entry(name, list(filter(None, [about, credit])), own)


def _file_entry(path: Path) -> _Entry:
    """Its first comment says what it is."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return _Entry(path.stem, [next(line for line in lines if "@package" not in line).lstrip("# ")], [])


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
