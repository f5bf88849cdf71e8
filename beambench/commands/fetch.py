"""`beambench fetch`: the only command that uses the network."""

from beambench.commands.overrides import composer, job_configs, plugin_files
from beambench.job import instantiate
from beambench.registry import Registry


def main(dataset: str, overrides: list[str]) -> int:
    registry = Registry(plugin_files(overrides))
    with composer(registry):
        [config] = job_configs([f"dataset={dataset.removeprefix('dataset=')}", *overrides], registry, False)
    print(instantiate(registry.sources, config["dataset"], "dataset").fetch())
    return 0
