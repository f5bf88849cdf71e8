"""`beambench check`: a line for each rule."""

from beambench.cli.overrides import job_configs, split_argument
from beambench.common.errors import BeambenchError
from beambench.jobs.checks.verdicts import verdicts


def main(overrides: list[str]) -> int:
    if any(split_argument(argument)[0].startswith("dataset") for argument in overrides):
        raise BeambenchError("The checks make their own channels. Leave the dataset out.")
    [config] = job_configs(overrides)
    failures = 0
    for verdict in verdicts(config):
        print(verdict, flush=True)
        failures += verdict.status == "FAILED"
    print(f"\n{failures} failed." if failures else "\nAll passed.")
    return int(failures > 0)
