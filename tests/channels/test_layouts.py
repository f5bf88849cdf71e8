"""Files as researchers save them: stacked, flattened, as paths, split by their owner, or in memory."""

import math
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.channels import Stored
from beambench_channels import contents, layouts
from beambench_channels.file import File
from support import gaussian

AXES = ("episode", "user", "antenna")
ALL = (0, 0, 1)
H = gaussian(40, 3, 5).numpy().astype(complex)
RAW = {"normalize": "none"}
RUN = ["run", "algo=mmse", "dataset=file", "task.snr_db=10", "task.normalize=none", "metrics=[sum_rate]"]


def dataset(path, **settings):
    return {"name": "file", "path": path, "axes": AXES, "split": ALL} | settings


def channels(path, part="test", task=None, **settings):
    return beambench.draw(dataset(path, **settings), part, task=RAW | (task or {})).numpy()


def link(path, **settings):
    """[episode, subcarrier, user_antenna, antenna]"""
    return channels(path, task={"name": "link"}, **settings)


def scored(data, algo="mmse", **options):
    return beambench.run(algo, data, task=RAW | {"snr_db": 10}, metrics=["sum_rate"], **options)


def mmse_rate(h):
    """At 10 dB, with equal power for each user."""
    users, adjoint = h.shape[1], h.conj().swapaxes(1, 2)
    precoder = adjoint @ np.linalg.inv(h @ adjoint + 0.1 * users * np.eye(users))
    power = abs(h @ (precoder / np.linalg.norm(precoder, axis=1, keepdims=True))) ** 2 / users
    wanted = np.einsum("euu->eu", power)
    return np.log2(1 + wanted / (power.sum(-1) - wanted + 0.1)).sum(-1).mean()


def assert_scores_as(data, h):
    assert scored(data).values["sum_rate"].mean().item() == pytest.approx(mmse_rate(h), rel=1e-5)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def cell(items):
    array = np.empty((len(items), 1), object)
    for index, item in enumerate(items):
        array[index, 0] = item
    return array


def save_folder(folder, arrays, suffix=".npy"):
    Path(folder).mkdir(exist_ok=True)
    for number, array in enumerate(arrays):
        path = Path(folder, f"pos{number}{suffix}")
        np.save(path, array) if suffix == ".npy" else scipy.io.savemat(path, {f"H{number}": array})


# Stacking


def test_a_cell_of_packets_is_stacked():
    packets = gaussian(40, 2, 3, 30).numpy()
    scipy.io.savemat("packets.mat", {"packets": cell(packets), "packets_old": cell(packets[:2])})
    assert_scores_as(dataset("packets.mat", variable="packets{*}", axes=(*AXES, "subcarrier")), packets[..., 0])


def test_deepmimos_matlab_output_is_read_as_its_name_is_typed(command):
    grid = gaussian(30, 1, 8, 4).numpy()
    users = cell([{"channel": channel, "loc": np.ones(3)} for channel in grid])
    scipy.io.savemat("grid.mat", {"DeepMIMO_dataset": cell([{"user": users.T, "loc": np.ones(3)}])})
    assert "DeepMIMO_dataset.1.user.*.channel (30 of [1, 8, 4] complex" in command(*RUN, "dataset.path=grid.mat").err
    settings = ["dataset.path=grid.mat", "dataset.axes=[episode,antenna,subcarrier]", "dataset.split=[0,0,1]"]
    for name in ("DeepMIMO_dataset{1}.user{*}.channel", "DeepMIMO_dataset.1.user.*.channel"):
        done = command(*RUN, *settings, f"dataset.variable={name}", "task.users=1")
        assert f"{mmse_rate(grid[..., 0]):.2f}" in done.out
        assert "Stacks 30 arrays" in done.out + done.err
    assert len(list(Path("results/records").glob("*.json"))) == 1
    found = link("grid.mat", variable=name, axes=("episode", "user_antenna", "antenna", "subcarrier"))
    assert_close(found, grid.transpose(0, 3, 1, 2))


def test_the_parts_in_a_struct_array_are_stacked(command):
    structs = np.array([(h.real, h.imag) for h in H], [("re", object), ("im", object)])
    scipy.io.savemat("s.mat", {"s": structs})
    settings = ["dataset.path=s.mat", "dataset.axes=[episode,user,antenna]", "dataset.split=[0,0,1]"]
    assert f"{mmse_rate(H):.2f}" in command(*RUN, *settings, "dataset.variable=[s(*).re,s(*).im]").out


def test_hdf5_groups_are_stacked_in_natural_order_within_one_level():
    with h5py.File("H.h5", "w") as file:
        for number, h in enumerate(H):
            file[f"at_{number}.5m/H"], file[f"at_{number}.5m/noisy/H"] = h, 2 * h
    assert_close(channels("H.h5", variable="/at_*/H"), H)


@pytest.mark.parametrize("suffix", [".npy", ".mat"])
def test_a_folder_is_stacked_though_it_does_not_stay_in_memory(monkeypatch, suffix):
    monkeypatch.setattr(contents, "_KEPT", 500)
    expected = np.concatenate([H[:1].real, H[1:]])  # MATLAB drops an imaginary part that is zero
    save_folder("run [1]", [H[0].real, *H[1:]], suffix)
    Path("run [1]", f"._pos0{suffix}").write_text("left by macOS")
    assert_close(channels(f"run [1]/*{suffix}"), expected)


def test_files_come_before_members():
    for number in range(10):
        scipy.io.savemat(f"t{number}.mat", {"ue": cell(H[number, :, None])})
    assert_close(channels("t*.mat", variable="ue{*}"), H[:10])


@pytest.mark.parametrize("name", ["H*.npy", "H[1].npy"])
def test_a_file_whose_name_looks_like_a_pattern_opens(name):
    np.save("H1.npy", 2 * H)
    np.save(name, H)
    assert_close(channels(name), H)


def test_members_of_another_shape_are_named():
    members = [H[0, :2], *H[1:11], np.zeros((0, 0))]
    scipy.io.savemat("c.mat", {"c": cell(members)})
    with pytest.raises(beambench.BeambenchError, match=r"10 of 12 matches are \[3, 5\], but c.1 is \[2, 5\], c.12 is"):
        channels("c.mat", variable="c{*}")
    save_folder("all", members)
    with pytest.raises(beambench.BeambenchError, match=r"pos0.npy is \[2, 5\], all.pos11.npy is \[0, 0\]"):
        channels("all/*.npy")


def test_too_many_files_are_refused_before_any_is_opened(monkeypatch):
    monkeypatch.setattr(contents, "MAX_MEMBERS", 3)
    for number in range(4):
        Path(f"{number}.npy").touch()
    with pytest.raises(beambench.BeambenchError, match="the limit is 3"):
        channels("*.npy")


def test_a_new_or_changed_file_makes_a_job_and_its_fit_stale(command):
    def sweep():
        done = command("run", "-m", "algo=learned", "plugins=[learned.py]", *RUN[2:], *settings)
        assert done.status == 0, done.out + done.err
        return "already done" in done.out + done.err, len(Path("fits.txt").read_text())

    Path("learned.py").write_text(LEARNED)
    save_folder("all", H[:30])
    settings = ["dataset.path=all/*.npy", "dataset.axes=[episode,user,antenna]"]
    assert [sweep(), sweep()] == [(False, 1), (True, 1)]
    np.save("all/pos30.npy", H[30])
    assert sweep() == (False, 2)
    np.save("all/pos17.npy", H[31])
    assert sweep() == (False, 3)


LEARNED = """
from dataclasses import dataclass
import torch
import beambench

@dataclass
class Learned(beambench.Precoder):
    def fit(self, train, validation):
        with open("fits" + ".txt", "a") as file:
            file.write(".")
    def state(self):
        return {"nothing": torch.zeros(1)}
    def restore(self, state):
        pass
    def precode(self, problem):
        return beambench.equal_power(problem.channel.mH)

@beambench.hookimpl
def beambench_beamformers():
    return {"learned": Learned}
"""


# Flattened axes


@given(st.data(), st.lists(st.integers(1, 4), min_size=1, max_size=5), st.sampled_from("CF"), st.sampled_from([1, 999]))
def test_any_part_of_a_reshaped_array_is_numpys(data, factors, order, at_once):
    def shape():
        mixed = data.draw(st.permutations(factors))
        cuts = sorted(data.draw(st.lists(st.integers(0, len(mixed)), max_size=3)))
        return tuple(int(math.prod(run)) for run in np.split(np.array(mixed), cuts))

    array, new = np.arange(math.prod(factors)).reshape(shape()), shape()
    starts = [data.draw(st.integers(0, length - 1)) for length in new]
    index = tuple(slice(a, data.draw(st.integers(a + 1, length))) for a, length in zip(starts, new, strict=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layouts, "_AT_ONCE", at_once)
        found = layouts.reshaped(replace(Stored.of(array), column_major=order == "F"), new)[index]
    np.testing.assert_array_equal(found, array.reshape(new, order=order)[index], strict=True)


def test_a_small_part_of_a_reshaped_array_reads_little():
    def read(index):
        shape = [part.stop - part.start for part in index]
        assert math.prod(shape) <= 2**21
        return np.zeros(shape)

    huge = layouts.reshaped(Stored((2, 10**9 + 2), np.dtype(float), read, (1, 2**19)), (5 * 10**8 + 1, 4))
    assert huge[slice(250_000_000 - 5, 250_000_000 + 5), slice(0, 4)].shape == (10, 4)


def test_flattened_axes_unfold_in_the_order_of_the_files_language():
    scipy.io.savemat("H.mat", {"H": H.reshape(40, 15, order="F")})
    np.save("H.npy", np.asfortranarray(H.reshape(40, 15)))
    for name in ("H.mat", "H.npy"):
        assert_close(channels(name, shape=[-1, 3, 5]), H)


def test_a_table_of_labels_and_parts_is_read():
    h = H[:, :1]
    lines = [",".join([f"pos_{n}", *map(str, row.view(float))]) for n, row in enumerate(h[:, 0])]
    Path("H.csv").write_text("\n".join(["id," + ",".join(f"re{n},im{n}" for n in range(5)), *lines]) + "\n")
    data = dataset("H.csv", shape=[-1, 1, 5, 2], axes=(*AXES, "complex"))
    assert_scores_as(data, h)
    assert any("label" in note for note in scored(data).record.header.dataset.notes)


def test_real_channels_are_read_when_they_are_called_real():
    scipy.io.savemat("real.mat", {"H": H.real})
    assert_scores_as(dataset("real.mat", real=True), H.real)


# Paths and subcarriers

GAINS = gaussian(12, 3, 2, 1, 5, 6, 1).numpy()  # Sionna's [batch, rx, rx_ant, tx, tx_ant, path, time]
DELAYS = np.random.default_rng(0).uniform(0, 1e-6, (12, 3, 1, 6))
CIR = {"variable": "a", "axes": ("episode", "user", "user_antenna", "antenna", "path")}
BAND = {"delays": "tau", "subcarriers": 8, "subcarrier_khz": 240}


def response(delays):
    """The first user's, from delays [episode, user_antenna, antenna, path]."""
    hz = 240e3 * np.arange(-4, 4)
    return np.stack([(GAINS[:, 0, :, 0, :, :, 0] * np.exp(-2j * np.pi * f * delays)).sum(-1) for f in hz], 1)


def test_paths_are_summed_at_the_carrier():
    np.savez("cir.npz", a=GAINS, tau=DELAYS)
    assert_scores_as(dataset("cir.npz", **CIR), GAINS[:, :, 0, 0, :, :, 0].sum(-1))


@pytest.mark.parametrize("at_once", [100, 2**21])
def test_delays_give_a_band_around_the_carrier(monkeypatch, at_once):
    monkeypatch.setattr(layouts, "_AT_ONCE", at_once)
    monkeypatch.setattr(layouts, "_PATHS_AT_ONCE", 4)
    np.savez("cir.npz", a=GAINS, tau=DELAYS)
    assert_close(link("cir.npz", **CIR | BAND), response(DELAYS[:, 0, :, None]))


def test_delays_may_have_other_axes():
    each = np.random.default_rng(1).uniform(0, 1e-6, GAINS.shape)
    np.savez("cir.npz", a=GAINS, tau=each, turned=DELAYS[:, 0, 0].T)
    assert_close(link("cir.npz", **CIR | BAND), response(each[:, 0, :, 0, :, :, 0]))
    turned = CIR | BAND | {"delays": "turned"}
    assert_close(link("cir.npz", **turned, delay_axes=["path", "episode"]), response(DELAYS[:, 0, :, None]))
    with pytest.raises(beambench.BeambenchError, match=r"\[episode,user,path\].*\[6, 12\].*dataset.delay_axes"):
        link("cir.npz", **turned)


def test_only_a_path_that_is_there_needs_a_delay_in_seconds():
    pad = [(0, 0)] * 3 + [(0, 1)]
    gains = np.pad(GAINS, [(0, 0), (0, 0), *pad, (0, 0)])
    np.savez("cir.npz", a=gains, tau=np.pad(DELAYS, pad, constant_values=np.nan))
    assert_close(link("cir.npz", **CIR | BAND), response(DELAYS[:, 0, :, None]))
    np.savez("ns.npz", a=GAINS, tau=1e9 * DELAYS)
    with pytest.raises(beambench.BeambenchError, match="in seconds"):
        link("ns.npz", **CIR | BAND)


@pytest.mark.parametrize("subcarriers", [7, 8])
def test_ctw2019s_hdf5_form_is_read_in_the_order_of_frequency(subcarriers):
    h = gaussian(10, subcarriers, 1, 4).numpy()
    stored = np.fft.ifftshift(h[:, :, 0], 1).transpose(1, 2, 0)
    with h5py.File("ctw.hdf5", "w") as file:
        file["H"], file["Pos"] = np.stack([stored.real, stored.imag]), np.ones((3, 10))
    settings = {"axes": ("complex", "subcarrier", "antenna", "episode"), "fft_order": True}
    assert_close(link("ctw.hdf5", **settings), h)
    assert_close(link("ctw.hdf5", **settings, name="ctw2019", variable="H", band=[2, 5]), h[:, 1:5])


# Splits


def test_an_owners_split_is_kept():
    for name, h in {"train": H[:25], "validation": H[25:28], "test": H[28:]}.items():
        np.save(f"{name}.npy", np.stack([h.real, h.imag], 1))
    owned = {"axes": ("episode", "complex", "user", "antenna"), "split": None, "test_path": "test.npy"}
    assert_scores_as(dataset("train.npy", **owned), H[28:])
    assert_close(channels("train.npy", "train", **owned), H[:20])
    assert_close(channels("train.npy", "validation", **owned), H[20:25])
    assert_close(channels("train.npy", "train", **owned, validation_path="validation.npy"), H[:25])
    assert_close(channels("train.npy", "validation", **owned, validation_path="validation.npy"), H[25:28])


def test_an_owners_split_may_lie_along_the_slots():
    np.save("monday.npy", H[:30])
    np.save("tuesday.npy", H[30:])
    assert_close(channels("monday.npy", axes=("slot", "user", "antenna"), split=None, test_path="tuesday.npy"), H[30:])


def test_a_shuffle_tests_on_episodes_from_all_over_the_file():
    np.save("H.npy", H)
    parts = [channels("H.npy", part, split=None, shuffle=True) for part in ("train", "validation", "test")]
    found = [abs(H[:, 0, 0] - h[0, 0]).argmin() for h in np.concatenate(parts)]
    assert sorted(found) == list(range(40))
    assert min(found[-6:]) < 20


def test_each_layout_has_its_own_board_and_each_spelling_the_same():
    def board(**settings):
        return scored(dataset("H.npz", **{"variable": "a", "axes": (*AXES, "path")} | settings)).record.header.board

    a = gaussian(12, 2, 4, 4).numpy()
    for name, scale in (("H", 1), ("one", 2), ("two", 3)):
        np.savez(f"{name}.npz", a=scale * a, tau=np.full((12, 2, 4), 1e-7), other=np.full((12, 2, 4), 2e-7))
    wide = {"axes": (*AXES, "subcarrier")}
    changes = [{}, {"shape": [-1, 2, 8, 2]}, wide, wide | {"fft_order": True}, wide | {"band": [2, 3]}]
    changes += [BAND | x for x in ({}, {"delays": "other"}, {"subcarriers": 9}, {"subcarrier_khz": 15})]
    changes += [BAND | {"delay_axes": ["episode", "user", "path"], "subcarrier": 2}]
    changes += [
        {"split": None} | x for x in ({}, {"shuffle": True}, {"test_path": "one.npz"}, {"test_path": "two.npz"})
    ]
    changes += [{"split": None, "test_path": "one.npz", "validation_path": "two.npz"}]
    assert len({board(**change) for change in changes}) == len(changes)
    assert board() == board(shape=[-1, 2, 4, 1, 4])


def test_a_plain_file_keeps_the_identity_of_the_release():
    np.savez("H.npz", H=H[:, :1, None])
    source = File(Path("H.npz"), axes=("episode", "user", "slot", "antenna"))
    assert source.describe().identity == {
        "file": beambench.channels.file_digest(Path("H.npz")),
        "variable": "H",
        "axes": ["episode", "user", "antenna"],
        "subcarrier": 1,
        "split": [0.7, 0.15, 0.15],
    }


# Arrays in memory


@pytest.mark.parametrize("array", [H, np.asfortranarray(H), torch.tensor(H.conj(), requires_grad=True).conj()])
def test_an_array_in_memory_is_a_dataset(array):
    assert_scores_as({"channels": array, "axes": AXES, "split": ALL}, H)


def test_an_array_is_known_by_its_contents():
    def board(array):
        return scored({"channels": array, "axes": AXES}, out="results").record.header.board

    edited = H.copy()
    before = board(edited)
    edited[39, 2, 4] += 1
    assert board(torch.tensor(H)) == before != board(edited)
    assert board(H.reshape(40, 5, 3)) != before
    assert len(beambench.load("results")) == 3


def test_an_array_is_asked_for_its_axes():
    with pytest.raises(beambench.BeambenchError, match=r'\[40, 3, 5\].*{"channels": H, "axes": '):
        scored(H)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"path": None}, "needs a value for dataset.path"),
        ({"path": "all"}, r"is a folder.*all.\*\.npy"),
        ({"path": "none/*.npy"}, "No file matches"),
        ({"variable": "G*"}, r"holds H \[40, 3, 5\].*No array matches G\*"),
        ({"channels": H}, "not both"),
        ({"path": None, "channels": "H.npz"}, "For a file, set dataset.path"),
        ({"shape": [-1, 7]}, "must multiply to 600"),
        ({"shape": [-1, -1, 5]}, "one of them may be -1"),
        ({"shape": [0, -1]}, "does not fit"),
        ({"shape": [-1, 15]}, r"Name the axes of H, \[40, 15\]"),
        ({"real": True}, "complex already. Leave out dataset.real"),
        ({"fft_order": True}, "needs a 'subcarrier'"),
        (BAND, "needs a 'path'"),
        ({"axes": ("episode", "antenna", "path"), "delays": "H"}, "needs a band"),
        ({"axes": ("episode", "antenna", "path"), **BAND, "delays": "H"}, "must be real"),
        ({"subcarriers": 4}, "need dataset.delays"),
        ({"validation_path": "all/pos0.npy"}, "needs dataset.test_path"),
        ({"test_path": "all/pos0.npy"}, "Leave out dataset.split"),
        ({"test_path": "all/pos0.npy", "split": None}, r"pos0.npy gives \[40, 2, 5\].*only in their episodes"),
        ({"path": "all/*.npy", "test_path": "all/pos0.npy", "split": None}, "pos0.npy would be in two splits"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    np.savez("H.npz", H=H)
    save_folder("all", [H[:, :2]])
    with pytest.raises(beambench.BeambenchError, match=message):
        scored(dataset("H.npz") | settings)


@pytest.fixture
def batches(tmp_path):
    """Five files of H(:,:,e)."""
    for number, batch in enumerate(np.split(H, 5)):
        scipy.io.savemat(tmp_path / f"batch{number}.mat", {"H": batch.transpose(1, 2, 0)})
    return tmp_path / "batch*.mat"


def test_axes_named_episode_are_joined_with_the_last_running_fastest(batches):
    assert_close(channels(batches, axes=[*AXES, "episode"]), H)
    assert_close(channels(batches, axes=[*AXES, "episode"], split=(0.3, 0, 0.7)), H[12:])
    grid = H.reshape(2, 4, 5, 3, 5).transpose(3, 0, 1, 4, 2)
    assert_close(channels(None, channels=grid, axes=["user", "episode", "episode", "antenna", "episode"]), H)


def test_which_axes_are_episodes_sets_the_board():
    cube = gaussian(3, 3, 3, 3)
    places = ([*AXES, "episode"], ["episode", *AXES], ["user", "episode", "antenna", "episode"])
    assert len({scored(dataset(None, channels=cube, axes=axes)).record.header.board for axes in places}) == 3


def test_a_shape_that_cuts_across_axes_is_refused(batches, tmp_path):
    with pytest.raises(beambench.BeambenchError, match="would cut across"):
        channels(batches, shape=(3, 5, -1), axes=["user", "antenna", "episode"])
    np.savetxt(tmp_path / "placed.csv", gaussian(12, 10).real, delimiter=",")  # x and y, then 4 antennas
    with pytest.raises(beambench.BeambenchError, match="would cut across"):
        channels(tmp_path / "placed.csv", shape=(-1, 4, 2), axes=["episode", "antenna", "complex"])


def test_nan_pads_a_list_of_paths(tmp_path):
    gains, delays = gaussian(6, 5, 4).numpy(), np.linspace(0, 1e-6, 24).reshape(6, 4)
    gains[1, :, 2:] = gains[4] = delays[1, 2:] = delays[4] = np.nan
    np.savez(tmp_path / "paths.npz", a=gains, tau=delays)
    kept, axes = [0, 1, 2, 3, 5], ["episode", "antenna", "path"]
    assert_close(link(tmp_path / "paths.npz", axes=axes)[:, 0, 0], np.nansum(gains[kept], -1))
    turns = np.exp(-2j * np.pi * delays[:, None, None] * 1e5 * np.arange(-2, 2)[:, None, None])
    found = link(tmp_path / "paths.npz", axes=axes, delays="tau", subcarriers=4, subcarrier_khz=100)
    assert_close(found[:, :, 0], np.nansum(gains[:, None] * turns, -1)[kept])


def test_what_an_array_masks_is_missing():
    masked = np.ma.array(H, copy=True)
    masked[3] = np.ma.masked
    assert_close(channels(None, channels=masked), np.delete(H, 3, 0))


@pytest.mark.parametrize("header", ["2.41,2.42,2.43,2.44", "-2,-1,0,1", "0,0,1,1", "0,1,0,1"])
def test_a_header_of_numbers_is_no_episode(header):
    np.savetxt("h.csv", np.random.default_rng(0).normal(size=(9, 4)), delimiter=",", header=header, comments="")
    with pytest.raises(beambench.BeambenchError, match="may be a heading"):
        channels("h.csv", axes=["episode", "antenna", "complex"], shape=[-1, 2, 2])


def test_the_parts_must_lie_as_the_header_has_them():
    table = np.random.default_rng(0).normal(size=(9, 4))
    np.savetxt("h.csv", table, delimiter=",", header="re0,re1,im0,im1", comments="")
    layout = {"shape": [-1, 2, 2], "task": {"users": 1}}
    read = channels("h.csv", axes=["episode", "complex", "antenna"], **layout)
    np.testing.assert_allclose(read[:, 0], table[:, :2] + 1j * table[:, 2:], rtol=1e-6)
    with pytest.raises(beambench.BeambenchError, match="header orders the parts"):
        channels("h.csv", axes=["episode", "antenna", "complex"], **layout)
