"""Turns `key=value` arguments into job configs, through Hydra's grammar and sweeps."""

import copy
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString
from hydra.errors import OverrideParseException
from omegaconf import OmegaConf

from beambench import settings
from beambench.arena import NAME, Options
from beambench.configuration import hydra_session, quoted
from beambench.errors import BeambenchError, unknown
from beambench.registry import Catalog, Registry

MAX_JOBS = 20_000


def split_argument(argument: str) -> tuple[str, str]:
    key, equals, value = argument.lstrip("+").partition("=")
    if not (equals and key and value):
        raise BeambenchError(
            f"'{argument}' is not a setting. Write KEY=VALUE with no spaces, as in algo=mmse or task.snr_db=[0,10]."
        )
    return key, value


def plugin_files(arguments: Sequence[str]) -> list[Path]:
    values = [value for key, value in map(split_argument, arguments) if key == "plugins"]
    names = values[-1].removeprefix("[").removesuffix("]").split(",") if values else []
    return [Path(name.strip().strip("'\"")).expanduser() for name in names if name]


def job_configs(arguments: Sequence[str], multirun: bool | None = None) -> list[dict[str, Any]]:
    """One config, as JSON, for each combination of the arguments. Of two values for a key, the later stands.

    `multirun` says whether -m was given, and is None for a command that has no -m.
    """
    files = plugin_files(arguments)
    registry = Registry.of(files)
    given = {key: value for key, value in map(split_argument, arguments) if key != "plugins"}
    with hydra_session():
        usual: Any = OmegaConf.to_container(hydra.compose("config"))
        choices = {key: _values(key, value, registry, multirun) for key, value in given.items()}
    configs = []
    for values in itertools.product(*choices.values()):
        config = copy.deepcopy(usual) | {"plugins": list(map(str, files))}
        for key, value in zip(choices, values, strict=True):
            group, _, name = key.partition(".")
            if group in _groups(registry):
                config.setdefault(group, {})[name or NAME] = value
            else:
                config[key] = value
        configs.append(config)
        if len(configs) > MAX_JOBS:
            raise BeambenchError(f"That is more than {MAX_JOBS:,} jobs. Split the sweep.")
    return configs


def _groups(registry: Registry) -> dict[str, Catalog[Any]]:
    return {"algo": registry.algorithms, "dataset": registry.sources, "task": registry.tasks}


def _values(key: str, text: str, registry: Registry, multirun: bool | None) -> list[Any]:
    groups = _groups(registry)
    known = [*groups, *settings.defaults(Options)]
    if key not in known and key.partition(".")[0] not in groups:
        of_tasks = [f"task.{name}" for task in registry.tasks.values() for name in settings.defaults(task)]
        raise unknown("setting", key, known + of_tasks)
    for name in groups.get(key, ()):  # for glob()
        ConfigStore.instance().store(name, {}, group=key)
    if _takes_text(key, registry):
        text = _with_numbers_quoted(text)
    override = _parse(key, _path(text, bool(multirun)) if _is_literal(key, text) else text)
    if not override.is_sweep_override():
        return [override.value()]
    values = list(itertools.islice(override.sweep_iterator(), MAX_JOBS + 1)) if override.is_discrete_sweep() else []
    if not values:
        raise BeambenchError(f"{key}={text} matches nothing. `beambench list` shows the names.")
    values = list(map(_plain, values))
    if not multirun:
        cure = "Give this command one at a time" if multirun is None else "Add -m to run each"
        if key not in groups:
            cure += f", or write {key}={settings.to_text(values[:64])} for one run with a list"
        raise BeambenchError(f"{key}={text} lists several values. {cure}.")
    return values


def _takes_text(key: str, registry: Registry) -> bool:
    group, _, name = key.partition(".")
    classes = _groups(registry).get(group, {}).values()
    return any(settings.is_text(cls, name) for cls in classes) and not _is_literal(key, "")


def _with_numbers_quoted(text: str) -> str:
    """Hydra would read the labels 1.10 and 1.1 as one number."""
    return (
        re.sub(r"(?<![^,])[-+]?[\d.][\d._eE+-]*(?![^,])", r"'\g<0>'", text)
        if re.fullmatch(r"[\w.,+-]*", text)
        else text
    )


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


def _is_literal(key: str, text: str) -> bool:
    """Paths, and MATLAB's H{2} and s(2).H, are taken as typed, not as Hydra's grammar."""
    is_path = re.search("(^out|path)$", key) and text != "null"
    return bool(is_path or (key.endswith(".variable") and re.match(r"[\w.]+[{(]\d", text)))


def _path(value: str, multirun: bool) -> str:
    if value[0] in "'\"" and value[-1] == value[0]:
        return value
    several = multirun and not Path(value).expanduser().exists()
    return ",".join(map(quoted, value.split(",") if several else [value]))


def _parse(key: str, text: str) -> Override:
    try:
        return OverridesParser.create(GlobalHydra.instance().config_loader()).parse_overrides([f"{key}={text}"])[0]
    except OverrideParseException as error:
        raise BeambenchError(
            f"Cannot read {key}={text}. Write a list as [a,b], and put other text in quotes: \"key='text'\"."
        ) from error
