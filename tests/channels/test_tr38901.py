import json
import math
import os
from importlib.resources import files

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.constants import speed_of_light
from scipy.stats import ks_2samp

import beambench
from beambench.channels import Array
from beambench.channels import rays as synthesiser
from beambench.linalg import abs2, phasor
from beambench_channels.tr38901 import CDL, RMa, UMa, UMi, clusters, pathloss, tables
from beambench_channels.tr38901.largescale import large_scale
from beambench_channels.tr38901.profiles import PROFILES
from support import REFERENCE, quick_run, reference
from tr38901_cases import drop_users, request, sionna_model

LINKS = int(os.environ.get("BEAMBENCH_TEST_LINKS", 2048))  # of each case: a multiple of 256
SIONNA, SIONNA_LINKS = json.loads((REFERENCE / "tr38901.json").read_text()), 4096
PERCENTILES = 5, 25, 50, 75, 95
CELLS = {"UMa": (UMa, 200.0), "UMi": (UMi, 100.0), "RMa": (RMa, 1000.0)}
CASES = {
    f"{name}|v19.2|3.5GHz|{state}": cell(distance_m=(distance,), los=state == "LOS")
    for name, (cell, distance) in CELLS.items()
    for state in ("LOS", "NLOS")
} | {
    f"CDL-{profile}|v19.2|{carrier}GHz": CDL(profile=profile, carrier_ghz=carrier, sector_deg=0)
    for profile in "ABCDE"
    for carrier in (3.5, 28)
}


def link(distance, station_height, user_height=1.5, carrier_ghz=3.5):
    return pathloss.Link(torch.as_tensor(distance, dtype=torch.float64), station_height, user_height, carrier_ghz)


def mean(values, power):
    return (values * power).sum(-1) / power.sum(-1)


def delay_spread_ns(delay, power):
    delay = 1e9 * delay.double()
    return mean((delay - mean(delay, power)[..., None]) ** 2, power).sqrt()


def largest_share(vectors):
    """Of the eigenvalues of Σ v vᴴ: [link, vector, antenna] -> [link]."""
    eigenvalues = torch.linalg.eigvalsh(vectors.mT @ vectors.conj())
    return eigenvalues[:, -1] / eigenvalues.sum(-1)


def correlation(first, later):
    first, later = first.flatten(1), later.flatten(1)
    return (first.conj() * later).sum(1) / (abs2(first).sum(1) * abs2(later).sum(1)).sqrt()


def link_statistics(source, episodes):
    """As reference/README.md defines them. A path is a cluster or a sub-cluster, and the direct ray joins the first."""
    asked = request(episodes, slots=range(5))
    channel, rays = source.draw(asked).values[:, :, 0, 0, 0], beambench.Rays(*(r[:, 0] for r in source.rays(asked)))
    power = abs2(rays.gain)
    starts = rays.delay.diff(prepend=rays.delay[:, :1]) != 0
    starts[:, 21::20] = True
    path = starts.cumsum(1)
    delay = torch.zeros(len(path), 30).scatter(1, path, rays.delay)
    rows = (path + 30 * torch.arange(len(path))[:, None]).flatten()

    def paths(terms):
        return terms.new_zeros(delay.numel(), 8).index_add_(0, rows, terms.flatten(0, 1)).view(-1, 30, 8)

    terms = rays.gain[..., None] * Array(8).response(rays.departure_azimuth, rays.departure_zenith).contiguous()
    first = paths(terms)
    # Sionna's measure of the delay spread shares the direct ray among the first cluster's rays. Its channels do not.
    shared = power[:, 1:].clone()
    shared[:, :20] += power[:, :1] / 20
    found = {
        "gain_realised_db": 10 * abs2(first).mean(2).sum(1).log10(),
        "ds_realised_ns": delay_spread_ns(delay, abs2(first).mean(2)),
        "eig_ratio_freq": largest_share(first),
        "pathloss_incl_sf_db": -10 * power.sum(1).log10(),
        "ds_rays_ns": delay_spread_ns(rays.delay[:, 1:], shared),
        "k_factor_db": 10 * (power[:, 0] / power[:, 1:].sum(1)).log10(),
        "eig_ratio_rays": largest_share(terms),
    }
    towards = rays.arrival_zenith.sin() * (rays.arrival_azimuth - source.heading(asked).float()).cos()
    for speed, lag in ((30, 1), (120, 4)):
        doppler = phasor(2 * math.pi * speed / 3600 * source.carrier_hz / speed_of_light * towards)
        narrowband = correlation(channel[:, 0], channel[:, lag])
        found[f"rho_nb_abs_{speed}kmh"], found[f"rho_nb_re_{speed}kmh"] = narrowband.abs(), narrowband.real
        found[f"rho_wb_abs_{speed}kmh"] = correlation(first, paths(terms * doppler[..., None])).abs()
        found[f"rho_rays_abs_{speed}kmh"] = mean(doppler, power).abs()
    return found


def standard_scores(case, links, monkeypatch):
    """How many standard errors each quantile of each statistic lies from Sionna's."""
    source, drawn, inner = CASES[case], clusters.drawn, {}

    def spy(scale, *others):
        made = drawn(scale, *others)
        inner.update(ds_lsp_ns=1e9 * scale.delay_spread, ray_power_sum=made.power.sum(-1) + abs2(made.direct))
        return made

    monkeypatch.setattr(clusters, "drawn", spy)
    first = links * list(CASES).index(case)  # each case has its own random numbers
    parts = [link_statistics(source, range(start, start + 256)) | inner for start in range(first, first + links, 256)]
    scores, widening = {}, math.sqrt(1 + SIONNA_LINKS / links)
    for name, theirs in SIONNA[case].items():
        if name != "pathloss_db":
            ours = np.percentile(torch.cat([part[name] for part in parts]), PERCENTILES)
            rounding = 0.3e-4 * 10 ** np.floor(np.log10(np.abs(theirs["q"])))  # the file has five digits
            scores[name] = (ours - theirs["q"]) / np.hypot(widening * np.array(theirs["q_se"]), rounding)
    return scores


@pytest.mark.parametrize("case", CASES)
def test_statistics_agree_with_sionna_within_sampling_error(case, monkeypatch):
    """The bound is wide because there are 945 quantiles in all, and their standard errors are themselves estimates."""
    scores = standard_scores(case, LINKS, monkeypatch)
    every = np.concatenate(list(scores.values()))
    print(f"{case}: {len(every)} quantiles, RMS {np.sqrt(np.mean(every**2)):.2f}, largest {np.abs(every).max():.2f}")
    assert len(scores) >= 9
    assert np.mean(every**2) < 1.5**2
    assert not {name: score for name, score in scores.items() if not np.abs(score).max() < 4.5}


def test_path_loss_agrees_with_sionna():
    losses = pathloss.uma(link(200, 25)), pathloss.umi(link(100, 10)), pathloss.rma(link(1000, 35), 5, 20)
    for name, loss in zip(CELLS, losses, strict=True):
        theirs = [SIONNA[f"{name}|v19.2|3.5GHz|{state}"]["pathloss_db"]["mean"] for state in ("LOS", "NLOS")]
        np.testing.assert_allclose(loss[1:], theirs, atol=0.005)


def sionna_table(name):
    models = pytest.importorskip("sionna.phy.channel.tr38901.models")
    return json.loads((files(models) / "v19_2" / f"{name}.json").read_text())


@pytest.mark.parametrize("name", PROFILES)
def test_delay_lines_are_sionnas_to_the_digit(name):
    ours, theirs = PROFILES[name], sionna_table(f"CDL-{name}")
    rows = list(zip(*(theirs[column] for column in ("delays", "powers", "aod", "zod", "aoa", "zoa")), strict=True))
    delay, _, *angles = ours.clusters[0]
    direct = [(delay, ours.direct_db, *angles)] if math.isfinite(ours.direct_db) else []
    assert [*direct, *ours.clusters] == rows
    assert ours.widths == tuple(theirs[f"c{angle}"] for angle in ("ASD", "ZSD", "ASA", "ZSA"))


@pytest.mark.parametrize("name", CELLS)
@pytest.mark.parametrize("state", ["LoS", "NLoS"])
def test_fading_tables_are_sionnas_to_the_digit(name, state):
    """Sampling error would hide a slip in a correlation or a decorrelation distance."""
    theirs = sionna_table(f"{name}_{state}")
    ours = getattr(tables, name.lower())(link(100, 25, carrier_ghz=28))[state == "NLoS"]
    normals = {key.upper(): normal for key, normal in ours.normals.items()}

    def value(key):
        return theirs[key + "a"] * math.log10(theirs[key + "b"] + 28) + theirs[key + "c"]

    for key in ("DS", "ASD", "ASA", "ZSA"):
        assert normals[key][:2] == pytest.approx((value(f"mu{key}"), value(f"sigma{key}")), abs=1e-12)
    assert normals["K"][:2] == (theirs["muK"] if state == "LoS" else -math.inf, theirs["sigmaK"])
    assert normals["SF"].deviation == theirs["sigmaSF1" if (name, state) == ("RMa", "LoS") else "sigmaSF"]
    assert normals["ZSD"].deviation == theirs["sigmaZSD"]
    assert [normal.decorrelation_m for normal in normals.values()] == [theirs[f"corrDist{key}"] for key in normals]
    keys = list(normals)
    for row, (key, correlations) in enumerate(zip(keys[1:], ours.correlations, strict=True), 1):
        assert correlations == tuple(theirs.get(f"corr{key}vs{k}", theirs.get(f"corr{k}vs{key}")) for k in keys[:row])
    theirs["cDS"] = max(theirs["cDSa"], theirs["cDSb"] - theirs["cDSc"] * math.log10(28))
    constants = "numClusters", "rTau", "CPhiNLoS", "CThetaNLoS", "cDS", "cASD", "cASA", "cZSA"
    assert ours.clustering[:8] == pytest.approx([theirs[key] for key in constants], abs=1e-12)


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.complex128, 1e-10), (torch.complex64, 2e-5)])
def test_the_synthesiser_makes_sionnas_channels_of_its_rays(precision, tolerance):
    data = reference("tr38901_rays")
    rice, wavelength = data["k_factor"] * data["los"], speed_of_light / data["fc"]
    scattered = (data["powers"] / 20 / (1 + rice[:, None])).sqrt()[..., None] * phasor(data["phase"])
    direct = (rice / (1 + rice)).sqrt() * phasor(-2 * math.pi * data["d3d"] / wavelength)
    angles = [torch.cat([data[a].flatten(1), data[f"los_{a}"][:, None]], 1) for a in ("aod", "zod", "aoa", "zoa")]
    centring = phasor(-3.5 * math.pi * angles[0].sin() * angles[1].sin())  # Sionna's origin is mid-array
    gain = (torch.cat([scattered.flatten(1), direct[:, None]], 1) * centring).to(precision)
    rays = beambench.Rays(gain[:, None], *(r[:, None].to(precision.to_real()) for r in (0 * angles[0], *angles)))
    velocity = torch.complex(data["velocity"][:, :1], data["velocity"][:, 1:2])
    travel = velocity.abs() * data["dt"] * torch.arange(10) / wavelength
    channel = beambench.synthesise(rays, Array(8), travel=travel, heading=velocity.angle())
    np.testing.assert_allclose(channel[:, :, 0, 0, 0].mT, data["H"], rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("source", "height"),
    [(UMa(carrier_ghz=28, user_height_m=6), 25), (UMi(carrier_ghz=60), 10), (RMa(carrier_ghz=0.7), 35)],
    ids=CELLS,
)
def test_angles_and_gains_agree_with_sionna_over_a_whole_cell(source, height):
    """What the stored statistics cannot show: zeniths, other carriers, and a random distance and state."""
    model = sionna_model(type(source).__name__, source.carrier_ghz, antennas=1)
    drop_users(model, source, 1500, height)
    model.return_rays = True
    coefficients, _, theirs = model(1, 1.0)
    ours = source.rays(request(4000))

    def summary(power, delay, *angles):
        resultants = [mean(phasor(angle), power) for angle in angles]
        return [delay_spread_ns(delay, power), *(r.abs() for r in resultants), *(r.angle() for r in resultants)]

    sionna = theirs.powers[..., None], theirs.delays[..., None], theirs.aod, theirs.zod, theirs.aoa, theirs.zoa
    first_lag = ours.delay[:, 0, 1::20].repeat_interleave(20, 1)  # Sionna's rays have no sub-cluster delays yet
    pairs = zip(
        summary(abs2(ours.gain[:, 0, 1:]), first_lag, *(angle[:, 0, 1:] for angle in ours[2:])),
        summary(*(values.flatten(1) for values in torch.broadcast_tensors(*sionna))),
        strict=True,
    )
    fading = abs2(ours.gain.sum(-1)).flatten(), abs2(coefficients.sum(-2)).flatten()
    assert min(ks_2samp(*pair).pvalue for pair in (*pairs, fading)) > 1e-3


# From the TR's formulas, either side of each breakpoint.
@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (pathloss.uma(link(10, 25, 13, 28)), (1, 83.20, 83.20)),
        (pathloss.uma(link(100, 25, 1.5, 3.5)), (0.34767, 83.14, 103.04)),
        (pathloss.uma(link(1000, 25, 1.5, 3.5)), (0.018, 109.41, 141.67)),
        (pathloss.umi(link(50, 10, 4, 28)), (0.51959, 97.09, 112.56)),
        (pathloss.umi(link(500, 10, 1.5, 3.5)), (0.036001, 107.11, 129.26)),
        (pathloss.rma(link(1010, 35, 1.5, 3.5), 5, 20), (0.36788, 105.56, 130.59)),
        (pathloss.rma(link(3000, 50, 2, 0.7), 40, 10), (0.050287, 126.70, 142.64)),
    ],
)
def test_los_probability_and_path_loss_at_known_points(loss, expected):
    np.testing.assert_allclose(loss, expected, rtol=1e-4)


def test_gains_are_physical():
    """At 100 m in UMa, 34.8 % of users have a line of sight. They lose 83.1 ± 4 dB, and the others 103.0 ± 6."""
    source, asked = UMa(distance_m=(100, 100)), request(4000, antennas=1)
    values, gain = source.draw(asked)
    loss, los = -10 * gain.flatten().log10(), source.rays(asked).gain[:, 0, 0] != 0
    assert los.float().mean() == pytest.approx(0.348, abs=0.025)
    assert [loss[los].mean(), loss[los].std()] == pytest.approx([83.14, 4], abs=0.35)
    assert [loss[~los].mean(), loss[~los].std()] == pytest.approx([103.04, 6], abs=0.35)
    assert (abs2(values).flatten() / gain.flatten()).mean() == pytest.approx(1, abs=0.05)


def test_the_direct_ray_follows_the_geometry_and_keeps_the_carrier_phase():
    rays = UMa(carrier_ghz=100, distance_m=(5000, 5000), sector_deg=0, los=True).rays(request(1))
    gain, *others = (values[0, 0, 0].item() for values in rays)
    dip, cycles = math.atan(23.5 / 5000), math.hypot(5000, 23.5) * 100e9 / speed_of_light
    assert gain / abs(gain) == pytest.approx(np.exp(-2j * math.pi * cycles), abs=1e-6)
    assert np.abs(others) == pytest.approx([0, 0, math.pi / 2 + dip, math.pi, math.pi / 2 - dip], abs=1e-6)


def test_large_scale_parameters_are_correlated_with_each_other_and_over_distance():
    position = torch.tensor([100, 100 + 37j, 100], dtype=torch.complex128).expand(20_000, 3)
    scale = large_scale(tables.uma(link(position.abs(), 25))[0], position, request(20_000).random("test"))
    sf = scale.shadowing_db
    others = sf[:, 1], sf[:, 2], scale.delay_spread[:, 0].log(), scale.zsa[:, 0].log(), scale.rice_db[:, 0]
    assert np.corrcoef([sf[:, 0], *others])[0, 1:] == pytest.approx([1 / math.e, 1, -0.4, -0.8, 0], abs=0.02)


def test_the_two_strongest_clusters_split_into_sub_clusters_that_keep_their_angles():
    rays = UMi(los=False).rays(request(20))
    gain, delay, _, _, azimuth, _ = (values[:, 0, 1:].unflatten(1, (19, 20)) for values in rays)
    strongest = abs2(gain).sum(-1).argsort(descending=True).argsort() < 2
    lag_ns = 1e9 * (delay - delay.amin(-1, keepdim=True))
    assert not lag_ns[~strongest].any()
    np.testing.assert_allclose(lag_ns[strongest].sort().values, [[0] * 10 + [14.08] * 6 + [28.16] * 4] * 40, atol=0.01)
    direction = phasor(azimuth)
    offset = (direction / direction.sum(-1, keepdim=True)).angle().rad2deg() / 22
    np.testing.assert_allclose(
        offset[lag_ns > 20].view(-1, 4).sort().values, [[-1.1481, -0.8844, 0.8844, 1.1481]] * 40, atol=1e-3
    )


@pytest.mark.parametrize(("profile", "rice_db"), [("A", None), ("B", None), ("C", None), ("D", 13.3), ("E", 22.0)])
def test_a_delay_line_has_unit_power_and_the_delay_spread_asked_for(profile, rice_db):
    rays = CDL(profile=profile, delay_spread_ns=300).rays(request(1))
    power = abs2(rays.gain[0, 0])
    assert power.sum() == pytest.approx(1)
    assert delay_spread_ns(rays.delay[0, 0], power) == pytest.approx(300, rel=0.01)
    assert power[0] / power[1:21].sum() == pytest.approx(10 ** (rice_db / 10) if rice_db else 0, rel=1e-4)


def test_a_delay_line_is_turned_towards_each_user_unless_the_sector_is_closed():
    turned, fixed = (CDL(profile="D", sector_deg=sector).rays(request(250, users=4)) for sector in (60, 0))
    direction = turned.departure_azimuth[..., :1]
    assert ks_2samp(direction.flatten().rad2deg(), np.linspace(-60, 60, 10_000)).pvalue > 0.01
    assert not fixed.departure_azimuth[..., 0].any()
    assert "up to 60°" in CDL().describe().notes[0]
    assert not CDL(sector_deg=0).describe().notes
    for ours, table in zip(turned[2::2], fixed[2::2], strict=True):
        torch.testing.assert_close(phasor(ours - direction), phasor(table))


@given(st.sampled_from([UMa(), UMi(), RMa(), CDL(profile="E")]), st.integers(0, 199), st.integers(1, 3))
def test_channels_do_not_depend_on_the_chunk_or_window(source, episode, slot):
    whole = source.draw(request(200, users=3, antennas=2, slots=range(4)))
    part = source.draw(request(range(episode, episode + 1), users=3, antennas=2, slots=range(slot, 4)))
    scale = whole.gain[episode].sqrt()[:, None, None]
    torch.testing.assert_close(part.values[0] / scale, whole.values[episode, slot:] / scale, rtol=0, atol=1e-5)
    torch.testing.assert_close(part.gain[0], whole.gain[episode], rtol=1e-6, atol=0)


@pytest.mark.parametrize("source", [UMa(), UMi(), RMa(), CDL(profile="D")], ids=[*CELLS, "CDL"])
@pytest.mark.parametrize("episode_terms", [2**24, 5000], ids=["whole", "in bundles"])
def test_every_axis_is_the_plain_sum_over_rays(source, episode_terms, monkeypatch):
    monkeypatch.setattr(synthesiser, "_EPISODE_TERMS", episode_terms)
    asked = request(3, users=2, antennas=5, slots=range(3), subcarriers=4, spacing_hz=5e6, user_antennas=2)
    gain, delay, aod, zod, aoa, zoa = (values.numpy()[..., None] for values in source.rays(asked))
    towards = np.sin(zoa) * np.cos(aoa - source.heading(asked).numpy()[..., None, None])
    cycles = (
        towards * 30 / 3600 * np.arange(3) * 3.5e9 / speed_of_light,
        -delay * 5e6 * np.arange(-2, 2),
        np.sin(zoa) * np.sin(aoa) * np.arange(2) / 2,
        np.sin(zod) * np.sin(aod) * np.arange(5) / 2,
    )
    values, power = source.draw(asked)
    expected = np.einsum("eur,eurt,eurf,eurm,eurn->etfumn", gain[..., 0], *(np.exp(2j * np.pi * c) for c in cycles))
    assert (np.abs(values.numpy() - expected) < 2e-5 * power.sqrt().numpy()[:, None, None, :, None, None]).all()


@given(st.sampled_from([UMa, UMi, RMa]), st.data())
def test_every_valid_setting_gives_finite_channels(cell, data):
    ranges = {name: st.sampled_from(ends) | st.floats(*ends) for name, ends in cell().valid_ranges().items()}
    settings = data.draw(st.fixed_dictionaries(ranges | {"sector_deg": st.sampled_from([0, 180])}))
    source = cell(**settings | {"distance_m": (settings["distance_m"],)})
    values, gain = source.draw(request(8, users=4, subcarriers=2, spacing_hz=1e6, user_antennas=2))
    assert values.isfinite().all()
    assert ((gain > 0) & (gain < 1)).all()


@given(st.integers(1, 70), st.integers(1, 3), st.floats(-4, 4), st.floats(0, 3))
def test_an_arrays_response_is_that_of_its_elements_positions(columns, rows, azimuth, zenith):
    row, column = np.divmod(np.arange(rows * columns), columns)
    expected = np.exp(2j * np.pi * 0.7 * (column * np.sin(zenith) * np.sin(azimuth) + row * np.cos(zenith)))
    response = Array(rows * columns, rows, spacing=0.7).response(*torch.from_numpy(np.r_[azimuth, zenith]))
    np.testing.assert_allclose(response, expected, atol=1e-12)


def test_an_arrays_response_can_be_differentiated():
    angles = torch.tensor([0.3, 1.2], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda angles: Array(10, rows=2).response(*angles), angles)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "uma", "carrier_ghz": 140}, r"UMa at dataset.carrier_ghz=140. Choose 0.5 to 100"),
        ({"name": "cdl", "carrier_ghz": 0.4}, r"dataset.carrier_ghz=0.4. Choose 0.5 to 100"),
        ({"name": "rma", "carrier_ghz": 28}, r"dataset.carrier_ghz=28. Choose 0.5 to 7"),
        ({"name": "umi", "distance_m": [5, 50]}, r"dataset.distance_m=5. Choose 10 to 5000"),
        ({"name": "rma", "distance_m": 8000}, r"dataset.distance_m=8000. Choose 10 to 5000"),
        ({"name": "uma", "distance_m": [200, 50]}, r"write \[50,200\]"),
        ({"name": "uma", "user_height_m": 20}, r"dataset.user_height_m=20. Choose 1.5 to 13"),
        ({"name": "cdl", "profile": "F"}, r"dataset.profile=F is not valid"),
    ],
)
def test_settings_outside_the_models_validity_are_refused(settings, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        quick_run(dataset=settings)


@pytest.mark.parametrize(("carrier_ghz", "widest_mhz"), [(3.5, 350), (60, 2000)])
def test_a_band_wider_than_the_models_is_refused(carrier_ghz, widest_mhz):
    source = CDL(carrier_ghz=carrier_ghz)
    link = {"name": "link", "antennas": 1, "user_antennas": 1, "episodes": 1, "subcarrier_khz": 1000}
    beambench.draw(source, task=link | {"subcarriers": widest_mhz})
    with pytest.raises(beambench.UnsupportedError, match=f"at most {widest_mhz} MHz .* Lower task.subcarriers"):
        beambench.draw(source, task=link | {"subcarriers": widest_mhz + 1})


@pytest.mark.parametrize("dataset", ["uma", "umi", "rma", "cdl"])
@pytest.mark.parametrize(
    "settings",
    [("algo=mmse", "metrics=[sum_rate]"), ("algo=mvdr", "metrics=[sinr]", "task.slots=10", "task.speed_kmh=30")],
    ids=["precoding", "tracking"],
)
def test_each_source_runs_through_each_task(command, dataset, settings):
    run = command("run", f"dataset={dataset}", *settings, "task.episodes=10", "task.train_episodes=10")
    assert run.status == 0, run.err
    assert dataset in run.out
