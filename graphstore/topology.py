"""Topologies and bookings, built by applying facts in order."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

import msgspec
from sqlalchemy import Connection

from graphstore import facts
from graphstore.facts import Fact
from netmodel.change import Booking, Change
from netmodel.timeline import Timeline
from netmodel.topology import Link, Node, Topology

_BURST = 60  # seconds


class NetworkState:
    """The outcome of the facts applied so far."""

    def __init__(self) -> None:
        self.bookings: dict[str, Booking] = {}
        self.retired: set[tuple[str | None, ...]] = set()  # the ports of removed links
        self._fields: dict[tuple[str, str], dict[str, Any]] = {}
        self._links: dict[str, Link] = {}
        self._nodes: dict[str, Node] = {}

    def apply(self, fact: Fact) -> bool:
        """Returns whether the topology may have changed."""
        if fact.kind == "booking":
            self._book(fact.name, fact.fields)
            return False
        fields = self._fields.setdefault((fact.kind, fact.name), {"name": fact.name})
        if fact.fields and fact.fields.items() <= fields.items():
            return False
        fields.update(fact.fields)
        entities: dict[str, Any] = self._links if fact.kind == "link" else self._nodes
        # An update can overtake the record that says where its link is; it then waits for it.
        if fields.get("removed") or (fact.kind == "link" and "src" not in fields):
            entities.pop(fact.name, None)
            if fields.get("removed") and fact.kind == "link":
                self.retired |= {("", fact.name), (fields.get("src"), fields.get("interface"))}
        else:
            entities[fact.name] = msgspec.convert(fields, Link if fact.kind == "link" else Node)
        return True

    def topology(self) -> Topology:
        return Topology.of(self._links.values(), self._nodes.values())

    def _book(self, name: str, fields: Mapping[str, Any]) -> None:
        if fields.get("cancelled"):
            self.bookings.pop(name, None)
        else:
            change = msgspec.convert(fields, Change)
            self.bookings[name] = Booking(name, fields["start"], fields["end"], change)


def topology_at(connection: Connection, time: float, known_at: float = float("inf")) -> Topology:
    """The network as it was at `time`, by all we know now or only by what was known then."""
    state = NetworkState()
    for fact in facts.read(connection, known_at=known_at):
        if fact.time <= time:
            state.apply(fact)
    return state.topology()


class NetworkHistory:
    """A timeline from `since` on, with at most one topology for each bin of `step` seconds."""

    def __init__(self, since: float, step: int) -> None:
        self.timeline = Timeline()
        self.state = NetworkState()
        self._since, self._step = since, step
        self._latest = float("-inf")
        self._first_link: float | None = None
        self._topologies: dict[int, tuple[float, Topology]] = {}
        self._seen: dict[Topology, Topology] = {}

    def follows(self, fact: Fact) -> bool:
        """False for a fact that corrects the past, so that the history must be built again."""
        return fact.time >= self._latest

    def extend(self, ordered: Iterable[Fact]) -> None:
        for slot, group in groupby(ordered, self._slot):
            applied = list(group)
            self._latest = applied[-1].time
            if changes := [fact for fact in applied if self.state.apply(fact)]:
                topology = self.state.topology()
                # A link that returns gives the very object it had before, which caches find fast.
                topology = self._seen.setdefault(topology, topology)
                time, _ = self._topologies.get(slot, (changes[0].time, None))
                self._topologies[slot] = time, topology
        if self._topologies:
            times, topologies = zip(*self._topologies.values(), strict=True)
            self.timeline = Timeline(times, topologies)

    def _slot(self, fact: Fact) -> int:
        """The first bin whose middle the fact applies to."""
        if self._first_link is None and fact.kind == "link":
            self._first_link = fact.time
        # The first announcement takes a while, and is one topology, not many partial ones.
        if self._first_link is None or fact.time <= max(
            self._since, self._first_link + min(_BURST, self._step)
        ):
            return 0
        return -int((self._step / 2 - fact.time) // self._step)
