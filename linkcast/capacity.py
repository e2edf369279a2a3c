"""The capacity report: how full each link is, how full a failure makes it, and when it runs out."""

import math
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary, ref

import numpy as np
from numpy.typing import NDArray

from forecaster.growth import Trend, fit_trend
from forecaster.pipeline import Outlook
from forecaster.rgcn.past import quantiles
from forecaster.whatif.effects import rounded
from forecaster.whatif.failures import worst_failures
from graphstore.database import Store
from graphstore.joins import LOAD_MEASURES
from graphstore.series import days
from graphstore.view import View
from linkcast.messages import Shape
from linkcast.reader import Reader
from netmodel.limits import capacities
from netmodel.settings import DAY
from netmodel.topology import Topology

_TREND_DAYS = 84
_DAYS_A_READ = 28
_FURTHEST_DAYS = 5 * 365


class LinkCapacity(Shape):
    link: str
    capacity_bps: float | None
    limit: float | None
    """The utilization at which it counts as congested."""
    p95_bps: float | None
    """Of what was measured."""
    p95_utilization: float | None
    failure: str | None
    """The circuit or SRLG whose failure fills it most; null if none adds to it."""
    failure_utilization: float | None
    """At the 95th percentile on today's topology, with that failure."""
    growth_30d: float | None
    """As a share of its present level."""
    trend: Literal["rising", "no clear growth", "too little history"]
    runs_out: str | None
    """The date on which its busiest weekday reaches the limit, if within five years."""


class Report(NamedTuple):
    links: list[LinkCapacity]  # the most exposed first
    window_s: int
    trend_s: int


_reports: WeakKeyDictionary[Outlook, Report] = WeakKeyDictionary()


def capacity_report(reader: Reader) -> Report:
    with reader.moment() as moment:
        outlook, topology, window = moment.outlook, moment.view.topology, ref(moment.view.window)
    with reader.analysis:
        if outlook not in _reports:
            _reports[outlook] = _report(reader, outlook, topology, window)
        return _reports[outlook]


def _report(reader: Reader, outlook: Outlook, topology: Topology, window: object) -> Report:
    loads = outlook.scenarios.survey.history.loads
    if not loads.keys:
        return Report([], 0, 0)
    capacity = capacities(topology, loads.keys)
    limit = reader.settings.congestion.thresholds(topology, loads.keys)
    p95 = quantiles(loads.values.T, [0.95])[0].astype(np.float64)
    risks = {risk.link: risk for risk in worst_failures(outlook)}
    trend, trend_days = _trend(reader.store, loads.keys, window, loads.end // DAY * DAY)
    left, growth = trend.days_until(limit), 30 * trend.slope / np.maximum(trend.level, 1)
    rows = [
        LinkCapacity(
            link=link,
            capacity_bps=rounded(capacity[k]),
            limit=rounded(limit[k] / capacity[k]),
            p95_bps=rounded(p95[k].round()),
            p95_utilization=rounded(p95[k] / capacity[k]),
            failure=risks[link].failure if link in risks else None,
            failure_utilization=risks[link].failure_utilization if link in risks else None,
            growth_30d=rounded(growth[k]),
            trend=("rising" if trend.rising[k] else "no clear growth")
            if math.isfinite(trend.slope[k])
            else "too little history",
            runs_out=_date(loads.end + left[k] * DAY) if left[k] <= _FURTHEST_DAYS else None,
        )
        for k, link in enumerate(loads.keys)
    ]
    rows.sort(key=lambda row: -max(row.p95_utilization or 0, row.failure_utilization or 0))
    return Report(rows, loads.end - loads.start, trend_days * DAY)


def _date(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()


@lru_cache(maxsize=1)
def _trend(store: Store, links: tuple[str, ...], _window: object, today: int) -> tuple[Trend, int]:
    """From each day's 95th percentile. Also returns how many days it spans.

    The view has a new window when settled days change, and only then are they read again.
    """
    with store.engine.connect() as connection:
        first, _ = days.extent(connection) or (today, today)
    daily = np.full((_TREND_DAYS, len(links)), np.nan, np.float32)
    for stop in range(_TREND_DAYS, 0, -_DAYS_A_READ):
        end = today - (_TREND_DAYS - stop) * DAY
        if count := min(_DAYS_A_READ, max(0, end - first) // DAY):
            view = View(store, count * DAY, LOAD_MEASURES).refresh(end)
            loads = view.loads(end - count * DAY, end).select(links)
            daily[stop - count : stop] = _busy_levels(loads.values.reshape(count, -1, len(links)))
    return fit_trend(daily), min(_TREND_DAYS, max(0, today - first) // DAY)


def _busy_levels(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """[day, bin, link] to [day, link]. A day with long gaps may have missed its peak."""
    levels = quantiles(values.transpose(0, 2, 1), [0.95])[0]
    return np.where(np.isfinite(values).mean(1) >= 0.75, levels, np.float32(np.nan))
