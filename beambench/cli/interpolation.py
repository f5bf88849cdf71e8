"""Resolves `${task.users}` and the like, also where the task has yet to work that size out."""

import re
from typing import Any

from omegaconf import MISSING, OmegaConf
from omegaconf.errors import InterpolationToMissingValueError, OmegaConfBaseException

from beambench.cli.groups import GROUPS, LAUNCH_KEYS, TUNED, Config, flattened, nested, with_defaults
from beambench.common.errors import BeambenchError
from beambench.jobs.job import Job
from beambench.jobs.options import NAME
from beambench.plugins.registry import Registry

_CACHE = OmegaConf.create()  # so that ${now:...} is one time for all the jobs of a command


def resolved(flat: Config, registry: Registry) -> Config:
    """Both take and return what the user has set, by the keys of the command line."""
    if "${" not in repr(flat):
        return flat
    result = _resolve(flat, registry, {})
    if result.keys() == flat.keys():
        return result
    waiting = next(key for key in flat if key not in result)
    result = _resolve(flat, registry, _sizes(result))
    # One size may follow from another that was waiting too, so they must come out the same a second time.
    if result.keys() != flat.keys() or result != _resolve(flat, registry, _sizes(result)):
        keys = [key for key in flat if key not in result] or [waiting]
        raise BeambenchError(
            f"{keys[0]}={flat[keys[0]]} needs a setting that has no fixed value yet. Give that one, or this, a value."
        )
    return result


def _sizes(flat: Config) -> Config:
    """The task's and the dataset's settings, as a job works them out."""
    config = nested({key: value for key, value in flat.items() if key not in LAUNCH_KEYS})
    header = (Job.from_config(config) if "algo" in config else Job.without_algorithm(config)).header
    return flattened({"task": header.task.settings, "dataset": header.dataset.settings})


def _resolve(flat: Config, registry: Registry, sizes: Config) -> Config:
    """Leaves out the keys that refer to an unset setting."""
    view = flattened(with_defaults(nested(flat), registry))
    for key, value in view.items():
        value = sizes.get(key) if value is None else _escaped(key, value, view)
        if isinstance(value, str):  # ${algo} is the name, as on the command line
            value = re.sub(rf"\$\{{({'|'.join(GROUPS)})\}}", rf"${{\1.{NAME}}}", value)
        view[key] = MISSING if value in (None, TUNED) else value
    result, key = dict(flat), ""
    try:
        config = OmegaConf.create(nested(view))
        OmegaConf.copy_cache(_CACHE, config)
        for key in [key for key in flat if "${" in repr(flat[key])]:
            try:
                value = OmegaConf.select(config, key, throw_on_missing=True)
                is_container = OmegaConf.is_config(value)
                result[key] = OmegaConf.to_container(value, resolve=True) if is_container else value
            except InterpolationToMissingValueError:
                del result[key]
        OmegaConf.copy_cache(config, _CACHE)
    except OmegaConfBaseException as error:
        raise BeambenchError(f"Cannot resolve {error.full_key or key}: {str(error).splitlines()[0]}.") from error
    return result


def _escaped(key: str, value: Any, view: Config) -> Any:
    """In a path, a backslash is Windows' separator, and a `${word}` that is no setting is part of the name."""
    if not (isinstance(value, str) and (key == "out" or key.endswith("path"))):
        return value

    def escape(match: re.Match[str]) -> str:
        backslashes, word = match.groups()
        is_setting = word in view or "." in word or ":" in word
        return 2 * backslashes + ("${" if is_setting else r"\${")

    return re.sub(r"(\\*)\$\{(?=([^}]*))", escape, value)
