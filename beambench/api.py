"""The public API: all that a plugin or a script may use, as `beambench.NAME`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from beambench.bars import progress
from beambench.beamformers import Beamformer, Hybrid
from beambench.channels.arrays import Array, Axis, phasor
from beambench.channels.rays import Rays, RaySource, synthesise
from beambench.channels.recording import AxisName, Recording
from beambench.channels.source import Channels, Description, Motion, Request, Sizes, Source, Split, Supply, shuffled
from beambench.digests import file_digest
from beambench.errors import BeambenchError, UnsupportedError, unknown
from beambench.files import data_folder
from beambench.flops import count_flops, stays_in_torch
from beambench.hooks import hookimpl
from beambench.job import Job
from beambench.linalg import abs2, equal_power, rate, regularized_inverse, sinr
from beambench.metrics import Call, Cost, Metric, Points, Ratio, Trace, Workload
from beambench.randomness import Random
from beambench.runner import Result, execute
from beambench.tasks.tracking.clip import Clip, optimal_sinr, output_sinr
from beambench.tasks.tracking.episodes import Episodes
from beambench.tasks.tracking.problem import Slot, Tracker, TrackingSetup
from beambench.tasks.tracking.trial import Track, TrackingTrial
from beambench.tasks.transmit.hardware import quantize
from beambench.tasks.transmit.link import LinkBeamformer, LinkExamples, LinkProblem, LinkSetup, Transceiver
from beambench.tasks.transmit.precoding import Examples, Precoder, Problem, Setup
from beambench.tasks.transmit.trial import Outcome, Trial
from beambench.training import train
from beambench.tuning import tunable

__all__ = [
    "Array",
    "Axis",
    "AxisName",
    "BeambenchError",
    "Beamformer",
    "Call",
    "Channels",
    "Clip",
    "Cost",
    "Description",
    "Episodes",
    "Examples",
    "Hybrid",
    "LinkBeamformer",
    "LinkExamples",
    "LinkProblem",
    "LinkSetup",
    "Metric",
    "Motion",
    "Outcome",
    "Points",
    "Precoder",
    "Problem",
    "Random",
    "Ratio",
    "RaySource",
    "Rays",
    "Recording",
    "Request",
    "Result",
    "Setup",
    "Sizes",
    "Slot",
    "Source",
    "Split",
    "Supply",
    "Trace",
    "Track",
    "Tracker",
    "TrackingSetup",
    "TrackingTrial",
    "Transceiver",
    "Trial",
    "UnsupportedError",
    "Workload",
    "abs2",
    "count_flops",
    "data_folder",
    "equal_power",
    "file_digest",
    "hookimpl",
    "optimal_sinr",
    "output_sinr",
    "phasor",
    "progress",
    "quantize",
    "rate",
    "regularized_inverse",
    "run",
    "shuffled",
    "sinr",
    "stays_in_torch",
    "synthesise",
    "train",
    "tunable",
    "unknown",
]


def run(
    algo: str | Beamformer | Mapping[str, Any],
    dataset: str | Source | Mapping[str, Any],
    *,
    task: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Result:
    """Score an algorithm as `beambench run` does. A record is written only if `out` names a folder.

    `algo` and `dataset` are each a name, an instance, or settings with a "name". `task` holds the task's
    settings, and `options` the others: seed, fit_seed, device, metrics and plugins.
    """
    return execute(Job.from_config({"algo": algo, "dataset": dataset, "task": task, "out": out, **options}))
