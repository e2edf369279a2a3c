"""Which links each probe route crosses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from netmodel.history import Route
from netmodel.routing import route
from netmodel.topology import Pair, Topology

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Coverage:
    """The places where a set of routes can lose packets: `links`, then `responders`.

    A responder is the node that a probe ends at. It can drop probes, by policing them, while its
    links carry everything else. `nodes` are those that the links leave.
    """

    routes: tuple[Route, ...]
    links: tuple[str, ...]
    responders: tuple[str, ...]
    nodes: tuple[str, ...]
    tail: Indices  # [link]: the node it leaves
    shares: sparse.csr_array  # [route, place]: below 1 where equal-cost paths split the route

    @property
    def places(self) -> int:
        return len(self.links) + len(self.responders)

    @cached_property
    def certain(self) -> sparse.csr_array:
        """[route, place]: 1 where every packet of the route passes."""
        return (self.shares > 1 - 1e-6).astype(np.float64)

    @cached_property
    def split(self) -> sparse.csr_array:
        """[route, place]: the variance of whether one packet of the route passes."""
        split = self.shares.copy()
        split.data = split.data % 1 * (1 - split.data % 1)
        split.eliminate_zeros()
        return split

    @cached_property
    def leaves(self) -> sparse.csr_array:
        """[place, node]: 1 where a link leaves a node."""
        links = np.arange(len(self.links))
        shape = self.places, len(self.nodes)
        return sparse.csr_array((np.ones(len(links)), (links, self.tail)), shape)

    def signatures(self, probed: Flags) -> Floats:
        """[..., link]: equal for links that these routes cross alike, and zero where none does."""
        signatures: Floats = (probed * self._salt) @ self.shares
        return signatures[..., : len(self.links)]

    def groups(self, probed: Flags) -> list[Indices]:
        """The sets of two or more links that these routes cannot tell apart."""
        signatures = self.signatures(probed)
        values, counts = np.unique(signatures[signatures > 0], return_counts=True)
        return sorted((np.flatnonzero(signatures == v) for v in values[counts > 1]), key=min)

    @cached_property
    def _salt(self) -> Floats:
        return np.random.default_rng(0).uniform(1, 2, len(self.routes))


@lru_cache(maxsize=8)
def cover(topology: Topology, routes: tuple[Route, ...]) -> Coverage:
    """A route that the topology cannot carry crosses nothing, and so counts for nothing."""
    crossed = crossings(topology, routes)
    used = np.unique(crossed.indices)
    carried = np.flatnonzero(np.diff(crossed.indptr))
    responders, responder = np.unique([routes[i].dst for i in carried], return_inverse=True)
    answers = sparse.csr_array(
        (np.ones(len(carried)), (carried, responder)), (len(routes), len(responders))
    )
    nodes, tail = np.unique(topology.src[used], return_inverse=True)
    return Coverage(
        routes,
        tuple(topology.links[i].name for i in used),
        tuple(responders.tolist()),
        tuple(topology.nodes[i].name for i in nodes),
        tail,
        sparse.hstack([crossed[:, used], answers], format="csr"),
    )


def crossings(topology: Topology, routes: Sequence[Route]) -> sparse.csr_array:
    """[route, link]: how often a packet crosses each link, on average.

    A route is a chain of legs. A hop of a known path takes the direct links, and any other leg (a
    gap in a path, a route with no path, the way back) follows the routing.
    """
    direct = _direct_links(topology)
    legs: dict[tuple[Pair, bool], int] = {}
    rows, columns = [], []
    for row, probe in enumerate(routes):
        stops = [node for node, _ in groupby((probe.src, *probe.path, probe.dst))]
        chain = [(hop, bool(probe.path) and hop in direct) for hop in pairwise(stops)]
        if probe.round_trip and probe.src != probe.dst:
            chain.append(((probe.dst, probe.src), False))
        rows += [row] * len(chain)
        columns += [legs.setdefault(leg, len(legs)) for leg in chain]
    if not legs or not topology.links:
        return sparse.csr_array((len(routes), len(topology.links)))

    takes = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(routes), len(legs)))
    hops = [(leg, direct[pair]) for (pair, is_direct), leg in legs.items() if is_direct]
    entries = np.array([(leg, k, len(links)) for leg, links in hops for k in links], np.int64)
    leg, link, parallel = entries.reshape(-1, 3).T
    routed = [i for (_, is_direct), i in legs.items() if not is_direct]
    pairs = [pair for pair, is_direct in legs if not is_direct]
    by_leg = sparse.csr_array((1 / parallel, (leg, link)), (len(legs), len(topology.links)))
    by_leg += sparse.eye_array(len(legs), format="csc")[:, routed] @ route(topology, pairs)

    broken = takes @ (by_leg.sum(axis=1) == 0) > 0
    crossed = sparse.csr_array(sparse.diags_array(1.0 - broken) @ takes @ by_leg)
    crossed.data = crossed.data.round(9)  # so that equal shares compare equal
    crossed.eliminate_zeros()
    return crossed


def _direct_links(topology: Topology) -> dict[Pair, list[int]]:
    """The cheapest working links between each pair of neighbours; none if all are down."""
    parallel = defaultdict(list)
    for index, link in enumerate(topology.links):
        if link.is_core and link.dst:
            parallel[link.src, link.dst].append(index)
    cost = np.where(topology.up, topology.metric, np.inf).tolist()
    return {
        pair: [i for i in links if cost[i] == min(cost[j] for j in links) < np.inf]
        for pair, links in parallel.items()
    }
