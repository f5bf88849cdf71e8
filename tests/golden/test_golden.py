"""The same versions give the same numbers. `make golden` stores the results of versions that have none yet."""

import json
import os
from pathlib import Path

import pytest

from beambench_precoders import linear
from golden_cases import cases

STORED = Path(__file__).with_name("results.json")
CASES = cases()


def _stored():
    return json.loads(STORED.read_text("utf-8"))


def _store(case, entry):
    entries = sorted((name, value) for name, value in (_stored() | {case: entry}).items() if name in CASES)
    STORED.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(value)}' for name, value in entries) + "\n}\n")


@pytest.mark.parametrize("case", CASES)
def test_a_built_in_gives_the_numbers_of_its_version(case):
    classes, compute = CASES[case]
    versions = [getattr(cls, "version", 1) for cls in classes]
    values = [float(f"{value:.6g}") for value in compute()]
    stored = _stored().get(case)
    if stored is None or stored["versions"] != versions:
        assert os.environ.get("STORE_GOLDEN"), f"The {case} has no golden result for its version. Run `make golden`."
        _store(case, {"versions": versions, "values": values})
        return
    own = classes[0]
    # Another processor rounds differently, and iterations and training magnify that.
    tolerance = 1e-3 if case.startswith("algorithm") else 1e-4
    if case == "algorithm fc_dnn in tracking":  # its short fit differs by 1.4 % between torch 2.13 and 2.16
        tolerance = 3e-2
    assert values == pytest.approx(stored["values"], rel=tolerance, abs=1e-5), (
        f"The numbers of the {case} have moved. If that is meant, raise the version: set `version = {versions[0] + 1}` "
        f"in {own.__module__}.{own.__name__}, and run `make golden`. If its task's case fails too, start with that."
    )


def test_a_changed_formula_is_told_which_version_to_raise(monkeypatch):
    usual = linear.mmse
    monkeypatch.setattr(linear, "mmse", lambda channel, noise: usual(channel, 1.5 * noise))
    with pytest.raises(AssertionError, match=r"set `version = \d` in beambench_precoders\.linear\.MMSE"):
        test_a_built_in_gives_the_numbers_of_its_version("algorithm mmse in precoding")
