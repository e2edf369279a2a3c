"""Routing in the terms of a history: its pairs, and the columns of its loads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from forecaster.inference.arrays import Flags, Floats, Indices, Values
from netmodel.hops import Hops, bundles, hops_of, working_capacity
from netmodel.routing import Forwarding, route
from netmodel.topology import Pair, Topology


@dataclass(frozen=True, eq=False)
class Columns:
    """What a topology says of each column of the loads."""

    link: Indices  # -1 where it names none
    capacity: Floats
    core: Flags
    down: Flags
    from_links: sparse.csr_array  # [link, column], for core links

    @property
    def routed(self) -> Flags:
        return self.core & ~self.down


@lru_cache(maxsize=256)
def columns_of(topology: Topology, keys: tuple[str, ...]) -> Columns:
    named = topology.link_of_series
    link = np.array([topology.link_index[named[k].name] if k in named else -1 for k in keys], int)
    # Each array gains a last entry, which is the one that -1 picks.
    core = np.append(topology.dst >= 0, False)[link]
    routed = np.append(hops_of(topology).onto.sum(0) > 0, False)[link]
    down = np.where(core, ~routed, ~np.append(topology.up, True)[link])
    where = np.flatnonzero(core)
    shape = len(topology.links), len(keys)
    from_links = sparse.csr_array((np.ones(len(where)), (link[where], where)), shape)
    return Columns(
        link, np.append(working_capacity(topology), np.nan)[link], core, down, from_links
    )


@lru_cache(maxsize=64)
def shares_of(
    topology: Topology, pairs: tuple[Pair, ...], keys: tuple[str, ...]
) -> sparse.csr_array:
    """[pair, column]."""
    return route(topology, pairs) @ columns_of(topology, keys).from_links


def loads_by_hop(loads: Values, counters: sparse.csr_array) -> Floats:
    """[row, hop] from whichever of its `counters[hop, column]` have a value."""
    with np.errstate(invalid="ignore"):
        seen = np.nan_to_num(loads).astype(np.float64) @ (counters > 0).T
        return np.asarray(seen / (np.isfinite(loads).astype(np.float64) @ counters.T))


@lru_cache(maxsize=256)
def routing_key(topology: Topology) -> int:
    """Equal for topologies that carry traffic alike, whatever their tags, delays or sites."""
    hops = hops_of(topology)
    arrays = hops.src, hops.dst, hops.metric, hops.overload, hops.onto.data, topology.up
    return hash((*topology.link_index, *(array.tobytes() for array in arrays)))


@lru_cache(maxsize=256)
def fingerprint(topology: Topology, keys: tuple[str, ...]) -> Floats:
    """By column, the load of a made-up full mesh: it changes where any pair's path changes."""
    hops = hops_of(topology)
    return np.asarray(mesh_loads(hops) @ hops.onto @ columns_of(topology, keys).from_links)


def mesh_loads(hops: Hops) -> Floats:
    """By hop. The demands are all near 1, but unequal, so that no two changes cancel."""
    weights = 1 + np.sin(np.arange(hops.nodes) + 1.0) / 4
    tables = Forwarding.shortest(hops, np.arange(hops.nodes))
    return np.asarray(tables.leaving.T @ tables.carry(np.outer(weights, weights**2).ravel()))


@lru_cache(maxsize=256)
def has_metrics(topology: Topology) -> bool:
    """Whether every core link has a metric, its own or its bundle's."""
    links = topology.links
    return all(
        any(links[index].metric for index in bundle.links)
        for bundle in bundles(topology)
        if links[bundle.members[0]].is_core
    )
