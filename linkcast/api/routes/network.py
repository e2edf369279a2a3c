"""The whole network at one time: measured up to now, and forecast beyond."""

from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query
from numpy.typing import NDArray

from graphstore import browsing, forecasts
from linkcast.api.app import StoreReader
from linkcast.api.errors import FieldError
from linkcast.api.shapes import (
    Binned,
    Page,
    Paged,
    Span,
    Text,
    Values,
    numbers,
    span_start,
    time_of,
)
from linkcast.console.layout import positions
from linkcast.jobs.run import Moment
from linkcast.messages import Shape, Time
from linkcast.text import rfc3339
from netmodel.limits import capacities
from netmodel.plan import Plan
from netmodel.series import Series
from netmodel.topology import Role, Topology

router = APIRouter(prefix="/v1", tags=["network"])
_LATE_BINS = 3  # slow polls finish a bin late, so the present is each link's latest of these


class Status(Shape):
    now: Time
    step_s: int
    history_start: Time
    """The first bin that the map and the link pages can show."""
    latest: Time
    """The last bin that has ended."""
    forecast_end: Time | None
    """The last bin of the stored forecast; null if none reaches into the future."""
    links: int
    firing: int
    lagging: bool
    """Ingest is behind Kafka."""
    simulated: bool
    """The topology is tagged as simulated."""


class LinkState(Shape):
    """One direction of a link. An edge port has two: its name, and its name with `:in`."""

    link: str
    src: str | None = None
    dst: str | None = None
    interface: str | None = None
    circuit: str | None = None
    srlgs: tuple[str, ...] = ()
    role: Role | None = None
    inbound: bool = False
    state: Literal["up", "down", "drained"] = "up"
    bps: float | None
    capacity_bps: float | None
    utilization: float | None
    limit: float | None = None
    """The utilization at which it counts as congested."""
    alerting: bool


class NodeState(Shape):
    node: str
    site: str | None
    x: float
    """From 0 to 1, by its coordinates or else by the links."""
    y: float
    overload: bool
    alerting: bool


class Weathermap(Shape):
    time: Time
    kind: Literal["measured", "forecast"]
    nodes: list[NodeState]
    links: list[LinkState]


class Peaks(Binned):
    utilization: Values


@router.get("/status")
def status(reader: StoreReader) -> Status:
    """What time it is for linkcast, and how far its data reaches."""
    step = reader.settings.step
    with reader.moment() as moment, reader.store.engine.connect() as connection:
        _, end = browsing.forecast_span(connection, step) or (0, 0)
        return Status(
            now=rfc3339(moment.view.now),
            step_s=step,
            history_start=rfc3339(moment.history_start),
            latest=rfc3339(moment.boundary - step),
            forecast_end=rfc3339(end - step) if end > moment.boundary else None,
            links=len(moment.view.load_join.keys),
            firing=browsing.alerts(connection, 0, firing=True)[1],
            lagging=moment.degraded,
            simulated=any("simulated" in link.tags for link in moment.view.topology.links),
        )


@router.get("/map")
def weathermap(
    reader: StoreReader,
    at: Annotated[Text, Query(description="RFC 3339, `now`, `-2h` or `+1h`")] = "now",
) -> Weathermap:
    """The topology and its loads: as they were, or as forecast through booked maintenance."""
    with reader.moment() as moment:
        view, step = moment.view, reader.settings.step
        latest, asked = moment.boundary - step, time_of("at", at, view.now)
        time = latest if asked == view.now else int(asked // step * step)
        if time < moment.boundary - view.span:
            raise FieldError("at", f"the map goes back to {rfc3339(moment.history_start)}")
        if time > latest:
            topology = Plan.of(view.timeline, view.bookings, view.now).at(time + step / 2)
            loads = _forecast_at(moment, time)
        elif time == latest:
            topology, loads = view.topology, present_loads(moment)
        else:
            topology, loads = view.timeline.at(time + step / 2), view.loads(time, time + step)
        alerted = alerted_at(moment, view.now if time >= latest else time + step)
        places = positions(view.timeline)
    nodes = [
        NodeState(
            node=node.name,
            site=node.site,
            x=places[node.name][0],
            y=places[node.name][1],
            overload=node.overload,
            alerting=("node", node.name) in alerted,
        )
        for node in topology.nodes
    ]
    links = link_states(moment, topology, loads.select(list(topology.link_of_series)), alerted)
    kind: Literal["measured", "forecast"] = "forecast" if time > latest else "measured"
    return Weathermap(time=rfc3339(time), kind=kind, nodes=nodes, links=links)


@router.get("/peaks")
def peaks(reader: StoreReader, span: Span = "1d") -> Peaks:
    """The utilization of the fullest link in each bin, on into the forecast."""
    with reader.moment() as moment, reader.store.engine.connect() as connection:
        loads = moment.view.loads(span_start(moment, span), moment.boundary)
        timeline, stored = moment.view.timeline, forecasts.latest(connection)
    parts = [loads]
    if stored:
        ahead = Series(stored.start, loads.step, stored.links, stored.point)
        parts.append(ahead.between(loads.end, 2**40))
    fullest = [
        np.fmax.reduce(part.values[rows] / capacities(topology, part.keys), 1, initial=np.nan)
        for part in parts
        for rows, topology in timeline.spans(part.start, part.step, len(part.values))
    ]
    utilization = numbers(np.concatenate(fullest), 3)
    return Peaks(start=rfc3339(loads.start), step_s=loads.step, utilization=utilization)


@router.get("/links")
def links(
    reader: StoreReader,
    paging: Paged,
    search: Annotated[Text, Query(description="Part of a link's, node's or port's name")] = "",
) -> Page[LinkState]:
    """Every link now, the fullest first, with measured ports that no topology names."""
    with reader.moment() as moment:
        alerted = alerted_at(moment, moment.view.now)
        states = link_states(moment, moment.view.topology, present_loads(moment), alerted)
    found = [
        state
        for state in states
        if search.casefold() in f"{state.link} {state.src} {state.dst} {state.interface}".casefold()
    ]
    found.sort(key=lambda state: (-(state.utilization or 0), -(state.bps or 0)))
    return Page[LinkState].cut(found, paging)


def alerted_at(moment: Moment, time: float) -> set[tuple[str, str]]:
    with moment.view.store.engine.connect() as connection:
        return browsing.alerted(connection, time)


def present_loads(moment: Moment) -> Series[str]:
    recent = moment.view.loads(moment.boundary - _LATE_BINS * moment.settings.step, moment.boundary)
    back = np.isfinite(recent.values[::-1]).argmax(0)
    latest: NDArray[np.float32] = recent.values[-1 - back, np.arange(len(recent.keys))]
    return Series(recent.end - recent.step, recent.step, recent.keys, latest[None])


def _forecast_at(moment: Moment, time: int) -> Series[str]:
    step = moment.settings.step
    with moment.view.store.engine.connect() as connection:
        stored = forecasts.latest(connection)
    if not stored or time >= stored.start + len(stored.point) * step:
        raise FieldError("at", "no forecast reaches that time: /v1/status says how far one does")
    # The scheduler can be a step ahead of this moment.
    return Series(time, step, stored.links, stored.point[[max(0, (time - stored.start) // step)]])


def link_states(
    moment: Moment, topology: Topology, loads: Series[str], alerted: set[tuple[str, str]]
) -> list[LinkState]:
    """From one bin of loads."""
    bps, capacity = loads.values[0], capacities(topology, loads.keys)
    limits = moment.settings.congestion.thresholds(topology, loads.keys) / capacity
    columns = numbers(bps), numbers(capacity), numbers(bps / capacity, 4), numbers(limits, 4)
    states = []
    for name, load, size, utilization, limit in zip(loads.keys, *columns, strict=True):
        state: dict[str, object] = {"link": name, "alerting": ("link", name) in alerted}
        state |= {"bps": load, "capacity_bps": size, "utilization": utilization, "limit": limit}
        if link := topology.link_of_series.get(name):
            state |= {"src": link.src, "dst": link.dst, "interface": link.interface}
            state |= {"circuit": link.circuit, "role": link.role, "inbound": name != link.name}
            state["srlgs"] = link.srlgs
            state["state"] = "down" if not link.up else "drained" if link.costed_out else "up"
        states.append(LinkState.model_validate(state))
    return states
