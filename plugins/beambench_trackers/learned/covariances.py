"""Means of Q over several spans of time, for a network to mix in place of one forgetting factor."""

import torch
from torch import Tensor

from beambench_trackers.estimation import exponential_mean

SPANS = (0.0, 0.5, 0.8, 0.95)  # forgetting factors


def updated_means(means: Tensor | None, interference: Tensor, index: int) -> Tensor:
    """[batch, span, antenna, antenna] after a slot's Q."""
    past = [None] * len(SPANS) if means is None else means.unbind(1)
    return torch.stack([exponential_mean(m, interference, f, index) for m, f in zip(past, SPANS, strict=True)], 1)


def mixed(means: Tensor, logits: Tensor, log_loading: Tensor) -> Tensor:
    """Σ softmax(logits)·means + loading·I, from logits [batch, span] and log_loading [batch, 1].

    Either may have a batch of 1. The result is positive definite whatever a network gives.
    """
    mix = (logits.softmax(-1)[..., None] * torch.view_as_real(means).flatten(2)).sum(1)
    loading = log_loading.clamp(-4, 12).exp()[..., None] * torch.eye(means.shape[-1], device=means.device)
    return torch.view_as_complex(mix.unflatten(1, (*means.shape[2:], 2))) + loading
