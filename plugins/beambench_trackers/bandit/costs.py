"""What a tracker costs, found before any episode is drawn."""

import torch
from torch import Tensor

import beambench
from beambench.channels import Random
from beambench.metrics import count_flops, stays_in_torch

_EPISODES, _SLOTS = 8, 30
_AMPLITUDE = 10**0.5  # of every user, over the noise


def flops_per_slot(tracker: beambench.Tracker, setup: beambench.TrackingSetup) -> int | None:
    """The FLOPs of `update` and `weights` on fixed, still Rayleigh channels. None if they cannot be counted."""
    random = Random(("probe",), range(_EPISODES))
    channel = _AMPLITUDE * random.complex_normal(1, setup.antennas, setup.users)
    symbols = torch.sgn(torch.view_as_complex(random.normal(_SLOTS, setup.users, setup.pilots, 2).sign()))
    heard = channel @ symbols + random.complex_normal(_SLOTS, setup.antennas, setup.pilots)
    snapshots, pilots = (values.to(setup.device, torch.complex64) for values in (heard, symbols[:, :, 0]))

    def run() -> None:
        state = None
        for index in range(_SLOTS):
            slot = beambench.Slot(snapshots[:, index].clone(), pilots[:, index].clone(), index, random)
            state = tracker.update(state, slot)
            tracker.weights(state)

    count = count_flops(run) if stays_in_torch(run) else None
    return None if count is None else round(count / (_EPISODES * _SLOTS))


class Idle(beambench.Tracker):
    """An arm that costs nothing, so that a bandit over it costs only its decisions."""

    def update(self, state: Tensor | None, slot: beambench.Slot) -> Tensor:
        return slot.snapshots[..., 0]
