"""How well telemetry is arriving and being understood, and what would mend it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite

import numpy as np

from graphstore import offsets, rejected
from graphstore.view import View
from linkcast.datahealth.findings import Notice, Unmatched
from linkcast.datahealth.flows import FlowCheck, Flows
from linkcast.datahealth.notices import capacity_notices, repair_notices
from linkcast.datahealth.unmatched import unmatched_ports, unmatched_probes
from linkcast.settings import Settings
from netmodel.plan import expected_silent

__all__ = ["DataHealth", "Feed", "FlowCheck", "Notice", "Rejected", "Silent", "Unmatched", "assess"]

_OUR_OWN = {"flow_lag", "repairs"}  # measures that come from no one topic


@dataclass(frozen=True)
class Feed:
    topic: str
    format: str
    lag_s: float | None  # since ingest last reached the topic's end; None if it never has
    last_seen: float | None  # the end of its last bin that has a value
    rejected: int


@dataclass(frozen=True)
class Silent:
    link: str
    last_seen: float | None


@dataclass(frozen=True)
class Rejected:
    topic: str
    reason: str
    count: int


@dataclass(frozen=True)
class DataHealth:
    sources: list[Feed]
    silent: list[Silent]
    unmatched: list[Unmatched]  # the busiest first
    rejected: list[Rejected]
    flows: list[FlowCheck]  # the worst ratio first
    mapped_share: float | None  # of the recent bytes that entered, those whose two ends are known
    notices: list[Notice]


def assess(view: View, settings: Settings) -> DataHealth:
    sources = settings.all_sources
    with view.store.engine.connect() as connection:
        refusals = [Rejected(*row) for row in rejected.counts(connection)]
        caught_up = [offsets.caught_up_at(connection, [source.topic]) for source in sources]
    refused: Counter[str] = Counter()
    for refusal in refusals:
        refused[refusal.topic] += refusal.count
    seen: dict[str, float] = defaultdict(float)
    for measure in view.window.grids.keys() - _OUR_OWN:
        for topic, until in view.window.grids[measure].seen_until().items():
            seen[topic] = max(seen[topic], min(until, view.now))
    feeds = [
        Feed(
            source.topic,
            source.format,
            max(0, view.now - time) if time and isfinite(time) else None,
            seen.get(source.topic),
            refused[source.topic],
        )
        for source, time in zip(sources, caught_up, strict=True)
    ]
    flows = Flows(view)
    checks = flows.against_counters()
    return DataHealth(
        feeds,
        list(_silent(view, settings)),
        list(dict.fromkeys([*unmatched_ports(view), *flows.unmatched(), *unmatched_probes(view)])),
        refusals,
        checks,
        flows.mapped_share(),
        [
            *flows.notices(checks),
            *repair_notices(view),
            *capacity_notices(view),
        ],
    )


def _silent(view: View, settings: Settings) -> Iterator[Silent]:
    """Links in service with no recent load, also those that nothing has ever measured."""
    step, origins = view.store.step, view.load_join.origins
    boundary = int(view.now // step * step)
    recent = view.loads(boundary - settings.stale_bins * step, boundary + step)
    out = expected_silent(view.topology, view.bookings, view.now)
    quiet = [
        name
        for name, link in view.topology.link_of_series.items()
        if link.name not in out
        and not (name in origins and origins[name].topic == "import")
        and np.isnan(recent.values[:, recent.index[name]]).all()
    ]
    loads = view.loads(0, boundary) if origins.keys() & quiet else recent
    for name in quiet:
        times = loads.times[np.isfinite(loads.values[:, loads.index[name]])]
        yield Silent(name, float(times[-1] + step) if len(times) else None)
