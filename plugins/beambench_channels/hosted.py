"""Installs the scenarios that deepmimo.net hosts: a small one whole, a large one a base station at a time."""

import re
import shutil
import zlib
from pathlib import Path
from urllib.parse import urljoin
from zipfile import BadZipFile, ZipFile, ZipInfo, is_zipfile

import requests
from filelock import FileLock

import beambench
from beambench_channels import catalog, scenario
from beambench_channels.download import TIMEOUT, download, size, unpack

_UNPACKED_WHOLE = 2e9  # bytes, up to which all base stations are unpacked
_STATION_FILE = re.compile(r"_t\d+_tx\d+_r\d+\.\w+$")


def install(name: str, base_station: str | None) -> str:
    """Says where the scenario is. Its folder appears only once it is whole, and no file in it is ever replaced."""
    home = catalog.home()
    folder, zipped = home / name, home / f"{name}.beambench.zip"
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / f".{name}.lock"):
        found = catalog.find(name)
        if found and (found.absolute() != folder or catalog.holds(found, base_station)):
            return f"{name} is installed in {found}"
        if not zipped.exists():
            _download(name, zipped)
        try:
            with ZipFile(zipped) as archive:
                complete = _unpack(archive, folder, base_station)
        except (BadZipFile, zlib.error, EOFError) as error:
            raise beambench.BeambenchError(f"{zipped} is damaged ({error}). Delete it, and fetch it again.") from error
        if complete:
            zipped.unlink()
            return f"{name} is installed in {folder}"
        return (
            f"{name} is installed in {folder}, with {base_station or 'its first base station'}. To add another, fetch "
            f"it with dataset.base_station=NAME. If you need none, delete {zipped} ({size(zipped.stat().st_size)})."
        )


def _download(name: str, target: Path) -> None:
    """The server answers a request with a link to the file."""
    url, headers = scenario.download_request(name)
    try:
        response = requests.get(url, headers=headers, timeout=TIMEOUT)
        response.raise_for_status()
        reply = response.json()
        if "redirectUrl" not in reply:
            raise requests.RequestException(f"DeepMIMO says: {reply}")
    except requests.RequestException as error:
        raise beambench.BeambenchError(
            f"Could not download {name} ({error}). Check its name, your connection and DeepMIMO's daily quota."
        ) from error
    download(urljoin(url, reply["redirectUrl"]), target, headers)
    if not is_zipfile(target):
        target.unlink()
        raise beambench.BeambenchError(f"The download of {name} is not a zip file. Check DeepMIMO's daily quota.")


def _unpack(archive: ZipFile, folder: Path, base_station: str | None) -> bool:
    """Add the files that `folder` lacks, and say whether it now has all of the archive's."""
    members = _members(archive, folder.name)
    absent = {name: member for name, member in members.items() if not (folder / name).exists()}
    stations = _stations(archive, members, folder)
    tag = catalog.file_tag(stations[catalog.choose("base station", base_station, stations)])
    wanted = absent
    if sum(member.file_size for member in members.values()) > _UNPACKED_WHOLE:
        wanted = {name: member for name, member in absent.items() if tag in name or not _STATION_FILE.search(name)}
    draft = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)  # what a killed fetch left
    try:
        unpack(archive, wanted, draft)
        if folder.exists():
            for name in wanted:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).rename(folder / name)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return len(wanted) == len(absent)


def _members(archive: ZipFile, name: str) -> dict[str, ZipInfo]:
    """The files, by their paths in the scenario's folder. Some archives hold that folder itself."""
    files = [member for member in archive.infolist() if not member.is_dir()]
    paths = {re.sub(f"(?i)^{re.escape(name)}/", "", member.filename): member for member in files}
    return {path: member for path, member in paths.items() if not re.search(r"(^|/)(\._|__MACOSX/)", path)}


def _stations(archive: ZipFile, members: dict[str, ZipInfo], folder: Path) -> dict[str, catalog.Station]:
    found = [name for name in members if name.rpartition("/")[2] == "params.json"]
    if not found:
        raise beambench.BeambenchError(f"{archive.filename} is not a DeepMIMO v4 scenario. Delete it; check the name.")
    name = min(found, key=len)
    params = archive.read(members[name])
    if (folder / name).exists() and (folder / name).read_bytes() != params:
        raise beambench.BeambenchError(f"{folder} holds another version of the scenario. Move it, and fetch it again.")
    return catalog.Parameters(params, str(archive.filename)).stations
