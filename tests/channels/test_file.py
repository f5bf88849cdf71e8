from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench_channels.file import File
from support import draw, gaussian, quick_run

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


def test_users_without_a_path_are_dropped_and_counted():
    holed = H.copy()
    holed[[3, 17], 1] = 0
    result = run_on(saved(holed), split=[0, 0, 1])
    assert result.values["sum_rate"].shape == (2, 38)
    assert "Dropped 2 of 40 episodes" in result.record.header.dataset.notes[0]


@pytest.mark.parametrize(
    ("array", "settings", "message"),
    [
        (H, {"axes": None}, r"holds \[40, 3, 5\] complex64. Name the axes.*'dataset.axes=\[episode,user,antenna\]'"),
        (H, {"axes": AXES[1:]}, "Name the axes"),
        (H[:, None, None], {"axes": ["episode", "slot", "user", "antenna"]}, "all of length 1, or none"),
        (H, {"axes": ["episode", "antenna", "complex"]}, "complex already"),
        (H.real, {"axes": ["episode", "antenna", "complex"]}, r"complex \(of length 2\)"),
        (H, {"axes": ["user", "user", "antenna"]}, "each once"),
        (H, {"split": [70, 15, 15]}, "add up to 1"),
        (H, {"split": [1, 0, 0]}, "test split is empty"),
        (H, {"subcarrier": 2}, "out of range"),
        (H, {"task": {"antennas": 6}}, "has only 5"),
        (H, {"task": {"episodes": 7}}, "has only 6"),
        (H.real, {}, r"float32.*no complex channels.*=\[re,im\].*name it 'complex'"),
        (H[:0], {}, r"holds \[0, 3, 5\].*no complex channels"),
        (0 * H, {}, "no path"),
        (np.where(np.arange(40)[:, None, None] == 37, np.inf, H), {}, "NaN or infinity at episode 38, user 1"),
        (np.array([{}]), {}, "Pickled objects are not loaded"),
    ],
)
def test_bad_contents_are_explained(array, settings, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        run_on(saved(array), **settings)


def test_several_arrays_are_listed_not_guessed():
    np.savez("H.npz", true=H, estimate=H[:9])
    with pytest.raises(beambench.BeambenchError, match=r"true \[40, 3, 5\].*estimate \[9, 3, 5\].*Choose one"):
        run_on("H.npz")
    with pytest.raises(beambench.BeambenchError, match="Did you mean 'estimate'"):
        run_on("H.npz", variable="estimates")


@pytest.mark.parametrize(
    ("arrays", "setting"),
    [
        ({"H (true), v2": H, "null": 0 * H}, 'dataset.variable="H (true), v2"'),
        ({"1e3": H, "other": 0 * H}, 'dataset.variable="1e3"'),
        ({"im": H.imag, "re": H.real}, "dataset.variable=[re,im]"),
        ({"H": np.stack([H.real, H.imag]), "snr": np.ones(3)}, "dataset.axes=[complex,episode,user,antenna]"),
    ],
)
def test_the_syntax_that_a_refusal_shows_reads_the_file(command, arrays, setting):
    np.savez("my é(1).npz", **arrays)
    arguments = ["run", "algo=mmse", "dataset=file", "dataset.path=my é(1).npz", "task.snr_db=0", "metrics=[sum_rate]"]
    refused = command(*arguments)
    assert refused.status == 1
    assert all(f"{name} {list(array.shape)}" in refused.err for name, array in arrays.items())
    if "dataset.axes" not in setting:
        arguments.append("dataset.axes=[episode,user,antenna]")
    done = command(*arguments, setting)
    assert f"{run_on(saved(H)).values['sum_rate'][0].mean():.2f}" in done.out


@pytest.mark.parametrize("variable", [("re", "short"), ("re", "re"), ("re", "H")])
def test_two_parts_must_be_two_real_arrays_of_one_shape(variable):
    np.savez("H.npz", re=H.real, short=H.imag[:9], H=H)
    with pytest.raises(beambench.BeambenchError, match="two real arrays of one shape"):
        run_on("H.npz", variable=variable)


def test_every_setting_that_changes_the_channels_changes_the_board():
    square = gaussian(20, 3, 3, 2).numpy()
    np.savez("H.npz", a=square, b=square[::-1])
    usual = {"variable": "a", "axes": (*AXES, "subcarrier")}
    swapped = ("episode", "antenna", "user", "subcarrier")
    changes = [{}, {"variable": "b"}, {"axes": swapped}, {"subcarrier": 2}, {"split": [0.5, 0.35, 0.15]}]
    assert len({run_on("H.npz", **usual | change).record.header.board for change in changes}) == len(changes)


def test_a_file_too_small_to_split_is_tested_whole_and_says_so():
    result = run_on(saved(H[0]), axes=AXES[1:])
    assert result.values["sum_rate"].shape == (2, 1)
    assert "Too small to split" in result.record.header.dataset.notes[0]
    with pytest.raises(beambench.UnsupportedError, match="test split is empty"):
        run_on("H.npy", axes=AXES[1:], split=[0.7, 0.15, 0.15])


def test_path_loss_does_not_change_the_rate():
    weak, strong = (run_on(saved(scale * H)).values["sum_rate"] for scale in (1e-25, 1))
    np.testing.assert_allclose(weak, strong, rtol=1e-4)


@pytest.mark.parametrize("name", ["H.npy", "H.npz", "H.h5"])
def test_a_relative_path_keeps_its_meaning_when_the_working_folder_changes(monkeypatch, name):
    for folder, array in (("", H), ("other", 2 * H)):
        Path(folder).mkdir(exist_ok=True)
        np.save(Path(folder, "H.npy"), array)
        np.savez(Path(folder, "H.npz"), H=array)
        with h5py.File(Path(folder, "H.h5"), "w") as file:
            file["H"] = array
    source = File(Path(name), axes=AXES, split=(0, 0, 1))
    source.describe()
    monkeypatch.chdir("other")
    np.testing.assert_array_equal(draw(source, users=3, antennas=5)[0], H)
