"""Which stored series make up each link, demand and route.

Series are stored under the names that telemetry gave them and joined only when read, so what
arrives before its topology, or before its alias, joins up as soon as that is known.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import inf
from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphstore.identity import Identity, identity_of
from graphstore.ingress import sightings
from graphstore.inventory import Inventory, Port
from graphstore.ports import is_down
from graphstore.series.catalog import SeriesName
from graphstore.series.measures import MEASURES
from netmodel.history import Route
from netmodel.hops import bundles
from netmodel.series import Key
from netmodel.topology import Pair, Topology

# In order of preference. A link's own port comes before its far end's inbound counter.
LOAD_MEASURES = (
    *("bps", "out_octets", "utilization", "in_octets"),
    *("out_octets32", "in_octets32", "out_idle", "in_idle"),
    *("imported_bps", "imported_in_bps", "routed_bps"),
)
Names = Mapping[str, Sequence[SeriesName]]  # by measure, in the order of its grid's columns


class Part(NamedTuple):
    """A series feeds `key` in the bins whose middles lie from `since` to `until`."""

    key: Any
    since: float = -inf
    until: float = inf
    scale: float = 1.0


class Layer(NamedTuple):
    """Columns of one measure's grid, each of which feeds a different target column."""

    measure: str
    sources: NDArray[np.int64]
    targets: NDArray[np.int64]
    since: float
    until: float
    scale: float

    @property
    def is_plain(self) -> bool:
        """Whether all of its values count, as they are."""
        whole = (self.since, self.until, self.scale) == (-inf, inf, 1)
        return whole and not MEASURES[self.measure].wraps


class Aggregate(NamedTuple):
    """The column of a bundle and those of its members, whose sum fills its gaps."""

    column: int
    members: list[int]
    down: list[bool]

    def fill(self, values: NDArray[np.float32]) -> None:
        """A member that is silent and not down leaves the sum unknown."""
        gaps = np.flatnonzero(np.isnan(values[:, self.column]))
        parts = values[:, self.members][gaps]
        silent = np.isnan(parts)
        known = ~(silent & np.logical_not(self.down)).any(1) & ~silent.all(1)
        values[gaps[known], self.column] = np.nansum(parts[known], 1)


@dataclass(frozen=True)
class Join(Generic[Key]):
    keys: tuple[Key, ...]
    layers: tuple[Layer, ...]
    origins: Mapping[Key, SeriesName]  # the preferred series of each key that has any
    aggregates: tuple[Aggregate, ...] = ()

    @classmethod
    def of(
        cls, names: Names, parts: Mapping[str, Sequence[Sequence[Part]]], always: Iterable[Key] = ()
    ) -> "Join[Key]":
        """`parts[measure][column]` is what that column feeds."""
        fed = {part.key for columns in parts.values() for own in columns for part in own}
        keys: tuple[Key, ...] = tuple(sorted(fed.union(always)))  # type: ignore[type-var]
        index = {key: column for column, key in enumerate(keys)}
        layers: dict[tuple[Any, ...], list[tuple[int, int]]] = defaultdict(list)
        origins: dict[Key, SeriesName] = {}
        for measure, series in names.items():
            depth: dict[Key, int] = defaultdict(int)
            # In order of name, since the order of columns depends on the order of arrival.
            for column in sorted(range(len(series)), key=series.__getitem__):
                for key, since, until, scale in parts[measure][column]:
                    layers[measure, depth[key], since, until, scale].append((column, index[key]))
                    depth[key] += 1
                    origins.setdefault(key, series[column])
        stacked = []
        for (measure, _, since, until, scale), pairs in layers.items():
            sources, targets = np.array(pairs).T
            stacked.append(Layer(measure, sources, targets, since, until, scale))
        return cls(keys, tuple(stacked), origins)


def join_ports(topology: Topology, names: Names, inventory: Inventory | None = None) -> Join[str]:
    identity = identity_of(topology, inventory)
    parts = {measure: [list(_port_parts(identity, n)) for n in names[measure]] for measure in names}
    if "bps" not in names:
        return Join.of(names, parts)
    return _with_aggregates(Join.of(names, parts, topology.link_of_series), identity)


def _port_parts(identity: Identity, name: SeriesName) -> Iterator[Part]:
    device, port = name.key
    for since, until, interface in identity.interfaces(device, port):
        if key := load_series(identity, (device, interface), MEASURES[name.measure].inbound):
            yield Part(key, since, until)


def load_series(identity: Identity, port: Port, inbound: bool) -> str | None:
    """The series that holds what leaves or enters by a port."""
    device, interface = port
    link = identity.link(device, interface)
    if link is None:
        unlisted = f"{device}:{interface}" if device else interface
        return f"{unlisted}:in" if inbound else unlisted
    if not inbound:
        return link.name if device else interface
    if link.role != "core":
        return link.series[1]
    opposite = identity.opposite(link)
    return opposite.name if opposite else None


def _with_aggregates(join: Join[str], identity: Identity) -> Join[str]:
    """Bundles whose members the topology lists, or else their devices."""
    links, column = identity.topology.links, {key: i for i, key in enumerate(join.keys)}
    groups: dict[str, list[tuple[str | None, bool]]] = {}
    if identity.members:
        unlisted = {
            (identity.place(origin.key[0], name), MEASURES[origin.measure].inbound): key
            for key, origin in join.origins.items()
            if key not in identity.topology.link_of_series
            for *_, name in identity.interfaces(*origin.key)
        }
        for inbound in (True, False):
            for place, members in identity.members.items():
                found = [(unlisted.get((m, inbound)), is_down(identity, m)) for m in members]
                parent = identity.link(*place) and load_series(identity, place, inbound)
                if parent and any(key for key, _ in found):
                    groups[parent] = found
    for bundle in bundles(identity.topology):
        if bundle.parent is not None:
            for way, parent in enumerate(links[bundle.parent].series):
                listed = [links[member] for member in bundle.members]
                groups[parent] = [(k.series[min(way, len(k.series) - 1)], not k.up) for k in listed]
    aggregates, origins = [], dict(join.origins)
    for parent, group in groups.items():
        measured = [(key, down) for key, down in group if key in join.origins]
        if measured and all(down or key in join.origins for key, down in group):
            keys, down = zip(*measured, strict=True)
            aggregates.append(Aggregate(column[parent], [column[k] for k in keys], list(down)))
            origins.setdefault(parent, origins[keys[0]])
    return replace(join, origins=origins, aggregates=tuple(aggregates))


def join_flows(topology: Topology, names: Names, inventory: Inventory | None = None) -> Join[Pair]:
    (measure,) = names.keys() - {"flow_exits"}
    flows = names[measure]
    parts = [
        [
            Part((seen.src, seen.dst), seen.since, seen.until, seen.rate or 1.0)
            for seen in own
            if seen.enters and seen.src and seen.dst and seen.src != seen.dst
        ]
        for own in sightings(identity_of(topology, inventory), flows, names.get("flow_exits", ()))
    ]
    return Join.of({measure: flows}, {measure: parts})


def join_probes(
    topology: Topology, names: Names, inventory: Inventory | None = None
) -> Join[Route]:
    identity = identity_of(topology, inventory)

    def route(name: SeriesName) -> list[Part]:
        src, dst, way, *path = name.key
        # Hops outside the topology are left out, and a router that answered twice is one hop.
        hops = tuple(node for node, _ in groupby(filter(None, map(identity.hop, path))))
        ends = identity.node(src) or src, identity.node(dst) or dst
        return [Part(Route(*ends, hops, way == "round-trip"))]

    return Join.of(names, {measure: list(map(route, names[measure])) for measure in names})
