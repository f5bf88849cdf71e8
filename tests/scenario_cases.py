"""A made-up DeepMIMO scenario."""

import json
from pathlib import Path

import numpy as np
import scipy.io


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
