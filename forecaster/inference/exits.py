"""Where the traffic of an edge port goes when the port is out."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from forecaster.inference.arrays import Floats
from forecaster.inference.router import columns_of
from netmodel.hops import Bundle, bundles, split_by_capacity, working_capacity
from netmodel.routing import route
from netmodel.topology import Link, Pair, Topology

_OUTBOUND, _INBOUND = 0, 1


@dataclass(frozen=True, eq=False)
class Failover:
    """`loads @ carry` is what each column gains. The `stranded` columns have nowhere to go."""

    carry: sparse.csr_array
    stranded: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Exits:
    """Moves ports' traffic, given the mean load of each column and the mean of each demand.

    A bundle keeps its traffic while a member works. After that the rest of its failover group
    shares it by capacity, and it crosses the core to those exits instead, from the same sources.
    """

    keys: tuple[str, ...]
    loads: Floats
    pairs: tuple[Pair, ...]
    demands: Floats

    def failover(self, before: Topology, after: Topology) -> Failover:
        size = len(self.keys)
        column = {key: index for index, key in enumerate(self.keys)}
        gains: dict[int, Floats] = defaultdict(lambda: np.zeros(size))
        stranded: list[int] = []
        ports = [b for b in bundles(after) if after.links[b.members[0]].role != "core"]
        for port in ports:
            lost = [m for m in port.members if m not in port.working(after)]
            if not any(_was_up(before, after.links[member]) for member in lost):
                continue
            heirs = [(port, 1.0)] if port.working(after) else _heirs(after, ports, port)
            for way in (_OUTBOUND, _INBOUND):
                own = _columns(after, port.links, way, column)
                whole = _columns(after, port.links[:1], way, column)
                measured = port.parent is not None and np.isfinite(self.loads[whole]).any()
                sources = whole if measured else _columns(after, port.members, way, column)
                node, moved = after.links[port.members[0]].src, np.zeros(size)
                for heir, part in heirs:
                    moved += part * _landing(after, heir, way, column)
                    there = after.links[heir.members[0]].src
                    if there != node:
                        volume = np.nansum(self.loads[sources])
                        moved += part * self._detour(after, node, there, way, volume)
                for index in own:
                    gains[index][index] -= 1
                for index in sources:
                    gains[index] += moved
                if not heirs:
                    stranded += sources
        carry = sparse.csr_array((size, size))
        if gains:
            pick = sparse.eye_array(size, format="csr")[list(gains)]
            carry = (pick.T @ sparse.csr_array(np.array(list(gains.values())))).tocsr()
        return Failover(carry, tuple(stranded))

    def _detour(self, topology: Topology, old: str, new: str, way: int, volume: float) -> Floats:
        """By column: the change in the core for each bit/s that moves between two exits."""
        near = 1 - way  # an outbound port takes the demands that end at its node
        weights = {
            pair[way]: float(demand)
            for pair, demand in zip(self.pairs, self.demands, strict=True)
            if pair[near] == old and pair[way] != old
        }
        # What the demands cannot supply came from another port of the same router.
        weights[old] = max(volume - sum(weights.values()), 1.0)
        mix = np.array(list(weights.values())) / sum(weights.values())
        onto = columns_of(topology, self.keys).from_links
        was, now = (
            mix @ route(topology, [(at, far) if way else (far, at) for far in weights]) @ onto
            for at in (old, new)
        )
        return np.asarray(now - was)


def _was_up(topology: Topology, link: Link) -> bool:
    return link.name in topology.link_index and topology.links[topology.link_index[link.name]].up


def _columns(
    topology: Topology, links: tuple[int, ...], way: int, column: dict[str, int]
) -> list[int]:
    names = (topology.links[index].series[way] for index in links)
    return [column[name] for name in names if name in column]


def _group(topology: Topology, port: Bundle) -> str | None:
    return next(filter(None, (topology.links[i].failover_group for i in port.links)), None)


def _heirs(topology: Topology, ports: list[Bundle], lost: Bundle) -> list[tuple[Bundle, float]]:
    group = _group(topology, lost)
    heirs = [p for p in ports if group and _group(topology, p) == group and p.working(topology)]
    capacity = working_capacity(topology)
    sizes = np.array(
        [capacity[p.working(topology) if p.parent is None else p.parent].sum() for p in heirs]
    )
    sizes = sizes if np.isfinite(sizes).all() else np.ones(len(heirs))
    return [(heir, size / sizes.sum()) for heir, size in zip(heirs, sizes, strict=True)]


def _landing(topology: Topology, port: Bundle, way: int, column: dict[str, int]) -> Floats:
    """By column: how the counters of a port show one more bit/s."""
    working, parts = port.working(topology), np.zeros(len(column))
    split = split_by_capacity([topology.links[member] for member in working])
    for member, part in zip(working, split, strict=True):
        parts[_columns(topology, (member,), way, column)] = part
    if port.parent is not None:
        parts[_columns(topology, (port.parent,), way, column)] = 1
    return parts
