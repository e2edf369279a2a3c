"""Shortest-path routing with an equal split at every hop."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from netmodel.topology import Pair, Topology


def route(topology: Topology, pairs: Sequence[Pair]) -> sparse.csr_array:
    """[pair, link]: the share of each demand on each link. An unreachable pair has an empty row."""
    nodes, shape = len(topology.nodes), (len(pairs), len(topology.links))
    index = topology.node_index
    ends = np.array([(index.get(a, -1), index.get(b, -1)) for a, b in pairs], np.int64)
    usable = np.flatnonzero(topology.up & (topology.dst >= 0))
    if not len(pairs) or not len(usable):
        return sparse.csr_array(shape)
    known = np.flatnonzero((ends >= 0).all(1))
    targets, target_of = np.unique(ends[known, 1], return_inverse=True)
    src, dst, metric = topology.src[usable], topology.dst[usable], topology.metric[usable]

    backwards = np.full((nodes, nodes), np.inf)
    np.minimum.at(backwards, (dst, src), metric)
    distance = dijkstra(backwards, indices=targets)
    on_path = np.isfinite(distance[:, src]) & np.isclose(
        distance[:, src], distance[:, dst] + metric, rtol=1e-12, atol=0
    )

    # A state is (target, node). Traffic moves from state to state until it all arrives.
    target, link = np.nonzero(on_path)
    state, states = target * nodes + src[link], len(targets) * nodes
    split = 1 / np.bincount(state, minlength=states)[state]
    onward = sparse.csr_array((split, (state, target * nodes + dst[link])), (states, states))
    onto_link = sparse.csr_array((split, (state, usable[link])), (states, shape[1]))
    moving = sparse.csr_array(
        (np.ones(len(known)), (known, target_of * nodes + ends[known, 0])), (shape[0], states)
    )
    visits = moving
    while moving.nnz:
        moving = moving @ onward
        visits = visits + moving
    return visits @ onto_link
