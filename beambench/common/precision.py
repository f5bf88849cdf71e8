"""Full single precision, whatever a script has asked of torch for its own work."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import backends


@contextmanager
def full_precision(gpu: bool) -> Iterator[None]:
    """Forbid TF32 and bfloat16 in float32 operators, and hand the settings back as they were.

    Left to itself, cuDNN rounds to TF32's 10 bits, and adds in an order that changes from run to run.
    torch has `fp32_precision` and older switches, which raise when read unless they agree with it. So both are set.
    """
    cudnn: Any = backends.cudnn  # their annotations lack the operators
    mkldnn: Any = backends.mkldnn
    operators = [backends.cuda.matmul, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    if gpu:
        operators += [cudnn.conv, cudnn.rnn]
    with ExitStack() as undo:

        def hold(owner: object, name: str, value: object) -> None:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        for parent in (backends, cudnn):  # first, or an operator would report the value that it inherits as its own
            hold(parent, "fp32_precision", "none")
        for operator in operators:
            hold(operator, "fp32_precision", "ieee")
        undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
        if gpu:
            hold(cudnn, "deterministic", True)
            hold(cudnn, "benchmark", False)
            try:
                hold(cudnn, "allow_tf32", False)
            except RuntimeError:  # it disagrees with "ieee", so it is on
                undo.callback(setattr, cudnn, "allow_tf32", True)
                cudnn.allow_tf32 = False
        yield
