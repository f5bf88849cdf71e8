"""Makes an algorithm of a plain function, whose parameters say by their names what it wants."""

import dataclasses
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from beambench.algorithms.base import Beamformer, Hardware
from beambench.common.errors import BeambenchError, unknown
from beambench.common.settings import validate
from beambench.tasks import DEFAULT_TASK, Task, beambench_tasks

Function = Callable[..., Any]

known_tasks: dict[str, type[Task]] = beambench_tasks()  # and the latest of each name that any plugin has offered


def _task_class(name: str) -> type[Task]:
    """A hook may name the task of a package that is loaded after its own."""
    if name not in known_tasks:
        for point in entry_points(group="beambench"):
            with suppress(Exception):  # the registry reports a broken plugin
                known_tasks.update(point.load().beambench_tasks())
    if name not in known_tasks:
        raise unknown("task", name, known_tasks)
    return known_tasks[name]


def _is_setting(value: object) -> bool:
    """Whether a record can hold it."""
    if isinstance(value, dict):
        return all(isinstance(key, str | int) and _is_setting(item) for key, item in value.items())
    if isinstance(value, tuple | list):
        return all(map(_is_setting, value))
    return isinstance(value, int | float | complex | str | Path | np.ndarray | Tensor | None)


def algorithm(
    function: Function, *, task: str = DEFAULT_TASK, hardware: Hardware = "digital", name: str | None = None
) -> type[Beamformer]:
    """The dataclass for a function or a torch module. Its parameters with defaults become the settings.

    The first parameter gets one episode's channel (in tracking, one slot's snapshots) as a NumPy array, or the
    whole batch if it is annotated as a `torch.Tensor` or is a module's. Others are filled in by name.
    """
    task_class = _task_class(task)
    offers = task_class.function_adapter.offers(task_class)
    plain = function.func if isinstance(function, partial) else function
    name, bound = name or getattr(plain, "__name__", type(plain).__name__), getattr(function, "keywords", {})
    signature = inspect.signature(function.forward if isinstance(function, nn.Module) else function)
    parameters = [parameter for parameter in signature.parameters.values() if "VAR" not in parameter.kind.name]
    if not parameters:
        raise BeambenchError(f"{name} takes nothing. Give it the channel as its first parameter.")
    first, *rest = parameters
    wants = [parameter.name for parameter in rest if parameter.name in offers and parameter.name not in bound]
    namespace = {
        "function": staticmethod(function),
        "_origin": staticmethod(function),
        "tasks": (task,),
        "wants": wants,
        "batched": isinstance(function, nn.Module) or "Tensor" in str(first.annotation),
        "hardware": validate(Hardware, hardware, "hardware"),
        "__doc__": plain.__doc__ or f"The function {name}.",
        "__module__": plain.__module__,
        "__qualname__": function.__qualname__ if inspect.isfunction(function) else "<object>",  # which holds state
    }
    fields = []
    for parameter in (parameter for parameter in rest if parameter.name not in wants):
        if parameter.default is parameter.empty:
            raise BeambenchError(
                f"{name} wants '{parameter.name}'. After the first, a parameter needs a default, or one of the names "
                f"that {task} fills in: {', '.join(offers)}. beambench.algorithm(f, task=...) picks another task."
            )
        if hasattr(task_class.function_adapter, parameter.name) or parameter.name in namespace:
            raise BeambenchError(f"{name} has a parameter '{parameter.name}', a name that beambench uses. Rename it.")
        if _is_setting(parameter.default):
            default = dataclasses.field(default_factory=partial(getattr, parameter, "default"))
            fields.append((parameter.name, Path if isinstance(parameter.default, Path) else Any, default))
    return dataclasses.make_dataclass(name, fields, bases=(task_class.function_adapter,), namespace=namespace)


def instance(function: Function, task: str) -> Beamformer:
    """The keywords of a `functools.partial` are changed settings, so that two of them make two rows."""
    if not isinstance(function, partial):
        return algorithm(function, task=task)()
    usual = {name: p.default for name, p in inspect.signature(function.func).parameters.items()}
    given = {name: value for name, value in function.keywords.items() if name in usual and _is_setting(value)}
    defaults = {name: usual[name] if _is_setting(usual[name]) else None for name in given}
    cls: Any = algorithm(partial(function, **defaults), task=task)
    cls._origin = function if function.args or len(given) < len(function.keywords) else function.func
    made: Beamformer = cls(**given)
    return made
