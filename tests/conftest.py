from types import SimpleNamespace

import pytest
from hypothesis import settings

from beambench.cli.main import main
from beambench.jobs.sweep.attempt import attempt
from beambench.jobs.sweep.supervisor import Supervisor

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _private_folders(tmp_path, monkeypatch):
    """Each test has its own working directory, cache and data folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BEAMBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("BEAMBENCH_DATA", str(tmp_path / "data"))


@pytest.fixture
def workers(monkeypatch):
    """A serial sweep's jobs run in this process, which saves seconds. The tests of sweeps/ have real workers."""
    monkeypatch.setattr(Supervisor, "carry_out", lambda _, order: attempt(order))


@pytest.fixture
def command(capsys, workers):
    """Runs `beambench ...` in this process, and returns its status and output."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run
