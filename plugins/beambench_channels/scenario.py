"""Reads the rays of a DeepMIMO v4 scenario. Only this module imports deepmimo."""

import io
import math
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
from beambench.channels import file_digest
from beambench_channels.catalog import MATRICES, Parameters, choose, holds, natural_key, scene_folders

MAX_POSITIONS = 1_500_000  # 1 GB at deepmimo's most paths a user, 25

_CACHED_SCENARIOS = 2  # kept in memory for a sweep's later jobs


def _deepmimo() -> Any:
    with redirect_stdout(io.StringIO()):  # it greets on import
        import deepmimo
    return deepmimo


def download_request(name: str) -> tuple[str, dict[str, str]]:
    """The address and headers with which deepmimo asks for a scenario."""
    _deepmimo()
    api = import_module("deepmimo.api.download")
    return api.download_url(name), api.HEADERS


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
        scenes = scene_folders(folder) if params.scenes > 1 else []
        if not scenes:
            scenes = [folder]
        if scene > len(scenes):
            raise beambench.BeambenchError(f"dataset.scene is out of range: choose 1 to {len(scenes)}.")

        self.base_station = choose("base station", base_station, stations)
        self.receivers = choose("receiver set", receivers, grids)
        self.other_receivers = sorted(grids.keys() - {self.receivers}, key=natural_key)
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
        files = tuple(_Version.of(_matrix_file(scenes[scene - 1], key, pair)) for key in MATRICES)
        # Sionna's phases lack the carrier's term, without which no user would fade.
        self._rays, self.rows, self.reached = _load(files, self.carrier_hz if from_sionna else None)
        self.identity = {"deepmimo": _digest(files), "carrier_hz": self.carrier_hz, "sionna": from_sionna}

    def rays(self, positions: Tensor) -> beambench.Rays:
        """The rays to these positions, in single precision as the files are."""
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
    power, *others, coordinates = (_read(file.path, key) for file, key in zip(files, MATRICES, strict=True))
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
