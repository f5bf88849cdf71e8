import pytest
import torch
from scipy.stats import ks_2samp

from beambench_channels.tr38901 import UMa
from tr38901_cases import drop_users, request, sionna_model


# Sionna's batches are of the size at which it is fastest.
@pytest.mark.parametrize(
    ("antennas", "slots", "links", "batch", "batches", "target"), [(8, 1, 4096, 256, 2, 10), (64, 100, 512, 1, 16, 50)]
)
def test_uma_links(compare, antennas, slots, links, batch, batches, target):
    """Both sides drop new users and draw all their rays. No link has a line of sight, so each has 20 clusters."""
    source, model = UMa(los=False), sionna_model("UMa", 3.5, antennas)
    asked = request(links, antennas=antennas, slots=range(slots))

    def peer():
        drop_users(model, source, batch, station_height=25)
        return model(slots, 1000.0)[0].sum(-2)

    def check(ours, theirs):
        assert ours[0].numel() == theirs[0].numel() == antennas * slots
        powers = (channel.flatten(1).abs().square().mean(1) for channel in (ours, theirs))
        assert ks_2samp(*powers).pvalue > 1e-3

    compare(
        f"TR 38.901 UMa links, {antennas} antennas x {slots} slot{'s' * (slots > 1)}",
        ours=lambda: source.draw(asked).values,
        peer=lambda: torch.cat([peer() for _ in range(batches)]),
        peer_name="Sionna",
        items=links,
        peer_items=batch * batches,
        check=check,
        target=target,
        rounds=5,
    )
