import pytest


@pytest.fixture
def workers():
    """Real ones, each in a process of its own."""
