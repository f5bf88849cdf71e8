"""Fits that may be reused, and receipts by which a sweep knows a finished job. Any doubt means doing it again."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import safetensors.torch
import torch
from filelock import FileLock
from pydantic import BaseModel, ValidationError
from torch import Tensor

from beambench.digests import file_digest
from beambench.files import write_atomically
from beambench.provenance.inputs import Inputs, unchanged
from beambench.provenance.usage import Usage
from beambench.records import Machine

_COMPLEX128 = " (real and imaginary)"  # ends the name of such a tensor, since safetensors has no type for it


class Fit(BaseModel):
    machine: Machine
    seconds: float | None = 0  # None: it was fitted before this run
    curves: dict[str, list[float]] = {}
    tuned: dict[str, int | float] = {}
    usage: Usage = Usage()  # by its algorithm
    data_usage: Usage = Usage()  # by its dataset
    reused: bool = False


class StoredFit(BaseModel):
    fit: Fit
    state_digest: str
    probe: float | None  # its loss on a few validation episodes, which a restored copy must give too


class Receipt(BaseModel):
    """What the run behind a record used. It lies beside the record, which may be shared and so names no folder."""

    record_digest: str
    code: str
    metrics: dict[str, str]  # the digest of each one's code
    inputs: Inputs


def packed(state: dict[str, Tensor]) -> bytes:
    tensors = {}
    for name, tensor in state.items():
        tensor = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous().clone()
        if tensor.dtype == torch.complex128:
            tensors[name + _COMPLEX128] = torch.view_as_real(tensor)
        else:
            tensors[name] = tensor
    return safetensors.torch.save(tensors)


def unpacked(content: bytes, device: torch.device) -> dict[str, Tensor]:
    state = {}
    for name, tensor in safetensors.torch.load(content).items():
        if name.endswith(_COMPLEX128):
            state[name.removesuffix(_COMPLEX128)] = torch.view_as_complex(tensor).to(device)
        else:
            state[name] = tensor.to(device)
    return state


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """A parallel job waits for this fit instead of repeating it, unless the cache cannot be written."""
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock")))
        yield


def save_fit(path: Path, fit: Fit, state: bytes, probe: float | None) -> None:
    write_atomically(path, state)
    stored = StoredFit(fit=fit, state_digest=file_digest(path), probe=probe)
    write_atomically(path.with_suffix(".json"), stored.model_dump_json().encode())


def load_fit(path: Path) -> tuple[StoredFit, bytes] | None:
    with suppress(OSError, ValidationError):
        stored = StoredFit.model_validate_json(path.with_suffix(".json").read_bytes())
        if file_digest(path) == stored.state_digest and unchanged(stored.fit.usage.files | stored.fit.data_usage.files):
            return stored, path.read_bytes()
    return None


def _receipt_path(record: Path) -> Path:
    return record.parents[1] / ".receipts" / record.name


def save_receipt(record: Path, code: str, metrics: dict[str, str], inputs: Inputs) -> None:
    receipt = Receipt(record_digest=file_digest(record), code=code, metrics=metrics, inputs=inputs)
    path = _receipt_path(record)
    with suppress(OSError):  # the job will only be run again
        if not path.parent.is_dir():
            write_atomically(path.with_name(".gitignore"), b"*\n")
        write_atomically(path, receipt.model_dump_json().encode())


def load_receipt(record: Path, code: str) -> Receipt | None:
    """If the record is there, and nothing that made it has changed."""
    with suppress(OSError, ValidationError):
        receipt = Receipt.model_validate_json(_receipt_path(record).read_bytes())
        if receipt.code == code and receipt.record_digest == file_digest(record) and unchanged(receipt.inputs):
            return receipt
    return None
