"""`beambench fetch`: the only command that uses the network."""

from beambench.arena import Arena
from beambench.commands.overrides import job_configs


def main(dataset: str, overrides: list[str]) -> int:
    [config] = job_configs([f"dataset={dataset.removeprefix('dataset=')}", *overrides])
    print(Arena.of(config).requested_source.fetch())
    return 0
