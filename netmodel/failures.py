"""Every single failure at once.

A failure changes the way to a target only for the nodes upstream of it. So only those states are
routed again, for many failures together, as one graph under one call of Dijkstra's algorithm.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from netmodel.change import opposite_links
from netmodel.hops import bundles, hops_of
from netmodel.routing import TIE, Ends, Forwarding, Indices, distances, may_enter, multigraph
from netmodel.topology import Pair, Topology

Floats = NDArray[np.float64]

_BATCH_STATES = 2**22  # failures times states: the size of the table that numbers them


@dataclass(frozen=True)
class Failure:
    name: str
    links: tuple[int, ...]


def single_failures(topology: Topology) -> list[Failure]:
    """Each circuit in service, both directions together, and each shared-risk group."""
    opposite, links = opposite_links(topology), topology.links
    parents = {bundle.parent for bundle in bundles(topology)}
    circuits: dict[frozenset[int], str] = {}
    groups: dict[str, set[int]] = defaultdict(set)
    for index, link in enumerate(links):
        if link.is_core and link.up:
            both = {index, *(topology.link_index[name] for name in opposite[link.name])}
            if index not in parents:
                circuits.setdefault(frozenset(both), link.circuit or link.name)
            for srlg in link.srlgs:
                groups[srlg] |= both
    return [
        *(Failure(name, tuple(sorted(both))) for both, name in circuits.items()),
        *(Failure(f"SRLG {name}", tuple(sorted(group))) for name, group in sorted(groups.items())),
    ]


@dataclass(frozen=True, eq=False)
class Sweep:
    """By failure, and by link where there are two axes."""

    change: Floats  # in load, before a bundle spreads a lost member's part over the others
    kept: Floats  # the share of its bundle's capacity that is left; 0 for a link that failed
    cut_off: Floats  # the traffic left with no path

    def utilization(self, loads: Floats, capacity: Floats) -> Floats:
        after = np.maximum(loads + self.change, 0)
        return np.divide(after, capacity * self.kept, np.zeros_like(after), where=self.kept > 0)


def sweep(
    topology: Topology, pairs: Sequence[Pair], demands: Floats, failures: Sequence[Failure]
) -> Sweep:
    hops, ends = hops_of(topology), Ends.of(topology, pairs)
    failed = np.zeros((len(failures), len(topology.links)), np.bool_)
    for row, failure in enumerate(failures):
        failed[row, list(failure.links)] = True
    kept = np.maximum(1 - failed @ hops.onto.T, 0)
    dead = kept < 1e-9

    tables = Forwarding.shortest(hops, ends.targets)
    states, known = tables.onward.shape[0], ends.states >= 0
    entering = np.bincount(ends.states[known], demands[known], states).astype(np.float64)
    before = _Before(tables, ends.targets, distances(hops, ends.targets).ravel(), entering)
    change, cut_off = np.zeros(dead.shape), np.zeros(len(failures))
    size = max(1, _BATCH_STATES // max(1, states))
    for first in range(0, len(failures), size):
        batch = slice(first, first + size)
        change[batch], cut_off[batch] = before.reroute(dead[batch])
    kept_by_link = np.where(failed, 0, np.where(dead, 0, kept) @ (hops.onto > 0))
    return Sweep(change @ hops.onto, kept_by_link, cut_off)


@dataclass(frozen=True, eq=False)
class _Before:
    tables: Forwarding
    targets: Indices
    distance: Floats  # by state
    entering: Floats

    @cached_property
    def _exits(self) -> sparse.csr_array:
        """[node, hop]."""
        hops = self.tables.hops
        return sparse.eye_array(hops.nodes, format="csr")[hops.src].T.tocsr()

    @cached_property
    def _may_enter(self) -> NDArray[np.bool_]:
        return may_enter(self.tables.hops, self.targets)

    @cached_property
    def _backwards(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """[hop, state] and [state, state]: where traffic has come from."""
        return self.tables.leaving.T.tocsr(), self.tables.onward.T.tocsr()

    def reroute(self, dead: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """For `dead[failure, hop]`: the change in each hop's load, and the traffic cut off."""
        hops, states = self.tables.hops, len(self.entering)
        failure, state = self._upstream(dead)
        count = len(state)
        vertex_of = np.full((len(dead), states), -1, np.int32)
        vertex_of[failure, state] = np.arange(count)

        # Every way out of each such vertex leads to another, or to a state whose path still holds.
        target, node = np.divmod(state, hops.nodes)
        exits = self._exits[node]
        vertex, hop = np.repeat(np.arange(count), np.diff(exits.indptr)), exits.indices
        usable = ~dead[failure[vertex], hop] & self._may_enter[target[vertex], hop]
        vertex, hop = vertex[usable], hop[usable]
        following = target[vertex] * hops.nodes + hops.dst[hop]
        inner = vertex_of[failure[vertex], following]
        length = hops.metric[hop] + np.where(inner < 0, self.distance[following], 0)
        inner = np.where(inner < 0, count, inner)  # the last vertex stands for having arrived
        distance = dijkstra(multigraph(inner, vertex, length, count + 1), indices=count)

        here, there = distance[vertex], distance[inner]
        best = (there < here) & (there + length <= here * (1 + TIE))
        vertex, hop, inner, following = vertex[best], hop[best], inner[best], following[best]
        split = 1 / np.bincount(vertex, minlength=count)[vertex]
        forward = sparse.csr_array((split, (inner, vertex)), (count + 1, count))[:count]
        moving = self.entering[state]
        passing = moving.copy()
        while (moving := forward @ moving).any():
            passing += moving
        flow, rejoins = passing[vertex] * split, inner == count

        # What rejoins the old paths is added to them, and what used to start on them is taken off.
        amounts = np.r_[flow[rejoins], -self.entering[state]]
        places = np.r_[failure[vertex[rejoins]], failure], np.r_[following[rejoins], state]
        on_old_paths = sparse.csr_array((amounts, places), (len(dead), states))
        on_old_paths.eliminate_zeros()
        change = sparse.coo_array((flow, (failure[vertex], hop)), dead.shape).toarray()
        while on_old_paths.nnz:
            change += (on_old_paths @ self.tables.leaving).toarray()
            on_old_paths = on_old_paths @ self.tables.onward
        lost = self.entering[state] * np.isinf(distance[:count])
        return change, np.bincount(failure, lost, len(dead)).astype(np.float64)

    def _upstream(self, dead: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """The failures and states of which some shortest path crosses a dead hop."""
        senders, back = self._backwards
        reached = front = sparse.csr_array(dead.astype(np.float64)) @ senders
        while (front := front @ back).nnz:
            reached = reached + front
        failure, state = reached.nonzero()
        return failure.astype(np.int64), state.astype(np.int64)


def parts(topology: Topology) -> Indices:
    """By node: a number that it shares with the nodes that it can exchange traffic with."""
    hops = hops_of(topology)
    transit = ~hops.overload[hops.src] & ~hops.overload[hops.dst]
    places = hops.src[transit], hops.dst[transit]
    graph = sparse.csr_array((hops.metric[transit], places), (hops.nodes, hops.nodes))
    part: Indices = connected_components(graph, connection="strong")[1].astype(np.int64)
    sizes = np.bincount(part)
    # An overloaded node joins no two parts together; it belongs to the largest that it adjoins.
    for node in np.flatnonzero(hops.overload):
        sends, receives = hops.dst[hops.src == node], hops.src[hops.dst == node]
        sends, receives = (part[ends[~hops.overload[ends]]] for ends in (sends, receives))
        if len(both := np.intersect1d(sends, receives)):
            part[node] = both[np.argmax(sizes[both])]
    return part


def isolated(before: Topology, after: Topology, spared: frozenset[str] = frozenset()) -> list[str]:
    """The nodes cut off from the larger piece of their network, bar the `spared`.

    Both topologies have the same nodes.
    """
    counted = np.array([node.name not in spared for node in after.nodes], np.bool_)
    old, new, cut = parts(before), parts(after), np.zeros(len(counted), np.bool_)
    for part in np.flatnonzero(np.bincount(old[counted]) > 1):
        members = counted & (old == part)
        cut |= members & (new != np.argmax(np.bincount(new[members])))
    return [after.nodes[index].name for index in np.flatnonzero(cut)]
