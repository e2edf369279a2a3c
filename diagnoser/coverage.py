"""Which links each probe route crosses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress, groupby, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from netmodel.history import ProbeHistory, Route
from netmodel.routing import route
from netmodel.topology import Pair, Topology

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Product:
    """A sparse matrix with its transpose at hand, since SciPy would build one for each product."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.rows, self.columns = matrix, matrix.T.tocsr()

    def by_row(self, values: Floats) -> Floats:
        """[round, column] to [round, row]."""
        return _multiply(self.rows, values)

    def by_column(self, values: Floats | Flags) -> Floats:
        """[round, row] to [round, column]."""
        return _multiply(self.columns, values)


def _multiply(matrix: sparse.csr_array, values: Floats | Flags) -> Floats:
    # With only a few rounds, SciPy's product with one vector is much the faster.
    if values.ndim == 2 and 1 < len(values) < 4 and matrix.nnz > 10_000:
        return np.array([matrix @ row for row in values])
    return np.ascontiguousarray((matrix @ values.T).T)


class Segments:
    """Places that exactly the same routes cross, merged: probes measure only their total loss.

    The matrices are [route, segment], except `members`, which is [place, segment].
    """

    def __init__(self, of_place: Indices, shares: sparse.csr_array) -> None:
        self.of_place, self.sizes = of_place, np.bincount(of_place)
        self.members = Product(sparse.eye_array(shares.shape[1], format="csr")[of_place])
        self.shares, self.squares = Product(shares), Product(shares.power(2))
        self.certain = Product((shares > 1 - 1e-6).astype(np.float64))
        # The variance of whether a packet passes, where equal-cost paths split a route.
        split = shares.copy()
        split.data = split.data % 1 * (1 - split.data % 1)
        split.eliminate_zeros()
        self.split = Product(split)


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
    heads: tuple[str, ...]  # [link]: the node it enters, which need not be among `nodes`
    shares: sparse.csr_array  # [route, place]: below 1 where equal-cost paths split the route

    @property
    def places(self) -> int:
        return len(self.links) + len(self.responders)

    @cached_property
    def segments(self) -> Segments:
        _, first, of_place = np.unique(
            self._salt @ self.shares, return_index=True, return_inverse=True
        )
        return Segments(of_place, self.shares[:, first])

    @cached_property
    def leaves(self) -> Product:
        """[place, node]: 1 where a link leaves a node."""
        links = np.arange(len(self.links))
        shape = self.places, len(self.nodes)
        return Product(sparse.csr_array((np.ones(len(links)), (links, self.tail)), shape))

    @cached_property
    def twins(self) -> Indices:
        """[place]: how many links of its segment leave its node, as both do on a round trip."""
        keys = self.segments.of_place[: len(self.links)] * len(self.nodes) + self.tail
        _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.append(counts[which], np.ones(len(self.responders), np.int64))

    @cached_property
    def ends(self) -> tuple[Indices, Indices]:
        """[place]: where packets go on to and where they come from, as numbers for the nodes.

        A responder takes packets from its node, and they go nowhere: -1.
        """
        names = [*self.heads, *(self.nodes[node] for node in self.tail), *self.responders]
        enters, leaves = np.split(np.unique(names, return_inverse=True)[1], [len(self.links)])
        return np.append(enters, np.full(len(self.responders), -1)), leaves

    def crossed(self, probed: Flags) -> Flags:
        """[place]: whether one of these routes crosses it."""
        return self._signatures(probed) > 0

    def groups(self, probed: Flags) -> list[Indices]:
        """The sets of two or more links that these routes cannot tell apart."""
        signatures = self._signatures(probed)[: len(self.links)]
        alike = defaultdict(list)
        for link, signature in enumerate(signatures.tolist()):
            alike[signature].append(link)
        return [np.array(links) for key, links in alike.items() if key and len(links) > 1]

    def _signatures(self, probed: Flags) -> Floats:
        return self.segments.shares.by_column(probed * self._salt)[self.segments.of_place]

    @cached_property
    def _salt(self) -> Floats:
        """[route]: random weights, whose sum over a set of routes identifies the set."""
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
        tuple(topology.nodes[i].name for i in topology.dst[used]),
        sparse.hstack([crossed[:, used], answers], format="csr"),
    )


def latest_coverage(history: ProbeHistory) -> Coverage:
    """Of the routes probed anywhere in `history`, over its latest topology."""
    routes = compress(history.sent.keys, np.nansum(history.sent.values, axis=0))
    return cover(history.timeline.at(history.sent.end), tuple(routes))


def crossings(topology: Topology, routes: Sequence[Route]) -> sparse.csr_array:
    """[route, link]: how often a packet crosses each link, on average.

    A route is a chain of legs. A hop of a known path takes the direct links, and any other leg (a
    gap or an unknown hop in a path, a route with no path, the way back) follows the routing.
    """
    direct = _direct_links(topology)
    legs: dict[tuple[Pair, bool], int] = {}
    rows, columns = [], []
    for row, probe in enumerate(routes):
        known = (hop for hop in probe.path if hop in topology.node_index)
        stops = [node for node, _ in groupby((probe.src, *known, probe.dst))]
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
