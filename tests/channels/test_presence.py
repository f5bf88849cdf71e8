"""Null subcarriers, missing channels, shuffles and an owner's split."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.channels import Stored
from beambench.channels.loader import Loader
from support import draw, gaussian, recorded

ALL = (0, 0, 1)
SPLITS = ("train", "validation", "test")
WIFI = "episode subcarrier antenna user"
NULL = [0, 1, 2, 3, 32, 61, 62, 63]
HELD = [index for index in range(64) if index not in NULL]


def run(source, algo="mmse", **task):
    return beambench.run(algo, source, task={"snr_db": 10} | task, metrics=[])


def mmse_rate(channel):
    """Of each episode [user, antenna] at 10 dB."""
    users, adjoint = channel.shape[1], channel.conj().swapaxes(1, 2)
    precoder = adjoint @ np.linalg.inv(channel @ adjoint + users / 10 * np.eye(users))
    gains = abs(channel @ (precoder / np.linalg.norm(precoder, axis=1, keepdims=True))) ** 2 / users
    wanted = gains.diagonal(axis1=1, axis2=2)
    return np.log2(1 + wanted / (gains.sum(-1) - wanted + 0.1)).sum(-1)


def wifi(guard):
    csi = gaussian(30, 64, 4, 2).numpy().astype(complex)
    csi[:, NULL] = csi[:, NULL] * 0.01 if guard == "noise" else guard
    return csi


@pytest.mark.parametrize("guard", ["noise", 0, np.nan, np.inf, 32767 + 32767j, 1e308])
@pytest.mark.parametrize(("subcarrier", "used"), [(None, 4), (10, 9)])
def test_guards_are_not_scored_and_set_no_scale(guard, subcarrier, used):
    csi = wifi(guard)
    result = run(recorded(csi, WIFI, ALL, subcarrier=subcarrier), normalize="user")
    scaled = csi[:, used] / np.mean(abs(csi[:, HELD]) ** 2, (1, 2))[:, None] ** 0.5
    np.testing.assert_allclose(result.values["sum_rate"][0], mmse_rate(scaled.swapaxes(1, 2)), rtol=1e-4)
    dataset = result.record.header.dataset
    assert "Left out 8 of 64 subcarriers (1-4, 33, 62-64)" in dataset.notes[0]
    assert dataset.identity["subcarriers"] == "5-32, 34-61"


@pytest.mark.parametrize("slab", [(30, 64, 4, 2), (7, 5, 3, 1)])
def test_a_link_skips_a_null_carrier_in_the_middle(slab):
    csi = wifi(np.nan)
    source = recorded(Stored(csi.shape, csi.dtype, csi.__getitem__, slab), WIFI, ALL, subcarrier=31)
    assert source.describe().subcarriers == 30
    values, gain = Loader.open(source, "test", beambench.Sizes(2, 4, subcarriers=4), 0, 30).draw()
    np.testing.assert_array_equal(values[:, 0, :, :, 0], csi[:, [30, 31, 33, 34]].swapaxes(2, 3))
    np.testing.assert_allclose(gain, np.mean(abs(csi[:, HELD]) ** 2, (1, 2)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"subcarrier": 33}, "33 holds no channel.*Choose from 5-32, 34-61, or set dataset.band"),
        ({"subcarrier": 4, "band": (5, 9)}, "out of range: choose 5 to 9"),
        ({"band": (9, 5)}, "from 1 to 64"),
        ({"band": (1, 65)}, "from 1 to 64"),
    ],
)
def test_a_subcarrier_or_band_that_cannot_be_used_is_refused(settings, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        recorded(wifi("noise"), WIFI, **settings).describe()


def test_a_band_alone_sets_the_scale():
    csi = wifi("noise")
    values, gain = draw(recorded(csi, WIFI, ALL, band=(3, 8)), users=2, antennas=4)
    np.testing.assert_array_equal(values, csi[:, 2].swapaxes(1, 2))
    np.testing.assert_allclose(gain, np.mean(abs(csi[:, 2:8]) ** 2, (1, 2)))


def test_the_whole_band_keeps_a_snapshots_deep_fade():
    two_rays = (1 - 0.999 * np.exp(2j * np.pi * (np.arange(64) - 20) / 64))[:, None] * np.ones(2)
    usual, whole = (recorded(two_rays, "subcarrier antenna", band=band) for band in (None, (1, 64)))
    assert usual.recording.identity() == {"subcarrier": 1, "subcarriers": "1-19, 23-64"}
    assert (whole.recording.identity(), whole.describe().subcarriers) == ({"subcarrier": 1}, 64)


@pytest.mark.parametrize(("power", "held"), [([1, 1, 1, 1e9], "1-3"), ([1e-4, 1], "2"), ([0] * 7 + [1], "8")])
def test_few_subcarriers_are_told_apart_too(power, held):
    recording = beambench.Recording(np.sqrt(power)[:, None] + 0j, ["subcarrier", "antenna"])
    assert recording.identity()["subcarriers"] == held


def test_an_ordinary_file_with_guards_is_read_once():
    csi, reads = wifi(0), np.zeros((30, 64, 4, 2), int)

    def read(index):
        reads[index] += 1
        return csi[index]

    source = recorded(Stored(csi.shape, csi.dtype, read, (7, 9, 4, 2)), WIFI)
    for sizes in (beambench.Sizes(2, 4), beambench.Sizes(1, 2, subcarriers=56)):
        source.describe().further_identity(sizes)
        source.fold(1, 3).split_size("test", sizes)
    assert (reads == 1).all()


@pytest.mark.parametrize("padding", [0, np.nan, np.inf])
@pytest.mark.parametrize("shape", [(40, 3, 4), (40, 2, 5)])
def test_padding_that_is_not_used_does_not_matter(padding, shape):
    channel = gaussian(40, 2, 4).numpy()
    padded = np.full(shape, padding, complex)
    padded[:, :2, :4] = channel
    result = run(recorded(padded, "episode user antenna"), users=2, antennas=4, normalize="none")
    np.testing.assert_allclose(result.values["sum_rate"][0], mmse_rate(channel[34:]), rtol=1e-4)


def test_padding_that_is_used_names_the_cure():
    with pytest.raises(beambench.BeambenchError, match=r"no path.*lower task.users"):
        run(recorded(gaussian(40, 3, 4).numpy() * [[1], [1], [0]], "episode user antenna"))


def test_nan_on_another_subcarrier_only_leaves_the_gain():
    csi = wifi(0)
    csi[3, 20, 1] = np.nan
    gain = draw(recorded(csi, WIFI, ALL), users=2, antennas=4)[1]
    np.testing.assert_allclose(gain, np.nanmean(abs(csi[:, HELD]) ** 2, (1, 2)))


def test_an_episode_of_nan_is_dropped_and_counted():
    channel = gaussian(40, 2, 4).numpy()
    channel[5], channel[9, 1], channel[30] = np.nan, np.nan, 0
    result = run(recorded(channel, "episode user antenna", ALL), normalize="none")
    np.testing.assert_allclose(result.values["sum_rate"][0], mmse_rate(np.delete(channel, [5, 9, 30], 0)), rtol=1e-4)
    assert "Dropped 3 of 40 episodes" in result.record.header.dataset.notes[0]


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 3), st.integers(1, 2), st.integers(1, 2))
def test_only_what_is_in_use_drops_an_episode(seed, users, antennas, subcarriers, user_antennas):
    random = np.random.default_rng(seed)
    array = (random.random((30, 2, 3, 2, 3)) < 0.6) * (random.random((2, 3, 2, 3)) < 0.9) * (1 + 0j)
    array[0] = 1
    sizes = beambench.Sizes(users, antennas, 1, subcarriers, user_antennas)
    source = recorded(array, "episode subcarrier user user_antenna antenna", ALL)
    used = array[:, :subcarriers, :users, :user_antennas, :antennas]
    kept = used.any((1, 3, 4)).all(1)
    np.testing.assert_array_equal(Loader.open(source, "test", sizes, 0, 30).draw()[0][:, 0], used[kept])
    as_released = np.array_equal(kept, array[:, 0, :, 0].any(-1).all(1))
    assert ("drops" not in source.describe().further_identity(sizes)) == as_released


def test_a_board_changes_only_for_a_task_that_gains_episodes():
    channel = gaussian(40, 3, 4).numpy()
    channel[1:, 2] = 0
    source = recorded(channel, "episode user antenna")
    two, three = (run(source, users=users).record.header.dataset.identity for users in (2, 3))
    assert three == {"split": [0, 0, 1], "version": 1}
    assert two == {"split": [0.7, 0.15, 0.15], "version": 1, "drops": "zero or NaN in use"}


@pytest.mark.parametrize("padding", [0, np.nan])
def test_a_change_brings_in_the_next_user_only_where_there_is_one(padding):
    array = np.broadcast_to(np.arange(1, 4)[:, None] + 0j, (4, 5, 3, 1)).copy()
    array[3, 4, 2] = padding
    loader = Loader.open(recorded(array, "episode slot user antenna", ALL), "test", beambench.Sizes(2, 1, 5), 0, 4)
    values, gain = loader.window(range(2), None, redraw=1).draw()
    assert values[:, 0].real.flatten(1).tolist() == [[2, 3], [2, 1], [2, 3], [2, 3]]
    assert gain.sqrt().tolist() == [[2, 3], [2, 1], [2, 3], [2, 3]]


def counted(count, *shape):
    """Each row is its own number, from 1."""
    return np.arange(1, count * np.prod(shape, dtype=int) + 1).reshape(count, *shape, 1) + 0j


def rows(source, slots=1, seed=0):
    """Each split's [episode, slot]."""
    loaders = (Loader.open(source, split, beambench.Sizes(1, 1, slots), seed, 9999) for split in SPLITS)
    return [loader.window(range(slots), None).draw()[0].real.flatten(1).long() for loader in loaders]


def test_a_shuffle_mixes_whole_episodes_in_one_order():
    array = counted(200, 3)
    array[7, 1] = 0
    source = recorded(array, "episode slot antenna", shuffle=True)
    parts = rows(source, 3)
    everything = torch.cat(parts)
    assert (everything.diff() == 1).all()
    assert sorted(everything[:, 0].tolist()) == [first for first in range(1, 600, 3) if first != 22]
    assert all(part.min() < 150 and part.max() > 450 for part in parts)
    assert torch.equal(torch.cat(rows(source, 3, seed=5)), everything)
    assert (everything[:4, 0] // 3).tolist() == [18, 170, 107, 98]  # stored boards rest on this order
    assert source.recording.identity() == {"subcarrier": 1, "shuffle": True}
    folds = torch.cat([rows(source.fold(index, 4), 3)[2] for index in range(4)])
    assert torch.equal(folds, everything)


@pytest.mark.parametrize("axes", ["episode antenna", "slot antenna"])
@pytest.mark.parametrize(("counts", "ends"), [((50, 0, 10), (40, 50)), ((30, 20, 10), (30, 50))])
def test_an_owners_split_is_kept_though_rows_are_dropped(axes, counts, ends):
    array = counted(60)
    array[50:53] = 0
    source = recorded(array, axes, owners_split=counts)
    expected = [[*range(1, ends[0] + 1)], [*range(ends[0] + 1, ends[1] + 1)], [*range(54, 61)]]
    assert [part.flatten().tolist() for part in rows(source)] == expected
    assert source.recording.identity()["owners_split"] == list(counts)


def test_a_shuffle_stays_within_the_owners_parts():
    train, validation, test = rows(
        recorded(counted(60, 2), "episode slot antenna", shuffle=True, owners_split=(50, 0, 10))
    )
    assert sorted(test.flatten().tolist()) == [*range(101, 121, 2)]
    assert (len(train), len(validation)) == (40, 10)
    assert validation.min() < 50 < validation.max() < 101


@pytest.mark.parametrize(
    ("axes", "settings", "task", "message"),
    [
        ("slot antenna", {"shuffle": True}, {}, "neighbouring slots"),
        ("episode antenna", {"owners_split": (50, 0, 10), "split": ALL}, {}, "Leave dataset.split unset"),
        ("episode antenna", {"owners_split": (50, 0, 10)}, {"folds": 2}, "train on the owner's test set"),
        ("episode antenna", {"owners_split": (50, 0, 9)}, {}, "add up to 60"),
        ("episode antenna", {"owners_split": (58, 0, 2)}, {"users": 3}, r"needs 3\. Set task.users=2\.$"),
    ],
)
def test_a_split_that_would_leak_or_cannot_be_kept_is_refused(axes, settings, task, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        run(recorded(counted(60), axes, **settings), **task)


def test_shuffled_episodes_are_read_many_at_a_time(monkeypatch):
    monkeypatch.setattr("beambench.channels.sampler._READ_AHEAD", 40)
    array, reads = counted(100), []
    stored = Stored(array.shape, array.dtype, lambda index: reads.append(index) or array[index], array.shape)
    loader = Loader.open(recorded(stored, "episode antenna", ALL, shuffle=True), "test", beambench.Sizes(1, 1), 0, 90)
    reads.clear()
    drawn = torch.cat([loader.part(range(first, first + 3)).draw()[0] for first in range(0, 90, 3)])
    np.testing.assert_array_equal(drawn.real.flatten(), np.random.RandomState(0).permutation(100)[:90] + 1)
    assert len(reads) == 3 * 2  # the values and the gains
