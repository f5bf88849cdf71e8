import deepmimo
import numpy as np
import pytest
import torch

import beambench
from beambench.channels import Array
from beambench_channels.traced import DeepMIMO
from support import outside


@pytest.mark.parametrize(("antennas", "target"), [(8, 5), (64, 10)])
def test_channels_of_a_scenario(compare, monkeypatch, antennas, target):
    """Both start from loaded files, and compute only the users that a path reaches."""
    folder = outside("data/deepmimo_scenarios/insite_newyork_3p5")
    monkeypatch.setitem(deepmimo.config._config, "scenarios_folder", str(folder.parent))
    source = DeepMIMO(path=folder)
    users = torch.nonzero(source.survey()[1]).repeat(10, 1)
    parameters = deepmimo.ChannelParameters(bs_antenna={"shape": [antennas, 1]})
    # deepmimo keeps angles and powers from one call to the next, so each call gets its own copy.
    copies = [deepmimo.load(folder.name, tx_sets={3: [0]}, rx_sets={0: users[:, 0].tolist()}) for _ in range(6)]
    unused = iter(copies)

    def check(ours, theirs):
        ours, theirs = ours.reshape(-1, antennas).numpy(), theirs[:, 0, :, 0] * 512**0.5
        assert np.all(np.linalg.norm(ours - theirs, axis=1) <= 1e-3 * np.linalg.norm(theirs, axis=1))

    compare(
        f"DeepMIMO channels, {antennas} antennas",
        ours=lambda: beambench.synthesise(source.rays_to(users), Array(antennas)),
        peer=lambda: next(unused).compute_channels(parameters),
        peer_name="deepmimo compute_channels",
        items=len(users),
        check=check,
        target=target,
        rounds=5,
    )
