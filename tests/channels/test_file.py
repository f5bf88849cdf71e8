import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench_channels.file import File
from support import draw, gaussian, outside, quick_run

AXES = ("episode", "user", "antenna")
H = gaussian(40, 3, 5).numpy()


def run_on(path, task=None, **settings):
    dataset = {"name": "file", "path": path, "axes": AXES} | settings
    return quick_run(dataset=dataset, task={"episodes": None, "train_episodes": None} | (task or {}))


def saved(array, name="H.npy"):
    np.save(name, array)
    return Path(name)


@given(st.permutations(range(3)), st.integers(0, 3), st.sampled_from(["<c8", ">c16"]), st.sampled_from("CF"))
def test_axes_may_come_in_any_order_with_singletons_left_out(order, singleton, dtype, layout):
    path = saved(np.expand_dims(H.transpose(order), singleton).astype(dtype, order=layout))
    source = File(path, axes=tuple(AXES[axis] for axis in order))
    parts = [draw(source, split, users=3, antennas=5)[0] for split in ("train", "validation", "test")]
    assert [len(part) for part in parts] == [28, 6, 6]
    np.testing.assert_array_equal(np.concatenate(parts), H)


def test_sizes_follow_the_file_unless_set():
    task = run_on(saved(H), split=[0, 0, 1]).record.header.task.settings
    assert [task[key] for key in ("episodes", "users", "antennas", "rf_chains")] == [40, 3, 5, 3]
    smaller = run_on("H.npy", {"users": 2, "antennas": 4}).values["sum_rate"]
    np.testing.assert_array_equal(smaller, run_on(saved(H[:, :2, :4], "cut.npy")).values["sum_rate"])


def test_the_only_complex_array_needs_no_name():
    np.savez("H.npz", location=np.ones(3), notes=np.array([{}]), channel=H)
    np.testing.assert_array_equal(run_on("H.npz").values["sum_rate"], run_on(saved(H)).values["sum_rate"])


def test_the_board_follows_the_contents_not_the_name():
    boards = [run_on(saved(*file)).record.header.board for file in [(H, "a.npy"), (H, "b.npy"), (2 * H, "a.npy")]]
    assert boards[0] == boards[1] != boards[2]


def test_positions_are_grouped_into_users_within_their_split():
    source = File(saved(np.arange(1, 101)[:, None] * [1j, 1j]), axes=("episode", "antenna"))
    drawn = [draw(source, split, 500, 3, 2)[0][..., 0].imag for split in ("train", "validation", "test")]
    assert [(int(part.min()), int(part.max())) for part in drawn] == [(1, 70), (71, 85), (86, 100)]
    assert all(len(set(users)) == 3 for users in itertools.chain(*(part.tolist() for part in drawn)))


def test_a_users_gain_is_its_mean_power_over_antennas_and_subcarriers():
    wide = gaussian(10, 3, 5, 7).numpy()
    source = File(saved(wide), axes=(*AXES, "subcarrier"), split=(0, 0, 1), subcarrier=7)
    channel, gain = draw(source, users=3, antennas=5)
    np.testing.assert_array_equal(channel, wide[..., 6])
    np.testing.assert_allclose(gain, np.mean(abs(wide) ** 2, (2, 3)), rtol=1e-6)


def test_users_without_a_path_are_dropped_and_counted():
    holed = H.copy()
    holed[[3, 17], 1] = 0
    result = run_on(saved(holed), split=[0, 0, 1])
    assert result.values["sum_rate"].shape == (2, 38)
    assert "Dropped 2 of 40 episodes" in result.record.header.dataset.notes[0]


@pytest.mark.parametrize(
    ("array", "settings", "message"),
    [
        (H, {"axes": None}, r"shape \[40, 3, 5\].*dataset.axes=\[episode,user,antenna\]"),
        (H, {"axes": AXES[1:]}, "Name its axes"),
        (H, {"axes": ["user", "user", "antenna"]}, "each once"),
        (H, {"split": [70, 15, 15]}, "add up to 1"),
        (H, {"split": [1, 0, 0]}, "test split is empty"),
        (H, {"subcarrier": 2}, "out of range"),
        (H, {"task": {"antennas": 6}}, "has only 5"),
        (H, {"task": {"episodes": 7}}, "has only 6"),
        (H.real, {}, "no complex channels.*float32"),
        (H[:0], {}, "no complex channels"),
        (0 * H, {}, "no path"),
        (np.where(np.arange(40)[:, None, None] == 37, np.nan, H), {}, "Episode 38 .*NaN"),
        (np.array([{}]), {}, "pickled"),
    ],
)
def test_bad_contents_are_explained(array, settings, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        run_on(saved(array), **settings)


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda data: data[:-8], "cut short"), (lambda _: b"", "empty"), (lambda _: pickle.dumps(H), "pickled")],
)
@pytest.mark.parametrize("path", [Path("H.npy"), Path("H.npz")])
def test_a_damaged_file_is_explained(path, damage, message):
    (np.save if path.suffix == ".npy" else np.savez)(path, H)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(beambench.BeambenchError, match=message):
        run_on(path)


def test_several_arrays_are_listed_not_guessed():
    np.savez("H.npz", true=H, estimate=H[:9])
    with pytest.raises(beambench.BeambenchError, match=r"true \[40, 3, 5\].*estimate \[9, 3, 5\].*dataset.variable="):
        run_on("H.npz")
    with pytest.raises(beambench.BeambenchError, match="Did you mean 'estimate'"):
        run_on("H.npz", variable="estimates")


def test_a_measured_file_gives_its_known_element():
    path, axes = outside("data/files/kuleuven_static.npz"), ("slot", "user", "antenna", "subcarrier")
    channel, _ = draw(File(path, axes=axes, split=(0, 0, 1), subcarrier=41), antennas=16)
    assert channel[17, 2, 5] == -0.53125 - 0.25390625j
