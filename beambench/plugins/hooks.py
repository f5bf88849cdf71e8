"""The four hooks. Each returns names mapped to dataclasses, whose fields are the plugin's settings."""

from collections.abc import Mapping

import pluggy

hookspec = pluggy.HookspecMarker("beambench")
hookimpl = pluggy.HookimplMarker("beambench")
"""The decorator that marks a plugin's hooks, such as `beambench_beamformers`."""


@hookspec
def beambench_channel_sources() -> Mapping[str, type]:  # type: ignore[empty-body]
    """Subclasses of `beambench.Source`, chosen by `dataset=NAME`."""


@hookspec
def beambench_beamformers() -> Mapping[str, type]:  # type: ignore[empty-body]
    """Subclasses of `beambench.Beamformer`, or plain functions, chosen by `algo=NAME`."""


@hookspec
def beambench_tasks() -> Mapping[str, type]:  # type: ignore[empty-body]
    """Subclasses of `beambench.tasks.Task`, chosen by `task=NAME`."""


@hookspec
def beambench_metrics() -> Mapping[str, type]:  # type: ignore[empty-body]
    """Subclasses of `beambench.Metric`, `Trace` or `Cost`, chosen by `metrics=[NAME]`."""
