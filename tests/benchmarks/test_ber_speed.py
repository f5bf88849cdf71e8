import pytest
import torch

from beambench.channels import Random
from beambench.linalg import abs2
from beambench_metrics.ber import SYMBOLS, bit_error_rate
from support import gaussian


# Sionna's batches are of the size at which it is fastest.
@pytest.mark.parametrize(
    ("name", "bits", "noise", "batch", "batches", "target"),
    [("QPSK", 2, 0.1, 2000, 2, 4), ("64-QAM", 6, 0.01, 200, 4, 40)],
)
def test_bit_error_rate(compare, name, bits, noise, batch, batches, target):
    """Both sides draw their symbols and send them over the same gains. A symbol counts once, at its own receiver.

    Sionna draws the noise and counts errors. beambench integrates the noise, so its estimate varies less.
    """
    phy = pytest.importorskip("sionna.phy")
    phy.config.seed = 1
    source, mapper, awgn = phy.mapping.BinarySource(), phy.mapping.Mapper("qam", bits), phy.channel.AWGN()
    demapper = phy.mapping.Demapper("maxlog", "qam", bits, hard_out=True)
    episodes, users = 2000, 4
    gains = (torch.eye(users) + noise**0.5 * gaussian(users, users)).repeat(episodes, 1, 1)
    own = gains[:batch].diagonal(dim1=1, dim2=2)[..., None]

    def ours():
        uniform = Random(("symbols",), range(episodes)).uniform(users, SYMBOLS, 2)
        return bit_error_rate(gains, noise, bits, uniform)

    def peer():
        sent = source([batch, users, SYMBOLS * bits])
        decided = demapper(awgn(gains[:batch] @ mapper(sent), noise) / own, noise / abs2(own))
        return (sent != decided).float().mean(-1)

    def check(ours, theirs):
        standard_error = (ours.var(0) / len(ours) + theirs.var(0) / len(theirs)).sqrt()
        assert ((ours.mean(0) - theirs.mean(0)).abs() < 4 * standard_error).all()
        assert (ours.var(0) < theirs.var(0)).all()

    compare(
        f"BER symbols, {name}",
        ours=ours,
        peer=lambda: torch.cat([peer() for _ in range(batches)]),
        peer_name="Sionna, max-log",
        items=episodes * users * SYMBOLS,
        peer_items=batch * batches * users * SYMBOLS,
        check=check,
        target=target,
        rounds=7,
    )
