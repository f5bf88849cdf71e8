"""Finds DeepMIMO v4 scenarios on disk, and lists the base stations and receivers that each holds."""

import json
import re
from pathlib import Path
from typing import Any

import beambench
from beambench.channels import data_folder, unknown

MATRICES = ("power", "phase", "delay", "aod_az", "aod_el", "aoa_az", "aoa_el", "rx_pos")

Station = tuple[int, int]  # a transmitter set, and a point in it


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
    return all(any(folder.rglob(f"{key}{tag}*")) for key in MATRICES)


def natural_key(name: str) -> list[str]:
    """Sorts TX_2 before TX_10, and equates it with BS2, as papers call it."""
    words = re.findall(r"\d+|[^\W\d_]+", name.lower())
    return [word.zfill(9) if word.isdigit() else word.replace("bs", "tx") for word in words]


def choose(kind: str, wanted: str | None, options: dict[str, Any]) -> str:
    if not options:
        raise beambench.BeambenchError(f"The scenario has no {kind}.")
    if wanted is None:
        return min(options, key=natural_key)
    matches = [wanted] if wanted in options else [name for name in options if natural_key(name) == natural_key(wanted)]
    if len(matches) != 1:
        raise unknown(kind, wanted, options)
    return matches[0]


def _params_files(folder: Path) -> list[Path]:
    return [*folder.glob("params.json"), *sorted(folder.glob("*/params.json"))]


def scene_folders(folder: Path) -> list[Path]:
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
        if not files:
            _refuse_other_formats(folder)
        return cls(files[0].read_bytes() if files else b"", str(folder))


def _refuse_other_formats(folder: Path) -> None:
    def has(*patterns: str) -> bool:
        return any(any(folder.glob(f"{depth}{pattern}")) for pattern in patterns for depth in ("", "*/"))

    if has("BS*_UE*.mat", "*.CIR.mat", "*.params.mat"):
        raise beambench.BeambenchError(
            f"{folder} is a scenario of DeepMIMO v3 or older, and only v4 is read. Download its v4 form with "
            "`beambench fetch NAME`. Or let DeepMIMO's MATLAB generator make the channels, save them, and give "
            "dataset=file 'dataset.variable=DeepMIMO_dataset.1.user.*.channel'."
        )
    if has("*.setup", "*.p2m"):
        raise beambench.BeambenchError(
            f"{folder} is raw output of Wireless InSite. Convert the project's folder, which has the .setup file, in "
            "Python: import deepmimo; deepmimo.convert('FOLDER', scenario_name='mine', vis_scene=False). "
            "Then give dataset.path=deepmimo_scenarios/mine."
        )
