import http.server
import importlib
import json
import shutil
import threading
from pathlib import Path

import deepmimo
import numpy as np
import pytest
import scipy.io
import torch

import beambench
from beambench_channels.traced import DeepMIMO
from support import QUICK_ARGUMENTS, draw, outside, quick_run

NEW_YORK = "data/deepmimo_scenarios/insite_newyork_3p5"


def make_scenario(folder, rows=20, columns=10, suffix=".npz", **matrices):
    """Two base stations, out of name order, and a grid of users with one to three paths."""
    folder, users, rng = Path(folder), rows * columns, np.random.default_rng(0)
    folder.mkdir(parents=True)
    sets = [("RX_1", False, users), ("TX_10", True, 1), ("TX_1", True, 1)]
    params = {
        "rt_params": {"raytracer_name": "Remcom Wireless Insite", "frequency": 60e9},
        "scene": {"num_scenes": 1},
        "txrx_sets": {
            f"txrx_set_{i}": {"name": name, "id": i, "is_tx": sends, "is_rx": True, "num_points": points}
            for i, (name, sends, points) in enumerate(sets)
        },
    }
    (folder / "params.json").write_text(json.dumps(params))
    padding = np.where(np.arange(3) > np.arange(users)[:, None] % 3, np.nan, 1)
    grid = np.stack([np.arange(users) % columns, np.arange(users) // columns, np.full(users, 2)], -1)
    spans = {"power": (-120, -90), "phase": (-180, 180), "delay": (0, 1e-6), "aod_az": (0, 360), "aod_el": (0, 180)}
    spans |= {"aoa_az": (0, 360), "aoa_el": (0, 180)}
    for station in (1, 2):
        drawn = {key: rng.uniform(*span, (users, 3)) * padding for key, span in spans.items()}
        for key, matrix in (drawn | {"rx_pos": grid} | matrices).items():
            path, content = folder / f"{key}_t00{station}_tx000_r000{suffix}", {key: matrix.astype(np.float32)}
            scipy.io.savemat(path, content) if suffix == ".mat" else np.savez(path, **content)
    return folder


def run_on(folder, **settings):
    return quick_run(dataset={"name": "deepmimo", "path": folder} | settings)


def test_real_ray_tracing_gives_deepmimos_own_channels(monkeypatch):
    folder = outside(NEW_YORK)
    monkeypatch.setitem(deepmimo.config._config, "scenarios_folder", str(folder.parent))
    theirs = deepmimo.load(folder.name, tx_sets={3: [0]}, rx_sets=[0]).compute_channels()[:, 0, :, 0] * 512**0.5
    ours = beambench.synthesise(DeepMIMO(path=folder).rays_to(torch.arange(5148)[:, None]), beambench.Array(8))
    ours = ours.reshape(5148, 8).numpy()
    assert ours[80, 1] / 512**0.5 == pytest.approx(-2.0509233e-06 - 2.89208e-06j, rel=1e-5)
    assert np.all(np.linalg.norm(ours - theirs, axis=1) <= 1e-4 * np.linalg.norm(theirs, axis=1))
    drawn = draw(DeepMIMO(path=folder), episodes=5)[0].flatten(0, 1).numpy()
    assert all(np.isclose(user, ours, rtol=1e-9, atol=0).all(1).any() for user in drawn)


def test_real_ray_tracing_runs_and_counts_the_users_without_a_path(command):
    run = command("run", "algo=mmse", "dataset=deepmimo", f"dataset.path={outside(NEW_YORK)}", *QUICK_ARGUMENTS)
    assert "mmse on insite_newyork_3p5" in run.out
    assert "base station BS1 at 3.5 GHz. Dropped 4,134 of its 5,148 users" in run.err


def test_real_grids_have_their_rows():
    rows, _ = DeepMIMO(path=outside("data/deepmimo_scenarios/canyon_60"), base_station="tx_array_2").survey()
    assert torch.equal(rows, torch.arange(201 * 21) // 201 + 1)


def test_the_hosted_o1s_first_base_station_is_set_5():
    Path("o1_60").mkdir()
    shutil.copy(outside("data/o1_60_metadata/params.json"), "o1_60")
    with pytest.raises(beambench.BeambenchError, match=r"lacks .*power_t005_tx000_r000"):
        quick_run(dataset={"name": "o1_60", "path": "o1_60"})


def test_mat_and_npz_give_the_same_scores_in_any_folder():
    first, second = run_on(make_scenario("a")), run_on(make_scenario("Mixed Case/B.v2", suffix=".mat").absolute())
    np.testing.assert_array_equal(first.values["sum_rate"], second.values["sum_rate"])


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


def test_a_path_later_than_an_ofdm_symbol_still_counts():
    usual, late = run_on(make_scenario("a")), run_on(make_scenario("b", delay=np.ones((200, 3))))
    np.testing.assert_array_equal(usual.values["sum_rate"], late.values["sum_rate"])


def test_a_dynamic_scenario_gives_the_scene_asked_for():
    still = make_scenario("moving/scene_1", phase=np.zeros((200, 3)))
    expected = run_on(still).values["sum_rate"]
    for params in (make_scenario("moving/scene_0") / "params.json", still / "params.json"):
        params.write_text(params.read_text().replace('"num_scenes": 1', '"num_scenes": 2'))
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


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_pickle_is_refused_unopened():
    folder = make_scenario("street")
    np.savez(folder / "power_t002_tx000_r000.npz", power=np.array([Trap()]))
    with pytest.raises(beambench.BeambenchError, match="other than numbers"):
        run_on(folder)
    assert not Path("unpickled").exists()


@pytest.fixture
def server(monkeypatch):
    """DeepMIMO's download API on loopback. It serves `server.archive`, cut short by `server.missing` bytes."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            host.requests.append(self.path)
            body, missing = host.archive, host.missing
            if self.path.startswith("/api/"):
                reply = {"redirectUrl": "/file.zip"} if "o1_60.zip" in self.path else {"error": "Not found"}
                body, missing = json.dumps(reply).encode(), 0
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) - missing])

        def log_message(self, *_):
            pass

    make_scenario("hosted/o1_60", rows=610, columns=2, suffix=".mat")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as host:
        host.archive, host.missing = Path(shutil.make_archive("hosted", "zip", "hosted")).read_bytes(), 0
        host.requests = []
        download = importlib.import_module("deepmimo.api.download")
        monkeypatch.setattr(download, "API_BASE_URL", f"http://127.0.0.1:{host.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        yield host
        host.shutdown()


def test_o1_is_the_replica_until_it_is_fetched(server, command):
    def header(**settings):
        return quick_run(dataset={"name": "o1_60"} | settings).record.header

    replica = header()
    assert (replica.dataset.title, server.requests) == ("o1_60_replica", [])
    assert command("fetch", "O1_60").status == 0
    real = header()
    assert (real.dataset.title, real.dataset.changed) == ("o1_60", {"origin": "deepmimo"})
    assert real.board != replica.board == header(origin="replica").board
    assert command("fetch", "o1_60").status == 0
    assert len(server.requests) == 2  # the second fetch downloaded nothing


@pytest.mark.parametrize(
    ("fault", "message"), [({"missing": 999}, "Could not download"), ({"archive": b"<html>quota</html>"}, "zip")]
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(server, command, monkeypatch, fault, message):
    with monkeypatch.context() as patch:
        for name, value in fault.items():
            patch.setattr(server, name, value)
        failed = command("fetch", "o1_60")
    assert failed.status == 1
    assert message in failed.err
    assert [path.suffix for path in Path("data/deepmimo_scenarios").iterdir()] in ([], [".lock"])
    assert command("fetch", "o1_60").status == 0


def test_the_servers_refusal_is_passed_on(server, command):
    assert "Not found" in command("fetch", "deepmimo", "dataset.scenario=nowhere").err


def test_a_scenario_in_deepmimos_own_folder_is_found():
    make_scenario("deepmimo_scenarios/street")
    assert quick_run(dataset={"name": "deepmimo", "scenario": "Street"}).record.header.dataset.title == "street"
