"""Which stored series make up each link, demand and route.

Series are stored under the names that telemetry gave them and joined only when read, so what
arrives before its topology, or before its alias, joins up as soon as that is known.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphstore.identity import Identity, identity_of
from graphstore.series.catalog import SeriesName
from netmodel.history import Route
from netmodel.series import Key
from netmodel.topology import Pair, Topology

# In order of preference. A link's own port comes before its far end's inbound counter.
LOAD_MEASURES = ("bps", "out_octets", "utilization", "in_octets")


class Layer(NamedTuple):
    """Columns of one measure's grid, each of which feeds a different target column."""

    measure: str
    sources: NDArray[np.int64]
    targets: NDArray[np.int64]


@dataclass(frozen=True)
class Join(Generic[Key]):
    keys: tuple[Key, ...]
    layers: tuple[Layer, ...]
    origins: Mapping[Key, SeriesName]  # the preferred series of each key that has any

    @classmethod
    def of(
        cls,
        names: Mapping[str, Sequence[SeriesName]],
        targets: Mapping[str, Sequence[Key | None]],
        always: Sequence[Key] = (),
    ) -> "Join[Key]":
        """`targets[measure][column]` is the key that a column feeds, if any."""
        fed = {key for keys in targets.values() for key in keys if key is not None}
        keys: tuple[Key, ...] = tuple(sorted(fed.union(always)))  # type: ignore[type-var]
        index = {key: column for column, key in enumerate(keys)}
        layers: dict[tuple[str, int], list[tuple[int, int]]] = defaultdict(list)
        origins: dict[Key, SeriesName] = {}
        for measure, series in names.items():
            depth: dict[Key, int] = defaultdict(int)
            # In order of name, since the order of columns depends on the order of arrival.
            for column in sorted(range(len(series)), key=series.__getitem__):
                if (key := targets[measure][column]) is not None:
                    layers[measure, depth[key]].append((column, index[key]))
                    depth[key] += 1
                    origins.setdefault(key, series[column])
        stacked = (Layer(measure, *np.array(pairs).T) for (measure, _), pairs in layers.items())
        return cls(keys, tuple(stacked), origins)


def join_ports(topology: Topology, names: Mapping[str, Sequence[SeriesName]]) -> Join[str]:
    identity = identity_of(topology)
    targets = {measure: [_load_series(identity, n) for n in names[measure]] for measure in names}
    return Join.of(names, targets, list(topology.link_of_series) if "bps" in names else ())


def _load_series(identity: Identity, name: SeriesName) -> str | None:
    device, interface = name.key
    link, inbound = identity.link(device, interface), name.measure == "in_octets"
    if link is None:
        port = f"{device}:{interface}" if device else interface
        return f"{port}:in" if inbound else port
    if not inbound:
        return link.name if device else interface
    if link.role != "core":
        return link.series[1]
    opposite = identity.opposite(link)
    return opposite.name if opposite else None


def join_flows(topology: Topology, names: Mapping[str, Sequence[SeriesName]]) -> Join[Pair]:
    node = identity_of(topology).node

    def pair(name: SeriesName) -> Pair | None:
        src, dst = map(node, name.key)
        return (src, dst) if src and dst and src != dst else None

    return Join.of(names, {measure: list(map(pair, names[measure])) for measure in names})


def join_probes(topology: Topology, names: Mapping[str, Sequence[SeriesName]]) -> Join[Route]:
    node = identity_of(topology).node

    def route(name: SeriesName) -> Route:
        src, dst, way, *path = name.key
        hops = tuple(node(hop) or hop for hop in path)
        return Route(node(src) or src, node(dst) or dst, hops, way == "round-trip")

    return Join.of(names, {measure: list(map(route, names[measure])) for measure in names})
