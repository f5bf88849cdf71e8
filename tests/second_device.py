"""A stand-in for a CUDA device, on a machine that has none.

Tensors stay ordinary CPU tensors, and a mark on their storage says that they are on the device. Every torch call is
held to CUDA's rules of placement, and those at which the host would wait are counted. The arithmetic is the CPU's, so
this says nothing of a GPU's kernels, rounding or speed.
"""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CPU, DEVICE = torch.device("cpu"), torch.device("cuda:0")


def _names(text):
    return frozenset(text.split())


_PLACE = {"device": DEVICE, "is_cpu": False, "is_cuda": True}
_INDEXING = _names("__getitem__ __setitem__")
_SHAPED_LIKE = _names("expand_as view_as reshape_as _has_compatible_shallow_copy_type")
_NO_HOST_SCALARS = _names("cat stack complex polar")
_NO_INTEGERS = _names("matmul __matmul__ mm bmm mv dot einsum")
_WAITING = _names(
    """__bool__ __complex__ __contains__ __float__ __index__ __int__ item tolist allclose equal
    argwhere bincount masked_select nonzero unique unique_consecutive
    linalg_cholesky linalg_eig linalg_eigh linalg_eigvals linalg_eigvalsh linalg_inv linalg_lstsq linalg_lu_factor
    linalg_matrix_exp linalg_matrix_rank linalg_pinv linalg_solve linalg_svd linalg_svdvals"""
)


def _tensors(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _on_device(tensor):
    return hasattr(tensor.untyped_storage(), "on_device")


def _marked(result, host=()):
    for tensor in _tensors([result]):
        if not any(tensor.untyped_storage() is other.untyped_storage() for other in host):
            tensor.untyped_storage().on_device = True
    return result


def _refuse(name, reason="Expected all tensors to be on the same device, but found cuda:0 and cpu"):
    raise RuntimeError(f"{reason} (in {name})")


class SecondDevice(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls, self.waits = Counter(), Counter()  # by name

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        self.calls[name] += 1
        if name == "__get__" and func.__self__.__name__ in _PLACE and _on_device(args[0]):
            return _PLACE[func.__self__.__name__]
        if name in ("to", "type_as", "cpu", "cuda"):
            return self._move(name, *args, **kwargs)
        if kwargs.get("device") is not None and name != "_parse_to":
            return self._make(func, args, kwargs)
        device, host = [], []
        for tensor in _tensors((*args, *kwargs.values())):
            (device if _on_device(tensor) else host).append(tensor)
        if not device or name in _SHAPED_LIKE or name == "__set__":
            return func(*args, **kwargs)
        if name in ("numpy", "__array__"):
            if not kwargs.get("force"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
            self.waits[name] += 1
            return func(*args, **kwargs).copy()
        if name in ("tensor", "as_tensor") and not isinstance(args[0], Tensor):  # a list of scalars, each fetched
            self.waits[name] += len(device)
            return func(*args, **kwargs)
        if self._checked_for_a_wait(name, args, kwargs, device, host):
            self.waits[name] += 1
        return _marked(func(*args, **kwargs), host)

    def _checked_for_a_wait(self, name, args, kwargs, device, host):
        if name in _INDEXING:
            return self._checked_indexing(name, *args)
        if name in ("copy_", "new_tensor"):
            return bool(host) or not isinstance(args[1], Tensor)
        in_place = name.endswith("_") and not name.endswith("__")
        if any(x.ndim or name in _NO_HOST_SCALARS or (in_place and x is args[0]) for x in host):
            _refuse(name)
        if name in _NO_INTEGERS and not (device[0].is_floating_point() or device[0].is_complex()):
            _refuse(name, "CUDA has no matrix product of integers")
        if kwargs.get("generator") is not None:
            _refuse(name, "Expected a 'cuda' device type for generator but found 'cpu'")
        sized_by_data = (name == "where" and len(args) == 1) or (name == "repeat_interleave" and len(device) > 1)
        return name in _WAITING or sized_by_data

    def _checked_indexing(self, name, tensor, index, value=None):
        """Indices may come from the host, and a slice may be copied across. Both wait, as a mask does."""
        parts = index if isinstance(index, tuple) else (index,)
        indices = [torch.as_tensor(part) for part in parts if isinstance(part, Tensor | list)]
        arrays = [part for part in indices if part.ndim]
        crosses = isinstance(value, Tensor) and _on_device(value) != _on_device(tensor)
        if not _on_device(tensor) and any(map(_on_device, arrays)):
            _refuse(name, "indices should be either on cpu or on the same device as the indexed tensor")
        if crosses and arrays and value.ndim:
            _refuse(name)
        fills = isinstance(value, int | float | complex)
        masks = not fills and any(part.dtype == torch.bool for part in arrays)
        return crosses or masks or any(_on_device(part) != bool(part.ndim) for part in indices)

    def _move(self, name, tensor, *args, copy=False, **kwargs):
        if name in ("cpu", "cuda"):
            target, dtype, layout = torch.device(name), None, None
        else:
            target, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], Tensor):
            target = DEVICE if _on_device(args[0]) else CPU
        there = _on_device(tensor) if target is None else target.type == "cuda"
        crosses = there != _on_device(tensor)
        self.waits["copy"] += crosses
        result = tensor.to(dtype or tensor.dtype, copy=copy or crosses, memory_format=layout or torch.preserve_format)
        return _marked(result) if there else result

    def _make(self, func, args, kwargs):
        """A factory with `device=`."""
        name, device = func.__name__, torch.device(kwargs["device"])
        kwargs = {key: value for key, value in kwargs.items() if key != "pin_memory"}
        if name in ("tensor", "as_tensor", "asarray", "new_tensor"):
            made, moved = func(*args, **kwargs | {"device": CPU}), isinstance(args[-1], Tensor) and _on_device(args[-1])
            return self._move("to", _marked(made) if moved else made, device)
        if device.type == "cuda" and kwargs.get("generator") is not None:
            _refuse(name, "Expected a 'cuda' device type for generator but found 'cpu'")
        return _marked(func(*args, **kwargs | {"device": CPU})) if device.type == "cuda" else func(*args, **kwargs)


class OtherPhases(TorchFunctionMode):
    """Eigenvectors and singular vectors at other phases, which a GPU's solvers are free to give."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if func in (torch.linalg.eigh, torch.linalg.svd):
            vectors = result.eigenvectors if func is torch.linalg.eigh else result.U
            turns = torch.randn_like(vectors[..., :1, :]).sgn()
            vectors.mul_(turns)
            if func is torch.linalg.svd:
                result.Vh.mul_(turns.mH)
        return result


@contextmanager
def second_device():
    """Within this, `device="cuda"` is the stand-in."""
    driver = {
        "device_count": lambda: 1,
        "get_device_name": lambda device: "stand-in",
        "get_rng_state": lambda device: None,
        "set_rng_state": lambda state, device: None,
        "synchronize": lambda device=None: None,
    }
    no_cudnn = patch.object(torch.backends.cudnn, "is_acceptable", return_value=False)
    with patch.multiple(torch.cuda, **driver), no_cudnn, SecondDevice() as device:
        yield device
