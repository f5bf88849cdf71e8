from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orth

import beambench
from beambench.channels import Array
from beambench.linalg import abs2
from beambench_precoders.codebook import (
    Codebook,
    DFTExhaustive,
    DFTStrongest,
    beam_choices,
    best_choice,
    check_codebook,
    dft_beams,
)
from precoder_cases import awkward, noise_at, numpy_hybrid, numpy_rates, pose, power, setup, street
from support import gaussian, quick_run, sum_rate


def precode(algorithm, channel, noise, rf_chains, **hardware):
    algorithm.prepare(replace(setup(channel.shape[2], channel.shape[1], rf_chains), **hardware))
    return algorithm.precode(replace(pose(channel, noise, rf_chains), **hardware))


@pytest.mark.parametrize(("antennas", "oversampling"), [(1, 1), (8, 1), (5, 3), (256, 2)])
def test_beams_are_the_dft(antennas, oversampling):
    expected = np.fft.fft(np.eye(antennas), antennas * oversampling) / antennas**0.5
    np.testing.assert_allclose(dft_beams(antennas, oversampling), expected, atol=1e-7)


def test_choices_are_in_lexicographic_order():
    assert beam_choices(4, 2).tolist() == [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]
    assert beam_choices(2, 1).tolist() == [[0], [1]]


@pytest.mark.parametrize(("antennas", "rf_chains", "count"), [(64, 8, "4,426,165,368"), (256, 128, "5.8e")])
def test_a_large_codebook_is_refused(antennas, rf_chains, count):
    check_codebook(setup(antennas=16, rf_chains=8))
    with pytest.raises(beambench.UnsupportedError, match=f"{count}.*50,000.*dft_strongest"):
        DFTExhaustive().prepare(setup(antennas=antennas, rf_chains=rf_chains))


@pytest.mark.parametrize("snr_db", [-10, 10, 50])
@pytest.mark.parametrize(("users", "rf_chains"), [(4, 4), (2, 3), (1, 1)])
def test_the_search_matches_brute_force(snr_db, users, rf_chains):
    channel = torch.cat([gaussian(6, users, 8), street(6, users), street(6, users, spread=1e-3)])
    noise = noise_at(snr_db, channel) * torch.linspace(0.5, 2, len(channel))
    pairs = zip(channel.cdouble().numpy(), noise.tolist(), strict=True)
    rates = np.array([numpy_rates(h, variance, rf_chains) for h, variance in pairs])
    assert best_choice(channel, noise, beam_choices(8, rf_chains)).tolist() == rates.argmax(1).tolist()
    precoder = precode(DFTExhaustive(), channel, noise, rf_chains)
    np.testing.assert_allclose(sum_rate(channel, precoder, noise), rates.max(1), rtol=1e-4)


def test_a_codebook_of_several_blocks_is_searched_whole():
    channel, choices = gaussian(2, 4, 16), beam_choices(16, 8)
    noise = noise_at(10, channel)
    rates = [numpy_rates(h, 0.1, 8) for h in channel.cdouble().numpy()]
    assert best_choice(channel, noise, choices).tolist() == np.argmax(rates, 1).tolist()


def test_labels_do_not_depend_on_the_batch():
    channel, choices, noise = street(200), beam_choices(8, 4), torch.logspace(-3, 1, 200)
    alone = [best_choice(h[None], n[None], choices) for h, n in zip(channel, noise, strict=True)]
    assert torch.equal(best_choice(channel, noise, choices), torch.cat(alone))


@pytest.mark.parametrize("algorithm", [DFTExhaustive, DFTStrongest])
def test_users_on_beams_get_those_beams(algorithm):
    beams = torch.tensor([1, 2, 5])
    channel = torch.exp(2j * torch.pi * beams[:, None] * torch.arange(8) / 8)[None]
    precoder = precode(algorithm(), channel, noise_at(10, channel), 3)
    torch.testing.assert_close(precoder.analog, channel.mH / 8**0.5)
    assert sum_rate(channel, precoder, 0.1).item() == pytest.approx(3 * np.log2(1 + 8 / 3 / 0.1))


def test_strongest_takes_the_beams_with_most_energy():
    channel = gaussian(20, 4, 8)
    noise = noise_at(10, channel)
    beams = np.sort(np.linalg.norm(channel @ dft_beams(8), axis=1).argsort()[:, -5:])
    expected = Codebook.of(setup()).steer(channel, noise, torch.from_numpy(beams))
    torch.testing.assert_close(precode(DFTStrongest(), channel, noise, 5), expected)


@given(awkward(antennas=(1, 2, 6), hybrid=True), st.data())
def test_exhaustive_is_valid_and_at_least_as_good_as_strongest(case, data):
    channel, noise = case
    _, users, antennas = channel.shape
    rf_chains = data.draw(st.integers(users, antennas))
    bits = data.draw(st.sampled_from([None, 1, 2]))
    best, strongest = (precode(kind(), *case, rf_chains, phase_bits=bits) for kind in (DFTExhaustive, DFTStrongest))
    for precoder in best, strongest:
        np.testing.assert_allclose(precoder.analog.abs(), antennas**-0.5, rtol=1e-6)
        np.testing.assert_allclose(power(precoder), 1, rtol=1e-5)
    assert (sum_rate(channel, best, noise) >= sum_rate(channel, strongest, noise) * (1 - 1e-3)).all()


@pytest.mark.parametrize("algorithm", [DFTExhaustive, DFTStrongest])
@pytest.mark.parametrize(("rows", "sine_of_elevation", "sine_along_row"), [(8, 0.25, 0.3), (4, 0.5, 0), (2, 0, 0.5)])
def test_a_path_gets_the_beam_that_matches_it_on_any_array(algorithm, rows, sine_of_elevation, sine_along_row):
    zenith = torch.tensor(sine_of_elevation).acos()
    channel = Array(8, rows).response((sine_along_row / zenith.sin()).asin(), zenith)[None, None]
    analog = precode(algorithm(), channel, noise_at(10, channel), 1, rows=rows).analog
    torch.testing.assert_close(analog, channel.mH / 8**0.5)


def test_a_linear_codebook_would_miss_that_path():
    channel = Array(8, rows=4).response(torch.tensor(0.0), torch.tensor(0.5).acos())
    assert abs2(channel @ dft_beams(8)).max() < 0.9 * 8


def test_phases_midway_between_levels_round_up():
    signs = dft_beams(4, phase_bits=1).T * 2
    np.testing.assert_allclose(signs, [[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]], atol=1e-7)


@pytest.mark.parametrize(("rows", "bits"), [(1, 1), (1, 2), (2, 1), (2, None)])
def test_rates_are_those_of_the_beams_that_the_hardware_sets(rows, bits):
    codebook = Codebook.of(replace(setup(antennas=12), rows=rows, phase_bits=bits))
    channel, noise, choices = gaussian(5, 2, 12), torch.logspace(-2, 1, 5), beam_choices(12, 3)[::9]

    def by_hand(h, variance, choice):
        span = orth(codebook.beams[:, choice].cdouble().numpy(), rcond=1e-6)  # with one bit, some beams coincide
        precoder = numpy_hybrid(h.cdouble().numpy(), span, float(variance))
        return sum_rate(h, torch.from_numpy(precoder), variance).item() * np.log(2)

    expected = np.array([[by_hand(*pair, choice) for choice in choices] for pair in zip(channel, noise, strict=True)])
    beamspace = codebook.beamspace(channel)
    np.testing.assert_allclose(codebook.rates(beamspace, noise, choices[None]), expected, rtol=1e-5)
    each_its_own = codebook.rates(beamspace, noise, choices.view(5, 5, 3))
    np.testing.assert_allclose(each_its_own, expected.reshape(5, 5, 5)[range(5), range(5)], rtol=1e-5)
    np.testing.assert_allclose(expected[range(5), best_choice(channel, noise, choices, codebook)], expected.max(1))


@pytest.mark.parametrize("name", ["dft_exhaustive", "dft_strongest", "dl_hbf", "beam_scorer"])
def test_a_run_steers_the_planar_quantised_codebook(name, monkeypatch):
    used, steer = [], Codebook.steer
    monkeypatch.setattr(Codebook, "steer", lambda self, *arguments: used.append(self.beams) or steer(self, *arguments))
    algo = name if name.startswith("dft") else {"name": name, "epochs": 1}
    dataset = {"name": "clustered", "array": "planar"}
    quick_run(algo, dataset, {"antennas": 6, "users": 2, "phase_bits": 2})  # the harness checks the phases
    torch.testing.assert_close(used[-1], dft_beams(6, rows=2, phase_bits=2))
