"""hybrid_wmmse beside beambench's own MO-AltMin, which it must also beat in rate."""

import pytest

from beambench_channels.statistical import Clustered
from beambench_precoders.hybrid import MOAltMin
from beambench_precoders.hybrid_wmmse import HybridWMMSE
from precoder_cases import noise_at, pose
from support import draw, reference, sum_rate


@pytest.mark.parametrize("channels", ["clustered", "reference"])
@pytest.mark.parametrize(("antennas", "users", "batch"), [(8, 4, 2000), (16, 4, 2000), (64, 8, 500)])
def test_hybrid_wmmse(compare, channels, antennas, users, batch):
    if channels == "reference":
        channel = reference(f"altmin_{antennas}x{users}")["H"]
    else:
        channel = draw(Clustered().for_task({}), "test", batch, users, antennas)[0].cfloat()
    noise = noise_at(10, channel)

    def check(ours, peer):
        assert sum_rate(channel, ours, noise).mean() > sum_rate(channel, peer, noise).mean()

    compare(
        f"hybrid_wmmse, {antennas}x{users}, {len(channel):,} {channels} channels",
        ours=lambda: HybridWMMSE().precode(pose(channel, noise, users)),
        peer=lambda: MOAltMin().precode(pose(channel, noise, users)),
        peer_name="mo_altmin",
        items=len(channel),
        check=check,
        target=1,
    )
