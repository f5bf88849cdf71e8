import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench_channels import o1
from beambench_channels.room import Room
from beambench_channels.scenario import Scenario
from beambench_channels.tracer import Plane, material, trace
from support import draw, outside, quick_run

LIGHT = 299_792_458
coordinate = st.floats(0.5, 9.5)
point = st.tuples(coordinate, coordinate, coordinate)


def at(*position):
    return torch.tensor(position, dtype=torch.float64)


def test_metal_ground_gives_the_two_ray_model():
    rays = trace([Plane(2, 0, 1, 1e16)], (0, 0, 6), at(30, 40, 2), 3e9, reflections=4)
    lengths, wavelength = np.hypot(50, [4, 8]), LIGHT / 3e9
    expected = wavelength / (4 * np.pi * lengths) * np.exp(-2j * np.pi * lengths / wavelength)
    np.testing.assert_allclose(rays.gain, expected, rtol=1e-5)
    np.testing.assert_allclose(rays.departure_zenith, np.pi / 2 + np.arctan([4 / 50, 8 / 50]))
    np.testing.assert_allclose(rays.departure_azimuth, np.arctan2(40, 30))


def test_reflection_has_its_textbook_values():
    wall, ground = Plane(0, 0, 4), Plane(2, 0, 4)
    assert wall.reflection(at(1, 0), 1e9).tolist() == pytest.approx([-1 / 3, -1])  # normal, grazing
    assert ground.reflection(at(0, 5**-0.5), 1e9).tolist() == pytest.approx([-1, 0])  # grazing, Brewster


@given(point, point)
def test_a_room_is_reciprocal_and_has_every_image(a, b):
    room = [Plane(axis, position, 3 + axis + position, 0.1) for axis in range(3) for position in (0, 10)]
    b = (b[0] + 0.01, *b[1:]) if np.allclose(a, b) else b
    there, back = trace(room, a, at(*b), 2.4e9, 3), trace(room, b, at(*a), 2.4e9, 3)
    assert len(there.gain) == 1 + 6 + 18 + 38
    assert complex(there.gain.sum()) == pytest.approx(complex(back.gain.sum()), rel=1e-6, abs=1e-12)


def test_a_street_matches_sionnas_ray_tracer():
    """The direct ray, and one off each wall and the ground. Sionna's materials are slabs, and fully polarised."""
    folder = outside("data/deepmimo_scenarios/canyon_60")
    theirs = beambench.Rays(*(part[:4] for part in Scenario(folder, None, None, 1, None).rays(torch.tensor(2000))))
    street = [Plane(1, 9.571564, 5.24, 1.136), Plane(1, -8.613335, 1.99, 0.378), Plane(2, -0.030794, 5.24, 1.136)]
    ours = trace(street, (-10, 7.5, 6), at(18.2, -2.2, 2), 60000002048, reflections=1)
    order = ours.gain.abs().argsort(descending=True)
    np.testing.assert_allclose(torch.stack(ours[2:])[:, order], torch.stack(theirs[2:]), atol=1e-4)
    np.testing.assert_allclose(ours.delay[order], theirs.delay, rtol=1e-4)
    np.testing.assert_allclose(ours.gain[order], theirs.gain, rtol=0.03)


def traced_users(monkeypatch, source, split, episodes):
    seen = []
    monkeypatch.setattr(o1, "trace", lambda *args, **rest: seen.append(args[2]) or trace(*args, **rest))
    draw(source, split, episodes)
    return torch.cat(seen).flatten(0, 1)


def test_the_replica_traces_only_the_users_asked_for(monkeypatch):
    assert len(traced_users(monkeypatch, o1.O1Replica(), "test", 25)) == 100


def test_the_replica_splits_as_the_paper_does(monkeypatch):
    users = [traced_users(monkeypatch, o1.O1Replica(), split, 1000) for split in ("train", "validation", "test")]
    rows = [((part[:, 1] - 297.171) / 0.2).round() + 1 for part in users]
    assert [(int(row.min()), int(row.max())) for row in rows] == [(1, 560), (1, 560), (561, 610)]
    assert len(torch.cat(users).unique(dim=0)) == sum(len(part.unique(dim=0)) for part in users)


@given(point, st.floats(0, 2 * np.pi))
def test_the_doppler_formula_agrees_with_tracing_the_moved_user(position, heading):
    planes, wavelength, array = Room(carrier_ghz=60).planes, LIGHT / 60e9, beambench.Array(4)
    start = at(position[0] / 2 + 4, position[1], position[2] / 4)
    travel = at(0, 0.3, 1.2)  # wavelengths
    route = start + wavelength * travel[:, None] * at(np.cos(heading), np.sin(heading), 0)
    rays = trace(planes, (0.1, 5.5, 2), route[:, None], 60e9, 2)
    first = beambench.Rays(*(part[:1] for part in rays))
    moved = beambench.synthesise(first, array, travel=travel[None], heading=at(heading)[None]).flatten()
    retraced = beambench.synthesise(rays, array).flatten()
    np.testing.assert_allclose(moved, retraced, atol=0.02 * float(first.gain.norm()))


def test_materials_have_sionnas_values_at_60_ghz():
    assert material("concrete", 60) == pytest.approx((5.24, 1.136), rel=1e-3)
    assert material("wood", 60) == pytest.approx((1.99, 0.378), rel=2e-3)


def test_the_rooms_test_users_stand_apart_and_get_free_space_loss_on_the_direct_ray():
    room, depths = Room(carrier_ghz=28), {}
    for split in ("train", "validation", "test"):
        rays = room.rays(beambench.Request(split, beambench.Sizes(4, 8), 0, range(1000), 1000, 1))
        gain, delay, azimuth, zenith = (part[..., 0] for part in rays[:4])
        np.testing.assert_allclose(gain.abs(), 1 / (4 * np.pi * 28e9 * delay))
        np.testing.assert_allclose(LIGHT * delay * zenith.cos(), -1)  # from 2 m down to 1 m
        depth = 0.1 + LIGHT * delay * zenith.sin() * azimuth.cos()
        depths[split] = (round(float(depth.min()), 3), round(float(depth.max()), 3))
    assert depths == {"train": (0.5, 8.1), "validation": (0.5, 8.1), "test": (8.2, 9.5)}


@pytest.mark.parametrize("walls", ["concrete", "glass"])
def test_the_rooms_three_reflections_carry_nearly_all_the_power(walls):
    room, positions = Room(walls=walls), torch.arange(0, 91 * 101, 10)
    users = torch.stack([0.5 + 0.1 * (positions // 101), 0.5 + 0.1 * (positions % 101), 1 + 0 * positions], -1)
    deeper = trace(room.planes, (0.1, 5.5, 2), users.double(), room.carrier_hz, 5)
    share = room.rays_to(positions).gain.norm(dim=-1) ** 2 / deeper.gain.norm(dim=-1) ** 2
    assert 0.97 < share.min() <= share.max() < 1


def test_the_room_says_that_it_is_simulated_and_keeps_to_its_materials_range():
    assert "simulated" in quick_run(dataset="room").record.header.dataset.notes[0]
    with pytest.raises(beambench.BeambenchError, match="carrier_ghz=140 is not valid"):
        quick_run(dataset={"name": "room", "carrier_ghz": 140})


@pytest.mark.parametrize("dataset", ["room", "o1_60_replica"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_users_have_the_stated_mean_snr(dataset, split):
    channel = beambench.draw(dataset, split, task={"episodes": 1000, "train_episodes": 1000})
    assert 10 * beambench.abs2(channel).mean().log10() == pytest.approx(0, abs=0.3)
