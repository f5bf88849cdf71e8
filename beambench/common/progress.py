"""Progress bars, shown only for work that takes a while."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Iterate over `items`, with a bar on the terminal once a second has passed."""
    return tqdm(items, desc=label, total=total, delay=1, leave=False) if sys.stderr.isatty() else items
