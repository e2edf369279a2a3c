"""The topology to expect: what is observed now, and what is booked."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from netmodel.change import Booking, Change
from netmodel.settings import HOUR
from netmodel.timeline import Timeline
from netmodel.topology import Link, Topology

EARLY = HOUR  # a link that went out this long before its window went out for that window


@lru_cache(maxsize=256)
def drained_links(topology: Topology) -> frozenset[str]:
    """Links that are down, or up and steered round: costed out, or at an overloaded node."""
    avoided = {node.name for node in topology.nodes if node.overload}
    return frozenset(
        link.name
        for link in topology.links
        if not link.up or link.costed_out or (link.is_core and {link.src, link.dst} & avoided)
    )


def expected_silent(topology: Topology, bookings: Iterable[Booking], time: float) -> frozenset[str]:
    """The names of the links that are down, costed out or booked out at `time`.

    The overload bit alone silences nothing: some routers keep it for good, and can be congested.
    """
    for booking in bookings:
        if booking.start <= time < booking.end:
            topology = booking.change.apply(topology)
    return frozenset(link.name for link in topology.links if not link.up or link.costed_out)


@dataclass(frozen=True, eq=False)
class Plan:
    """The future as it looks at `now`. What is observed overrides what is booked.

    A link that is out comes back when the window that covers it ends. Out after its window, or
    with no window, it stays out. Work that was seen to begin and end is over, whatever is booked.
    """

    timeline: Timeline
    bookings: tuple[Booking, ...]
    now: float
    restored: tuple[Booking, ...] = ()  # work to be thought of as not done

    @classmethod
    def of(cls, timeline: Timeline, bookings: Iterable[Booking], now: float) -> Plan:
        pending = (b for b in bookings if b.end > now and not _finished(timeline, b, now))
        return cls(timeline, tuple(pending), now)

    @property
    def current(self) -> Topology:
        return self.timeline.topologies[-1]

    def at(self, time: float) -> Topology:
        topology = self.current
        for booking in (*self.restored, *(b for b in self.bookings if b.end <= time)):
            topology = self._undo(topology, booking)
        for booking in self.bookings:
            if booking.start <= time < booking.end:
                topology = booking.change.apply(topology)
        return topology

    def ahead(self, until: float) -> Timeline:
        """One entry for each moment before `until` at which a window opens or closes."""
        edges = {edge for booking in self.bookings for edge in (booking.start, booking.end)}
        times = (self.now, *sorted(edge for edge in edges if self.now < edge < until))
        return Timeline(times, tuple(map(self.at, times)))

    def without_unbegun(self, patience: float) -> Plan:
        """Less the drains that are `patience` seconds into their window with nothing out yet."""
        drained = drained_links(self.current)

        def unbegun(booking: Booking) -> bool:
            out = booking.change.links_out(self.current)
            return booking.start + patience < self.now and bool(out) and not out & drained

        return replace(self, bookings=tuple(b for b in self.bookings if not unbegun(b)))

    def without(self, booking: Booking) -> Plan:
        """As if this work were neither booked nor begun: what it is to be judged against.

        What it takes out may be out already, booked or not, and is then put back as it last was.
        """
        change = booking.change
        restored = [replace(b, change=change) for b in self.bookings if b.id == booking.id]
        if (out := change.links_out(self.current)) & drained_links(self.current):
            states = zip(self.timeline.times, self.timeline.topologies, strict=True)
            time = max((-len(out & drained_links(topology)), at) for at, topology in states)[1]
            drain = replace(change, metrics={}, capacities={})
            restored.append(replace(booking, start=min(time, self.now) + EARLY, change=drain))
        others = tuple(b for b in self.bookings if b.id != booking.id)
        return replace(self, bookings=others, restored=tuple(restored))

    def _undo(self, topology: Topology, booking: Booking) -> Topology:
        """`topology` with what `booking` has already taken out put back."""
        if booking.start - EARLY > self.now:
            return topology
        before = self.timeline.at(booking.start - EARLY)
        names = booking.change.links_touched(topology) & before.link_index.keys()
        nodes = booking.change.nodes_out(topology) & before.node_index.keys()
        return Topology(
            tuple(
                _restored(link, before.links[before.link_index[link.name]], booking.change)
                if link.name in names
                else link
                for link in topology.links
            ),
            tuple(
                replace(node, overload=before.nodes[before.node_index[node.name]].overload)
                if node.name in nodes and node.overload
                else node
                for node in topology.nodes
            ),
        )


def _restored(link: Link, before: Link, change: Change) -> Link:
    return replace(
        link,
        up=link.up or before.up,
        metric=before.metric if link.costed_out or change.metrics else link.metric,
        capacity_bps=before.capacity_bps if change.capacities else link.capacity_bps,
    )


def _finished(timeline: Timeline, booking: Booking, now: float) -> bool:
    """Whether all that it books was seen out at once in its window, and is all back."""
    if booking.start > now:
        return False
    current = timeline.topologies[-1]
    booked = booking.change.links_out(current)
    if not booked or booked & drained_links(current):
        return False
    later = (t for t in timeline.times if t > booking.start)
    return any(booked <= drained_links(timeline.at(time)) for time in (booking.start, *later))
