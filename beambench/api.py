"""The public API: all that a plugin or a script may use, as `beambench.NAME`."""

from beambench.bars import progress
from beambench.batched import interleaved, matmul, solve_positive
from beambench.beamformers import Beamformer, Hardware, Hybrid, held
from beambench.channels.arrays import Array, Axis, phasor
from beambench.channels.rays import Rays, RaySource, synthesise
from beambench.channels.recording import Recording
from beambench.channels.slabs import AxisName
from beambench.channels.source import Channels, Description, Motion, Request, Sizes, Source, Split, Supply, shuffled
from beambench.digests import file_digest
from beambench.errors import BeambenchError, UnsupportedError, unknown
from beambench.exchange import problem_id
from beambench.files import data_folder
from beambench.flops import count_flops, stays_in_torch
from beambench.formats import read_arrays
from beambench.formats.stored import Stored, reading
from beambench.functions import algorithm
from beambench.hooks import hookimpl
from beambench.limits import require as require_memory
from beambench.linalg import abs2, equal_power, rate, regularized_inverse, sinr
from beambench.metrics import Call, Cost, Metric, Points, Ratio, Trace, Workload
from beambench.randomness import Random
from beambench.records import Record
from beambench.runner import Result
from beambench.scripting import check, draw, load, plot, rows, run
from beambench.settings import INCIDENTAL
from beambench.stopping import steps_between_checks
from beambench.tasks.tracking.clip import Clip, output_sinr
from beambench.tasks.tracking.episodes import Episodes
from beambench.tasks.tracking.problem import Slot, Tracker, TrackingSetup
from beambench.tasks.tracking.trial import Track, TrackingTrial
from beambench.tasks.transmit.hardware import quantize
from beambench.tasks.transmit.link import LinkBeamformer, LinkExamples, LinkProblem, LinkSetup, Transceiver
from beambench.tasks.transmit.precoding import Examples, Precoder, Problem, Setup
from beambench.tasks.transmit.trial import Outcome, Trial
from beambench.training import train
from beambench.tuning import tunable, tune

__all__ = [
    "INCIDENTAL",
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
    "Hardware",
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
    "Record",
    "Recording",
    "Request",
    "Result",
    "Setup",
    "Sizes",
    "Slot",
    "Source",
    "Split",
    "Stored",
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
    "algorithm",
    "check",
    "count_flops",
    "data_folder",
    "draw",
    "equal_power",
    "file_digest",
    "held",
    "hookimpl",
    "interleaved",
    "load",
    "matmul",
    "output_sinr",
    "phasor",
    "plot",
    "problem_id",
    "progress",
    "quantize",
    "rate",
    "read_arrays",
    "reading",
    "regularized_inverse",
    "require_memory",
    "rows",
    "run",
    "shuffled",
    "sinr",
    "solve_positive",
    "stays_in_torch",
    "steps_between_checks",
    "synthesise",
    "train",
    "tunable",
    "tune",
    "unknown",
]
