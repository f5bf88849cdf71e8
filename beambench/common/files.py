"""Where beambench keeps its files, and how it writes them."""

import os
import uuid
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return the folder for what can be computed again, such as fitted weights."""
    return Path(os.environ.get("BEAMBENCH_CACHE") or platformdirs.user_cache_dir("beambench"))


def data_folder() -> Path:
    """Return the folder for downloads: BEAMBENCH_DATA if that is set, or else the system's folder for a user's data."""
    return Path(os.environ.get("BEAMBENCH_DATA") or platformdirs.user_data_dir("beambench"))


def write_atomically(path: Path, content: bytes) -> None:
    """Leave the old file or the whole new one, however the process ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
