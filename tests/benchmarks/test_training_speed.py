import pytest
import torch
from torch import nn

import beambench
from beambench_precoders.dl_hbf import DLHBF
from support import quick_run

EPOCHS, EXAMPLES = 3, 1024


def plain_training(inputs, labels, validation_inputs, validation_labels):
    """DL-HBF's network and recipe at 8x4 with torch's defaults. Returns each epoch's validation loss."""

    def parts(channel):
        return torch.stack([channel.angle(), channel.real, channel.imag], 1)

    deviation, mean = torch.std_mean(parts(inputs), dim=0, correction=0)
    images, validation_images = ((parts(channel) - mean) / deviation for channel in (inputs, validation_inputs))
    network = nn.Sequential()
    for before, after in ((3, 32), (32, 64), (64, 128)):
        network.extend([nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after, 1e-3, 0.01), nn.ReLU()])
    network.extend([nn.Flatten(), nn.Linear(128 * 4 * 8, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 70)])
    optimizer, losses = torch.optim.Adam(network.parameters(), lr=1e-4), []
    for _ in range(EPOCHS):
        network.train()
        for batch in torch.randperm(len(labels)).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            logits = torch.cat([network(part) for part in validation_images.split(128)])
        losses.append(nn.functional.cross_entropy(logits, validation_labels).item())
    return losses


def test_dl_hbf_training(compare, monkeypatch):
    """A run labels the channels off the clock, and hands over the training that it was about to do."""
    calls, train = [], beambench.train
    monkeypatch.setattr(beambench, "train", lambda *given, **options: calls.append((given, options)))
    quick_run(DLHBF(epochs=EPOCHS), task={"train_episodes": EXAMPLES})
    [(given, options)] = calls
    *_, data, validation = given

    def check(ours, peer):
        assert ours["validation_loss"] == pytest.approx(peer, rel=0.02)
        assert ours["validation_loss"][-1] < ours["validation_loss"][0]

    torch.manual_seed(0)
    compare(
        "DL-HBF training examples, 8x4",
        ours=lambda: train(*given, **options),
        peer=lambda: plain_training(*data, *validation),
        peer_name="plain eager float32 loop",
        items=EPOCHS * EXAMPLES,
        check=check,
        target=1.5,
    )
