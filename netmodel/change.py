"""Planned changes to a network."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from netmodel.hops import bundles
from netmodel.topology import Link, Topology


@dataclass(frozen=True)
class Change:
    """What is taken out of service, and the metrics and capacities that change, by name.

    A bundle's name stands for all its members. Unless `one_way`, a link goes out in both
    directions. A metric or a capacity belongs to the direction named, or to a whole circuit.
    """

    links: tuple[str, ...] = ()
    circuits: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()
    srlgs: tuple[str, ...] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)
    capacities: Mapping[str, float] = field(default_factory=dict)
    one_way: bool = False

    def nodes_out(self, topology: Topology) -> frozenset[str]:
        return frozenset(
            node.name
            for node in topology.nodes
            if node.site in self.sites or any(n in self.nodes for n in (node.name, *node.aliases))
        )

    def links_out(self, topology: Topology) -> frozenset[str]:
        names, nodes, srlgs = set(self.links), self.nodes_out(topology), set(self.srlgs)
        named = [link for link in topology.links if link.name in names or link.bundle in names]
        named += [link for link in topology.links if srlgs.intersection(link.srlgs)]
        out = {link.name for link in named}
        if named and not self.one_way:
            out |= _opposites(topology, named)
        return frozenset(out).union(
            link.name
            for link in topology.links
            if link.circuit in self.circuits
            or link.src in nodes
            or (link.is_core and link.dst in nodes)
        )

    def links_touched(self, topology: Topology) -> frozenset[str]:
        altered = _by_link(topology, {**self.metrics, **self.capacities})
        return self.links_out(topology).union(altered)

    def unknown_names(self, topology: Topology) -> list[str]:
        """What it names that the topology lacks, such as `link a>b`."""
        circuits = {link.circuit for link in topology.links}
        links = topology.link_index.keys() | {link.bundle for link in topology.links}
        kinds = (
            ("link", self.links, links),
            ("link", (*self.metrics, *self.capacities), links | circuits),
            ("circuit", self.circuits, circuits),
            ("node", self.nodes, {n for k in topology.nodes for n in (k.name, *k.aliases)}),
            ("site", self.sites, {node.site for node in topology.nodes}),
            ("SRLG", self.srlgs, {srlg for link in topology.links for srlg in link.srlgs}),
        )
        return [f"{kind} {name}" for kind, names, has in kinds for name in names if name not in has]

    def apply(self, topology: Topology) -> Topology:
        """The same links and nodes in the same order. Unknown names change nothing."""
        out = self.links_out(topology)
        metrics = _by_link(topology, self.metrics)
        capacities = _by_link(topology, self.capacities)
        links = list(topology.links)
        for name in out.union(metrics, capacities):
            link = links[topology.link_index[name]]
            links[topology.link_index[name]] = replace(
                link,
                up=link.up and name not in out and capacities.get(name) != 0,
                metric=metrics.get(name, link.metric),
                capacity_bps=capacities.get(name, link.capacity_bps),
            )
        return replace(topology, links=tuple(links))


@dataclass(frozen=True)
class Booking:
    """A change that holds from `start` until `end`, in epoch seconds."""

    id: str
    start: float
    end: float
    change: Change


def _by_link(topology: Topology, values: Mapping[str, float]) -> dict[str, float]:
    """Values given by link, circuit or bundle, by link. The most specific name wins."""
    return {
        link.name: values[name]
        for link in (topology.links if values else ())
        for name in (link.bundle, link.circuit, link.name)
        if name is not None and name in values
    }


def _opposites(topology: Topology, links: list[Link]) -> set[str]:
    pairing = opposite_links(topology)
    return {name for link in links for name in pairing.get(link.name, ())}


def opposite_links(topology: Topology) -> dict[str, list[str]]:
    """The other direction of each core link.

    That is the link back with the same `circuit`. Parallel links that name none pair off in name
    order; where the two directions differ in number, each stands opposite all of the other's.
    """
    parents = {bundle.parent for bundle in bundles(topology)}
    groups = defaultdict(list)
    for index, link in enumerate(topology.links):
        if link.is_core:
            groups[link.src, link.dst, index in parents].append(link)
    opposite = {}
    for (src, dst, is_parent), links in groups.items():
        back = groups.get((dst or "", src, is_parent), [])
        shared = {k.circuit for k in links if k.circuit} & {k.circuit for k in back}
        loose, loose_back = ([k for k in ks if k.circuit not in shared] for ks in (links, back))
        for link in links:
            if link.circuit in shared:
                matches = [other for other in back if other.circuit == link.circuit]
            elif len(loose) == len(loose_back):
                matches = [loose_back[loose.index(link)]]
            else:
                matches = loose_back
            opposite[link.name] = [other.name for other in matches]
    return opposite
