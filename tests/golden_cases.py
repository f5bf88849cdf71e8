"""One tiny run of every built-in task, dataset, algorithm and metric.

Each case uses one built-in besides its task; the rest are defined here. So a moved number points to one version.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
import torch

import beambench
from beambench.job import Job
from beambench.registry import Registry
from beambench.runner import execute
from support import brief

TASKS = {
    "precoding": {"antennas": 8, "users": 3, "episodes": 6, "train_episodes": 40, "snr_db": [0, 15]},
    "link": {
        "antennas": 8,
        "user_antennas": 4,
        "subcarriers": 2,
        "episodes": 4,
        "train_episodes": 5,
        "snr_db": [0, 15],
    },
    "tracking": {"antennas": 4, "users": 2, "episodes": 3, "train_episodes": 20, "slots": 12, "speed_kmh": [3, 250]},
}
_COMMON = [{}, {"csi_nmse": 0.1}, {"normalize": "dataset"}, {"normalize": "none"}, {"folds": 2}, {"delay": 2}]
TASK_VARIANTS = {
    "precoding": _COMMON,
    "link": _COMMON,
    "tracking": [*_COMMON, {"slots": 120, "regime_slots": 30, "snr_db": [0, 10]}, {"pilots": 3, "inr_db": 0}],
}
ALGORITHM_VARIANTS = {
    "omp": [{"baseband": "mmse"}, {"oversampling": 2}],
    "mo_altmin": [{"baseband": "mmse"}],
    "pe_altmin": [{"baseband": "mmse"}],
    "sdr_altmin": [{"baseband": "mmse"}],
    "socp_precoder": [{"target_sinr_db": -10}],
    "dl_hbf": [{"optimizer": "rmsprop", "inputs": "abs_angle"}],
    "beam_scorer": [{"candidates": 3}],
    "svd": [{"water_filling": True}],
    "mbdl": [{"predictor": True}],
    "bandit": [{"policy": "leader"}],
}
PORTABLE_COSTS = ("flops", "parameters")  # the others are measurements of a machine


@dataclass
class Drifting(beambench.Source):
    """Gaussian entries about a common part, whose phases turn as the users travel."""

    def describe(self):
        return beambench.Description(motion="simulated", carrier_hz=3.5e9)

    def draw(self, request):
        random = request.random("golden")
        start, pace = random.complex_normal(1, *request.shape[1:]), random.normal(1, *request.shape[1:])
        travel = request.motion.travel if request.motion else torch.zeros(1, 1)
        gain = 0.5 + random.uniform(request.sizes.users)
        values = (0.5 + start) * torch.exp(30j * pace * travel[:, :, None, None, None, None])
        return beambench.Channels(values * gain.sqrt()[:, None, None, :, None, None], gain)


@dataclass
class Matched(beambench.Precoder, beambench.LinkBeamformer, beambench.Tracker):
    """Matched filters with a loading, so that the noise matters too."""

    tasks = ("precoding", "link", "tracking")

    def prepare(self, setup):
        self.share = torch.nn.Parameter(torch.ones(2))

    def precode(self, problem):
        beams = problem.channel.mH + problem.noise[:, None, None]
        return 0.9 * beams / torch.linalg.matrix_norm(beams, keepdim=True)

    def design(self, problem):
        beams = problem.channel.mH[..., : problem.setup.streams] + problem.noise[:, None, None, None]
        beams = beams / torch.linalg.matrix_norm(beams, keepdim=True)
        return beambench.Transceiver(beams, problem.channel @ beams)

    def update(self, state, slot):
        gram = slot.snapshots @ slot.snapshots.mH
        heard = gram, slot.snapshots @ slot.pilots.conj()[..., None]
        return heard if state is None else tuple(new + 0.8 * old for new, old in zip(heard, state, strict=True))

    def weights(self, state):
        return torch.linalg.solve(state[0] + torch.eye(state[0].shape[-1]), state[1])[..., 0]


@dataclass
class Rate(beambench.Metric):
    ranks = tuple(TASKS)

    def measure(self, trial):
        return trial.outcome.rate


def _run(algo, task, metrics=None):
    job = Job.from_config({"algo": algo, "dataset": Drifting(), "task": task, "out": None, "metrics": []})
    job.metrics = {"rate": Rate()} | (metrics or {})
    return execute(job)


def _task(name):
    runs = [_run(Matched(), {"name": name} | TASKS[name] | variant) for variant in TASK_VARIANTS[name]]
    return [value for run in runs for value in run.values["rate"].mean(1)]


def _algorithm(name, task):
    sizes = {"name": task} | TASKS[task] | ({"users": 4} if name == "sdr_altmin" and task == "precoding" else {})
    if name == "fc_dnn":  # batches of two, once normalised, would be mostly rounding
        sizes["train_episodes"] = 100
    if name == "file":
        return _run(_save_answers(sizes), sizes).values["rate"].mean(1)
    runs = [_run(brief(name) | variant, sizes) for variant in [{}, *ALGORITHM_VARIANTS.get(name, [])]]
    if Registry().algorithms[name].hardware != "digital":
        runs.append(_run(brief(name), sizes | {"phase_bits": 2}))
    if task == "precoding" and name in ("mmse", "wmmse"):
        runs.append(_run(name, sizes | {"antennas": 3, "users": 5}))
    values = []
    for run in runs:
        values += [*run.values["rate"].mean(1), *run.record.tuned.values()]
        values += [curve[-1] for curve in run.record.curves.values()]
    return values


def _save_answers(task):
    job = Job.from_config({"algo": Matched(), "dataset": Drifting(), "task": task, "out": None})
    examples = job.stage.examples(job.stage.feed("test"))
    problems = [examples.problem(snr_db) for snr_db in task["snr_db"]]
    arrays = {"id": np.stack([beambench.problem_id(problem.channel, problem.noise) for problem in problems])}
    if task["name"] == "link":
        arrays["F"], arrays["W"] = map(np.stack, zip(*map(Matched().design, problems), strict=True))
    else:
        arrays["F"] = np.stack([Matched().precode(problem) for problem in problems])
    np.savez("F.npz", **arrays)
    return {"name": "file", "path": "F.npz"}


def _metric(name, task):
    sizes = {"name": task} | TASKS[task]
    if task == "tracking":  # easy enough for some episodes to reach 99 % of the optimum
        sizes |= {"slots": 60, "pilots": 64, "snr_db": -3}
    record = _run(Matched(), sizes, {name: Registry().metrics[name]()}).record
    if name in record.costs:
        return [record.costs[name].median if name in PORTABLE_COSTS else record.costs[name].n > 0]
    if name in record.traces:
        y = np.array(record.traces[name].y)
        return [*y.mean(1), *y[:, 0], y.shape[1]]
    score = record.scores[name]
    return [*score.blocks.mean, *(score.denominators.mean if score.denominators else ())]


def _gaussian(*shape):
    return beambench.Random(("golden",), range(shape[0])).complex_normal(*shape[1:]).numpy()


def _save_scenario(folder, rows=620, columns=4):
    """Made-up rays in DeepMIMO's format, with rows enough for the presets' splits."""
    folder.mkdir(exist_ok=True)
    (folder / "params.json").write_text(
        '{"rt_params": {"raytracer_name": "made up", "frequency": 6e10}, "scene": {"num_scenes": 1}, "txrx_sets": {'
        f'"a": {{"name": "RX_1", "id": 0, "is_tx": false, "is_rx": true, "num_points": {rows * columns}}},'
        '"b": {"name": "TX_1", "id": 1, "is_tx": true, "is_rx": true, "num_points": 1}}}'
    )
    users, random = np.arange(rows * columns), beambench.Random(("golden",), range(rows * columns))
    spans = {"power": (-120, -90), "phase": (-180, 180), "delay": (0, 1e-6), "aod_az": (0, 360), "aod_el": (0, 180)}
    spans |= {"aoa_az": (0, 360), "aoa_el": (0, 180)}
    matrices = {key: low + (high - low) * random.uniform(3).numpy() for key, (low, high) in spans.items()}
    matrices["rx_pos"] = np.stack([users % columns, users // columns, 0 * users], -1)
    for key, matrix in matrices.items():
        np.savez(folder / f"{key}_t001_tx000_r000.npz", **{key: matrix.astype(np.float32)})
    return folder


def _save_techtile(path, runs=2, stops=400):
    """Made-up channels in Techtile's format, along rows of 20 stops."""
    channels, stop = _gaussian(runs, stops, 8), np.arange(runs * stops).reshape(runs, stops)
    variables = {"csi_real": channels.real, "csi_imag": channels.imag, "rover_y": stop % 20 / 10}
    with scipy.io.netcdf_file(path, "w") as file:
        for axis, length in zip("abc", channels.shape, strict=True):
            file.createDimension(axis, length)
        for name, values in (variables | {"rover_x": stop // 20 / 10}).items():
            file.createVariable(name, "d", tuple("abc"[: values.ndim]))[:] = values
    return path


def _data_settings(name):
    """Saves made-up data for a source that reads some, and gives each variant's settings."""
    if name == "file":
        np.save("H.npy", _gaussian(40, 14, 2, 2, 8))
        return [{"path": "H.npy", "axes": ["episode", "slot", "subcarrier", "user", "antenna"]}]
    if name == "ctw2019":
        scipy.io.savemat("ctw.mat", {"h_Estimated": _gaussian(60, 8, 3)})
        return [{"path": "ctw.mat"}]
    if name == "kuleuven":
        Path("samples").mkdir()
        for index, sample in enumerate(_gaussian(30, 64, 100)):
            np.save(f"samples/channel_measurement_{index:06d}.npy", sample)
        return [{"path": "samples"}]
    if name == "techtile":
        return [{"path": _save_techtile(Path("techtile.nc"))}]
    if hasattr(Registry().sources[name], "base_station"):
        return [{"path": _save_scenario(Path("scenario"))}]
    if name == "cdl":
        return [{"profile": profile} for profile in "ABCDE"]
    return [{}] if name == "rayleigh" else [{}, {"array": "planar", "user_array": "planar", "tilt_deg": 10}]


def _dataset(name):
    """A random projection of each split's channels, with and without each user's large-scale gain."""
    recorded = name in ("file", "ctw2019", "kuleuven", "techtile")
    sizes = {"antennas": 8, "episodes": 4, "gain_episodes": 4, "train_episodes": 10, "normalize": "user"}
    tasks = [sizes | {"name": "precoding", "users": 2, "normalize": normalize} for normalize in ("user", "dataset")]
    tasks.append(sizes | {"name": "link"} | ({} if recorded else {"user_antennas": 4, "subcarriers": 2}))
    if name not in ("ctw2019", "kuleuven"):
        tasks.append(sizes | {"name": "tracking", "users": 2, "slots": 5})
    values = []
    for settings in _data_settings(name):
        for task in tasks:
            splits = [beambench.draw({"name": name} | settings, split, task=task) for split in ("train", "test")]
            channels = torch.cat(splits).flatten().numpy()
            values.append(abs(channels @ _gaussian(len(channels))) / len(channels) ** 0.5)
    return values


def cases():
    """Maps `kind name[ in task]` to the classes whose versions fix its numbers, and to a function for those."""
    registry, found = Registry(), {}
    for name, cls in registry.tasks.items():
        found[f"task {name}"] = [cls], partial(_task, name)
    for name, cls in registry.sources.items():
        found[f"dataset {name}"] = [cls, *registry.tasks.values()], partial(_dataset, name)
    for name, cls in registry.algorithms.items():
        members = [] if cls.precomputed else [registry.algorithms[member] for member in cls().uses()]
        for task in cls.tasks:
            found[f"algorithm {name} in {task}"] = (
                [cls, *members, registry.tasks[task]],
                partial(_algorithm, name, task),
            )
    for name, cls in registry.metrics.items():
        for task in cls.tasks or TASKS:
            found[f"metric {name} in {task}"] = [cls, registry.tasks[task]], partial(_metric, name, task)
    return found
