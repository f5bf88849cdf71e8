import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.io

import beambench
from beambench.channels.loader import Loader
from beambench_channels.file import File
from beambench_channels.measured import CTW2019, KULeuven, Techtile
from support import FIXED_MVDR, draw, gaussian, outside

ALL = (0, 0, 1)
NAME = Techtile.url.rpartition("/")[2]
QUICK = ["algo=mmse", "task.episodes=20", "task.snr_db=0", "metrics=[sum_rate]"]

# Axes, variable, a channel's index as [episode, subcarrier, user, user_antenna, antenna], and its published value.
FILES = {
    "v5_pcsi.mat": ("episode antenna", None, (3, 0, 0, 0, 5), 0.7831875 - 0.8248513j),
    "v5_quadriga_BERLIN_UMa_NLOS.mat": ("antenna episode", None, (5, 0, 0, 0, 3), 1.7629933e-06 - 3.7880397e-06j),
    "v5_cell_channel.mat": ("antenna user", "H_total.1", (0, 0, 1, 0, 3), 1.9911285 - 2.9861877j),
    "sionna_h_freq.npy": ("antenna user slot subcarrier", None, (2, 5, 1, 0, 3), 1.8710671e-06 + 1.5476176e-04j),
    "kuleuven_static.npz": ("slot user antenna subcarrier", None, (17, 40, 2, 0, 5), -0.53125 - 0.25390625j),
    "wifi.npz": ("slot subcarrier antenna", None, (3, 5, 0, 0, 1), -1.096344 - 1.096344j),
    "derived_v73.mat": ("episode subcarrier antenna", None, (3, 2, 0, 0, 1), 0.82225794 + 1.6445159j),
    "derived_reim_last.npy": ("episode subcarrier antenna complex", None, (3, 2, 0, 0, 1), 0.82225794 + 1.6445159j),
    "derived_matlab_style.csv": ("episode antenna", None, (3, 0, 0, 0, 1), -1.3704299 + 1.3704299j),
}


def assert_serves_its_tasks(source):
    """Linear precoders and eigen-beams are within the capacity of unit-power entries; no tracker beats the optimum."""
    data, task = source.describe(), {"snr_db": [0], "users": 2}
    rate = beambench.run("mmse", source, task=task, metrics=[]).values["sum_rate"]
    link = beambench.run("svd", source, task={"snr_db": [0]}, metrics=[]).values["spectral_efficiency"]
    assert rate.min() > 0
    assert 0 < link.min() <= link.mean() <= np.log2(1 + data.antennas) + 1e-4
    if data.motion:
        assert beambench.run("mmse", source, task=task | {"delay": 1}, metrics=[]).values["sum_rate"].min() > 0
        assert beambench.run(FIXED_MVDR, source, task={"episodes": 1}, metrics=[]).values["sinr_loss"].min() > 0


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_gives_its_known_element_and_runs(name):
    axes, variable, index, value = FILES[name]
    source = File(outside(f"data/files/{name}"), variable, tuple(axes.split()), split=ALL)
    data = source.describe()
    sizes = beambench.Sizes(data.users or 1, data.antennas, subcarriers=data.subcarriers)
    assert complex(Loader.open(source, "test", sizes, 0, 20).draw()[0][:, 0][index]) == pytest.approx(
        value, rel=1e-6, abs=0
    )
    assert_serves_its_tasks(source)


def test_the_real_techtile_file_is_the_pinned_one_and_runs():
    folder = outside("data/techtile")
    assert hashlib.sha256((folder / NAME).read_bytes()).hexdigest() == Techtile.sha256
    stops = draw(Techtile(folder, split=ALL), episodes=9999, users=1, antennas=42)[0]
    assert len(stops) == 2270 - 12
    assert complex(stops[0, 0, 0]) == pytest.approx(0.00981416 - 0.00186194j, abs=1e-8)
    assert_serves_its_tasks(Techtile(folder))


def test_the_real_kuleuven_folders_run():
    line, spread = (KULeuven(outside(f"data/kuleuven/{name}_lab_LoS")) for name in ("ULA", "DIS"))
    assert draw(line, users=1, antennas=64)[0][0, 0, 0] == 0.09375 + 0.13671875j
    assert_serves_its_tasks(line)
    assert_serves_its_tasks(spread)


def save_techtile(path):
    """Two runs of stops numbered from 1. Stop 5 lacks an antenna, the rover jumps before 9, and 21 on are padding."""
    stops = np.arange(1.0, 25).reshape(2, 12)
    channel = np.where(stops > 20, np.nan, stops)[..., None].repeat(4, -1)
    channel[0, 4, 2] = np.nan
    columns = {"csi_real": channel, "csi_imag": 0 * channel, "rover_x": stops / 10 + (stops >= 9), "rover_y": 0 * stops}
    with scipy.io.netcdf_file(path, "w") as file:
        for axis, length in zip("rsa", channel.shape, strict=True):
            file.createDimension(axis, length)
        for name, values in columns.items():
            file.createVariable(name, "d", tuple("rsa"[: values.ndim]))[:] = values
    return Path(path)


def test_techtile_sequences_cross_no_gap_jump_or_end_of_a_run():
    loader = Loader.open(Techtile(save_techtile("mine.nc"), split=ALL), "test", beambench.Sizes(1, 1, 3), 0, 99)
    sequences = loader.window(range(3), None).draw()[0].real.flatten(1)
    assert sequences.tolist() == [[first, first + 1, first + 2] for first in (1, 6, 9, 13, 16)]


@pytest.fixture
def publisher(monkeypatch):
    """Serves a small Techtile file on the loopback interface, in place of the real publisher."""
    content = save_techtile("published.nc").read_bytes()
    state = SimpleNamespace(status=200, body=content, content=content, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *_): ...

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(Techtile, "url", f"http://127.0.0.1:{server.server_port}/{NAME}")
        monkeypatch.setattr(Techtile, "sha256", hashlib.sha256(content).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield state
        server.shutdown()


def downloaded():
    return [path.name for path in Path("data").rglob("*") if path.is_file() and path.name != ".lock"]


def test_only_fetch_downloads_and_only_once(command, publisher):
    assert "beambench fetch techtile" in command("run", "dataset=techtile", *QUICK).err
    assert publisher.requests == 0
    assert [command("fetch", "techtile").status for _ in range(2)] == [0, 0]
    assert command("run", "dataset=techtile", *QUICK).status == 0
    assert (publisher.requests, downloaded()) == (1, [NAME])


def test_fetch_replaces_a_damaged_copy(command, publisher):
    command("fetch", "techtile")
    Path("data/techtile", NAME).write_bytes(publisher.content[:-100])
    assert "cut short" in command("run", "dataset=techtile", *QUICK).err
    command("fetch", "techtile")
    assert Path("data/techtile", NAME).read_bytes() == publisher.content


@pytest.mark.parametrize(
    ("status", "damage"), [(404, lambda body: body), (200, lambda body: body[:-9]), (200, lambda body: body[::-1])]
)
def test_a_failed_download_is_never_taken_for_the_file(command, publisher, status, damage):
    publisher.status, publisher.body = status, damage(publisher.content)
    done = command("fetch", "techtile")
    assert (done.status, NAME in downloaded()) == (1, False)
    assert "Could not download" in done.err
    publisher.status, publisher.body = 200, publisher.content
    assert (command("fetch", "techtile").status, downloaded()) == (0, [NAME])


def save_kuleuven(count):
    Path("set/URA/samples").mkdir(parents=True)
    files = [Path(f"set/URA/samples/channel_measurement_{index:06d}.npy") for index in range(count)]
    for number, file in enumerate(files, 1):
        np.save(file, np.full((64, 100), number, np.complex64))
    return files


def test_kuleuven_is_still_read_after_the_working_folder_changes(monkeypatch):
    save_kuleuven(3)
    source = KULeuven(Path("set/URA"), split=ALL)
    source.describe()
    monkeypatch.chdir("set")
    assert draw(source, users=1)[0][:, 0, 0].tolist() == [1, 2, 3]


def test_kuleuven_takes_evenly_spaced_positions():
    save_kuleuven(12)
    source = KULeuven(Path("set/URA"), positions=4, split=ALL)
    assert draw(source, users=1, antennas=1)[0].flatten().tolist() == [1, 4, 7, 10]
    assert "4 of 12 positions" in source.notes(beambench.Sizes(1, 1))[0]


def test_kuleuven_names_a_wrong_folder_or_sample():
    np.save(save_kuleuven(3)[1], np.ones((100, 64), complex))
    with pytest.raises(beambench.BeambenchError, match="one of: set/URA"):
        KULeuven(Path("set")).describe()
    with pytest.raises(beambench.BeambenchError, match=r"000001.npy holds \[100, 64\]"):
        KULeuven(Path("set/URA")).describe()


def test_a_sets_identity_follows_its_files():
    def identities():
        return [source.describe().identity for source in (KULeuven(Path("set/URA")), Techtile(Path("mine.nc")))]

    files = save_kuleuven(3)[2], save_techtile("mine.nc")
    before = identities()
    assert identities() == before
    for file in files:
        file.write_bytes(file.read_bytes()[:-1] + b"\x01")
    assert all(old != new for old, new in zip(before, identities(), strict=True))


def test_ctw2019_knows_its_variable_and_axes():
    array = gaussian(5, 16, 924).numpy()
    scipy.io.savemat("ctw.mat", {"h_Estimated": array, "other": array[:1]})
    channel = draw(CTW2019(Path("ctw.mat"), subcarrier=9, split=ALL), users=1, antennas=16)[0]
    np.testing.assert_array_equal(channel[:, 0], array[..., 8])


def test_list_credits_each_measured_set(command):
    listed = "".join(command("list").out.split())
    for source in (Techtile, KULeuven, CTW2019):
        assert "".join(source.credit.split()) in listed
        assert all(word in source.credit for word in ("From", "Licence", "Cite"))
