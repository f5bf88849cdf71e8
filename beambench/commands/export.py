"""`beambench export`: a board's problems, for MATLAB or any other language."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from tabulate import tabulate

from beambench.arena import Arena, choice
from beambench.commands.overrides import job_configs
from beambench.errors import BeambenchError
from beambench.exchange import export
from beambench.report import text


def main(file: str, overrides: list[str]) -> int:
    if re.match(r"[\w.]+=", file):
        raise BeambenchError("Name the file first, as in: beambench export problems.mat dataset=rayleigh")
    [config] = job_configs(overrides)
    if "algo" in config:
        raise BeambenchError("The problems are the same for every algorithm. Leave algo out; task=link picks a task.")
    arena, path = Arena.of(config), Path(file).expanduser()
    arena.check_device()
    with arena.reading():
        return _export(arena, path, config, overrides)


def _export(arena: Arena, path: Path, config: dict[str, Any], overrides: list[str]) -> int:
    scale = text.scale_settings(choice(arena.registry.tasks, arena.task), arena.dataset)
    stated = [f"task.{key}={value}" for key, value in scale.items() if key not in config.get("task", {})]
    command = shlex.join(["beambench", "run", "algo=file", f"algo.path=F{path.suffix}", *overrides, *stated])
    arrays = export(arena, path, command)
    for note in arena.dataset.notes:
        print(f"note: {note}", file=sys.stderr)
    sizes = [(name, " x ".join(map(str, array.shape)) or "scalar") for name, array in arrays.items()]
    print(f"Wrote {path}:\n\n{tabulate(sizes, ['variable', 'size'], disable_numparse=True)}\n")
    print(f"Save your answers beside a copy of `id`, and score them with:\n\n    {command}")
    return 0
