"""Stored sweeps. A suite is a YAML list whose every item is the settings of one sweep, as typed after `run -m`."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import yaml
from pydantic import TypeAdapter

from beambench.configuration import CONF
from beambench.errors import BeambenchError, unknown


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONF / "suite").glob("*.yaml"))}


def summary(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def expand(name: str, arguments: Sequence[str]) -> list[list[str]]:
    return overridden(_read(_find(name)), arguments)


def parse(lines: object) -> list[list[str]]:
    texts = TypeAdapter(list[str]).validate_python(lines)
    return [shlex.split(text.replace("\\", "\\\\")) for text in texts]  # a backslash is Windows' path separator


def overridden(sweeps: list[list[str]], arguments: Sequence[str]) -> list[list[str]]:
    """Each sweep with the user's arguments, which replace its own: `algo=` takes `algo.*` with it."""
    given = {_key(argument) for argument in arguments}
    return [
        [*(own for own in sweep if not {_key(own), _key(own).partition(".")[0]} & given), *arguments]
        for sweep in sweeps
    ]


def _key(argument: str) -> str:
    return argument.lstrip("+").partition("=")[0]


def _find(name: str) -> Path:
    if Path(name).suffix.lower() in (".yaml", ".yml"):
        return Path(name).expanduser()
    if name.lower() not in built_in():
        raise BeambenchError(f"{unknown('suite', name, built_in())} A suite of your own is a path ending in .yaml.")
    return built_in()[name.lower()]


def _read(path: Path) -> list[list[str]]:
    try:
        sweeps = parse(yaml.safe_load(path.read_bytes()))
    except (yaml.YAMLError, ValueError) as error:
        raise BeambenchError(
            f"Cannot read the suite {path}. Save it as UTF-8, with a line for each sweep, such as: "
            "- algo=zf,mmse dataset=rayleigh"
        ) from error
    if not sweeps:
        raise BeambenchError(f"The suite {path} has no sweeps. Add a line such as: - algo=zf,mmse dataset=rayleigh")
    return sweeps
