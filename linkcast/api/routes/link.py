"""One link in depth. Its name is a parameter, since names hold slashes."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query

from diagnoser.coverage import cover
from diagnoser.rounds import BAD_LOSS
from forecaster.forecast import LEVELS
from forecaster.whatif.traffic import crossing
from graphstore import browsing, forecasts
from linkcast.api.app import StoreReader
from linkcast.api.errors import FieldError
from linkcast.api.routes.network import LinkState, alerted_at, link_states, present_loads
from linkcast.api.shapes import (
    Binned,
    Page,
    Paged,
    Span,
    Text,
    Values,
    duration_of,
    numbers,
    span_start,
)
from linkcast.jobs.run import Moment
from linkcast.messages import Shape
from linkcast.text import rfc3339
from netmodel.change import opposite_links
from netmodel.series import Series

router = APIRouter(prefix="/v1/link", tags=["link"])
_MOST_ROUNDS = 4032  # they can be seconds long, and weeks of those are too many to hold


class History(Binned):
    bps: Values
    forecast_bps: Values
    """What was forecast for each bin `lead_s` or a little more before it."""
    lead_s: int


class Outlook(Binned):
    model: str
    bps: Values
    quantiles: dict[str, Values]


class LinkDetail(Shape):
    now: LinkState
    opposite: list[str]
    """The other direction."""
    history: History
    forecast: Outlook | None


class Demand(Shape):
    src: str
    dst: str
    bps: float
    """Its part on this link in the latest bins."""


class Demands(Page[Demand]):
    estimated: bool
    """Most traffic is in no flow record, so the demands are inferred from counters."""


class ProbedRoute(Shape):
    src: str
    dst: str
    path: list[str]
    sent: int
    lost: int
    bad_rounds: int
    """Those in which it lost 1% or more."""


class Probes(Binned, Page[ProbedRoute]):
    """Loss on the link shows on every route over it, and so in `least_loss`."""

    least_loss: Values
    most_loss: Values


def _require(moment: Moment, link: str) -> None:
    if link not in moment.view.load_join.keys:
        raise FieldError("link", f"there is no link {link!r}; it may have been removed", 404)


@router.get("")
def link_detail(
    reader: StoreReader,
    link: Text,
    span: Span = "1d",
    lead: Annotated[Text, Query(description="The lead time of the past forecasts")] = "1h",
) -> LinkDetail:
    """Its state, its history beside what was forecast for it, and its forecast."""
    settings, step = reader.settings, reader.settings.step
    kept_every = settings.bins(max(settings.scores.every, settings.forecast_every))
    longest = max(0, settings.horizon_bins - kept_every) * step
    first = settings.bins(duration_of("lead", lead, longest))
    with reader.moment() as moment:
        _require(moment, link)
        topology, alerted = moment.view.topology, alerted_at(moment, moment.view.now)
        (state,) = link_states(moment, topology, present_loads(moment).select([link]), alerted)
        loads = moment.view.loads(span_start(moment, span), moment.boundary).select([link])
    with reader.store.engine.connect() as connection:
        since, bins = loads.start - settings.forecast.horizon, range(first, first + kept_every)
        past = browsing.past_forecasts(connection, link, since, bins)
        stored = forecasts.latest(connection)
    expected = np.full(len(loads.values), np.nan)
    for start, bin_, packed in past:
        if 0 <= (row := (start - loads.start) // step + bin_) < len(expected):
            expected[row] = np.frombuffer(packed, "<f4")[0]
    history = History(
        start=rfc3339(loads.start),
        step_s=step,
        bps=numbers(loads.values[:, 0]),
        forecast_bps=numbers(expected),
        lead_s=first * step,
    )
    own = topology.link_of_series.get(link)
    opposite = opposite_links(topology).get(link) or [
        name for name in (own.series if own else ()) if name != link
    ]
    return LinkDetail(
        now=state, opposite=opposite, history=history, forecast=_outlook(stored, link, loads)
    )


def _outlook(
    stored: forecasts.StoredForecast | None, link: str, loads: Series[str]
) -> Outlook | None:
    """The part of the stored forecast that is still ahead."""
    if not stored or link not in stored.links:
        return None
    passed, column = max(0, (loads.end - stored.start) // loads.step), stored.links.index(link)
    if not np.isfinite(point := stored.point[passed:, column]).any():
        return None
    levels = zip(LEVELS, stored.quantiles[:, passed:, column], strict=True)
    return Outlook(
        start=rfc3339(stored.start + passed * loads.step),
        step_s=loads.step,
        model=stored.model,
        bps=numbers(point),
        quantiles={str(level): numbers(values) for level, values in levels},
    )


@router.get("/demands")
def link_demands(reader: StoreReader, paging: Paged, link: Text) -> Demands:
    """The demands that cross it on the present routing, the largest first."""
    with reader.moment() as moment:
        _require(moment, link)
        own = moment.view.topology.link_of_series.get(link)
        if not (own and own.is_core):
            return Demands.cut([], paging, estimated=False)
        outlook = moment.outlook
    with reader.analysis:
        on_link, demands = crossing(outlook, link), outlook.scenarios.survey.demands
    found = [Demand(src=src, dst=dst, bps=round(bps)) for src, dst, bps in on_link]
    return Demands.cut(found, paging, estimated=bool(demands.hidden.sum() > demands.seen.sum()))


@router.get("/probes")
def link_probes(reader: StoreReader, paging: Paged, link: Text, span: Span = "1d") -> Probes:
    """The probes that crossed it, on the routing of their time. The lossiest routes come first."""
    with reader.moment() as moment:
        _require(moment, link)
        view = moment.view
        since = max(
            span_start(moment, span), moment.boundary - _MOST_ROUNDS * view.store.probe_round
        )
        sent = view.probe_results("sent", since, moment.boundary)
        received = view.probe_results("received", since, moment.boundary).select(sent.keys)
        spans = list(view.timeline.spans(sent.start, sent.step, len(sent.values)))
    shares = np.zeros(sent.values.shape, np.float32)
    for rounds, topology in spans if sent.keys else ():
        coverage = cover(topology, sent.keys)
        if link in coverage.links:
            shares[rounds] = coverage.shares[:, [coverage.links.index(link)]].toarray()[:, 0]
    columns = np.flatnonzero(shares.any(0))
    out, back = sent.values[:, columns], received.values[:, columns]
    out = np.where((shares[:, columns] > 0) & (out > 0) & np.isfinite(back), out, np.nan)
    lost = (out - back).clip(0)
    totals = np.nansum(out, 0, float), np.nansum(lost, 0, float), (lost >= BAD_LOSS * out).sum(0)
    routes = [
        ProbedRoute(
            src=route.src,
            dst=route.dst,
            path=list(route.path),
            sent=round(count),
            lost=round(missing),
            bad_rounds=bad,
        )
        for route, count, missing, bad in zip((sent.keys[c] for c in columns), *totals, strict=True)
        if count
    ]
    routes.sort(key=lambda route: -route.lost / max(1, route.sent))
    return Probes.cut(
        routes,
        paging,
        start=rfc3339(sent.start),
        step_s=sent.step,
        least_loss=numbers(np.fmin.reduce(lost / out, 1, initial=np.nan), 5),
        most_loss=numbers(np.fmax.reduce(lost / out, 1, initial=np.nan), 5),
    )
