from dataclasses import replace

import numpy as np
import pytest

from linkcast import backtest, backtest_report
from linkcast.errors import UsageError
from linkcast.settings import Settings
from linkcast.simulation import Script, Simulation, Span
from netmodel.settings import HOUR
from tests.support.records import STEP, T0, ingest, link, load

SETTINGS = Settings(forecast={"horizon": "1h"}, training={"window": "6h"}, rgcn={"effort": 0.02})
NEVER, CUT = Span(0, 0), Span(T0 + 10 * HOUR, T0 + 11 * HOUR)


@pytest.fixture
def stored(store):
    ingest(store, Simulation(Script(Span(T0, T0 + 14 * HOUR), STEP, T0, CUT, NEVER, NEVER)))
    return backtest.stored_history(store, SETTINGS, None, None)


def test_it_scores_the_later_half_and_lists_the_outage(stored, tmp_path):
    history, first = stored
    assert (first, history.loads.end) == (T0 + 7 * HOUR, T0 + 14 * HOUR)
    result = backtest.run(history, SETTINGS, first, 4, 1)
    scores, outages = backtest_report.tables(result)
    assert [row[0] for row in scores.rows] == ["linkcast", "baseline", "persistence"]
    assert len({row[1] for row in scores.rows}) == 1
    assert outages.rows[0][:2] == ["2026-01-01T10:00:00Z", "1h"]
    backtest_report.write(tmp_path / "report.html", result)
    assert "p90 APE by lead time" in (tmp_path / "report.html").read_text()


def test_no_method_sees_past_its_origin(stored):
    history, first = stored
    later = np.where(history.loads.times[:, None] < first, 1, np.float32(0.5))
    changed = replace(
        history,
        loads=replace(history.loads, values=history.loads.values * later),
        demands=replace(history.demands, values=history.demands.values * later),
    )
    one, other = (backtest.run(h, SETTINGS, first, 1, 1).comparison for h in (history, changed))
    for method, points in one.trials[0].points.items():
        np.testing.assert_array_equal(points, other.trials[0].points[method])
    assert other.scores("linkcast").p90_ape > 2 * one.scores("linkcast").p90_ape


@pytest.mark.parametrize("bins", [0, 12])
def test_too_little_history_is_explained(store, bins):
    ingest(store, [link("a>b"), *(load("a>b", n, 1e9) for n in range(bins))])
    with pytest.raises(UsageError, match="needs 6h of loads before its first origin"):
        backtest.stored_history(store, SETTINGS, None, None)
