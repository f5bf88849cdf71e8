"""DeepMIMO v4 scenarios on disk: finding and reading them. Only this module imports deepmimo."""

import io
import json
import math
import re
import shlex
from contextlib import redirect_stdout
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

import beambench
from beambench.channels import data_folder, file_digest, unknown

MAX_POSITIONS = 1_500_000  # 1 GB at deepmimo's most paths a user, 25

_MATRICES = ("power", "phase", "delay", "aod_az", "aod_el", "aoa_az", "aoa_el", "rx_pos")
_CACHED_SCENARIOS = 2  # kept in memory for a sweep's later jobs

Station = tuple[int, int]  # a transmitter set, and a point in it


def _deepmimo() -> Any:
    with redirect_stdout(io.StringIO()):  # it greets on import
        import deepmimo
    return deepmimo


def download_request(name: str) -> tuple[str, dict[str, str]]:
    """The address and headers with which deepmimo asks for a scenario."""
    _deepmimo()
    api = import_module("deepmimo.api.download")
    return api.download_url(name), api.HEADERS


def home() -> Path:
    return data_folder().absolute() / "deepmimo_scenarios"


def find(name: str) -> Path | None:
    """A scenario's folder: where deepmimo itself keeps it, or where `beambench fetch` does."""
    folders = (parent / name.lower() for parent in (Path("deepmimo_scenarios"), home()))
    return next((folder for folder in folders if folder.is_dir()), None)


def file_tag(station: Station) -> str:
    """What the names of a base station's files have in common."""
    return "_t{:03}_tx{:03}_".format(*station)


def holds(folder: Path, base_station: str | None) -> bool:
    """Whether a scenario's folder has that base station's matrices."""
    if not _params_files(folder):
        return False
    stations = Parameters.of(folder).stations
    tag = file_tag(stations[choose("base station", base_station, stations)])
    return all(any(folder.rglob(f"{key}{tag}*")) for key in _MATRICES)


def _natural(name: str) -> list[str]:
    """Sorts TX_2 before TX_10, and equates it with BS2, as papers call it."""
    words = re.findall(r"\d+|[^\W\d_]+", name.lower())
    return [word.zfill(9) if word.isdigit() else word.replace("bs", "tx") for word in words]


def choose(kind: str, wanted: str | None, options: dict[str, Any]) -> str:
    if not options:
        raise beambench.BeambenchError(f"The scenario has no {kind}.")
    if wanted is None:
        return min(options, key=_natural)
    matches = [wanted] if wanted in options else [name for name in options if _natural(name) == _natural(wanted)]
    if len(matches) != 1:
        raise unknown(kind, wanted, options)
    return matches[0]


def _params_files(folder: Path) -> list[Path]:
    return [*folder.glob("params.json"), *sorted(folder.glob("*/params.json"))]


def _scene_folders(folder: Path) -> list[Path]:
    """Without those that macOS and other tools leave behind."""
    return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__MACOSX")))


class Parameters:
    """What a scenario's params.json says. Messages call the scenario `origin`."""

    def __init__(self, content: bytes, origin: str) -> None:
        try:
            params = json.loads(content)
            sets, self.scenes = params["txrx_sets"].values(), params["scene"]["num_scenes"]
            self.carrier_hz = float(params["rt_params"]["frequency"])
            self.from_sionna = "sionna" in params["rt_params"]["raytracer_name"].lower()
            self.stations: dict[str, Station] = {
                f"{entry['name']}_{point + 1}" if entry["num_points"] > 1 else entry["name"]: (entry["id"], point)
                for entry in sets
                if entry["is_tx"]
                for point in range(entry["num_points"])
            }
            self.grids = {entry["name"]: entry for entry in sets if entry["is_rx"] and not entry["is_tx"]}
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise beambench.BeambenchError(
                f"{origin} is not a DeepMIMO v4 scenario: it has no valid params.json. Check its name or dataset.path."
            ) from error

    @classmethod
    def of(cls, folder: Path) -> "Parameters":
        files = _params_files(folder)
        return cls(files[0].read_bytes() if files else b"", str(folder))


class Scenario:
    """The paths from one base station to one set of receivers, in one scene.

    `fetch_command` is the one that installed the folder, if any did.
    """

    def __init__(
        self, folder: Path, base_station: str | None, receivers: str | None, scene: int, fetch_command: str | None
    ) -> None:
        params = Parameters.of(folder)
        stations, grids, from_sionna = params.stations, params.grids, params.from_sionna
        self.carrier_hz = params.carrier_hz
        scenes = _scene_folders(folder) if params.scenes > 1 else []
        if not scenes:
            scenes = [folder]
        if scene > len(scenes):
            raise beambench.BeambenchError(f"dataset.scene is out of range: choose 1 to {len(scenes)}.")

        self.base_station = choose("base station", base_station, stations)
        self.receivers = choose("receiver set", receivers, grids)
        self.other_receivers = sorted(grids.keys() - {self.receivers}, key=_natural)
        grid = grids[self.receivers]
        if grid["num_points"] > MAX_POSITIONS:
            raise beambench.BeambenchError(
                f"{self.receivers} has {grid['num_points']:,} users, past the limit of {MAX_POSITIONS:,}. "
                "Choose other dataset.receivers, or a scenario with a coarser grid."
            )
        if fetch_command and not holds(folder, self.base_station):
            setting = shlex.quote(f"dataset.base_station={self.base_station}")
            raise beambench.BeambenchError(
                f"The base station {self.base_station} is not unpacked. Add it with `{fetch_command} {setting}`."
            )
        pair = (*stations[self.base_station], grid["id"])
        files = tuple(_Version.of(_matrix_file(scenes[scene - 1], key, pair)) for key in _MATRICES)
        # Sionna's phases lack the carrier's term, without which no user would fade.
        self._rays, self.rows, self.reached = _load(files, self.carrier_hz if from_sionna else None)
        self.identity = {"deepmimo": _digest(files), "carrier_hz": self.carrier_hz, "sionna": from_sionna}

    def rays(self, positions: Tensor) -> beambench.Rays:
        """In single precision, as the files are."""
        chosen = (part.index_select(0, positions.flatten()) for part in self._rays)
        return beambench.Rays(*(part.view(*positions.shape, part.shape[1]) for part in chosen))


class _Version(NamedTuple):
    """A file as it is now: writing to it or replacing it gives another."""

    path: Path
    stamp: tuple[int, ...]

    @classmethod
    def of(cls, path: Path) -> "_Version":
        status = path.stat()
        return cls(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _digest(files: tuple[_Version, ...]) -> str:
    return file_digest(*(file.path for file in files))


@lru_cache(maxsize=_CACHED_SCENARIOS)
def _load(files: tuple[_Version, ...], missing_carrier_hz: float | None) -> tuple[beambench.Rays, Tensor, Tensor]:
    """The rays [position, ray], each position's row, and whether a ray reaches it."""
    power, *others, coordinates = (_read(file.path, key) for file, key in zip(files, _MATRICES, strict=True))
    if coordinates.shape != (len(power), 3) or any(matrix.shape != power.shape for matrix in others):
        raise beambench.BeambenchError(
            f"The matrices in {files[0].path.parent} differ in size. Download or convert the scenario again."
        )
    absent = ~power.isfinite()  # NaN pads the paths
    phase, delay, *angles = (matrix.masked_fill_(absent, 0) for matrix in others)
    phase.deg2rad_()
    if missing_carrier_hz:
        phase -= delay.double().mul_(missing_carrier_hz).frac_().mul_(2 * math.pi).float()
    gain = torch.polar(power.mul_(math.log(10) / 20).exp_().masked_fill_(absent, 0), phase)
    return beambench.Rays(gain, delay, *(angle.deg2rad_() for angle in angles)), _rows(coordinates), ~absent.all(-1)


def _rows(coordinates: Tensor) -> Tensor:
    """[position, 3] -> [position], from 1. A row ends where the receivers' order turns back."""
    steps = coordinates.double().diff(dim=0)
    turns = (steps * steps[:1]).sum(-1) < 0
    return torch.cat([torch.ones(1, dtype=torch.long), 1 + turns.cumsum(0)])


def _matrix_file(folder: Path, key: str, pair: tuple[int, int, int]) -> Path:
    stem: Path = folder / _deepmimo().utils.get_mat_filename(key, *pair)
    for suffix in (".mat", ".npz", ".npy"):  # deepmimo's own order
        if stem.with_suffix(suffix).is_file():
            return stem.with_suffix(suffix)
    raise beambench.BeambenchError(f"The scenario lacks {stem.with_suffix('')}. Download or convert it again.")


def _read(path: Path, key: str) -> Tensor:
    try:
        if path.suffix == ".npz":  # deepmimo would unpickle it
            with np.load(path, allow_pickle=False) as archive:
                matrix = archive[key]
        else:
            matrix = _deepmimo().utils.load_mat(str(path), key)
        return torch.from_numpy(np.asarray(matrix, dtype=np.float32, order="C").reshape(len(matrix), -1))
    except Exception as error:
        raise beambench.BeambenchError(
            f"{path} is damaged, or holds something other than numbers. Download or convert it again."
        ) from error
