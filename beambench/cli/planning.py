"""From a command's arguments to the config of each job. Hydra composes the groups, and plain values are laid over."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from hydra.core.override_parser.types import Override
from omegaconf import OmegaConf
from pydantic import Field, PositiveInt

from beambench.cli import groups, overrides
from beambench.cli.composition import Composer
from beambench.cli.groups import GROUPS, LAUNCH_KEYS, TUNED, Config
from beambench.cli.interpolation import resolved
from beambench.cli.overrides import RESET, as_typed, is_for_hydra, split_arguments
from beambench.common import settings
from beambench.common.errors import BeambenchError, unknown
from beambench.jobs.job import DEFAULT_DATASET
from beambench.jobs.options import Options
from beambench.jobs.sweep.configuration import hydra_errors
from beambench.jobs.sweep.launch import LauncherSettings
from beambench.plugins.registry import Registry

MAX_JOBS = 20_000

_PARAMS = "hydra.sweeper.params"
_SECONDS = Annotated[float, Field(gt=0, le=1e6)]
_DEFAULT = object()  # the parsed value of `~key`


class Plan(NamedTuple):
    """One job's config, and how it is to be run."""

    config: Config
    launcher: LauncherSettings
    time_limit: float | None


def job_configs(arguments: Sequence[str], multirun: bool | None = None) -> list[Config]:
    """For a command that launches nothing. `multirun` is None if it takes no lists of values."""
    for key in split_arguments(arguments):
        if is_for_hydra(key) or key in (*LAUNCH_KEYS, "suite"):
            raise BeambenchError(f"{key} is a setting of `beambench run`. Leave it out.")
    found = sweeps(arguments, Composer(), multirun)
    if any(sweep.is_search for sweep in found):
        raise BeambenchError("That experiment is a search, which only `beambench run` can make.")
    return [plan.config for sweep in found for plan in sweep.plans()]


def sweeps(arguments: Sequence[str], composer: Composer, multirun: bool | None) -> list["Sweep"]:
    """One, or one for each experiment that the arguments list, since each may have its own plugins and sweeper."""
    given, registry = _with_parameters(split_arguments(arguments), composer), Registry.of()
    for_hydra, files, rest = {}, {}, {}
    for key, text in given.items():
        if is_for_hydra(key):
            for_hydra[key] = text
        elif _is_setting(key) or not composer.options(key, registry):
            rest[key] = text
        elif text != RESET:  # a group of config files, such as `experiment`
            files[key] = _values(overrides.parse(key, text, composer.loader, True, bool(multirun)), multirun)
    return [
        Sweep(composer, dict(zip(files, map(as_typed, names), strict=True)) | for_hydra, rest, multirun)
        for names in itertools.product(*files.values())
    ]


class Sweep:
    """Every combination of `values`. A sweeper other than Hydra's basic one picks values for `searched`."""

    def __init__(
        self, composer: Composer, choices: dict[str, str], given: dict[str, str], multirun: bool | None
    ) -> None:
        self.composer, self.choices = composer, choices
        self.outline = composer.outline(choices)
        self.sweeper: Config = self.outline.hydra["sweeper"]
        self.is_search = _is_search(self.sweeper)
        if multirun is not None and (self.is_search or self.outline.hydra["mode"] == "MULTIRUN"):
            multirun = True
        self.multirun = bool(multirun)

        given = _as_arguments(self.sweeper.get("params") or {}) | given
        self.plugins = overrides.plugin_files(given.pop("plugins", "") or self._listed_plugins())
        self.registry = Registry.of(self.plugins)
        self.given = given
        self.options = {group: composer.options(group, self.registry) for group in GROUPS}
        self.values: dict[str, list[Any]] = {}
        self.searched: dict[str, Override] = {}
        for key, text in given.items():
            self._check_key(key)
            if text == RESET:
                self.values[key] = [_DEFAULT]
                continue
            override = self.parse(key, text)
            if self.is_search and override.is_sweep_override():
                self.searched[key] = override
            else:
                with groups.stored(self.registry):  # for glob()
                    self.values[key] = _values(override, multirun)
        if math.prod(map(len, self.values.values())) > MAX_JOBS:
            raise BeambenchError(f"That is more than {MAX_JOBS:,} jobs. Split the sweep.")

    def parse(self, key: str, text: str) -> Override:
        group, _, name = key.partition(".")
        catalog: Mapping[str, type] = groups.catalogs(self.registry).get(group, {})
        named = [catalog[word] for word in re.findall(r"\w+", self.given.get(group, "").lower()) if word in catalog]
        owners = [cls for cls in named or catalog.values() if name in groups.defaults(cls)]
        is_text = key in GROUPS or {settings.is_text(cls, name) for cls in owners} == {True}
        return overrides.parse(key, text, self.composer.loader, is_text, self.multirun)

    def points(self) -> Iterator[Config]:
        for values in itertools.product(*self.values.values()):
            yield dict(zip(self.values, values, strict=True))

    def plans(self) -> list[Plan]:
        return [self.plan(point) for point in self.points()]

    def plan(self, point: Config) -> Plan:
        flat, launcher = self.compose(point)
        flat = resolved(flat, self.registry)
        time_limit, array_size = flat.pop("time_limit", None), flat.pop("array_size")
        if time_limit is not None:
            time_limit = settings.validate(_SECONDS, time_limit, "time_limit")
        if not (isinstance(array_size, int) and array_size > 0):
            array_size = settings.validate(PositiveInt, array_size, "array_size")
        return Plan(groups.nested(flat), LauncherSettings(launcher, array_size), time_limit)

    def compose(self, point: Config) -> tuple[Config, Config]:
        """The job's settings, unresolved and by the keys of the command line, and its launcher's."""
        choices, plain = dict(self.choices), {}
        for key, value in point.items():
            names = [name for name in (value, str(value).lower()) if name in self.options.get(key, ())]
            if names:
                choices[key] = as_typed(names[0])
            elif key in GROUPS and value is _DEFAULT:
                usual = self.composer.compose({}, self.registry, self.composer.outline({}))
                choices[key] = usual.settings.get(key, RESET)
            else:
                plain[key] = value  # an unknown name too: the job explains that best
        composition = self.composer.compose(choices, self.registry, self.outline)
        for key in composition.settings:
            self._check_key(key)
        flat = composition.settings | plain | {"plugins": list(map(str, self.plugins))}
        for key, value in plain.items():
            if value is _DEFAULT or value == TUNED:
                self._reset(flat, key)
        unchosen = point.get("dataset", _DEFAULT) is _DEFAULT and flat.get("dataset") == DEFAULT_DATASET
        if unchosen and groups.is_precomputed(flat.get("algo"), self.registry):  # its file may name another
            del flat["dataset"]
        return flat, composition.hydra["launcher"]

    def _reset(self, flat: Config, key: str) -> None:
        value = flat.pop(key)
        usual = self.composer.outline({}).settings
        usual = usual | groups.flattened(groups.with_defaults(groups.nested(flat), self.registry))
        if value == TUNED and usual.get(key) != TUNED:  # then it is only a word
            flat[key] = value
        elif key not in usual:
            raise unknown("setting", key, usual)
        elif key in LAUNCH_KEYS:
            flat[key] = usual[key]

    def _listed_plugins(self) -> str:
        """Those of the experiment, as the command line would give them."""
        with hydra_errors():
            listed = OmegaConf.create({"plugins": self.outline.settings.get("plugins") or []}).plugins
            return ",".join(map(str, listed)) if OmegaConf.is_list(listed) else str(listed)

    def _check_key(self, key: str) -> None:
        if key.partition(".")[0] == "metric" and key.count(".") < 2:
            raise BeambenchError("Choose metrics with metrics=[NAME,...], and set one with metric.NAME.SETTING=VALUE.")
        if not _is_setting(key):
            of_tasks = [f"task.{name}" for task in self.registry.tasks.values() for name in groups.defaults(task)]
            known = [*GROUPS, *groups.defaults(Options), *LAUNCH_KEYS, "suite", "experiment", *of_tasks]
            raise unknown("setting", key, set(known) - {key})


def _is_setting(key: str) -> bool:
    return key.partition(".")[0] in (*GROUPS, "metric") or key in LAUNCH_KEYS or key in groups.defaults(Options)


def _is_search(sweeper: Config) -> bool:
    kind = sweeper["_target_"].rpartition(".")[2]
    if kind not in ("BasicSweeper", "OptunaSweeper"):
        raise BeambenchError(f"{kind} is not supported. Use hydra/sweeper=optuna, or leave the sweeper out.")
    if sweeper.get("max_batch_size") is not None:
        raise BeambenchError("hydra.sweeper.max_batch_size is not supported. Set array_size instead.")
    return bool(kind == "OptunaSweeper")


def _with_parameters(given: dict[str, str], composer: Composer) -> dict[str, str]:
    """What the command line puts in `hydra.sweeper.params` is the same as any other of its arguments."""
    params: Config = {}
    others = {}
    for key, text in given.items():
        if text == RESET or not f"{key}.".startswith(f"{_PARAMS}."):
            others[key] = text
        elif key != _PARAMS:
            params[key.removeprefix(f"{_PARAMS}.")] = text[1:-1] if text[0] == text[-1] in "'\"" else text
        elif isinstance(value := overrides.parse(key, text, composer.loader, False, False).value(), dict):
            params |= value
        else:
            raise BeambenchError(f"Write {_PARAMS} as a dict, such as {{seed:'0,1'}}.")
    return _as_arguments(params) | others


def _as_arguments(params: Config) -> dict[str, str]:
    texts = {key: value if isinstance(value, str) else as_typed(value) for key, value in params.items()}
    return split_arguments(f"{key}={text}" for key, text in texts.items())


def _values(override: Override, multirun: bool | None) -> list[Any]:
    if not override.is_sweep_override():
        return [override.value()]
    if not override.is_discrete_sweep():
        raise BeambenchError(f"{override.input_line} is an interval to search. Add hydra/sweeper=optuna.")
    values = [overrides.plain(value) for value in itertools.islice(override.sweep_iterator(), MAX_JOBS + 1)]
    if not values:
        raise BeambenchError(f"{override.input_line} matches nothing. `beambench list` shows the names.")
    if not multirun:
        key = override.key_or_group
        advice = "Give this command one at a time" if multirun is None else "Add -m to run each"
        if key not in GROUPS and _is_setting(key):
            advice += f", or write {key}={settings.to_text(values[:64])} for one run with a list"
        raise BeambenchError(f"{override.input_line} lists several values. {advice}.")
    return values
