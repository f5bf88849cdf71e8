"""DeepMIMO v4 scenarios on disk: finding, downloading and reading them. Only this module imports deepmimo."""

import io
import json
import math
import re
import sys
import tempfile
import zipfile
from contextlib import redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

import beambench

_MATRICES = ("power", "phase", "delay", "aod_az", "aod_el", "aoa_az", "aoa_el", "rx_pos")


def _deepmimo() -> Any:
    with redirect_stdout(io.StringIO()):  # it greets on import
        import deepmimo
    return deepmimo


def _home() -> Path:
    return beambench.data_folder().absolute() / "deepmimo_scenarios"


def find(name: str) -> Path | None:
    """A scenario's folder: where deepmimo itself keeps it, or where `download` does."""
    folders = (parent / name.lower() for parent in (Path("deepmimo_scenarios"), _home()))
    return next((folder for folder in folders if folder.is_dir()), None)


def download(name: str) -> Path:
    """The scenario's folder, which appears only once it is whole."""
    _home().mkdir(parents=True, exist_ok=True)
    name, deepmimo = name.lower(), _deepmimo()
    with FileLock(_home() / f".{name}.lock"), tempfile.TemporaryDirectory(".partial", dir=_home()) as draft:
        if folder := find(name):
            return folder
        usual, log = deepmimo.config.get("scenarios_folder"), io.StringIO()
        deepmimo.config.set("scenarios_folder", draft)
        print(f"Downloading {name} from DeepMIMO into {_home()}", file=sys.stderr)
        try:
            with redirect_stdout(log):
                succeeded = deepmimo.download(name)
        except zipfile.BadZipFile as error:
            raise beambench.BeambenchError(f"The download of {name} is not a whole zip file. Try again.") from error
        finally:
            deepmimo.config.set("scenarios_folder", usual)
        if not succeeded:
            raise beambench.BeambenchError(
                f"Could not download {name}. Check its name, your connection and DeepMIMO's daily quota. "
                f"DeepMIMO says: {log.getvalue().splitlines()[-1]}"
            )
        if not any(Path(draft, name).rglob("params.json")):
            raise beambench.BeambenchError(f"The download of {name} is not a DeepMIMO v4 scenario. Check its name.")
        return Path(draft, name).rename(_home() / name)


def _natural(name: str) -> list[str]:
    """Sorts TX_2 before TX_10, and equates it with BS2, as papers call it."""
    words = re.findall(r"\d+|[^\W\d_]+", name.lower())
    return [word.zfill(9) if word.isdigit() else word.replace("bs", "tx") for word in words]


def _choose(kind: str, wanted: str | None, options: dict[str, Any]) -> str:
    if not options:
        raise beambench.BeambenchError(f"The scenario has no {kind}.")
    if wanted is None:
        return min(options, key=_natural)
    matches = [wanted] if wanted in options else [name for name in options if _natural(name) == _natural(wanted)]
    if len(matches) != 1:
        raise beambench.unknown(kind, wanted, options)
    return matches[0]


class Scenario:
    """The paths from one base station to one set of receivers, in one scene."""

    def __init__(self, folder: Path, base_station: str | None, receivers: str | None, scene: int) -> None:
        found = [*folder.glob("params.json"), *sorted(folder.glob("*/params.json"))]
        try:
            params = json.loads(found[0].read_bytes())
            sets, scenes = params["txrx_sets"].values(), params["scene"]["num_scenes"]
            self.carrier_hz = float(params["rt_params"]["frequency"])
            self._from_sionna = "sionna" in params["rt_params"]["raytracer_name"].lower()
        except (IndexError, KeyError, ValueError) as error:
            raise beambench.BeambenchError(
                f"{folder} is not a DeepMIMO v4 scenario: it has no valid params.json. Check dataset.path."
            ) from error
        folders = sorted(path for path in folder.iterdir() if path.is_dir()) if scenes > 1 else []
        if scene > max(len(folders), 1):
            raise beambench.BeambenchError(f"dataset.scene is out of range: choose 1 to {max(len(folders), 1)}.")

        stations = {
            f"{entry['name']}_{point + 1}" if entry["num_points"] > 1 else entry["name"]: (entry["id"], point)
            for entry in sets
            if entry["is_tx"]
            for point in range(entry["num_points"])
        }
        grids = {entry["name"]: entry["id"] for entry in sets if entry["is_rx"] and not entry["is_tx"]}
        self.base_station = _choose("base station", base_station, stations)
        self.receivers = _choose("receiver set", receivers, grids)
        pair = (*stations[self.base_station], grids[self.receivers])
        self._files = {key: _matrix_file(folders[scene - 1] if folders else folder, key, pair) for key in _MATRICES}

    @cached_property
    def digest(self) -> str:
        return beambench.file_digest(*self._files.values())

    @cached_property
    def _matrices(self) -> dict[str, Tensor]:
        return {key: _read(path, key) for key, path in self._files.items()}

    @cached_property
    def reached(self) -> Tensor:
        """[position]"""
        return self._matrices["power"].isfinite().any(-1)

    @cached_property
    def rows(self) -> Tensor:
        """[position], from 1. A row ends where the receivers' order turns back."""
        steps = self._matrices["rx_pos"].double().diff(dim=0)
        turns = (steps * steps[:1]).sum(-1) < 0
        return torch.cat([torch.ones(1, dtype=torch.long), 1 + turns.cumsum(0)])

    def rays(self, positions: Tensor) -> beambench.Rays:
        power, phase, delay, *angles = (self._matrices[key][positions].double() for key in _MATRICES[:-1])
        phase = phase.deg2rad()
        if self._from_sionna:  # its phases lack the carrier's term, without which no user would fade
            phase = phase - 2 * math.pi * self.carrier_hz * delay
        gain = torch.polar(10 ** (power / 20), phase)
        parts = (gain, delay, *(angle.deg2rad() for angle in angles))
        return beambench.Rays(*(part.masked_fill(power.isnan(), 0) for part in parts))  # NaN pads the paths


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
        return torch.from_numpy(np.asarray(matrix, dtype=np.float32))
    except Exception as error:
        raise beambench.BeambenchError(
            f"{path} is damaged, or holds something other than numbers. Download or convert it again."
        ) from error
