"""A pytest plugin that fails a run in which something skips for an unexpected reason. Use it with `-p skips`."""

import pytest

EXPECTED = (
    "--benchmark-skip active",
    "in $BEAMBENCH_TEST_DATA",  # data that the project may not ship
    "this machine has a GPU",
    "needs a GPU",
    "needs pdflatex",
)


def unexpected(config):
    """Under xdist too, the terminal's reporter has every skip, of tests and of whole modules."""
    skipped = config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    reasons = {report.nodeid: report.longrepr[-1] for report in skipped}
    return {test: reason for test, reason in reasons.items() if not any(known in reason for known in EXPECTED)}


def pytest_sessionfinish(session):
    if session.exitstatus == pytest.ExitCode.OK and unexpected(session.config):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if skips := unexpected(config):
        terminalreporter.section("FAILED: skips that tests/skips.py does not expect", red=True)
        for test, reason in skips.items():
            terminalreporter.line(f"{test}: {reason}")
