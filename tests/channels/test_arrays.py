import deepmimo
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import beambench
from beambench.channels import Array
from beambench.linalg import abs2
from beambench_channels.traced import DeepMIMO
from beambench_precoders.codebook import dft_beams
from support import outside, quick_run

degrees = st.floats(-180, 180)


class AllUsers(DeepMIMO):
    """An episode for each position, in the files' order."""

    def rays(self, request):
        return self.rays_to(torch.tensor(request.episodes)[:, None])


@pytest.mark.parametrize(
    ("settings", "station", "user"),
    [
        ({"array": "planar"}, {"shape": [4, 3]}, [1, 1]),
        ({"array": "planar", "array_rows": 2, "spacing": 0.7}, {"shape": [6, 2], "spacing": 0.7}, [3, 1]),
        ({"array_axis": "z"}, {"shape": [1, 12]}, [2, 1]),
        ({"array_axis": "x"}, {"shape": [12, 1], "rotation": [0, 0, -90]}, [1, 1]),
        (
            {"array": "planar", "bearing_deg": 130, "tilt_deg": 15, "user_array": "planar"},
            {"shape": [4, 3], "rotation": [0, 15, 130]},
            [3, 2],
        ),
    ],
)
def test_arrays_and_subcarriers_match_deepmimos(monkeypatch, settings, station, user):
    folder = outside("data/deepmimo_scenarios/insite_newyork_3p5")
    monkeypatch.setitem(deepmimo.config._config, "scenarios_folder", str(folder.parent))
    ofdm = {"subcarriers": 512, "bandwidth": 512 * 120e3, "selected_subcarriers": np.arange(4)}
    theirs = deepmimo.load(folder.name, tx_sets={3: [0]}, rx_sets=[0]).compute_channels(
        deepmimo.ChannelParameters(bs_antenna=station, ue_antenna={"shape": user}, ofdm=ofdm)
    )
    sizes = beambench.Sizes(1, 12, subcarriers=8, user_antennas=user[0] * user[1], spacing_hz=120e3)
    ours = AllUsers(path=folder, **settings).draw(beambench.Request("test", sizes, 0, range(5148), 5148, 1)).values
    ours = ours[:, 0, 4:, 0].movedim(1, -1).numpy() / 512**0.5  # deepmimo counts subcarriers up from the carrier
    error, size = (np.linalg.norm(values.reshape(5148, -1), axis=1) for values in (ours - theirs, theirs))
    assert np.count_nonzero(size) == 1014
    assert np.all(error <= 1e-4 * size)


@given(st.sampled_from("xyz"), degrees, degrees, degrees, st.floats(0, 180), st.floats(0.1, 4))
def test_the_response_is_that_of_the_rotated_elements(axis, bearing, tilt, azimuth, zenith, spacing):
    along, across = np.eye(3)[{"x": [0, 2], "y": [1, 2], "z": [2, 1]}[axis]]
    elements = [spacing * (column * along + row * across) for row in range(2) for column in range(3)]
    elements = Rotation.from_euler("yz", [tilt, bearing], degrees=True).apply(elements)
    direction = Rotation.from_euler("yz", [zenith, azimuth], degrees=True).apply([0, 0, 1])
    array = Array(6, 2, axis, spacing, bearing, tilt)
    response = array.response(*torch.tensor([azimuth, zenith], dtype=torch.float64).deg2rad())
    np.testing.assert_allclose(response, np.exp(2j * np.pi * elements @ direction), atol=1e-9)


def test_a_panel_faces_its_bearing_and_tilts_downwards():
    array = Array(16, rows=4, bearing_deg=40, tilt_deg=12)
    broadside = array.response(*torch.tensor([40, 90 + 12], dtype=torch.float64).deg2rad())
    np.testing.assert_allclose(broadside, np.ones(16), atol=1e-12)


@pytest.mark.parametrize("array", [Array(8, axis="z"), Array(32, rows=4)])
def test_a_path_from_above_the_horizon_meets_one_codebook_beam(array):
    """30° up and a quarter of the way to y, which are both on the DFT's grid."""
    azimuth, zenith = np.arcsin(0.25 / np.sin(np.pi / 3)), np.pi / 3
    ray = beambench.Rays(*torch.tensor([0, 0, azimuth, zenith, 0, 0], dtype=torch.float32).view(6, 1, 1, 1))
    channel = beambench.synthesise(ray._replace(gain=torch.ones(1, 1, 1) + 0j), array).flatten()
    gains = abs2(channel @ dft_beams(array.antennas, rows=array.rows))
    assert float(gains.max()) == pytest.approx(array.antennas, rel=1e-5)
    assert int(gains.argmax()) == (2 if array.rows == 1 else 8 + 1)


def test_antennas_must_fill_their_rows():
    with pytest.raises(beambench.UnsupportedError, match="8 antennas do not fill 3 rows"):
        quick_run(dataset={"name": "clustered", "array": "planar", "array_rows": 3})
