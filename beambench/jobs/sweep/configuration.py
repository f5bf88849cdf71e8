"""Hydra, set up on beambench's conf/ folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from beambench.common.errors import BeambenchError

_PACKAGE = Path(__file__).parents[2]
# A wheel has conf/ inside the package; a checkout has it alongside.
CONF = next(path for path in (_PACKAGE / "conf", _PACKAGE.parent / "conf") if path.is_dir())


@contextmanager
def hydra_session() -> Iterator[None]:
    try:
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            yield
    except (HydraException, OmegaConfBaseException) as error:
        raise BeambenchError(" ".join(str(error).partition("Config search path")[0].split())) from error


def quoted(text: str) -> str:
    """Text that Hydra's grammar takes as it is."""
    return QuotedString(text, Quote.single).with_quotes()
