"""`beambench --shell-completion`: Hydra's scripts for bash, zsh and fish, and the words that they ask for."""

import itertools
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from beambench.common.errors import BeambenchError, unknown


def main(request: str, commands: dict[str, list[str]]) -> int:
    """`commands` has the options of each."""
    from hydra.core.plugins import Plugins
    from hydra.plugins.completion_plugin import CompletionPlugin

    action, _, shell = request.partition("=")
    if action == "query":
        *words, last = os.environ.get("COMP_LINE", "").split(" ")
        words = [word.strip("'\"") for word in words[1:] if word]
        with suppress(Exception):  # the line is not finished, and need not be valid
            print("\n".join(sorted(word for word in _candidates(words, last, commands) if word.startswith(last))))
        return 0
    plugins: list[Any] = Plugins.instance().discover(CompletionPlugin)
    shells = {plugin.provides(): plugin for plugin in plugins}
    if action not in ("install", "uninstall"):
        raise BeambenchError('Turn completion on with: eval "$(beambench -sc install=bash)"')
    if shell not in shells:
        raise unknown("shell", shell, shells)
    getattr(shells[shell](None), action)()
    return 0


def _candidates(words: list[str], last: str, commands: dict[str, list[str]]) -> list[str]:
    if not words:
        return list(commands)
    if last.startswith("-"):
        return commands[words[0]]
    if words[0] not in ("run", "check", "export", "fetch") or words[-1] in ("--config-dir", "-cd"):
        return []  # the shell then offers files

    from beambench.cli import groups, planning
    from beambench.cli.composition import Composer
    from beambench.cli.overrides import is_for_hydra

    folders = [Path(word) for flag, word in itertools.pairwise(words) if flag in ("--config-dir", "-cd")]
    composer = Composer(folders[-1] if folders else None)
    arguments = [word for word in words if "=" in word and not word.startswith(("-", "suite="))]
    sweep = planning.sweeps(arguments, composer, multirun=True)[0]
    name = last.lstrip("+~")
    prefix = last.removesuffix(name)
    if "=" in name:
        group, _, listed = name.partition("=")
        earlier = listed[: listed.rfind(",") + 1]
        return [f"{prefix}{group}={earlier}{option}" for option in composer.options(group, sweep.registry)]
    flat, launcher = sweep.compose(next(sweep.points()))
    keys = [*groups.flattened(groups.with_defaults(groups.nested(flat), sweep.registry))]
    keys += ["algo", "suite", "experiment", "hydra/launcher", "hydra/sweeper"]
    keys += [f"hydra.launcher.{key}" for key in launcher] + [f"hydra.sweeper.{key}" for key in sweep.sweeper]
    return [f"{prefix}{key}=" for key in set(keys) if not (is_for_hydra(key) and key.endswith("_target_"))]
