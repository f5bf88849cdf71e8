"""`beambench fetch`: the only command that uses the network."""

from beambench.cli.planning import job_configs
from beambench.jobs.job import Job


def main(dataset: str, overrides: list[str]) -> int:
    """A list, such as dataset.base_station=BS1,BS3, fetches each."""
    configs = job_configs([f"dataset={dataset.removeprefix('dataset=')}", *overrides], multirun=True)
    for source in [Job.without_algorithm(config).dataset for config in configs]:
        print(source.fetch())
    return 0
