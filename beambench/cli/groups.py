"""The plugins as Hydra's config groups. Each option is a plain dict: the plugin's name and its settings' defaults."""

import dataclasses
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from typing import Any
from unittest.mock import patch

from hydra.core.config_store import ConfigNode, ConfigStore
from omegaconf import MISSING, OmegaConf
from pydantic_core import to_jsonable_python

from beambench.algorithms.base import Precomputed
from beambench.common import settings
from beambench.common.errors import BeambenchError
from beambench.jobs.exported import with_exported
from beambench.jobs.job import DEFAULT_DATASET
from beambench.jobs.options import NAME, Options, instantiate
from beambench.plugins.registry import Catalog, Registry
from beambench.tasks import DEFAULT_TASK

GROUPS = ("algo", "dataset", "task")
LAUNCH_KEYS = ("time_limit", "array_size")  # in conf/config.yaml, and no part of a job
TUNED = "tuned"

Config = dict[str, Any]


def catalogs(registry: Registry) -> dict[str, Catalog[Any]]:
    return {"algo": registry.algorithms, "dataset": registry.sources, "task": registry.tasks}


def _defaults(cls: type | None) -> Config:
    """As Hydra shows them: `???` for a required setting, and `tuned` for a tunable one."""
    shown: Config = {}
    for name, value in settings.defaults(cls).items() if cls else ():
        if value is dataclasses.MISSING:
            shown[name] = MISSING
        elif settings.to_text(value) == TUNED:
            shown[name] = TUNED
        elif isinstance(value, str):
            shown[name] = value.replace("${", r"\${")
        else:
            shown[name] = to_jsonable_python(value, fallback=str)
    return shown


defaults: Callable[[type | None], Config] = lru_cache(maxsize=1024)(_defaults)


def stored(registry: Registry) -> AbstractContextManager[object]:
    """The groups are in the ConfigStore for this block alone, since launchers pickle the store for every job."""
    return patch.dict(ConfigStore.instance().repo, _nodes(registry))


@lru_cache(maxsize=4)
def _nodes(registry: Registry) -> dict[str, Any]:
    def node(group: str | None, name: str, values: Config) -> ConfigNode:
        values = {key: value for key, value in values.items() if key != "defaults"}  # Hydra's own word
        return ConfigNode(f"{name}.yaml", OmegaConf.create(values), group, package=None, provider="beambench")

    nodes: dict[str, Any] = {"options.yaml": node(None, "options", defaults(Options))}
    for group, catalog in catalogs(registry).items():
        nodes[group] = {
            f"{name}.yaml": node(group, name, {NAME: name} | defaults(cls)) for name, cls in catalog.items()
        }
    return nodes


def without_defaults(config: Config, registry: Registry) -> Config:
    """What the user has set. The job fills in the rest from the dataclasses."""

    def changed(values: Config, cls: type | None) -> Config:
        usual = defaults(cls)
        return {key: value for key, value in values.items() if key not in usual or repr(value) != repr(usual[key])}

    result = changed(config, Options)
    for group, catalog in catalogs(registry).items():
        if group in config:
            result[group] = changed(config[group], catalog.get(config[group].get(NAME)))
    return result


def is_precomputed(name: object, registry: Registry) -> bool:
    return issubclass(registry.algorithms.get(str(name), object), Precomputed)


def with_defaults(config: Config, registry: Registry) -> Config:
    """Every setting that a job of this config has, those of the task that its algorithm implies too."""
    algo = config.get("algo", {}).get(NAME)
    if is_precomputed(algo, registry):
        with suppress(BeambenchError):  # the job will report it
            config = dict(with_exported(config, instantiate(registry.algorithms, config["algo"], "algo")))
    algorithm = registry.algorithms.get(str(algo))
    implied = {
        "dataset": DEFAULT_DATASET,
        "task": algorithm.tasks[0] if algorithm and algorithm.tasks else DEFAULT_TASK,
    }
    result: Config = {}
    for group, catalog in catalogs(registry).items():
        own = config.get(group, {})
        if name := own.get(NAME, implied.get(group)):
            result[group] = {NAME: name} | defaults(catalog.get(str(name))) | own
    metrics = {name: defaults(cls) for name, cls in registry.metrics.items() if defaults(cls)}
    for name, own in config.get("metric", {}).items():
        metrics[name] = metrics.get(name, {}) | own
    others = {key: value for key, value in config.items() if key not in GROUPS}
    return result | defaults(Options) | others | {"metric": metrics}


def flattened(config: Config) -> Config:
    """By the keys of the command line, such as `algo`, `algo.loading` and `metric.outage.threshold_db`."""
    flat: Config = {}
    for key, value in config.items():
        if key in GROUPS:
            flat |= {key if name == NAME else f"{key}.{name}": item for name, item in value.items()}
        elif key == "metric":
            flat |= {f"metric.{metric}.{name}": item for metric, own in value.items() for name, item in own.items()}
        else:
            flat[key] = value
    return flat


def nested(flat: Config) -> Config:
    """The inverse of `flattened`."""
    config: Config = {}
    for key, value in flat.items():
        root, _, name = key.partition(".")
        if root in GROUPS:
            config.setdefault(root, {})[name or NAME] = value
        elif root == "metric":
            metric, _, name = name.partition(".")
            config.setdefault(root, {}).setdefault(metric, {})[name] = value
        else:
            config[key] = value
    return config
