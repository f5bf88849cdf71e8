"""Counts real floating-point operations through torch's operator dispatch.

A real add, multiply, comparison or elementary function is 1. A complex add is 2, a multiply 6, and a
multiply-add 8. Factorisations take their leading terms from Golub and Van Loan, four times over if complex.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

# These move, make or select numbers, and compute none.
_FREE = frozenset(
    """_conj _conj_physical _linalg_check_errors _local_scalar_dense _to_copy _unsafe_view all any arange
    bitwise_and bitwise_not bitwise_or cat clone complex conj_physical constant_pad_nd copy diag_embed empty
    empty_like empty_strided eye fill flip full full_like gather index index_copy index_fill index_put
    index_select lift_fresh_copy linspace masked_fill masked_select new_empty new_full new_ones new_zeros nonzero ones
    ones_like rand rand_like randn randn_like repeat repeat_interleave roll scalar_tensor scatter set squeeze
    stack transpose tril triu unsafe_split unsqueeze where zero zeros zeros_like""".split()  # noqa: SIM905
)
# For each element, as (real, complex). Any other elementwise operator or reduction is (1, 2).
_ELEMENT = {
    "abs": (1, 4),
    "addcdiv": (2, 13),
    "addcmul": (2, 8),
    "angle": (1, 1),
    "cumprod": (1, 6),
    "div": (1, 11),
    "exp": (1, 5),
    "lerp": (3, 6),
    "linalg_vector_norm": (2, 4),
    "mul": (1, 6),
    "polar": (4, 4),
    "pow": (1, 6),
    "prod": (1, 6),
    "reciprocal": (1, 5),
    "sgn": (1, 6),
    "std": (3, 6),
    "var": (3, 6),
    "_log_softmax": (4, 4),
    "_softmax": (4, 4),
    "native_batch_norm": (2, 2),
    "native_layer_norm": (5, 5),
}
_SCANS = {"cumsum", "cumprod", "_softmax", "_log_softmax", "native_batch_norm", "native_layer_norm", "trace"}
_UNTAGGED_ELEMENTWISE = {"polar", "floor_divide", "gelu"}
_CUDNN_GRU = 3
_counting = ContextVar("counting", default=False)


def _cube(matrix: Tensor) -> int:
    return matrix.numel() * matrix.shape[-1]


def _thin(matrix: Tensor, tall: float, square: float) -> float:
    """tall·m·n² + square·n³ for each matrix, m being its longer side."""
    n, m = sorted(matrix.shape[-2:])
    return matrix.numel() * n * (tall + square * n / m)


def _recurrence(inputs: Tensor, weights: list[Tensor]) -> float:
    """Each weight matrix multiplies one vector in each step. The gates' few operations are left out."""
    return 2 * inputs[..., 0].numel() * sum(weight.numel() for weight in weights if weight.dim() == 2)


def _cudnn_recurrence(_output: Tensor, inputs: Tensor, weights: list[Tensor], *rest: Any) -> float:
    """As on a CPU, where a GRU's gates are operators of their own: 10 operations for each unit and step."""
    _, _, hidden, _, mode, *_ = rest
    gates = 10 * inputs[..., 0].numel() * hidden[:, 0].numel() if mode == _CUDNN_GRU else 0
    return _recurrence(inputs, weights) + gates


# Real counts from (first output, *arguments).
_MATRIX: dict[str, Callable[..., float]] = {
    **dict.fromkeys(["mm", "bmm", "mv", "dot", "vdot"], lambda out, a, *_: 2 * out.numel() * a.shape[-1]),
    **dict.fromkeys(["addmm", "baddbmm", "addmv"], lambda out, _c, a, *_: 2 * out.numel() * a.shape[-1]),
    "convolution": lambda out, _x, weight, *_: 2 * out.numel() * weight[0].numel(),
    "max_pool2d_with_indices": lambda out, _x, window, *_: out.numel() * (window[0] * window[-1] - 1),
    "mkldnn_rnn_layer": lambda _out, x, w_in, w_hidden, *_: _recurrence(x, [w_in, w_hidden]),
    "_cudnn_rnn": _cudnn_recurrence,
    "cudnn_batch_norm": lambda out, *_: 2 * out.numel(),
    "linalg_cholesky_ex": lambda _out, a, *_: _cube(a) / 3,
    "linalg_lu_factor_ex": lambda _out, a, *_: _cube(a) * 2 / 3,
    "_linalg_det": lambda _out, a, *_: _cube(a) * 2 / 3,
    "_linalg_slogdet": lambda _out, a, *_: _cube(a) * 2 / 3,
    "linalg_inv_ex": lambda _out, a, *_: 2 * _cube(a),
    "cholesky_inverse": lambda _out, a, *_: _cube(a) * 2 / 3,
    "_linalg_solve_ex": lambda out, a, *_: _cube(a) * 2 / 3 + 2 * out.numel() * a.shape[-1],
    "cholesky_solve": lambda out, _b, factor, *_: 2 * out.numel() * factor.shape[-1],
    "linalg_solve_triangular": lambda out, a, *_: out.numel() * a.shape[-1],
    "_linalg_eigh": lambda _out, a, *options: _cube(a) * (4 / 3 if options[1:2] == (False,) else 9),
    "_linalg_svd": lambda _out, a, *options: _thin(a, 4, -4 / 3) if options[1:2] == (False,) else _thin(a, 14, 8),
    "linalg_pinv": lambda _out, a, *_: _thin(a, 16, 8),
    "linalg_qr": lambda _out, a, *_: _thin(a, 4, -4 / 3),
    "_fft_c2c": lambda _out, x, dims, *_: 1.25 * x.numel() * math.log2(math.prod(x.shape[d] for d in dims)),
    **dict.fromkeys(["sort", "topk"], lambda _out, x, *_: x.numel() * math.log2(max(x.shape[-1], 2))),
}


def _flops(operator: Any, arguments: tuple[Any, ...], result: Any) -> float | None:
    name = operator.overloadpacket.__name__.removesuffix("_")
    operands = [value for value in arguments if isinstance(value, Tensor | complex)]
    output = result[0] if isinstance(result, tuple | list) and result else result
    complexes = sum(isinstance(value, complex) or value.is_complex() for value in operands)
    inexact = complexes > 0 or any(isinstance(x, Tensor) and x.is_floating_point() for x in (*operands, output))
    if operator.is_view or name in _FREE or not inexact:
        return 0
    if name in _MATRIX:
        return _MATRIX[name](output, *arguments) * (4 if complexes else 1)
    if_real, if_complex = _ELEMENT.get(name, (1, 2))
    each = if_complex if complexes else if_real
    if torch.Tag.pointwise in operator.tags or name in _UNTAGGED_ELEMENTWISE:
        divisor_is_real = name == "div" and not torch.as_tensor(arguments[1]).is_complex()
        by_a_real = complexes == 1 and (name == "mul" or divisor_is_real)
        return int(output.numel()) * (2 if by_a_real else each)
    if torch.Tag.reduction in operator.tags or name in _SCANS:
        return int(arguments[0].numel()) * each
    return None


def count_flops(work: Callable[[], object]) -> float | None:
    """Run `work` and return its real floating-point operations. A complex add counts 2, and a complex multiply 6.

    The result is None if `work` uses an operator whose cost is not known, or if this torch does not show its operators.

    >>> count_flops(lambda: torch.ones(2, 3) @ torch.ones(3, 4))
    48.0
    """
    try:  # torch has no public way to see them, so any release may take this one away
        from torch.utils._python_dispatch import TorchDispatchMode
    except ImportError:
        return None

    class Counter(TorchDispatchMode):
        total: float | None = 0.0

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # skipping would import dynamo, which takes longer than most runs

        def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = func(*args, **(kwargs or {}))
            try:
                count = _flops(func, args, result)
            except AttributeError:  # an operator's attributes are not public either
                count = None
            self.total = None if count is None or self.total is None else self.total + count
            return result

    counter = Counter()  # type: ignore[no-untyped-call]
    before = _counting.set(True)
    try:
        with torch.no_grad(), counter:
            work()
    finally:
        _counting.reset(before)
    return counter.total


def counting_flops() -> bool:
    return _counting.get()


class _Exits(TorchFunctionMode):
    seen = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("numpy", "__array__", "__dlpack__", "tolist", "__complex__", "item"):
            self.seen |= args[0].is_complex() or (args[0].is_floating_point() and name != "item")
        return func(*args, **(kwargs or {}))


def stays_in_torch(work: Callable[[], object]) -> bool:
    """Run `work` and say whether it hands no data to NumPy or plain Python, where its cost cannot be seen."""
    exits = _Exits()
    with exits:
        work()
    return not exits.seen
