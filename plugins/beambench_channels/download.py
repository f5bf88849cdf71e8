"""Downloads that resume, and unpacking. Both say how large they are, and check that they fit, before they start."""

import hashlib
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Never
from zipfile import ZipFile, ZipInfo

import requests
from tqdm import tqdm

import beambench

TIMEOUT = 60  # seconds without a byte
_CHUNK = 2**16


def download(url: str, target: Path, headers: Mapping[str, str] | None = None, sha256: str | None = None) -> None:
    """`target` appears only once it is whole. Until then its bytes are in NAME.part, which the next call continues."""
    part, note = target.with_name(f"{target.name}.part"), target.with_name(f"{target.name}.part.version")
    received = part.stat().st_size if part.exists() and note.exists() else 0
    try:
        response = _get(url, headers, received)
        if received and not _continues(response, received, note.read_text("utf-8")):
            received = 0
            if response.status_code in (206, 416):  # a range of another version; anything else is the whole answer
                response.close()
                response = _get(url, headers, 0)
        with response:
            response.raise_for_status()
            if not received:
                part.unlink(missing_ok=True)
                note.write_text(_version(response), "utf-8")
            _append(response, part, received, target)
    except requests.RequestException as error:
        kept = f" It continues from the {size(part.stat().st_size)} in {part}." if part.exists() else ""
        raise beambench.BeambenchError(f"Could not download {target.name} ({error}). Fetch it again.{kept}") from error
    note.unlink()
    if sha256 and not has_sha256(part, sha256):
        part.unlink()
        raise beambench.BeambenchError(f"Could not download {target.name}: its checksum is wrong. Fetch it again.")
    part.replace(target)


def has_sha256(path: Path, sha256: str) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def _get(url: str, headers: Mapping[str, str] | None, start: int) -> requests.Response:
    asked = {**(headers or {}), "Accept-Encoding": "identity"}  # or lengths and ranges would count compressed bytes
    if start:
        asked["Range"] = f"bytes={start}-"
    return requests.get(url, headers=asked, stream=True, timeout=TIMEOUT)


def _total(response: requests.Response) -> int | None:
    """The whole file's length, if the server tells."""
    length = response.headers.get("Content-Range", response.headers.get("Content-Length", "")).rpartition("/")[2]
    return int(length) if length.isdecimal() else None


def _version(response: requests.Response) -> str:
    return repr([_total(response), response.headers.get("ETag"), response.headers.get("Last-Modified")])


def _continues(response: requests.Response, received: int, version: str) -> bool:
    """Whether it is the rest of the very file that was begun."""
    starts_there = response.headers.get("Content-Range", "").startswith(f"bytes {received}-")
    return response.status_code == 206 and starts_there and _version(response) == version


def _append(response: requests.Response, part: Path, received: int, target: Path) -> None:
    total = _total(response)
    amount = "of unknown size" if total is None else size(total)
    if received:
        amount += f", from {size(received)} on"
    print(f"Downloading {target.name} ({amount}) into {target.parent}", file=sys.stderr)
    if total is not None:
        _check_space(target.parent, total - received, f"Downloading {target.name}")
    with part.open("ab") as file, _bar(total, received) as bar:
        for chunk in response.iter_content(_CHUNK):
            bar.update(file.write(chunk))
    if total and part.stat().st_size < total:
        raise requests.ConnectionError("the server sent only a part")


def unpack(archive: ZipFile, members: Mapping[str, ZipInfo], folder: Path) -> None:
    """Write each member under its name in `folder`, which must not exist yet."""
    for name in members:
        path = PureWindowsPath(name)  # it knows both separators, and drives
        if path.anchor or ".." in path.parts:
            raise beambench.BeambenchError(f"{archive.filename} would write outside its folder, to {name}. Delete it.")
    total = sum(member.file_size for member in members.values())
    print(f"Unpacking {size(total)}", file=sys.stderr)
    _check_space(folder.parent, total, f"Unpacking {archive.filename}, which is kept,")
    folder.mkdir()
    with _bar(total) as bar:
        for name, member in members.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as packed, (folder / name).open("wb") as file:
                shutil.copyfileobj(packed, file)
            bar.update(member.file_size)


def _check_space(folder: Path, needed: int, action: str) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise beambench.BeambenchError(
            f"{action} needs {size(needed)}, and {folder} has {size(free)} free. "
            "Make room and fetch it again, or set BEAMBENCH_DATA to a folder on another disk."
        )


def size(count: int) -> str:
    return tqdm.format_sizeof(count, "B")


def _bar(total: int | None, done: int = 0) -> "tqdm[Never]":
    return tqdm(total=total, initial=done, unit="B", unit_scale=True, leave=False, disable=None)
