import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.channels.loader import Loader
from beambench.channels.recording import MAX_ROWS
from beambench.common.statistics import block_means
from support import FIXED_MVDR, draw, gaussian, recorded

SPLITS = ("train", "validation", "test")
ALL = (0, 0, 1)


def numbered(*shape):
    """Each entry is its own number, from 1, on a last axis of one antenna."""
    return np.arange(1, np.prod(shape) + 1).reshape(*shape, 1) + 0j


def numbers(source, split, users, slots, window=None, redraw=0, episodes=200):
    """[episode, slot, user]"""
    loader = Loader.open(source, split, beambench.Sizes(users, 1, slots), 0, episodes)
    return loader.window(window or range(slots), None, redraw=redraw).draw()[0][:, :, 0, :, 0, 0].real.long()


@given(st.integers(1, 3), st.integers(1, 6), st.sets(st.integers(0, 299), max_size=3), st.integers(0, 1))
def test_a_sequence_is_unbroken_and_stays_in_its_split(users, slots, gaps, redraw):
    track, breaks = numbered(300), [100, 222, 270]
    track[list(gaps)] = 0
    source = recorded(track, "slot antenna", breaks=breaks)
    parts = [numbers(source, split, users, slots, redraw=redraw) for split in SPLITS]
    assert parts[0].max() < parts[1].min() <= parts[1].max() < parts[2].min()
    for part in parts:
        assert (part.diff(dim=1) == 1).all()
        assert not np.isin(part[:, 1:] - 1, breaks).any()
        assert all(len(episode.unique()) == users * slots for episode in part)


def test_positions_are_grouped_into_users_within_their_split():
    parts = [numbers(recorded(numbered(100), "episode antenna"), split, 3, 1, episodes=500) for split in SPLITS]
    assert [part.unique().tolist() for part in parts] == [[*range(1, 71)], [*range(71, 86)], [*range(86, 101)]]


def test_each_recorded_episode_is_used_once_from_its_start():
    array = numbered(20, 9, 2)
    parts = [numbers(recorded(array, "episode slot user antenna"), split, 2, 4) for split in SPLITS]
    assert [len(part) for part in parts] == [14, 3, 3]
    np.testing.assert_array_equal(torch.cat(parts), array[:, :4, :, 0].real)


@pytest.mark.parametrize("redraw", [0, 1])
@pytest.mark.parametrize(("shape", "axes"), [((400,), "slot antenna"), ((200, 2), "slot user antenna")])
def test_windows_and_chunks_do_not_change_the_episodes(shape, axes, redraw):
    source = recorded(numbered(*shape), axes, ALL)
    whole = numbers(source, "test", 2, 10, redraw=redraw)
    assert torch.equal(numbers(source, "test", 2, 10, range(4, 9), redraw), whole[:, 4:9])
    loader = Loader.open(source, "test", beambench.Sizes(2, 1, 10), 0, 200).part(range(7, 12))
    assert torch.equal(loader.window(range(10), None, redraw=redraw).draw()[0].real.flatten(2).long(), whole[7:12])


@given(st.integers(1, 4), st.integers(4, 90), st.booleans())
def test_a_redraw_changes_every_user_and_keeps_them_apart(users, length, grouped):
    array, axes = (numbered(length), "slot antenna") if grouped else (numbered(length, users), "slot user antenna")
    first, second = (
        numbers(recorded(array, axes, ALL), "test", users, 1, redraw=redraw, episodes=40) for redraw in (0, 1)
    )
    assert (first != second).all()
    assert all(len(episode.unique()) == users for episode in second)


def test_a_redraw_changes_users_who_stand_still():
    still = recorded(numbered(3)[None].repeat(40, 0), "slot user antenna", ALL)
    assert (numbers(still, "test", 3, 5) != numbers(still, "test", 3, 5, redraw=1)).all()


def test_the_gain_is_the_mean_over_antennas_subcarriers_and_settling_slots_only():
    array = gaussian(4, 10, 7, 3, 2, 5).numpy()
    source = recorded(array, "episode slot subcarrier user user_antenna antenna", ALL, subcarrier=6)
    loader = Loader.open(source, "test", beambench.Sizes(3, 5, 10, 2, 2, settling=3), 0, 4)
    values, gain = loader.window(range(6, 10), None).draw()
    np.testing.assert_array_equal(values, array[:, 6:, 5:])
    np.testing.assert_allclose(gain, np.mean(abs(array[:, :3]) ** 2, (1, 2, 4, 5)), rtol=1e-6)


def test_nan_is_refused_only_where_it_is_used():
    array = gaussian(20, 3, 5).numpy()
    array[0, 0, 0] = array[18, 2, 3] = np.nan
    source = recorded(array, "episode user antenna")
    assert len(draw(source, users=2, antennas=5)[0]) == len(draw(source, users=3, antennas=3)[0]) == 3
    with pytest.raises(beambench.BeambenchError, match="episode 19, user 3, antenna 4"):
        draw(source, users=3, antennas=5)


def test_a_delayed_estimate_is_scored_on_the_later_slot():
    array = gaussian(30, 3, 1, 4).numpy()
    source, task = recorded(array, "episode slot user antenna", ALL), {"delay": 2, "snr_db": [0]}
    result = beambench.run("mrt", source, task=task, metrics=[])
    old, new = array[:, 0, 0], array[:, 2, 0]
    snr = abs((new * old.conj()).sum(-1)) ** 2 / (abs(old) ** 2).sum(-1) / np.mean(abs(old) ** 2)
    np.testing.assert_allclose(result.values["sum_rate"][0], np.log2(1 + snr), rtol=1e-4)
    assert result.record.header.dataset.notes == []


def test_a_link_reaches_the_rate_of_the_recorded_singular_values():
    array = gaussian(6, 2, 4, 3).numpy()
    source = recorded(array, "episode user_antenna antenna subcarrier", ALL)
    result = beambench.run("svd", source, task={"snr_db": [0]}, metrics=[])
    gains = np.linalg.svd(np.moveaxis(array, 3, 1), compute_uv=False) ** 2
    gains /= np.mean(abs(array) ** 2)
    expected = np.log2(1 + gains / 2).sum(-1).mean(-1)
    np.testing.assert_allclose(result.values["spectral_efficiency"][0], expected, rtol=1e-4)


def test_tracking_follows_the_recording_across_windows():
    """The user swaps antennas in slot 120 alone, so only the weights of the slots around it miss."""
    array = np.tile([1 + 0j, 0], (2, 151, 1))
    array[:, 120] = [0, 1]
    task = {"users": 1, "slots": 150, "snr_db": [40]}
    tracker = FIXED_MVDR | {"channel_forgetting": 0, "loading": 1e6}
    result = beambench.run(tracker, recorded(array, "episode slot antenna", ALL), task=task, metrics=["adaptability"])
    np.testing.assert_allclose(result.values["adaptability"], 128 / 130, rtol=1e-3)


@pytest.mark.parametrize(("length", "slots", "episodes"), [(9000, 100, 13), (1000, 29, 5), (240, 11, 3), (50, 5, 1)])
def test_tracking_episodes_are_as_long_as_leaves_several(length, slots, episodes):
    source = recorded(gaussian(length, 2, 2).numpy(), "slot user antenna")
    task = beambench.run(FIXED_MVDR, source, metrics=["convergence_50"]).record.header.task.settings
    assert (task["slots"], task["episodes"]) == (slots, episodes)


def test_a_request_that_the_recording_cannot_fill_names_the_remedies():
    source = recorded(gaussian(1000, 2).numpy(), "slot antenna")
    with pytest.raises(beambench.UnsupportedError, match=r"2 sequences of 61 slots.*\[0,0,1\].*task.users=2"):
        beambench.run(FIXED_MVDR, source, task={"slots": 60})
    with pytest.raises(beambench.UnsupportedError, match="as it was recorded"):
        beambench.run(FIXED_MVDR, source, task={"speed_kmh": [30]})


def test_too_many_rows_are_refused_before_any_is_read():
    with pytest.raises(beambench.BeambenchError, match="past the limit"):
        beambench.Recording(np.broadcast_to(0j, (MAX_ROWS + 1, 10**6)), ["episode", "antenna"])


def coverage(make, axes, users, truth):
    """The share of 200 recordings whose interval holds the true mean of an entry's real part."""
    hits = 0
    for seed in range(200):
        source = recorded(make(np.random.default_rng(seed)), axes, ALL)
        loader = Loader.open(source, "test", beambench.Sizes(users, 1), 0, 1000)
        blocks = np.repeat(range(loader.request.blocks), loader.block_sizes)
        sizes, values = loader.block_sizes, loader.draw()[0].real.flatten(1).mean(1)
        mean, ci95 = block_means(np.bincount(blocks, values)[None] / sizes, sizes).estimates()[0]
        hits += abs(mean - truth) < ci95
    return hits / 200


def test_the_interval_reflects_the_positions_not_the_draws():
    assert 0.9 <= coverage(lambda random: random.normal(2, 1, (40, 1)) + 1j, "episode antenna", 4, 2) <= 0.99


@pytest.mark.parametrize("users", [1, 2])
def test_the_interval_allows_for_neighbouring_slots_being_alike(users):
    def slow(random):
        return np.convolve(random.normal(2, 1, 539), np.ones(40) / 40, "valid")[:, None] + 1j

    assert coverage(slow, "slot antenna", users, 2) >= 0.85
