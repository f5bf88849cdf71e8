"""How often a batched iteration looks at which channels are done."""

import torch

from beambench.metrics.flops import counting_flops


def steps_between_checks(device: torch.device) -> int:
    """Looking is free on a CPU, but makes the host wait for an accelerator.

    A channel that is done must keep its result until the next look. The steps that it idles through are no
    part of the algorithm, so there are none while FLOPs are counted.
    """
    return 1 if device.type == "cpu" or counting_flops() else 4
