"""Topologies and bookings, built by applying facts in order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby
from math import inf
from typing import Any

import msgspec
from sqlalchemy import Connection

from graphstore import facts, igp, inventory, ports
from graphstore.facts import Fact
from graphstore.identity import identity_of
from graphstore.inventory import Inventory
from graphstore.names import plain_interface
from netmodel.change import Booking, Change
from netmodel.timeline import Timeline
from netmodel.topology import Link, Node, Topology

_BURST = 60  # seconds


def all_aliases(node: Mapping[str, Any]) -> tuple[str, ...]:
    """Those that the operator gave, and those that a feed did, which never replace them."""
    return (*node.get("aliases", ()), *node.get("known_as", ()))


class NetworkState:
    """The outcome of the facts applied so far."""

    def __init__(self) -> None:
        self.bookings: dict[str, Booking] = {}
        self.inventory = Inventory()
        self.retired: set[tuple[str | None, ...]] = set()  # the ports of removed links
        self._fields: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)  # by kind and name
        self._links: dict[str, Link] = {}
        self._nodes: dict[str, Node] = {}
        self._unlisted: dict[str, set[str]] = {"link": set(), "node": set()}  # by a later snapshot
        self._up_stated_at: dict[str, float] = {}
        self._stated: Topology | None = None  # before ports have their say

    def apply(self, fact: Fact) -> bool:
        """Returns whether the topology may have changed."""
        if fact.kind == "booking":
            self._book(fact.name, fact.fields)
            return False
        if fact.kind in inventory.KINDS:
            return self._note_equipment(fact)
        fields = self._fields[fact.kind].setdefault(fact.name, {"name": fact.name})
        if fact.fields and fact.fields.items() <= fields.items():
            return False
        if fact.kind == "snapshot":
            self._relist(fields, fact.fields)
        elif fact.kind == "link" and fact.fields.get("up") is (not fields.get("up", True)):
            self._up_stated_at[fact.name] = fact.time
        fields.update(fact.fields)
        if fact.kind in ("link", "node"):
            self._build(fact.kind, fields)
        self._stated = None
        return True

    def topology(self) -> Topology:
        self._stated = self._stated or self._as_stated()
        if not self.inventory.ports:
            return self._stated
        return ports.current(identity_of(self._stated, self.inventory), self._up_stated_at)

    def _build(self, kind: str, fields: Mapping[str, Any]) -> None:
        entities: dict[str, Any] = self._links if kind == "link" else self._nodes
        name = fields["name"]
        gone = fields.get("removed") or name in self._unlisted[kind]
        # An update can overtake the record that says where its link is; it then waits for it.
        if gone or (kind == "link" and "src" not in fields):
            entities.pop(name, None)
            if gone and kind == "link":
                port = fields.get("src"), plain_interface(fields.get("interface") or "")
                self.retired |= {("", name), port}
        elif kind == "link":
            entities[name] = msgspec.convert(fields, Link)
        else:
            entities[name] = msgspec.convert({**fields, "aliases": all_aliases(fields)}, Node)

    def _relist(self, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
        """What a snapshot no longer lists is removed, until one lists it again."""
        for kind, unlisted in self._unlisted.items():
            old, new = set(before.get(kind, ())), set(now[kind])
            unlisted |= old
            unlisted -= new
            for name in (old ^ new) & self._fields[kind].keys():
                self._build(kind, self._fields[kind][name])

    def _note_equipment(self, fact: Fact) -> bool:
        version = self.inventory.version
        self.inventory.apply(fact)
        if fact.kind == "sampler":
            return False
        if not self._stated or version != self.inventory.version:
            return True
        # Most ports that flap are access ports, which are no link of ours.
        device, interface = fact.name.split("\t")
        identity = identity_of(self._stated, self.inventory)
        *_, name = identity.interfaces(device, interface)[-1]
        return bool(identity.link(device, name) or self.inventory.ports[device, interface].bundle)

    def _as_stated(self) -> Topology:
        """What records say of a node or link overrides what a routing protocol says of it."""
        links, nodes = dict(self._links), dict(self._nodes)
        routers, adjacencies = igp.interpret(self._fields["router"], self._fields["adjacency"])
        for name, flooded in routers.items():
            own = self._fields["node"].get(name, {"name": name})
            aliases = sorted({*flooded["aliases"], *all_aliases(own)} - {name})
            if not own.get("removed"):
                nodes[name] = msgspec.convert({**flooded, **own, "aliases": aliases}, Node)
        for name, flooded in adjacencies.items():
            own = self._fields["link"].get(name, {"name": name})
            if not own.get("removed"):
                up = flooded["up"] and own.get("up", True)
                links[name] = msgspec.convert({**flooded, **own, "up": up}, Link)
                # A port that is up says nothing of the adjacency over it.
                if not flooded["up"]:
                    self._up_stated_at[name] = inf
                elif self._up_stated_at.get(name) == inf:
                    del self._up_stated_at[name]
        return Topology.of(links.values(), nodes.values())

    def _book(self, name: str, fields: Mapping[str, Any]) -> None:
        if fields.get("cancelled"):
            self.bookings.pop(name, None)
        else:
            change = msgspec.convert(fields, Change)
            self.bookings[name] = Booking(name, fields["start"], fields["end"], change)


def topology_at(connection: Connection, time: float, known_at: float = float("inf")) -> Topology:
    """The network as it was at `time`, by all we know now or only by what was known then."""
    return state_at(connection, time, known_at).topology()


def state_at(connection: Connection, time: float, known_at: float = inf) -> NetworkState:
    state = NetworkState()
    for fact in facts.read(connection, known_at=known_at):
        if fact.time <= time:
            state.apply(fact)
    return state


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
        self._last = Topology()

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
                if not self._topologies or topology is not self._last:
                    self._topologies[slot] = time, topology
                self._last = topology
        if self._topologies:
            times, topologies = zip(*self._topologies.values(), strict=True)
            self.timeline = Timeline(times, topologies)

    def _slot(self, fact: Fact) -> int:
        """The first bin whose middle the fact applies to."""
        if self._first_link is None and fact.kind in ("link", "adjacency"):
            self._first_link = fact.time
        # The first announcement takes a while, and is one topology, not many partial ones.
        if self._first_link is None or fact.time <= max(
            self._since, self._first_link + min(_BURST, self._step)
        ):
            return 0
        return -int((self._step / 2 - fact.time) // self._step)
