"""Shortest-path routing with an equal split at every hop.

A *state* is traffic at a node on its way to a target, numbered `target * nodes + node`. Routing
is a sparse matrix that moves traffic from state to state until it has all arrived.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from netmodel.hops import Hops, hops_of
from netmodel.topology import Pair, Topology

Indices = NDArray[np.int64]

TIE = 1e-10  # paths whose lengths differ by less than this share are equally short


@dataclass(frozen=True, eq=False)
class Ends:
    """Pairs by number: the distinct target nodes, and each pair's first state (-1 if unknown)."""

    targets: Indices
    states: Indices

    @classmethod
    def of(cls, topology: Topology, pairs: Sequence[Pair]) -> Ends:
        index = topology.node_index
        src, dst = (np.array([index.get(p[end], -1) for p in pairs], np.int64) for end in (0, 1))
        known = (src >= 0) & (dst >= 0)
        targets, target_of = np.unique(dst[known], return_inverse=True)
        states = np.full(len(pairs), -1)
        states[known] = target_of * len(index) + src[known]
        return cls(targets, states)


@dataclass(frozen=True, eq=False)
class Forwarding:
    """Forwarding tables: `chosen[target, hop]` says that the hop is a next hop to that target."""

    hops: Hops
    chosen: NDArray[np.bool_]

    @classmethod
    def shortest(cls, hops: Hops, targets: Indices) -> Forwarding:
        distance = distances(hops, targets)
        here, there = distance[:, hops.src], distance[:, hops.dst]
        best = (there < here) & (there + hops.metric <= here * (1 + TIE))
        return cls(hops, best & may_enter(hops, targets))

    @cached_property
    def _moves(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        hops, states = self.hops, len(self.chosen) * self.hops.nodes
        target, hop = np.nonzero(self.chosen)
        state, following = (target * hops.nodes + end[hop] for end in (hops.src, hops.dst))
        split = 1 / np.bincount(state, minlength=states)[state]
        return (
            sparse.csr_array((split, (state, following)), (states, states)),
            sparse.csr_array((split, (state, hop)), (states, len(hops.src))),
        )

    @property
    def onward(self) -> sparse.csr_array:
        """[state, state]: where traffic is one hop later."""
        return self._moves[0]

    @property
    def leaving(self) -> sparse.csr_array:
        """[state, hop]: how traffic splits as it leaves."""
        return self._moves[1]

    def visits(self, starts: Indices) -> sparse.csr_array:
        """[start, state]: the share of traffic from each start that passes through each state."""
        known = np.flatnonzero(starts >= 0)
        shape = len(starts), self.onward.shape[0]
        visits = moving = sparse.csr_array((np.ones(len(known)), (known, starts[known])), shape)
        while (moving := moving @ self.onward).nnz:
            visits = visits + moving
        return visits

    def shares(self, starts: Indices) -> sparse.csr_array:
        """[start, hop]."""
        return self.visits(starts) @ self.leaving

    def carry(self, entering: NDArray[np.float64]) -> NDArray[np.float64]:
        """By state: all that passes through it, given what enters the network at each."""
        passing, moving, forward = entering.copy(), entering, self.onward.T
        while (moving := forward @ moving).any():
            passing += moving
        return passing


def may_enter(hops: Hops, targets: Indices) -> NDArray[np.bool_]:
    """[target, hop]: a node with the overload bit takes only traffic that ends there."""
    return np.asarray(~hops.overload[hops.dst] | (hops.dst == targets[:, None]))


def multigraph(
    start: Indices, end: Indices, length: NDArray[np.float64], size: int
) -> sparse.csr_array:
    """A graph for `dijkstra`. Parallel edges stay apart, since a sparse sum would add them up."""
    order = np.argsort(start, kind="stable")
    offsets = np.r_[0, np.cumsum(np.bincount(start, minlength=size))]
    return sparse.csr_array((length[order], end[order], offsets), (size, size))


def distances(hops: Hops, targets: Indices) -> NDArray[np.float64]:
    """[target, node]: the length of the shortest path; infinite where there is none."""
    # Searching backwards, an overloaded node is left only from a copy, where its search begins.
    entrance = np.arange(hops.nodes)
    entrance[hops.overload] = hops.nodes + np.arange(hops.overload.sum())
    size = hops.nodes + int(hops.overload.sum())
    if not len(targets):
        return np.empty((0, hops.nodes))
    backwards = multigraph(entrance[hops.dst], hops.src, hops.metric, size)
    distance: NDArray[np.float64] = dijkstra(backwards, indices=entrance[targets])[:, : hops.nodes]
    distance[np.arange(len(targets)), targets] = 0
    return distance


def route(topology: Topology, pairs: Sequence[Pair]) -> sparse.csr_array:
    """[pair, link]: the share of each demand on each link. An unreachable pair has an empty row."""
    hops, ends = hops_of(topology), Ends.of(topology, pairs)
    return Forwarding.shortest(hops, ends.targets).shares(ends.states) @ hops.onto
