"""The built-in tasks, and what a new one is built from."""

import pluggy

from beambench.common.errors import InvalidOutputError
from beambench.tasks.base import Context, Evaluator, Task
from beambench.tasks.downlink.exchange import problem_id
from beambench.tasks.downlink.link import Link
from beambench.tasks.downlink.precoding import Precoding
from beambench.tasks.snapshot import SnapshotProblem, SnapshotSetup, SnapshotTask, Solver, checked
from beambench.tasks.splits import size
from beambench.tasks.tracking.clip import Clip
from beambench.tasks.tracking.task import Tracking
from beambench.tasks.tracking.trial import Track, TrackingTrial

__all__ = [
    "Clip",
    "Context",
    "Evaluator",
    "InvalidOutputError",
    "SnapshotProblem",
    "SnapshotSetup",
    "SnapshotTask",
    "Solver",
    "Task",
    "Track",
    "TrackingTrial",
    "checked",
    "problem_id",
    "size",
]

DEFAULT_TASK = "precoding"  # of a plain function, and of a command that has no algorithm


@pluggy.HookimplMarker("beambench")
def beambench_tasks() -> dict[str, type[Task]]:
    return {"precoding": Precoding, "link": Link, "tracking": Tracking}
