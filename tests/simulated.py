"""Records with chosen scores, for tests of statistics and pages."""

from datetime import UTC, datetime
from functools import cache

import numpy as np

from beambench.results.record import Blocks, Choice, CostRecord, MetricRecord
from support import quick_run


@cache
def _template():
    return quick_run().record


def altered(record, **header):
    return record.model_copy(update={"header": record.header.model_copy(update=header)})


def score(blocks, better="higher"):
    """From block means, as [block] or [condition, block]."""
    blocks = np.atleast_2d(blocks)
    declared = {"unit": "", "better": better, "summary": False, "logarithmic": False}
    spread = {"variance": blocks.var(1), "levels": [0, 1], "quantiles": np.sort(blocks)[:, [0, -1]].tolist()}
    return MetricRecord(**declared, **spread, blocks=Blocks.pack(blocks, np.ones(blocks.shape[1]), 2))


def cost(median, portable=True):
    return CostRecord(unit="", better="lower", summary=True, portable=portable, median=median, ci95=None, n=1)


def simulated(
    blocks, algo="a", dataset="d", task=None, metric="rate", better="higher", others=None, costs=None, **header
):
    record, (conditions, count) = _template(), np.atleast_2d(blocks).shape
    was, task = record.header, task or {}
    header |= {
        "algo": Choice(name=algo, settings={}, changed={}),
        "dataset": was.dataset.model_copy(update={"title": dataset, "identity": {"source": dataset}}),
        "task": Choice(name="precoding", settings=was.task.settings | task, changed=was.task.changed | task),
    }
    content = {
        "created": datetime.now(UTC),
        "conditions": [{"snr_db": float(index)} for index in range(conditions)],
        "block_sizes": [1] * count,
        "headline": metric,
        "scores": {metric: score(blocks, better), **(others or {})},
        "costs": costs or {},
    }
    return altered(record, **header).model_copy(update=content)
