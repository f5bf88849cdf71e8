"""Applies the rules to an algorithm."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from beambench.arena import running
from beambench.checks.rules import RULES
from beambench.checks.specimens import Specimen, Subject
from beambench.errors import BeambenchError, UnsupportedError, explain
from beambench.job import Job


class Verdict(NamedTuple):
    status: Literal["ok", "n/a", "FAILED"]
    task: str
    rule: str
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.status:<6} {self.task}: {self.rule}{f'. {self.reason}' if self.reason else ''}"


def verdicts(config: Mapping[str, Any]) -> Iterator[Verdict]:
    """For each task that the algorithm serves, unless the config has settings of one."""
    job = Job.from_config({**config, "dataset": Specimen(), "out": None})
    if job.algorithm.precomputed:
        raise BeambenchError("Stored answers cannot be tried on other problems. `beambench run` checks each of them.")
    for name in [job.task_name] if config.get("task") else job.algorithm.tasks:
        subject = Subject(job, name)
        for rule in RULES:
            status, reason = _apply(rule, subject)
            if rule is RULES[0] and status != "ok":  # the others would only repeat it
                cure = " Give it sizes that it serves, such as task.antennas=64." * (status == "n/a")
                yield Verdict("FAILED", name, rule.__name__.replace("_", " "), reason + cure)
                break
            yield Verdict(status, name, rule.__name__.replace("_", " "), reason)


def _apply(rule: Any, subject: Subject) -> tuple[Literal["ok", "n/a", "FAILED"], str]:
    try:
        with running([job.code for job in reversed(subject.given.family)]):
            rule(subject)
    except UnsupportedError as error:
        return "n/a", str(error)
    except Exception as error:
        return "FAILED", explain(error)
    return "ok", ""
