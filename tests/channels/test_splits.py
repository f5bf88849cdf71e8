"""No source leaks between its splits or its blocks; and how ray-traced ones group users and keep paths."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import beambench
from beambench.channels import Array
from beambench.channels.loader import Loader
from beambench.channels.strips import Strips
from beambench.linalg import abs2
from beambench.plugins.registry import Registry
from beambench_channels import o1
from beambench_channels.measured import Techtile
from beambench_channels.room import Room
from golden_cases import _data_settings, _save_techtile
from support import draw, outside, quick_run

SPLITS = ("train", "validation", "test")
WAVELENGTH = 299_792_458 / 920e6


def shared_vectors(dataset):
    """How many channel vectors of one split are also in another, whatever their scale and phase."""
    task, found = {"antennas": 8, "users": 2, "episodes": 400, "train_episodes": 2000}, []
    if dataset["name"] == "file":  # a short list of episodes
        task = {}
    for split in SPLITS:
        vectors = beambench.draw(dataset, split, task=task).reshape(-1, 8).cdouble()
        unit = vectors * vectors[:, :1].sgn().conj() / vectors.norm(dim=1, keepdim=True)
        found.append(KDTree(torch.view_as_real(unit).flatten(1)))
    return sum(first.count_neighbors(second, 1e-5) for first, second in itertools.combinations(found, 2))


@pytest.mark.parametrize("name", Registry().sources)
def test_a_sources_splits_share_no_channel_vector(name):
    assert shared_vectors({"name": name} | _data_settings(name)[0]) == 0


def test_nor_do_those_of_the_real_techtile():
    assert shared_vectors({"name": "techtile", "path": outside("data/techtile")}) == 0


def test_a_base_station_midway_between_two_rows_would_leak(monkeypatch):
    monkeypatch.setattr(o1, "_BASE_STATION", (235.504, 297.171 + 461.5 * 0.2, 6.0))
    assert shared_vectors({"name": "o1_60_replica"}) > 0


def stops_of(source, split):
    """The places x + jy of all a split's stops, found again by their channels."""
    channels, places = source.runs
    drawn = draw(source, split, 9999, users=1, antennas=1)[0].flatten().numpy()
    return places[np.isin(channels[..., 0], drawn) & np.isfinite(channels).all(-1)]


@pytest.mark.parametrize("real", [False, True])
def test_techtiles_splits_lie_a_wavelength_apart_in_every_fold(real):
    source = Techtile(outside("data/techtile") if real else _save_techtile(Path("made_up.nc")))
    folds = [source.fold(index, 5) for index in range(5)]
    for each in [source, *folds]:
        for first, second in itertools.combinations([stops_of(each, split) for split in SPLITS], 2):
            assert abs(first[:, None] - second).min() > WAVELENGTH
    assert sum(len(stops_of(fold, "test")) for fold in folds) == source.describe().slots


@given(st.integers(0, 1000), st.floats(0, 0.3), st.floats(0, 0.5), st.floats(0, 0.5))
def test_strips_keep_their_gap_and_the_order_of_time(seed, gap, start, share):
    places = np.random.default_rng(seed).random(200).round(2)
    splits = Strips(places, gap).divide(np.arange(200), (start, start + share), (0.7, 0.15))
    assert abs(len(splits["test"]) - 200 * share) <= 1
    assert all((np.diff(rows) > 0).all() for rows in splits.values())
    for first, second in itertools.combinations(splits.values(), 2):
        assert (abs(places[first, None] - places[second]) > gap - 1e-9).all()


def positions(monkeypatch, source, split, users):
    """The loader, and the positions that it asks for: [episode, user]."""
    asked, rays_to = [], Room.rays_to
    with monkeypatch.context() as patch:
        patch.setattr(Room, "rays_to", lambda self, chosen: asked.append(chosen) or rays_to(self, chosen))
        loader = Loader.open(source, split, beambench.Sizes(users, 2), 0, 1000)
        loader.draw()
    return loader, asked[0]


@pytest.mark.parametrize("users", [1, 3, 4])
@pytest.mark.parametrize("fold", [None, 3])
def test_consecutive_users_are_neighbours_whom_no_other_split_or_block_meets(monkeypatch, users, fold):
    source = Room(grouping="consecutive")
    source = source if fold is None else source.fold(fold, 4)
    (_, train), (_, validation), (loader, test) = (positions(monkeypatch, source, split, users) for split in SPLITS)
    assert all((part.diff() == 1).all() for part in (train, validation, test))
    parts = [part.unique() for part in (train, validation, *test.split(loader.block_sizes.tolist()))]
    assert len(parts) == 2 + 50
    assert len(torch.cat(parts).unique()) == sum(map(len, parts))


def test_max_paths_keeps_each_users_strongest():
    request = beambench.Request("test", beambench.Sizes(4, 8), 0, range(30), 30, 1)
    every, some, more = (Room(max_paths=count).rays(request) for count in (None, 3, 1000))
    np.testing.assert_array_equal(some.gain.abs(), -np.sort(-every.gain.abs().numpy())[..., :3])
    torch.testing.assert_close(*(beambench.synthesise(rays, Array(8)) for rays in (every, more)))
    channel, gain = draw(Room(max_paths=1))
    torch.testing.assert_close(abs2(channel), gain[..., None].expand(-1, -1, 8))


def test_o1_60_hands_both_settings_to_the_replica_and_each_makes_a_board():
    changes = [{}, {"grouping": "consecutive"}, {"max_paths": 1}]
    ours, replica = (
        [quick_run(dataset={"name": name} | change).record for change in changes] for name in ("o1_60", "o1_60_replica")
    )
    assert [(r.header.board, r.checksum) for r in ours] == [(r.header.board, r.checksum) for r in replica]
    assert len({r.header.board for r in ours}) == len({r.checksum for r in ours}) == 3
