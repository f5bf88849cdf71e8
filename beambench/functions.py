"""Makes an algorithm of a plain function, whose parameters say by their names what it wants."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from beambench.beamformers import Beamformer, Hardware, Hybrid
from beambench.errors import BeambenchError, InvalidOutputError
from beambench.settings import validate
from beambench.tasks.tracking.problem import Slot, Tracker
from beambench.tasks.transmit.link import LinkBeamformer, LinkProblem, Transceiver
from beambench.tasks.transmit.precoding import Precoder, Problem

Function = Callable[..., Any]
TaskName = Literal["precoding", "link", "tracking"]


def _is_setting(value: object) -> bool:
    """Whether a record can hold it."""
    if isinstance(value, dict):
        return all(isinstance(key, str | int) and _is_setting(item) for key, item in value.items())
    if isinstance(value, tuple | list):
        return all(map(_is_setting, value))
    return isinstance(value, int | float | complex | str | Path | np.ndarray | Tensor | None)


class _Adapter(Beamformer):
    offers: ClassVar[tuple[str, ...]]  # the parameters that may follow the first
    function: ClassVar[Function]
    _origin: ClassVar[Function]  # the caller's object, by which runs are known to be of one algorithm
    wants: ClassVar[list[str]]
    batched: ClassVar[bool]  # it takes the whole batch in torch, not one episode in NumPy

    def prepare(self, setup: Any) -> None:
        """In training mode a network would drop units, and learn batch statistics from the test channels."""
        if isinstance(self.function, nn.Module):
            vars(self)["function"] = copy.deepcopy(self.function).to(setup.device).eval()

    def _call(self, first: Any, **offered: Any) -> Any:
        return self.function(first, **{name: offered[name] for name in self.wants}, **self._settings())

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in getattr(self, "__dataclass_fields__", ())}

    def _one(self, first: Tensor, **offered: Any) -> Any:
        try:
            return self._call(_numpy(first), **offered)
        except (AttributeError, TypeError) as error:
            if "numpy" in str(error):
                error.add_note("It got one NumPy array. For a batch, annotate its first parameter as torch.Tensor.")
            raise

    def _answer(self, channel: Tensor, noise: Tensor, **sizes: Any) -> Any:
        if self.batched:
            return self._call(channel, noise=noise, **sizes)
        return _stacked([self._one(h, noise=n, **sizes) for h, n in zip(channel, noise.tolist(), strict=True)])

    def _stages(self, answer: Any) -> Any:
        if self.hardware == "digital" and isinstance(answer, tuple):
            raise InvalidOutputError(
                "It returned several matrices. If they are the analog and baseband stages, declare them: "
                'beambench.algorithm(function, hardware="fully_connected").'
            )
        return answer if self.hardware == "digital" else Hybrid(*_pair(answer, "analog, baseband"))


class _Precoding(_Adapter, Precoder):
    offers = ("noise", "rf_chains", "phase_bits")

    def precode(self, problem: Problem) -> Any:
        sizes = {"rf_chains": problem.rf_chains, "phase_bits": problem.phase_bits}
        return self._stages(self._answer(problem.channel, problem.noise, **sizes))


class _Link(_Adapter, LinkBeamformer):
    offers = ("noise", "streams", "rf_chains", "phase_bits")

    def design(self, problem: LinkProblem) -> Transceiver:
        sizes = {name: getattr(problem.setup, name) for name in self.offers[1:]}
        answer = self._answer(problem.channel, problem.noise, **sizes)
        return Transceiver(*map(self._stages, _pair(answer, "precoder, combiner")))


class _Tracking(_Adapter, Tracker):
    offers = ("pilots", "state")

    def update(self, state: Any, slot: Slot) -> tuple[Any, Any]:
        if self.batched:
            return _pair(self._call(slot.snapshots, pilots=slot.pilots, state=state and state[1]), "weights, state")
        heard = zip(slot.snapshots, _numpy(slot.pilots), state[1] if state else [None] * len(slot.pilots), strict=True)
        answers = [_pair(self._one(x, pilots=s, state=own), "weights, state") for x, s, own in heard]
        return _stacked([weights for weights, _ in answers]), [own for _, own in answers]

    def weights(self, state: tuple[Tensor, Any]) -> Tensor:
        return state[0]


_ADAPTERS: dict[str, type[_Adapter]] = {"precoding": _Precoding, "link": _Link, "tracking": _Tracking}


def _numpy(tensor: Tensor) -> Any:
    return tensor.numpy(force=True).astype(np.complex128)


def _pair(answer: Any, parts: str) -> tuple[Any, Any]:
    if not (isinstance(answer, tuple) and len(answer) == 2):
        raise InvalidOutputError(f"It must return a pair: ({parts}).")
    return answer


def _stacked(answers: Iterable[Any]) -> Any:
    """Each episode's matrices, in tuples or not, as tensors with the batch first."""
    first, *_ = answers = list(answers)
    if isinstance(first, tuple):
        return tuple(map(_stacked, zip(*answers, strict=True)))
    if not isinstance(first, np.ndarray | Tensor):
        raise InvalidOutputError(f"It returned a {type(first).__name__}. Return a NumPy array.")
    return torch.from_numpy(np.array(answers, dtype=np.complex128))


def algorithm(
    function: Function, *, task: TaskName = "precoding", hardware: Hardware = "digital", name: str | None = None
) -> type[Beamformer]:
    """The dataclass for a function or a torch module. Its parameters with defaults become the settings.

    The first parameter gets one episode's channel (in tracking, one slot's snapshots) as a NumPy array, or the
    whole batch if it is annotated as a `torch.Tensor` or is a module's. Others are filled in by name.
    """
    base = _ADAPTERS[validate(TaskName, task, "task")]
    plain = function.func if isinstance(function, partial) else function
    name, bound = name or getattr(plain, "__name__", type(plain).__name__), getattr(function, "keywords", {})
    signature = inspect.signature(function.forward if isinstance(function, nn.Module) else function)
    parameters = [parameter for parameter in signature.parameters.values() if "VAR" not in parameter.kind.name]
    if not parameters:
        raise BeambenchError(f"{name} takes nothing. Give it the channel as its first parameter.")
    first, *rest = parameters
    wants = [parameter.name for parameter in rest if parameter.name in base.offers and parameter.name not in bound]
    namespace = {
        "function": staticmethod(function),
        "_origin": staticmethod(function),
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
                f"that {task} fills in: {', '.join(base.offers)}. beambench.algorithm(f, task=...) picks another task."
            )
        if hasattr(base, parameter.name) or parameter.name in namespace:
            raise BeambenchError(f"{name} has a parameter '{parameter.name}', a name that beambench uses. Rename it.")
        if _is_setting(parameter.default):
            default = dataclasses.field(default_factory=partial(getattr, parameter, "default"))
            fields.append((parameter.name, Path if isinstance(parameter.default, Path) else Any, default))
    return dataclasses.make_dataclass(name, fields, bases=(base,), namespace=namespace)


def instance(function: Function, task: Any) -> Beamformer:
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
