"""`beambench check`: a line for each rule."""

from beambench.cli.overrides import split_arguments
from beambench.cli.planning import job_configs
from beambench.common.errors import BeambenchError
from beambench.jobs.checks.verdicts import verdicts


def main(overrides: list[str]) -> int:
    if any(key.startswith("dataset") for key in split_arguments(overrides)):
        raise BeambenchError("The checks make their own channels. Leave the dataset out.")
    [config] = job_configs(overrides)
    failures = 0
    for verdict in verdicts(config):
        print(verdict, flush=True)
        failures += verdict.status == "FAILED"
    print(f"\n{failures} failed." if failures else "\nAll passed.")
    return int(failures > 0)
