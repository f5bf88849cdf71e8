"""A job fits in 4 GB of memory, or is refused before any long work."""

from beambench.common.errors import UnsupportedError

REPORT_EPISODES = 10_000  # the most that an algorithm's report sees
_ROOM = 3.75e9  # bytes: what Python, torch and one chunk of episodes leave of 4 GB


def require_memory(size: float, what: str, advice: str) -> None:
    """Raise an error that names `what` and advises `advice`, if `size` bytes do not fit in memory."""
    if size > _ROOM:
        raise UnsupportedError(f"{what} would take {size / 1e9:,.1f} GB of memory, and the limit is 3.75 GB. {advice}")
