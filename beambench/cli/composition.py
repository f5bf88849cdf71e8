"""Hydra composes the choices of config groups. What it returns is checked for settings that would have no effect."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from hydra.core.config_store import ConfigStore
from hydra.errors import ConfigCompositionException, MissingConfigException
from hydra.types import RunMode
from omegaconf import OmegaConf

from beambench.cli import groups
from beambench.cli.groups import GROUPS, Config
from beambench.cli.overrides import RESET, is_for_hydra
from beambench.common.errors import BeambenchError, unknown
from beambench.jobs.options import NAME
from beambench.jobs.sweep.configuration import CONF, config_loader, hydra_errors
from beambench.plugins.registry import Registry

_SUPPORTED = ("hydra.launcher", "hydra.sweeper", "hydra.mode")
_BOOKKEEPING = ("hydra.overrides", "hydra.runtime", "hydra.job.override_dirname")
_NO_PLUGINS = dict.fromkeys(GROUPS, RESET)


class Composition(NamedTuple):
    settings: Config  # those that are not at a plugin's default, by the keys of the command line
    hydra: Config


class Composer:
    """It composes each distinct set of choices once, since that takes tens of milliseconds."""

    def __init__(self, config_dir: Path | None = None) -> None:
        self.config_dir = config_dir and config_dir.expanduser()
        if self.config_dir:
            _check_config_dir(self.config_dir)
        self.loader = config_loader(self.config_dir)
        self._composed: dict[object, Composition] = {}
        if optuna := ConfigStore.instance().repo["hydra"]["sweeper"].get("optuna.yaml"):
            optuna.node.direction = None  # the headline's own
            optuna.node.max_failure_rate = 1.0  # as in any sweep, the other jobs go on

    def options(self, group: str, registry: Registry) -> list[str]:
        with groups.stored(registry):
            return self.loader.get_group_options(group)

    def outline(self, choices: dict[str, str]) -> Composition:
        """With no algorithm, dataset or task. It tells which plugin files to load, and what to sweep."""
        outline = self._compose(choices | _NO_PLUGINS, Registry.of(), RunMode.MULTIRUN)
        _refuse_changes(outline.hydra, self._compose(_NO_PLUGINS, Registry.of(), RunMode.MULTIRUN).hydra, _SUPPORTED)
        return outline

    def compose(self, choices: dict[str, str], registry: Registry, outline: Composition) -> Composition:
        """`choices` are the options of groups and Hydra's own settings, as typed."""
        composition = self._compose(choices, registry, RunMode.RUN)
        _refuse_changes(composition.hydra, outline.hydra, ("hydra.launcher",))
        return composition

    def _compose(self, choices: dict[str, str], registry: Registry, mode: RunMode) -> Composition:
        overrides = tuple(_override(key, text) for key, text in choices.items())
        if (overrides, registry, mode) not in self._composed:
            with groups.stored(registry), hydra_errors():
                config = self._load(list(overrides), mode)
            hydra = config.pop("hydra")
            _check_shape(config, hydra["runtime"]["choices"], registry)
            settings = groups.flattened(groups.without_defaults(config, registry))
            self._composed[overrides, registry, mode] = Composition(settings, hydra)
        return self._composed[overrides, registry, mode]

    def _load(self, overrides: list[str], mode: RunMode) -> Any:
        try:
            return OmegaConf.to_container(self.loader.load_configuration("config", overrides, mode), enum_to_str=True)
        except (yaml.YAMLError, UnicodeError) as error:
            raise BeambenchError(f"Cannot read a config file as UTF-8 YAML: {' '.join(str(error).split())}") from error
        except MissingConfigException as error:
            group, _, name = str(error.missing_cfg_file).rpartition("/")
            if (group, name) == ("hydra/sweeper", "optuna"):
                raise BeambenchError(
                    "Optuna is not installed. Run: pip install 'hydra-optuna-sweeper==1.3.*'"
                ) from error
            if error.options:
                raise unknown(group, name, error.options) from error
            raise
        except ConfigCompositionException as error:
            if key := re.match(r"Could not override '(hydra[./](launcher|sweeper)[^']*)'", str(error)):
                examples = "joblib or hydra/launcher=slurm" if key[2] == "launcher" else "optuna"
                raise BeambenchError(
                    f"The {key[2]} has no setting {key[1]}. Check its spelling, "
                    f"or choose a {key[2]} that has it, as with hydra/{key[2]}={examples}."
                ) from error
            raise


def _override(key: str, text: str) -> str:
    """With the prefix that Hydra wants, whichever the user typed."""
    if is_for_hydra(key) and not key.replace("/", ".").startswith(_SUPPORTED):
        raise _unsupported(key)
    if text == RESET and is_for_hydra(key) and not key.startswith("hydra.sweeper.params"):
        raise BeambenchError(f"~{key} is not supported. Give it a value: the default launcher and sweeper are `basic`.")
    if text == RESET:
        return f"~{key}"
    if is_for_hydra(key):
        is_in_dict = key.startswith("hydra.launcher.") and key.count(".") > 2  # as in additional_parameters.nice
        return f"++{key}={text}" if is_in_dict else f"{key}={text}"
    return f"{key}={text}" if key in GROUPS else f"+{key}={text}"


def _check_config_dir(folder: Path) -> None:
    if not folder.is_dir():
        raise BeambenchError(f"--config-dir {folder} is not a folder. Name the one that holds experiment/.")
    for own in CONF.glob("*/**/*.yaml"):
        theirs = folder / own.relative_to(CONF)
        if theirs.exists() and own.parent.name != "suite" and theirs.read_bytes() != own.read_bytes():
            raise BeambenchError(f"beambench's own {own.name} would hide {theirs}. Give yours another name.")


def _check_shape(config: Config, choices: dict[str, str | None], registry: Registry) -> None:
    """Refuse the mistakes that are easy to make in a config file."""
    if nested := sorted(config.keys() & choices.keys() - set(GROUPS)):
        raise BeambenchError(f"Begin {nested[0]}/{choices[nested[0]]}.yaml with the line: # @package _global_")
    for group, catalog in groups.catalogs(registry).items():
        node, chosen = config.get(group, {}), choices.get(group)
        if not isinstance(node, dict) or (chosen in catalog and node.get(NAME) != chosen):
            raise BeambenchError(
                f"A config file chooses its {group} under `defaults`, as in: - override /{group}: NAME"
            )
    metrics = config.get("metric", {})
    if not (isinstance(metrics, dict) and all(isinstance(own, dict) for own in metrics.values())):
        raise BeambenchError("`metric` holds each metric's settings under its name. To choose some, use `metrics`.")


def _refuse_changes(hydra: Config, usual: Config, allowed: tuple[str, ...]) -> None:
    if key := next(_differences("hydra", hydra, usual, allowed + _BOOKKEEPING), None):
        raise _unsupported(key)


def _differences(key: str, value: Any, usual: Any, skipped: tuple[str, ...]) -> Iterator[str]:
    if key in skipped or value == usual:
        return
    if isinstance(value, dict) and isinstance(usual, dict):
        for name in usual | value:
            yield from _differences(f"{key}.{name}", value.get(name), usual.get(name), skipped)
    else:
        yield key


def _unsupported(key: str) -> BeambenchError:
    return BeambenchError(
        f"{key} is not supported. Of Hydra's own settings, the command line or an experiment may set the launcher, "
        "the sweeper and hydra.mode. Jobs run in the working folder, and out=DIR says where their records go."
    )
