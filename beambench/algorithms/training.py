"""The training loop that networks share."""

import copy
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from beambench.common.errors import BeambenchError
from beambench.common.progress import progress


def _annealed(step: int, steps: int) -> float:
    """The share of the peak learning rate: a linear warm-up, times half a cosine."""
    return min((step + 1) / (0.05 * steps), 1) * (1 + math.cos(math.pi * step / steps)) / 2


def train(
    network: nn.Module,
    loss: Callable[..., Tensor],
    optimizer: torch.optim.Optimizer,
    data: Sequence[Tensor],
    validation: Sequence[Tensor],
    *,
    epochs: int,
    batch_size: int,
    patience: int | None = None,
    anneal: bool = False,
    max_gradient_norm: float | None = None,
) -> dict[str, list[float]]:
    """Train a network to minimise `loss(*batch)`, and return the training and validation loss of each epoch.

    `data` and `validation` hold tensors [example, ...]. `loss` gets a shuffled batch of each, and returns its mean.
    With `patience`, training stops after that many epochs without a better validation loss, and keeps the best weights.
    With `anneal`, the learning rate rises to the optimizer's over the first 5 % of the steps, then falls to 0.
    Without it, a schedule of your own may set the rate. The network is left in evaluation mode.

    >>> net, data = nn.Linear(1, 1), [torch.ones(8, 1)]
    >>> sgd = torch.optim.SGD(net.parameters(), lr=0.1)
    >>> list(train(net, lambda x: net(x).square().mean(), sgd, data, data, epochs=2, batch_size=4))
    ['train_loss', 'validation_loss']
    """
    steps = epochs * math.ceil(len(data[0]) / batch_size)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _annealed(step, steps)) if anneal else None

    def run_epoch(tensors: Sequence[Tensor], learn: bool) -> float:
        network.train(learn)
        count, total = len(tensors[0]), torch.zeros((), device=tensors[0].device)
        order = (torch.randperm(count) if learn else torch.arange(count)).to(total.device)
        for batch in order.split(batch_size):
            with torch.set_grad_enabled(learn):
                value = loss(*(tensor[batch] for tensor in tensors))
            if learn:
                optimizer.zero_grad()
                value.backward()
                if max_gradient_norm is not None:
                    nn.utils.clip_grad_norm_(network.parameters(), max_gradient_norm)
                optimizer.step()
                if schedule:
                    schedule.step()
            total += value.detach() * len(batch)
        return float(total) / count

    curves: dict[str, list[float]] = {"train_loss": [], "validation_loss": []}
    for epoch in progress(range(epochs), "training"):
        curves["train_loss"].append(run_epoch(data, learn=True))
        curves["validation_loss"].append(run_epoch(validation, learn=False))
        if not all(math.isfinite(curve[-1]) for curve in curves.values()):
            raise BeambenchError(f"Training diverged in epoch {epoch + 1}. Lower the learning rate.")
        best_epoch = curves["validation_loss"].index(min(curves["validation_loss"]))
        if patience is not None and epoch == best_epoch:
            checkpoint = copy.deepcopy(network.state_dict())
        elif patience is not None and epoch - best_epoch >= patience:
            break
    if patience is not None:
        network.load_state_dict(checkpoint)
    return curves
