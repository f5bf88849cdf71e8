"""Channels that were slow to draw, kept on disk for a sweep's other jobs.

They last for one sweep only: nothing tells when data that a stranger's source reads has changed.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from beambench.channels.source import Request
from beambench.files import write_atomically
from beambench.provenance import inputs
from beambench.provenance.modules import SourceFile

Drawn = tuple[Tensor, Tensor]  # channels and gains

_LEAST_SECONDS = 0.02
_BYTES_A_SECOND = 50e6  # a source that is faster than a modest disk simply draws again
_MOST_BYTES = 4e9  # kept for a sweep; as much again stays free


@dataclass(frozen=True)
class SharedChannels:
    folder: Path
    source: str  # a digest of its settings and data
    code: list[SourceFile]  # of a plugin, whose reads count for every job that takes its channels

    def get(self, request: Request, draw: Callable[[], Drawn]) -> Drawn:
        path = self.folder / f"{self._key(request)}.safetensors"
        with suppress(OSError, safetensors.SafetensorError):
            kept = safetensors.torch.load(path.read_bytes())
            inputs.note_opened(json.loads(bytes(kept["opened"].numpy())), self.code)
            return torch.view_as_complex(kept["values"]), kept["gain"]
        start = time.perf_counter()
        channels = draw()
        if time.perf_counter() - start > max(_LEAST_SECONDS, channels[0].nbytes / _BYTES_A_SECOND):
            with suppress(OSError):  # the job does not need it
                self._keep(path, *channels)
        return channels

    def _key(self, request: Request) -> str:
        key = hashlib.sha256(repr((self.source, replace(request, motion=None, previous=None))).encode())
        for tensor in (*(request.motion or (None, None)), request.previous):
            key.update(b"none" if tensor is None else tensor.numpy(force=True).tobytes())
        return key.hexdigest()

    def _keep(self, path: Path, values: Tensor, gain: Tensor) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        used = sum(entry.stat().st_size for entry in os.scandir(self.folder))
        if used < _MOST_BYTES < shutil.disk_usage(self.folder).free:
            tensors = {"values": torch.view_as_real(values.resolve_conj()), "gain": gain}  # it has no complex128
            tensors["opened"] = torch.frombuffer(
                bytearray(json.dumps(inputs.opened_by(self.code)), "ascii"), dtype=torch.uint8
            )
            write_atomically(path, safetensors.torch.save({name: x.contiguous() for name, x in tensors.items()}))
