"""A user's source that would be scored wrongly is refused."""

from dataclasses import dataclass

import numpy as np
import pytest

import beambench


@pytest.mark.parametrize(("name", "method"), [("supply", "split_size"), ("resolve", "for_task")])
def test_a_method_that_nothing_calls_is_refused(name, method):
    with pytest.raises(beambench.BeambenchError, match=method):
        type("Mine", (beambench.Source,), {name: lambda self, *given: self})


def test_a_recordings_episodes_are_never_repeated():
    @dataclass
    class Mine(beambench.Source):
        def draw(self, request):
            return beambench.Recording(np.ones((100, 4, 64), complex), ["episode", "user", "antenna"]).draw(request)

    with pytest.raises(beambench.BeambenchError, match="split has 15 episodes"):
        beambench.run("mrt", Mine(), task={"antennas": 4, "users": 4})
