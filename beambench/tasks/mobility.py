"""Speeds and slot lengths, for the tasks in which users move."""

import math
from typing import NamedTuple

from scipy.constants import speed_of_light

from beambench.channels.source import Description
from beambench.common.errors import UnsupportedError
from beambench.tasks.base import Condition


class Timing(NamedTuple):
    """Both are None if the users stand still, or move as they were recorded."""

    speed_kmh: tuple[float, ...] | None
    slot_ms: float | None


def resolve(
    data: Description, speeds: tuple[float, ...] | None, slot_ms: float | None, usual: tuple[float, ...]
) -> Timing:
    """With the defaults filled in."""
    if data.motion is None:
        raise UnsupportedError("The dataset has no time axis, so its users cannot move. Choose another dataset.")
    if data.motion == "recorded" or data.carrier_hz is None:
        if speeds or slot_ms:
            raise UnsupportedError("A recording moves as it was recorded. Leave task.speed_kmh and task.slot_ms unset.")
        return Timing(None, None)
    # Slots halve as the carrier doubles, or at mmWave every method would fail at every speed.
    halvings = round(math.log2(data.carrier_hz / 3.5e9)) if data.carrier_hz > 7.2e9 else 0
    return Timing(speeds or usual, slot_ms or 0.125 / 2**halvings)


def metres_per_slot(speed_kmh: float, slot_ms: float) -> float:
    return speed_kmh / 3.6 * slot_ms / 1000


def conditions(levels: tuple[float, ...], timing: Timing, data: Description) -> list[Condition]:
    """Each SNR at each speed. The greatest Doppler shift times the slot is what makes a speed hard."""
    speeds, slot_ms = timing
    if speeds is None or slot_ms is None or data.carrier_hz is None:
        return [{"snr_db": level} for level in levels]
    doppler = {speed: metres_per_slot(speed, slot_ms) * data.carrier_hz / speed_of_light for speed in speeds}
    return [
        {"snr_db": level, "speed_kmh": speed, "doppler_x_slot": float(f"{doppler[speed]:.2g}")}
        for level in levels
        for speed in speeds
    ]
