"""Turns `key=value` arguments into job configs, through Hydra's grammar, sweeps and composition."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from beambench import settings
from beambench.errors import BeambenchError, unknown
from beambench.job import NAME, Options
from beambench.registry import Catalog, Registry

_PACKAGE = Path(__file__).parents[1]
# A wheel has conf/ inside the package; a checkout has it alongside.
_CONF = next(path for path in (_PACKAGE / "conf", _PACKAGE.parent / "conf") if path.is_dir())


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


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


@contextmanager
def composer(registry: Registry) -> Iterator[None]:
    """Hydra, with a config group for each kind of plugin."""
    for group, catalog in _groups(registry).items():
        for name in catalog:
            ConfigStore.instance().store(name, {NAME: name}, group=group)
    try:
        with hydra.initialize_config_dir(str(_CONF), version_base="1.3"):
            yield
    except (HydraException, OmegaConfBaseException) as error:
        raise BeambenchError(" ".join(str(error).partition("Config search path")[0].split())) from error


def _groups(registry: Registry) -> dict[str, Catalog[Any]]:
    return {"algo": registry.algorithms, "dataset": registry.sources, "task": registry.tasks}


def job_configs(arguments: Sequence[str], registry: Registry, multirun: bool) -> list[dict[str, Any]]:
    """One config for each combination of the arguments. Call it inside `composer`."""
    pairs = [(key, value) for key, value in map(split_argument, arguments) if key != "plugins"]
    overrides = [_override(key, value, registry, multirun) for key, value in pairs]
    configs = []
    for job in BasicSweeper.split_arguments(overrides, None)[0]:
        config: Any = OmegaConf.to_container(hydra.compose("config", list(job)))
        configs.append({**config, "plugins": plugin_files(arguments)})
    return configs


def _override(key: str, value: str, registry: Registry, multirun: bool) -> Override:
    groups = _groups(registry)
    if key in groups:
        if re.fullmatch(r"[^()'\"]+", value):
            value = ",".join(groups[key].canonical(name.strip()) for name in value.split(","))
        override = _parse(f"{key}={value}")
    else:
        known = [*groups, *settings.defaults(Options)]
        if key not in known and key.partition(".")[0] not in groups:
            of_tasks = [f"task.{name}" for task in registry.tasks.values() for name in settings.defaults(task)]
            raise unknown("setting", key, known + of_tasks)
        # `++`, because the plugin's dataclass checks the key, not Hydra.
        override = _parse(f"++{key}={_path(value, multirun) if re.search('(^out|path)$', key) else value}")
    if override.is_sweep_override():
        if not multirun:
            raise BeambenchError(
                f"{key}={value} lists several values. Add -m to run each"
                + ("." if key in groups else f", or write {key}=[{value}] for one run with a list.")
            )
        if override.is_discrete_sweep() and not list(override.sweep_string_iterator()):
            raise BeambenchError(f"{key}={value} matches nothing. `beambench list` shows the names.")
    return override


def _path(value: str, multirun: bool) -> str:
    """Paths are taken as typed, not as Hydra's grammar."""
    if value[0] in "'\"" and value[-1] == value[0]:
        return value
    several = multirun and not Path(value).expanduser().exists()
    return ",".join(map(quoted, value.split(",") if several else [value]))


def _parse(text: str) -> Override:
    loader = GlobalHydra.instance().config_loader()
    try:
        return OverridesParser.create(loader).parse_overrides([text])[0]
    except OverrideParseException as error:
        raise BeambenchError(
            f"Cannot read {text.lstrip('+')}. Write a list as [a,b], and put other text in quotes: \"key='text'\"."
        ) from error
