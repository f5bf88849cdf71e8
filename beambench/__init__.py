"""Score any beamformer on the same channels, under the same rules, with error bars."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from beambench.api import *  # noqa: F403
else:
    # The API needs torch; `--help` and the leaderboard do not, so it loads on first use.
    def __getattr__(name: str) -> object:
        if name == "__all__":
            return __dir__()
        if name.startswith("_") or find_spec(f"beambench.{name}") or name not in __dir__():
            raise AttributeError(f"module 'beambench' has no attribute {name!r}")
        globals()[name] = getattr(import_module("beambench.api"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return import_module("beambench.api").__all__
