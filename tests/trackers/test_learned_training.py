import numpy as np
import pytest
import torch
from torch import nn

import beambench


def descend(slope=1.0, **options):
    """SGD at a rate of 1 on the loss -slope·x from 0, one step an epoch. The validation loss is |x - 3|."""
    network = nn.ParameterList([torch.zeros(())])
    optimizer, nothing = torch.optim.SGD(network.parameters(), lr=1), [torch.zeros(1)]

    def loss(_):
        return -slope * network[0] if network.training else (network[0] - 3).abs()

    curves = beambench.train(network, loss, optimizer, nothing, nothing, batch_size=1, **options)
    return network[0].item(), curves


def test_it_stops_when_patience_runs_out_and_keeps_the_best_weights():
    kept, curves = descend(epochs=50, patience=4)
    assert curves["validation_loss"] == [2, 1, 0, 1, 2, 3, 4]
    assert kept == 3


def test_without_patience_it_keeps_the_last_weights():
    assert descend(epochs=8)[0] == 8


def test_an_annealed_rate_warms_up_and_falls_to_nothing():
    rates = -np.diff(descend(epochs=101, anneal=True)[1]["train_loss"])
    assert rates.argmax() == 5
    assert rates[[0, 5, 50, 99]] == pytest.approx([0.2, 1, 0.5, 0], abs=0.01)


def test_gradients_are_clipped():
    assert descend(slope=1000, epochs=2, max_gradient_norm=0.5)[0] == pytest.approx(1)


def test_a_schedule_of_the_callers_own_is_left_alone():
    network, nothing = nn.ParameterList([torch.zeros(())]), [torch.zeros(1)]
    optimizer = torch.optim.SGD(network.parameters(), lr=1)
    halving = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    optimizer.register_step_post_hook(lambda *_: halving.step())
    beambench.train(network, lambda _: -network[0], optimizer, nothing, nothing, epochs=3, batch_size=1)
    assert network[0].item() == 1 + 1 / 2 + 1 / 4
