"""Stored sweeps. A suite is a YAML list whose every item is the settings of one sweep, as typed after `run -m`."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml
from pydantic import TypeAdapter

from beambench.common.errors import BeambenchError, unknown
from beambench.jobs.sweep.configuration import CONF

_GROUPS = ("task", "dataset", "algo", "hydra/launcher")
_FLAGS = {"-m": [], "--multirun": [], "--force": ["force=true"]}  # as settings


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONF / "suite").glob("[!.]*.yaml"))}


def expand(name: str, arguments: Sequence[str], within: Sequence[Path] = ()) -> list[list[str]]:
    """The arguments of each of its sweeps. `within` are the suites whose lines have led to this one."""
    path = _find(name)
    if path in within:
        raise BeambenchError(f"The suite {path} includes itself. Take that line out.")
    sweeps = []
    for line in _read(path):
        inner, others = split_off(line)
        sweeps += expand(inner, others, [*within, path]) if inner else [line]
    return overridden(sweeps, arguments)


def split_off(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """The suite that the arguments name, if any, and the other arguments."""
    suite = dict(map(_setting, arguments)).get("suite")
    if not suite:
        return None, list(arguments)
    return suite, [argument for argument in arguments if _key(argument) != "suite"]


def parse(lines: object) -> list[list[str]]:
    return [_arguments(line) for line in TypeAdapter(list[str]).validate_python(lines)]


def _arguments(line: str) -> list[str]:
    """Split as a shell would, but `[0, 10]` stays whole and a backslash is Windows' path separator."""
    arguments: list[str] = []
    for word in shlex.split(line.replace("\\", "\\\\")):
        last = arguments[-1] if arguments else ""
        is_open = sum(map(last.count, "[({")) > sum(map(last.count, "])}"))
        if is_open and (last.endswith(",") or "=" not in word):
            arguments[-1] += f" {word}"
        elif word in _FLAGS:
            arguments += _FLAGS[word]
        elif word.startswith("-"):
            raise BeambenchError(f"{word} is for a whole command. Move it from the suite to the command line.")
        else:
            arguments.append(word)
    return arguments


def overridden(sweeps: list[list[str]], arguments: Sequence[str]) -> list[list[str]]:
    """Each sweep with the user's arguments, which replace its own."""
    given = dict(map(_setting, arguments))
    for group in _GROUPS:
        if given.get(group):
            sweeps = [part for sweep in sweeps for part in _with_names(sweep, group, given[group])]
    others = [argument for argument in arguments if _key(argument) not in _GROUPS or not given[_key(argument)]]
    replaced = set(map(_key, others))
    return [[*(own for own in sweep if _key(own) not in replaced), *others] for sweep in sweeps]


def _with_names(sweep: list[str], group: str, names: str) -> Iterator[list[str]]:
    """A sweep's `algo.*` stay with the algorithms that it names, or with any if it names none. Likewise the others."""
    own = dict(map(_setting, sweep)).get(group, names)
    known = [name for name in _names(names) if name.lower() in _names(own.lower())]
    new = [name for name in _names(names) if name not in known]
    if known:
        yield [*(argument for argument in sweep if _key(argument) != group), f"{group}={','.join(known)}"]
    if new:
        prefix = group.replace("/", ".") + "."
        bare = [argument for argument in sweep if _key(argument) != group and not _key(argument).startswith(prefix)]
        yield [*bare, f"{group}={','.join(new)}"]


def _names(text: str) -> list[str]:
    """A call such as glob(*,exclude=zf) stays whole."""
    return [text] if "(" in text else [name.strip() for name in text.split(",")]


def _setting(argument: str) -> tuple[str, str]:
    key, _, value = argument.lstrip("+~").partition("=")
    return key, value


def _key(argument: str) -> str:
    return _setting(argument)[0]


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
