"""The names of the manual, as `beambench.NAME`. What else a plugin may use is in the public subpackages."""

from beambench.algorithms import Beamformer, Hybrid, train, tunable
from beambench.channels import Channels, Description, Rays, RaySource, Recording, Request, Sizes, Source, synthesise
from beambench.common.errors import BeambenchError, UnsupportedError
from beambench.linalg import equal_power, rate, regularized_inverse, sinr
from beambench.metrics import Cost, Metric, Points, Ratio, Trace, Workload
from beambench.plugins.functions import algorithm
from beambench.plugins.hooks import hookimpl
from beambench.results.record import Record
from beambench.scripting import Result, check, draw, load, plot, rows, run
from beambench.tasks.downlink.base import Outcome
from beambench.tasks.downlink.hardware import quantize
from beambench.tasks.downlink.link import LinkBeamformer, LinkProblem, LinkSetup, Transceiver
from beambench.tasks.downlink.precoding import Precoder, Problem, Setup
from beambench.tasks.examples import Examples, Trial
from beambench.tasks.tracking.clip import output_sinr
from beambench.tasks.tracking.episodes import Episodes
from beambench.tasks.tracking.problem import Slot, Tracker, TrackingSetup

__all__ = [
    "BeambenchError",
    "Beamformer",
    "Channels",
    "Cost",
    "Description",
    "Episodes",
    "Examples",
    "Hybrid",
    "LinkBeamformer",
    "LinkProblem",
    "LinkSetup",
    "Metric",
    "Outcome",
    "Points",
    "Precoder",
    "Problem",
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
    "Trace",
    "Tracker",
    "TrackingSetup",
    "Transceiver",
    "Trial",
    "UnsupportedError",
    "Workload",
    "algorithm",
    "check",
    "draw",
    "equal_power",
    "hookimpl",
    "load",
    "output_sinr",
    "plot",
    "quantize",
    "rate",
    "regularized_inverse",
    "rows",
    "run",
    "sinr",
    "synthesise",
    "train",
    "tunable",
]
