"""The graph that routers see: the links in service, with each bundle as one hop."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from netmodel.topology import Link, Topology


@dataclass(frozen=True, eq=False)
class Hops:
    """Arrays by hop, but `overload`, which is by node.

    `onto[hop, link]` is the part of a hop's traffic that each link's counter shows, and `link` is
    one of its working members.
    """

    src: NDArray[np.int64]
    dst: NDArray[np.int64]
    metric: NDArray[np.float64]
    overload: NDArray[np.bool_]
    onto: sparse.csr_array
    link: NDArray[np.int64]

    @property
    def nodes(self) -> int:
        return len(self.overload)


@dataclass(frozen=True)
class Bundle:
    """Links by index. `parent` is the aggregate interface, where the topology lists it too."""

    members: tuple[int, ...]
    parent: int | None = None

    @property
    def links(self) -> tuple[int, ...]:
        return self.members if self.parent is None else (self.parent, *self.members)

    def working(self, topology: Topology) -> list[int]:
        if self.parent is not None and not topology.links[self.parent].up:
            return []
        return [member for member in self.members if topology.links[member].up]


@lru_cache(maxsize=256)
def bundles(topology: Topology) -> tuple[Bundle, ...]:
    """Every link, core or edge, in exactly one group. A plain link is a bundle of one."""
    named = {(link.src, link.dst, link.bundle) for link in topology.links if link.bundle}
    members, parents = defaultdict(list), {}
    for index, link in enumerate(topology.links):
        own = [(link.src, link.dst, name) for name in (link.name, link.interface) if name]
        if key := next((key for key in own if key in named), None):
            parents[key] = index
        else:
            members[link.src, link.dst, link.bundle or link.name].append(index)
    grouped = [Bundle(tuple(group), parents.pop(key, None)) for key, group in members.items()]
    return (*grouped, *(Bundle((childless,)) for childless in parents.values()))


def split_by_capacity(links: list[Link]) -> list[float]:
    """Each link's part of what they carry together; equal where a capacity is unknown."""
    sizes = [link.capacity_bps or 0.0 for link in links]
    total = sum(sizes)
    return [size / total if all(sizes) else 1 / len(sizes) for size in sizes]


@lru_cache(maxsize=256)
def hops_of(topology: Topology) -> Hops:
    first: list[int] = []
    metrics, entries = [], []
    for bundle in bundles(topology):
        working = bundle.working(topology)
        if not working or topology.dst[working[0]] < 0:
            continue
        links = [topology.links[member] for member in working]
        metric = min((link.metric for link in links if link.metric), default=1.0)
        hop = len(first)
        entries += [(hop, *part) for part in zip(working, split_by_capacity(links), strict=True)]
        if bundle.parent is not None:
            entries.append((hop, bundle.parent, 1.0))
            metric = topology.links[bundle.parent].metric or metric
        first.append(working[0])
        metrics.append(metric)
    table = np.array(entries).reshape(-1, 3)
    places = tuple(table[:, :2].T.astype(np.int64))
    return Hops(
        topology.src[first],
        topology.dst[first],
        np.array(metrics, np.float64),
        np.array([node.overload for node in topology.nodes], np.bool_),
        sparse.csr_array((table[:, 2], places), (len(first), len(topology.links))),
        np.array(first, np.int64),
    )


@lru_cache(maxsize=256)
def working_capacity(topology: Topology) -> NDArray[np.float64]:
    """By link, in bit/s, where an aggregate interface has only what its working members have."""
    capacity = topology.capacity.copy()
    for bundle in bundles(topology):
        if bundle.parent is not None and (working := bundle.working(topology)):
            known = capacity[working].sum()
            share = len(working) / len(bundle.members)
            stated = capacity[bundle.parent]
            capacity[bundle.parent] = known if np.isfinite(known) else stated * share
    return capacity
