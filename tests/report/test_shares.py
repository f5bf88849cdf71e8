"""The interval of a share stays within its limits in every view."""

import numpy as np
import pytest

import simulated
from beambench.common.statistics import Fraction, NonNegative, Share
from beambench.report import charts, latex, markdown, terminal
from beambench.report.cells import plain
from beambench.results.board import boards


@pytest.mark.parametrize(
    ("share", "written"),
    [
        (Share(11, 6), "11.0 ± 6.0"),
        (Share(11, 16), "11 (0 to 27)"),
        (Share(99, 3), "99.0 (96.0 to 100.0)"),
        (Fraction(0.4, 2), "0.4 (0.0 to 1.0)"),
        (Fraction(4.02e-5, 6.9e-5), "4.02e-05 (0 to 1.09e-04)"),
        (NonNegative(110, 3), "110.0 ± 3.0"),
    ],
)
def test_a_share_near_its_limit_has_unequal_arms(share, written):
    assert plain(share) == written


@pytest.mark.parametrize("metric", ["ber_qpsk", "ber_qpsk symbols=10"])
def test_a_rare_error_has_no_negative_rate_in_any_view(metric):
    errors = simulated.score([[0.05] + [0] * 9]).model_copy(update={"summary": True})
    record = simulated.simulated(np.ones(10), others={metric: errors})
    [board] = boards([record])
    written = "0.005 (0.000 to 0.016)"  # 0.005 + 2.262 * 0.005
    assert written in markdown.summary([board])
    assert written in terminal.render(record)
    assert "$0.005$ ($0.000$ to $0.016$)" in latex.render([board])
    line = charts.with_errors(board.rows[0], [0], board.rows[0].estimates(metric))
    np.testing.assert_allclose(line.error, [[0.005], [0.01131]], rtol=1e-3)
