"""The graph: measured series, the nodes between them, and the demands that cross them."""

from functools import lru_cache

import numpy as np

from forecaster.steady import SteadyTraffic
from gnn.graph import Relation
from netmodel.topology import Topology

Graph = dict[str, Relation]

# A series is a link's load, or sits on the node that it is named for.
ROLES = ("leaves", "enters", "sits")


def graph_of(traffic: SteadyTraffic) -> Graph:
    """Only the relations that have edges."""
    graph = dict(_wiring(traffic.topology, traffic.loads.keys))
    if (shares := traffic.shares.tocoo()).nnz:
        ends = shares.row, shares.col
        graph["crosses"] = Relation("demand", "series", *ends, shares.shape, shares.data)
    return graph


def ends_of(topology: Topology, key: str) -> tuple[str | None, str | None, str | None]:
    """The node that a series has in each of `ROLES`."""
    if link := topology.link_of_series.get(key):
        if key != link.name:
            return None, link.src, None
        return link.src, link.dst if link.is_core else None, None
    return None, None, key if key in topology.node_index else None


@lru_cache(maxsize=32)
def _wiring(topology: Topology, keys: tuple[str, ...]) -> Graph:
    ends = [ends_of(topology, key) for key in keys]
    nodes = {name: index for index, name in enumerate(sorted({n for e in ends for n in e if n}))}
    graph = {}
    for place, role in enumerate(ROLES):
        if edges := [(at, nodes[name]) for at, end in enumerate(ends) if (name := end[place])]:
            senders, receivers = np.array(edges).T
            graph[role] = Relation("series", "node", senders, receivers, (len(keys), len(nodes)))
            graph[f"{role}_back"] = graph[role].reversed()
    return graph
