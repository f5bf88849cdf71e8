"""Requests and Sionna's models, for the tests and benchmarks of TR 38.901."""

import math

import pytest
import torch

import beambench
from beambench.channels import Motion
from beambench.linalg import phasor


def request(episodes, users=1, antennas=8, slots=range(1), seed=1, **sizes):
    """Users move at 30 km/h, and a slot is 1 ms. `episodes` is a count or a range."""
    episodes = range(episodes) if isinstance(episodes, int) else episodes
    step = torch.full((len(episodes), len(slots)), 30 / 3600, dtype=torch.float64)
    motion = Motion(step * torch.tensor(slots), step) if slots.stop > 1 else None
    sizes = beambench.Sizes(users, antennas, slots.stop, **sizes)
    return beambench.Request("validation", sizes, seed, episodes, episodes.stop, 1, slots, motion)


def sionna_model(name, carrier_ghz, antennas):
    """Sionna's UMa, UMi or RMa, with a linear array of isotropic elements and one antenna at each user."""
    tr38901 = pytest.importorskip("sionna.phy.channel.tr38901")
    pytest.importorskip("sionna.phy").config.seed = 1
    element = {"polarization": "single", "polarization_type": "V", "antenna_pattern": "omni"}
    user, station = (tr38901.PanelArray(1, n, carrier_frequency=carrier_ghz * 1e9, **element) for n in (1, antennas))
    indoors = {} if name == "RMa" else {"o2i_model": "low"}
    return getattr(tr38901, name)(carrier_ghz * 1e9, ut_array=user, bs_array=station, direction="downlink", **indoors)


def drop_users(model, source, links, station_height):
    """Give each of Sionna's links a new user, placed and moving as those of `source` are."""
    area, side, heading = torch.rand(3, links, 1, generator=model.torch_rng)
    near, far = source.distance_m
    place = torch.polar((near**2 + (far**2 - near**2) * area).sqrt(), math.radians(source.sector_deg) * (2 * side - 1))
    velocity, zero = 30 / 3.6 * phasor(2 * math.pi * heading), torch.zeros(links, 1)
    model.set_topology(
        ut_loc=torch.stack([place.real, place.imag, zero + source.user_height_m], -1),
        bs_loc=torch.stack([zero, zero, zero + station_height], -1),
        ut_orientations=torch.zeros(links, 1, 3),
        bs_orientations=torch.zeros(links, 1, 3),
        ut_velocities=torch.stack([velocity.real, velocity.imag, zero], -1),
        in_state=zero.bool(),
        los=source.los,
        **({"in_car": zero.bool()} if type(model).__name__ == "RMa" else {}),
    )
