"""What an algorithm costs, measured on test episodes under the middle condition."""

import itertools
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

import beambench
from beambench.algorithms import leaves
from beambench.metrics import Call, count_flops, stays_in_torch

_BUDGET_SECONDS = 0.15  # for the repeats of one timing
_PATIENCE_SECONDS = 3.0  # past this, a slow algorithm need not finish the least number of repeats
_FLOP_EPISODES = 32


def _timings(calls: Iterable[Call], device: torch.device, least: int) -> list[float]:
    """Seconds a decision, for each call after a first that warms up."""
    synchronize = torch.get_device_module(device).synchronize
    seconds: list[float] = []
    spent = 0.0
    for call in calls:
        synchronize()
        start = time.perf_counter()
        call.run()
        synchronize()
        elapsed = time.perf_counter() - start
        spent += elapsed
        seconds.append(elapsed / call.decisions)
        allowed = _BUDGET_SECONDS if len(seconds) > least else _PATIENCE_SECONDS
        if len(seconds) > 1 and spent > allowed:
            break
    return seconds[1:]


@dataclass
class Latency(beambench.Cost):
    """Time for one decision at batch 1: the median over episodes."""

    unit, summary = "ms", True

    def measure(self, workload: beambench.Workload) -> list[float]:
        episodes = itertools.islice(itertools.cycle(range(workload.episodes)), 100)
        calls = (workload.call(range(episode, episode + 1)) for episode in episodes)
        return [1000 * seconds for seconds in _timings(calls, workload.device, least=15)]


@dataclass
class Throughput(beambench.Cost):
    """Decisions a second in a batch: the median over repeats."""

    unit, better = "1/s", "higher"

    def measure(self, workload: beambench.Workload) -> list[float]:
        calls = (workload.call(range(workload.episodes)) for _ in range(30))
        return [1 / seconds for seconds in _timings(calls, workload.device, least=6)]


@dataclass
class FLOPs(beambench.Cost):
    """Real floating-point operations a decision, counted as torch runs them."""

    summary = portable = True

    def measure(self, workload: beambench.Workload) -> list[float]:
        if not stays_in_torch(workload.call(range(1)).run):
            return []
        call = workload.call(range(min(workload.episodes, _FLOP_EPISODES)))
        count = count_flops(call.run)
        return [] if count is None else [count / call.decisions]


class _UsedParameters(TorchFunctionMode):
    def __init__(self) -> None:
        self.found: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.found += [value for value in leaves((args, kwargs)) if isinstance(value, nn.Parameter)]
        return func(*args, **(kwargs or {}))


def _kept(workload: beambench.Workload) -> list[Tensor]:
    """The tensors that an algorithm holds, and any parameters that it uses from elsewhere, as a function does."""
    call, used = workload.call(range(1)), _UsedParameters()
    with used:
        call.run()
    return [value for value in leaves((workload.algorithm, used.found)) if isinstance(value, Tensor)]


def _allocations(call: Call) -> list[int]:
    """The bytes that it takes and frees, in order. Empty if this torch does not show them, as it never promised to."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler announces itself
    with torch.autograd.profiler.profile(profile_memory=True) as profiler:
        torch.empty(1, dtype=torch.uint8)  # tells a call that allocates nothing from a profiler that shows nothing
        call.run()
    try:
        events = [event for event in profiler.kineto_results.events() if event.name() == "[memory]"]
        return [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    except AttributeError:
        return []


@dataclass
class Memory(beambench.Cost):
    """The tensors that it keeps, and its peak allocation in one call at batch 1."""

    unit = "kB"

    def measure(self, workload: beambench.Workload) -> list[float]:
        if not stays_in_torch(workload.call(range(1)).run):
            return []
        changes = _allocations(workload.call(range(1)))
        if not changes:
            return []
        kept = sum(tensor.nbytes for tensor in _kept(workload))
        return [max(itertools.accumulate(changes, initial=kept)) / 1000]


@dataclass
class Parameters(beambench.Cost):
    """Trainable real numbers: those in its torch parameters."""

    portable = True

    def measure(self, workload: beambench.Workload) -> list[float]:
        trainable = [tensor for tensor in _kept(workload) if isinstance(tensor, nn.Parameter)]
        unseen = workload.algorithm.defines("fit") or not stays_in_torch(workload.call(range(1)).run)
        if unseen and not trainable:
            return []  # it may have learned something that cannot be seen from here
        return [sum(tensor.numel() * (2 if tensor.is_complex() else 1) for tensor in trainable)]


@dataclass
class FitTime(beambench.Cost):
    """Time to train or tune, labelling included."""

    unit = "s"

    def measure(self, workload: beambench.Workload) -> list[float]:
        return [] if workload.fit_seconds is None else [workload.fit_seconds]
