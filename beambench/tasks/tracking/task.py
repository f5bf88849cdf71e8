"""The tracking task: an array follows one moving user among interferers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NoReturn

from pydantic import Field, PositiveInt
from torch import Tensor

from beambench.algorithms.functions import FunctionAdapter, as_array, pair, stacked
from beambench.common.errors import BeambenchError
from beambench.tasks.base import Context, Decibels, Levels, Speeds, Task
from beambench.tasks.tracking.evaluator import MAX_ANTENNAS, MAX_PILOTS, MAX_SLOTS, MAX_USERS, TrackingEvaluator
from beambench.tasks.tracking.problem import Slot, Tracker
from beambench.tasks.tracking.simulation import WINDOW
from beambench.tasks.tracking.trial import Track


class _Function(FunctionAdapter, Tracker):
    """Its state is the function's last answer: the weights, and the function's own state."""

    @classmethod
    def offers(cls, task: type) -> tuple[str, ...]:
        return "pilots", "state"

    def update(self, state: Any, slot: Slot) -> tuple[Any, Any]:
        if self.batched:
            own = None if state is None else state[1]
            return pair(self.call_function(slot.snapshots, pilots=slot.pilots, state=own), "weights, state")
        states = [None] * len(slot.pilots) if state is None else state[1]
        heard = zip(slot.snapshots, as_array(slot.pilots), states, strict=True)
        answers = [pair(self.call_with_array(x, pilots=s, state=own), "weights, state") for x, s, own in heard]
        return stacked([weights for weights, _ in answers]), [own for _, own in answers]

    def weights(self, state: tuple[Tensor, Any]) -> Tensor:
        return state[0]


@dataclass(frozen=True)
class Tracking(Task):
    """Adaptive reception. Unless set: 8 antennas, 3 users, 100 slots, 3 to 500 km/h, 256 test episodes."""

    headline = "sinr_loss"
    outcome_type = Track
    function_adapter = _Function
    usual_episodes = (256, 10_000)
    dataset_defaults: ClassVar[Mapping[str, Any]] = {  # the comparison paper's clustered model
        "clusters": 1,
        "cluster_rays": 8,
        "spread_deg": 10.0,
        "sector_deg": 60.0,
        "unit_power": True,
    }
    check_settings: ClassVar[Mapping[str, Any]] = {"slots": 16, "warmup": 2, "speed_kmh": 30, "snr_db": 5}
    check_cases: ClassVar[list[Mapping[str, Any]]] = [
        {"antennas": 4, "users": 6, "pilots": 3},
        {"antennas": 12, "users": 1, "pilots": 1},
    ]

    antennas: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None
    users: Annotated[int, Field(ge=1, le=MAX_USERS)] | None = None  # the wanted one and its interferers
    snr_db: Levels = (5.0,)
    inr_db: Decibels = 10.0  # of each interferer
    speed_kmh: Speeds | None = None
    slot_ms: Annotated[float, Field(gt=0, le=1000)] | None = None
    pilots: Annotated[int, Field(ge=1, le=MAX_PILOTS)] = 8
    delay: Annotated[int, Field(ge=0, le=WINDOW)] = 1
    slots: Annotated[int, Field(ge=2, le=MAX_SLOTS)] | None = None
    warmup: Annotated[int, Field(ge=1, lt=WINDOW)] | None = None  # unscored slots: a fifth, and at most 20
    regime_slots: PositiveInt | None = None  # speed and SNR are redrawn from their lists this often
    known_channel: bool = False  # a slot's snapshots give its channels exactly

    def evaluator(self, context: Context) -> TrackingEvaluator:
        return TrackingEvaluator(self, context)

    def export(self, evaluator: Any, matlab: bool) -> NoReturn:
        raise BeambenchError("A file would show a tracker its future slots. Write the tracker in Python.")
