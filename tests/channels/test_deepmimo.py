import dataclasses
import json
import os
import shutil
from pathlib import Path

import deepmimo
import numpy as np
import pytest
import torch

import beambench
from beambench.channels import Array, file_digest
from beambench.channels import rays as synthesiser
from beambench.common import settings as plugin_settings
from beambench_channels import beambench_channel_sources, scenario
from beambench_channels.site import Site
from beambench_channels.traced import DeepMIMO, Preset
from scenario_cases import make_scenario
from support import QUICK_ARGUMENTS, draw, outside, quick_run

NEW_YORK = "data/deepmimo_scenarios/insite_newyork_3p5"
CANYON = "data/deepmimo_scenarios/canyon_60"
PRESETS = ["o1_3p4", "o1_3p5", "o1_28", "o1_140", "i1_2p4", "i1_2p5", "i3_2p4", "i3_60"]


def edit_params(folder, old, new):
    params = folder / "params.json"
    params.write_text(params.read_text().replace(old, new))


def run_on(folder, **settings):
    return quick_run(dataset={"name": "deepmimo", "path": folder} | settings)


def test_real_ray_tracing_gives_deepmimos_own_channels(monkeypatch):
    folder = outside(NEW_YORK)
    monkeypatch.setitem(deepmimo.config._config, "scenarios_folder", str(folder.parent))
    theirs = deepmimo.load(folder.name, tx_sets={3: [0]}, rx_sets=[0]).compute_channels()[:, 0, :, 0] * 512**0.5
    ours = beambench.synthesise(DeepMIMO(path=folder).rays_to(torch.arange(5148)[:, None]), Array(8))
    ours = ours.reshape(5148, 8).numpy()
    assert ours[80, 1] / 512**0.5 == pytest.approx(-2.0509233e-06 - 2.89208e-06j, rel=1e-5)
    assert np.all(np.linalg.norm(ours - theirs, axis=1) <= 1e-4 * np.linalg.norm(theirs, axis=1))
    drawn = draw(DeepMIMO(path=folder), episodes=5)[0].flatten(0, 1).numpy()
    assert all(np.isclose(user, ours, rtol=0, atol=1e-5 * abs(user).max()).all(1).any() for user in drawn)


def test_real_ray_tracing_runs_and_counts_the_users_without_a_path(command):
    run = command("run", "algo=mmse", "dataset=deepmimo", f"dataset.path={outside(NEW_YORK)}", *QUICK_ARGUMENTS)
    assert "mmse on insite_newyork_3p5" in run.out
    assert "base station BS1 at 3.5 GHz. Dropped 4,134 of its 5,148 users" in run.err


def test_a_scenario_from_sionna_differs_from_deepmimos_channels_by_the_carrier_term_alone(monkeypatch):
    folder = outside(CANYON)
    monkeypatch.setitem(deepmimo.config._config, "scenarios_folder", str(folder.parent))
    theirs = deepmimo.load(folder.name, tx_sets={0: [1]}, rx_sets=[1]).compute_channels()[:, 0, :, 0] * 512**0.5
    source = DeepMIMO(path=folder, base_station="tx_array_2")
    rays = source.rays_to(torch.arange(len(theirs))[:, None])
    carrier = torch.tensor([source.carrier_hz], dtype=torch.float64)
    ours = beambench.synthesise(rays, Array(8), offsets_hz=-carrier).reshape(-1, 8).numpy()  # at 0 Hz
    assert np.all(np.linalg.norm(ours - theirs, axis=1) <= 1e-3 * np.linalg.norm(theirs, axis=1))


def test_real_grids_have_their_rows():
    rows, _ = DeepMIMO(path=outside(CANYON), base_station="tx_array_2").survey()
    assert torch.equal(rows, torch.arange(201 * 21) // 201 + 1)


def test_the_hosted_o1s_first_base_station_is_set_5():
    Path("o1_60").mkdir()
    shutil.copy(outside("data/o1_60_metadata/params.json"), "o1_60")
    with pytest.raises(beambench.BeambenchError, match=r"lacks .*power_t005_tx000_r000"):
        quick_run(dataset={"name": "o1_60", "path": "o1_60"})


def test_mat_and_npz_give_the_same_scores_in_any_folder():
    first, second = run_on(make_scenario("a")), run_on(make_scenario("Mixed Case/B.v2", suffix=".mat").absolute())
    np.testing.assert_array_equal(first.values["sum_rate"], second.values["sum_rate"])


@pytest.mark.parametrize(
    ("settings", "board"),
    [({}, "eeda46f9e5948d2f"), ({"name": "o1_60", "array": "planar", "spacing": 1, "tilt_deg": 5}, "f41ce05509763aea")],
)
def test_boards_keep_their_released_ids(monkeypatch, settings, board):
    monkeypatch.setattr(scenario, "file_digest", lambda *_: "the files")
    assert run_on(make_scenario("street", rows=610, columns=2), **settings).record.header.board == board


@pytest.mark.parametrize("owner", [beambench.RaySource, Site])
def test_a_new_setting_makes_a_new_board_only_once_it_is_changed(monkeypatch, owner):
    folder = make_scenario("street")
    before = run_on(folder).record.header.board
    [added] = dataclasses.fields(dataclasses.make_dataclass("Later", [("added", tuple, (1, 2))]))
    monkeypatch.setattr(owner, "added", added.default, raising=False)
    for cls in {owner, Site}:
        monkeypatch.setitem(cls.__dataclass_fields__, "added", added)
    assert run_on(folder).record.header.board == before
    monkeypatch.setattr(DeepMIMO, "added", (1, 3), raising=False)
    header = run_on(folder).record.header
    assert (header.board != before, header.dataset.identity["added"]) == (True, [1, 3])


def test_another_base_station_or_other_rows_is_another_board():
    folder = make_scenario("street")
    same = [{}, {"base_station": "TX_1"}, {"base_station": "bs1"}]
    others = [{"base_station": "TX_10"}, {"test_rows": [1, 5]}, {"test_rows": [1, 6]}, {"array_axis": "x"}]
    boards = [run_on(folder, **settings).record.header.board for settings in same + others]
    assert len(set(boards[:3])) == 1
    assert len(set(boards)) == 5


@pytest.mark.parametrize(
    ("settings", "fitted", "tested"),
    [
        ({}, range(170), range(170, 200)),
        ({"test_rows": (1, 2)}, range(20, 200), range(20)),
        ({"fit_rows": (1, 12)}, range(120), range(120, 200)),
        ({"fit_rows": (2, 3), "test_rows": (5, 5)}, range(10, 30), range(40, 50)),
    ],
)
def test_rows_count_from_one_and_splits_share_no_user(settings, fitted, tested):
    labelled = np.arange(200)[:, None] * [1, np.nan, np.nan] / 10  # a user's power tells its number
    source = DeepMIMO(path=make_scenario("street", power=labelled), **settings)
    train, validation, test = (
        set((100 * draw(source, split, 1000, users=2)[1].log10()).round().flatten().tolist())
        for split in ("train", "validation", "test")
    )
    assert (train | validation, train & validation, test) == (set(fitted), set(), set(tested))


def test_100_users_of_500_000_cost_100_channels(monkeypatch):
    source, shapes, synthesise = DeepMIMO(path=make_scenario("city", rows=1000, columns=500)), [], beambench.synthesise
    monkeypatch.setattr(
        synthesiser, "synthesise", lambda rays, *rest: shapes.append(rays.gain.shape) or synthesise(rays, *rest)
    )
    draw(source, episodes=25, users=4)
    shutil.rmtree("city")
    assert shapes == [(25, 4, 3)]


def test_a_path_later_than_an_ofdm_symbol_still_counts():
    usual, late = run_on(make_scenario("a")), run_on(make_scenario("b", delay=np.ones((200, 3))))
    np.testing.assert_array_equal(usual.values["sum_rate"], late.values["sum_rate"])


def test_a_late_path_keeps_its_power_on_every_subcarrier():
    folder = make_scenario("a", delay=np.full((200, 3), 1e-3), power=np.tile([-100, np.nan, np.nan], (200, 1)))
    sizes = beambench.Sizes(2, 4, subcarriers=8, spacing_hz=30e3)  # a symbol of 33 µs
    values, _ = DeepMIMO(path=folder).draw(beambench.Request("test", sizes, 0, range(5), 5, 1))
    np.testing.assert_allclose(values.abs(), 1e-5, rtol=1e-5)


def test_neighbours_fade_in_a_scenario_from_sionna():
    """Between users 0.2 m apart, 40 wavelengths, the direct path turns by the change in its length."""
    folder = outside(CANYON)
    source, users = DeepMIMO(path=folder), torch.arange(10 * 201, 11 * 201)
    rays, where = source.rays_to(users), {}
    for key in ("rx_pos", "tx_pos"):
        with np.load(folder / f"{key}_t000_tx000_r001.npz") as archive:
            where[key] = archive[key].astype(float)
    cycles = np.linalg.norm(where["rx_pos"][users] - where["tx_pos"], axis=-1) * source.carrier_hz / 299_792_458
    direct = rays.gain[:, 0].sgn().numpy()
    np.testing.assert_allclose(direct[1:] / direct[:-1], np.exp(-2j * np.pi * np.diff(cycles)), atol=0.05)
    assert rays.gain.sum(-1).abs().log10().mul(20).diff().std() > 2  # dB


def test_a_dynamic_scenario_gives_the_scene_asked_for():
    still = make_scenario("moving/scene_1", phase=np.zeros((200, 3)))
    expected = run_on(still).values["sum_rate"]
    for params in (make_scenario("moving/scene_0") / "params.json", still / "params.json"):
        params.write_text(params.read_text().replace('"num_scenes": 1', '"num_scenes": 2'))
    for litter in (".Trashes", "__MACOSX"):
        Path("moving", litter).mkdir()
    np.testing.assert_array_equal(run_on("moving", scene=2).values["sum_rate"], expected)
    assert not np.array_equal(run_on("moving").values["sum_rate"], expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base_station": "TX_11"}, "Did you mean"),
        ({"test_rows": [15, 21]}, "rows are 1 to 20"),
        ({"test_rows": [5, 2]}, r"write \[2,5\]"),
        ({"fit_rows": [1, 10], "test_rows": [10, 20]}, "overlaps"),
        ({"scene": 2}, "choose 1 to 1"),
        ({"path": "absent"}, "no folder"),
        ({"path": "street/params.json"}, "no folder"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        run_on(make_scenario("street"), **settings)


def test_a_scenario_without_any_path_is_an_error():
    with pytest.raises(beambench.BeambenchError, match="No path reaches"):
        run_on(make_scenario("street", power=np.full((200, 3), np.nan)))


@pytest.mark.parametrize(
    ("old", "new"), [("{", "["), ('"is_tx"', '"sends"'), ("60000000000.0", "null"), ('"Remcom Wireless Insite"', "1")]
)
def test_damaged_parameters_are_an_error(old, new):
    edit_params(make_scenario("street"), old, new)
    with pytest.raises(beambench.BeambenchError, match=r"no valid params\.json"):
        run_on("street")


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("BS1_UE_0-1024.mat", "v3 or older.*beambench fetch"),
        ("O1_60/O1_60.1.CIR.mat", "v3 or older.*dataset=file"),
        ("street.setup", r"Wireless InSite.*deepmimo\.convert"),
        ("study/street.paths.t001_01.r002.p2m", "Wireless InSite"),
    ],
)
def test_a_folder_of_another_format_is_named(file, message):
    Path("street", file).parent.mkdir(parents=True)
    Path("street", file).touch()
    with pytest.raises(beambench.BeambenchError, match=message):
        run_on("street")


def test_a_truncated_matrix_is_named():
    file = make_scenario("street", suffix=".mat") / "delay_t002_tx000_r000.mat"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(beambench.BeambenchError, match=f"{file.name} is damaged"):
        run_on("street")


def test_matrices_of_different_sizes_are_an_error():
    with pytest.raises(beambench.BeambenchError, match="differ in size"):
        run_on(make_scenario("street", aoa_el=np.zeros((200, 1))))


def test_too_many_users_are_refused_before_any_matrix_is_read():
    folder = make_scenario("street")
    edit_params(folder, '"num_points": 200', '"num_points": 1500001')
    for file in folder.glob("*.npz"):
        file.unlink()
    with pytest.raises(beambench.BeambenchError, match="1,500,001 users, past the limit of 1,500,000"):
        run_on(folder)


def test_a_second_user_grid_is_named_and_is_its_own_board():
    folder, second = make_scenario("i3"), make_scenario("second", rows=30, columns=8)
    for file in second.glob("*.npz"):
        file.rename(folder / file.name.replace("r000", "r003"))
    entry = {"name": "RX_2", "id": 3, "is_tx": False, "is_rx": True, "num_points": 240}
    edit_params(folder, '"txrx_set_0"', f'"txrx_set_3": {json.dumps(entry)}, "txrx_set_0"')
    first = run_on(folder, name="i3_60").record.header
    other = run_on(folder, name="i3_60", receivers="RX_2", test_rows=[25, 30]).record.header
    assert "the grid RX_1; dataset.receivers also takes RX_2" in first.dataset.notes[0]
    assert "the grid RX_2; dataset.receivers also takes RX_1" in other.dataset.notes[0]
    assert run_on(folder, name="i3_60", receivers="RX_2").record.header.board != first.board


def test_a_sweep_reads_and_hashes_each_scenario_once(command, monkeypatch):
    reads, hashes, read, digest = [], [], scenario._read, file_digest
    monkeypatch.setattr(scenario, "_read", lambda path, key: reads.append(path) or read(path, key))
    monkeypatch.setattr(scenario, "file_digest", lambda *paths: hashes.extend(paths) or digest(*paths))
    make_scenario("street")
    sweep = ["algo=mrt,zf,mmse", "dataset=deepmimo", "dataset.path=street", "dataset.base_station=TX_1,TX_10"]
    assert "6 ran" in command("run", "-m", *sweep, *QUICK_ARGUMENTS).out
    assert len(reads) == len(set(reads)) == len(hashes) == 16


def test_a_changed_file_is_read_again_even_with_its_old_size_and_date():
    file = make_scenario("street") / "phase_t002_tx000_r000.npz"
    before, status = run_on("street"), file.stat()
    np.savez(file, phase=np.zeros((200, 3), np.float32))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = run_on("street")
    assert file.stat().st_size == status.st_size
    assert after.record.header.board != before.record.header.board
    assert not np.array_equal(after.values["sum_rate"], before.values["sum_rate"])


@pytest.mark.parametrize(("old", "new"), [("60000000000.0", "28e9"), ("Remcom Wireless Insite", "Sionna")])
def test_the_carrier_and_the_ray_tracer_are_part_of_the_identity(old, new):
    folder = make_scenario("street")
    before = run_on(folder).record.header.board
    edit_params(folder, old, new)
    assert run_on(folder).record.header.board != before


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_asks_to_be_fetched_and_then_runs(name):
    with pytest.raises(beambench.BeambenchError, match=f"`beambench fetch {name}`"):
        quick_run(dataset=name)
    make_scenario(f"data/deepmimo_scenarios/{name}", rows=700, columns=2)
    dataset = quick_run(dataset=name).record.header.dataset
    paper = {"array_axis": "x", "fit_rows": [1, 560], "test_rows": [561, 610]}
    assert dataset.title == name
    assert (paper.items() <= dataset.identity.items()) == name.startswith("o1")


def test_only_the_o1_60_preset_falls_back_on_the_replica_and_only_for_its_own_users():
    assert quick_run(dataset={"name": "o1_60", "base_station": "bs1"}).record.header.dataset.title == "o1_60_replica"
    for settings in ({"origin": "deepmimo"}, {"base_station": "BS2"}, {"receivers": "RX_2"}):
        with pytest.raises(beambench.BeambenchError, match="`beambench fetch o1_60`"):
            quick_run(dataset={"name": "o1_60"} | settings)
    with pytest.raises(beambench.BeambenchError, match=r"`beambench fetch deepmimo dataset\.scenario=o1_60`"):
        quick_run(dataset={"name": "deepmimo", "scenario": "O1_60"})


def test_presets_have_a_credit_and_no_setting_for_another_scenario():
    presets = {name: cls for name, cls in beambench_channel_sources().items() if issubclass(cls, Preset)}
    assert presets.keys() == {"o1_60", *PRESETS}
    for name, cls in presets.items():
        assert "Alkhateeb" in cls.credit
        offered = plugin_settings.defaults(cls).keys() & {"scenario", "scene", "origin"}
        assert offered == ({"origin"} if name == "o1_60" else set())


@pytest.mark.parametrize("name", ["rayleigh", "clustered", "room", "o1_60", "o1_28", "i3_2p4"])
def test_a_source_serves_tracking_as_it_is(name):
    for installed in ("o1_28", "i3_2p4"):
        make_scenario(f"deepmimo_scenarios/{installed}", rows=610, columns=2)
    task = {"episodes": 20, "train_episodes": 10, "speed_kmh": [3, 500]}
    slow, fast = beambench.run("mvdr", name, task=task, metrics=["sinr"]).values["sinr"]
    assert slow.mean() > fast.mean()


@pytest.mark.parametrize("name", ["rayleigh", "clustered", "room", "o1_60_replica", "i3_60"])
def test_a_source_gives_a_link_distinct_subcarriers_and_user_antennas(name):
    make_scenario("deepmimo_scenarios/i3_60")
    source = beambench_channel_sources()[name]().for_task({})
    sizes = beambench.Sizes(1, 6, subcarriers=5, user_antennas=3, spacing_hz=1e6)
    values, _ = source.draw(beambench.Request("test", sizes, 0, range(20), 20, 1))
    assert values.shape == (20, 1, 5, 1, 3, 6)
    assert all(values.diff(dim=axis).norm() > 0.01 * values.norm() for axis in (2, 4, 5))


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_pickle_is_refused_unopened():
    folder = make_scenario("street")
    np.savez(folder / "power_t002_tx000_r000.npz", power=np.array([Trap()]))
    with pytest.raises(beambench.BeambenchError, match="other than numbers"):
        run_on(folder)
    assert not Path("unpickled").exists()


def test_a_scenario_in_deepmimos_own_folder_is_found():
    make_scenario("deepmimo_scenarios/street")
    assert quick_run(dataset={"name": "deepmimo", "scenario": "Street"}).record.header.dataset.title == "street"
