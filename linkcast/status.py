"""`linkcast status`: data health and probe coverage, as tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from diagnoser.advice import Advice, advise
from graphstore.database import Store
from graphstore.series import inbox
from graphstore.view import View
from linkcast.datahealth import DataHealth, assess
from linkcast.datahealth.findings import lately, some
from linkcast.settings import Settings
from linkcast.terminal import print_table
from linkcast.text import rfc3339
from netmodel.rates import bit_rate
from netmodel.settings import DAY, format_duration


@dataclass(frozen=True)
class Status:
    nodes: int
    links: int
    health: DataHealth
    probes: Advice | None


def gather(store: Store, settings: Settings, now: float) -> Status:
    inbox.fold(store, now)
    view = View(store, max(DAY, 24 * store.step)).refresh(now)
    probes, topology = view.probes(*lately(view)), view.topology
    advice = advise(probes) if probes.sent.keys and topology.links else None
    return Status(len(topology.nodes), len(topology.links), assess(view, settings), advice)


def as_json(status: Status) -> str:
    return msgspec.json.encode(status).decode()


def show(status: Status, most: int | None) -> None:
    def table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        if rows:
            cut = (
                f" ({most} of {len(rows):,}; --all lists them)" if most and len(rows) > most else ""
            )
            print_table(title + cut, header, rows[:most])

    health = status.health
    print(f"The topology has {status.nodes:,} nodes and {status.links:,} links.")
    if health.mapped_share is not None:
        print(f"Of recent flow bytes, {health.mapped_share:.1%} are mapped to a pair of nodes.")
    feeds = [
        (
            feed.topic,
            feed.format,
            "not being read" if feed.lag_s is None else format_duration(feed.lag_s),
            rfc3339(feed.last_seen) if feed.last_seen else "",
            feed.rejected or "",
        )
        for feed in health.sources
    ]
    print_table("Sources", ("Topic", "Format", "Lag", "Measured until", "Rejected"), feeds)
    silent = [
        (s.link, rfc3339(s.last_seen) if s.last_seen else "not lately") for s in health.silent
    ]
    table("Silent links", ("Link", "Last measured"), silent)
    unmatched = [(u.kind, u.name, u.topic, u.fix) for u in health.unmatched]
    table("Unmatched: kept, and joined up once named", ("Kind", "Name", "Topic", "Fix"), unmatched)
    table(
        "Doubts",
        ("About", "Problem", "Fix"),
        [(n.subject, n.problem, n.fix) for n in health.notices],
    )
    refusals = [(r.topic, r.reason, r.count) for r in health.rejected]
    table("Rejected: see `linkcast rejected list`", ("Topic", "Reason", "Records"), refusals)
    ratios = [
        (c.device, c.interface, bit_rate(c.flow_bps), bit_rate(c.counter_bps), f"{c.ratio:.2f}")
        for c in health.flows
    ]
    table("Flows against counters", ("Device", "In by", "Flows", "Counter", "Ratio"), ratios)
    if advice := status.probes:
        table("Unprobed", ("Links that no probe crosses",), [(name,) for name in advice.uncovered])
        table(
            "Alike",
            ("Links that probes cannot tell apart",),
            [(some(g, 8),) for g in advice.groups],
        )
        extra = [(p.src, p.dst, some(p.covers), some(p.separates)) for p in advice.probes]
        table("Probes that would help most", ("From", "To", "Covers", "Tells apart"), extra)
