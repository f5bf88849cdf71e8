"""Problems as arrays, for algorithms that live in another language."""

import torch
from torch import Tensor

from beambench.common.randomness import Random


def problem_id(channel: Tensor, noise: Tensor) -> Tensor:
    """What tells a problem from any other, and hardly moves with rounding: [batch, ...], [batch] -> [batch, 5]."""
    entries = channel.flatten(1).to("cpu", torch.complex128)
    directions = Random(("problem id",), range(entries.shape[1])).complex_normal(2) * entries.shape[1] ** -0.5
    return torch.cat([torch.view_as_real(entries @ directions).flatten(1), noise.cpu().double().log()[:, None]], 1)
