"""Hydra, set up on beambench's conf/ folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from beambench.common.errors import BeambenchError

_PACKAGE = Path(__file__).parents[2]
# A wheel has conf/ inside the package; a checkout has it alongside.
CONF = next(path for path in (_PACKAGE / "conf", _PACKAGE.parent / "conf") if path.is_dir())


class _Nodes(dict[str, Any]):
    """The ConfigStore's contents. Hydra copies them whenever it composes, which is slow, and never changes the copy."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


def config_loader(config_dir: Path | None = None) -> ConfigLoader:
    """As `@hydra.main` makes it. It looks in conf/, then in the user's folder, then in the ConfigStore."""
    version.setbase("1.3")
    setup_globals()
    ConfigStore.instance().repo = _Nodes(ConfigStore.instance().repo)
    search_path = create_config_search_path(str(CONF))
    if config_dir:
        search_path.prepend("command-line", f"file://{config_dir.absolute()}", SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


@contextmanager
def hydra_errors() -> Iterator[None]:
    """Hydra's and OmegaConf's errors become one line."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        message = f"{str(error).partition('Config search path')[0]} {error.__cause__ or ''}"
        raise BeambenchError(" ".join(message.partition("full_key:")[0].split())) from error


def quoted(text: str) -> str:
    """Text that Hydra's grammar takes as it is."""
    return QuotedString(text, Quote.single).with_quotes()
