"""Where each node is drawn: by its coordinates, or else so that distances follow hop counts."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from netmodel.timeline import Timeline
from netmodel.topology import Pair, Topology

Points = NDArray[np.float64]  # [node, 2], with y downwards
Place = tuple[str, float | None, float | None]  # name, longitude, latitude

_STRESS_WORK = 3e7  # pairs of nodes times rounds: a fraction of a second
_PIVOTS = 50
_WIDER = 1.3  # than tall, as screens are
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def positions(timeline: Timeline) -> dict[str, tuple[float, float]]:
    """One place in the unit square for every node there has been, so that none moves with time."""
    return _of_timeline(*timeline.topologies)


@lru_cache(maxsize=2)
def _of_timeline(*topologies: Topology) -> dict[str, tuple[float, float]]:
    nodes = {node.name: node for topology in topologies for node in topology.nodes}
    circuits = {(k.src, k.dst) for topology in set(topologies) for k in topology.links if k.dst}
    places = tuple((name, node.lon, node.lat) for name, node in sorted(nodes.items()))
    return _lay_out(places, frozenset(circuits))


@lru_cache(maxsize=2)
def _lay_out(places: tuple[Place, ...], edges: frozenset[Pair]) -> dict[str, tuple[float, float]]:
    if not places:
        return {}
    index = {name: number for number, (name, _, _) in enumerate(places)}
    ends = np.array([(index[a], index[b]) for a, b in edges], np.int64).reshape(-1, 2)
    graph = sparse.csr_array((np.ones(len(ends)), ends.T), (len(index), len(index)))
    graph = (graph + graph.T).sign()
    degrees = np.array([place[1:] for place in places], np.float64)
    located = np.isfinite(degrees).all(1)
    if 2 * located.sum() >= len(places) and np.ptp(degrees[located], axis=0).any():
        points = _among_neighbours(_projected(degrees), graph)
    else:
        points = _by_hops(graph) * (_WIDER, 1)
    points = _normalized(_apart(_normalized(points))).round(5)
    return {name: (x, y) for name, (x, y) in zip(index, points.tolist(), strict=True)}


def _normalized(points: Points) -> Points:
    return np.asarray((points - points.min(0)) / (np.ptp(points, axis=0).max() or 1))


def _projected(degrees: Points) -> Points:
    """Mercator, cut at the widest ocean so that a Pacific network stays in one piece."""
    longitude, latitude = degrees.T
    known = np.unique(longitude[np.isfinite(longitude)])
    west = known[np.diff(known, prepend=known[-1] - 360).argmax()]
    north = np.arcsinh(np.tan(np.radians(latitude.clip(-80, 80))))
    return np.column_stack([np.radians((longitude - west) % 360), -north])


def _among_neighbours(points: Points, graph: sparse.csr_array) -> Points:
    """A node with no coordinates goes to the middle of its neighbours, or else below the map."""
    while (missing := np.isnan(points[:, 0] + points[:, 1])).any():
        count = graph @ ~missing
        if not (reached := missing & (count > 0)).any():
            low, high = points[~missing].min(0), points[~missing].max(0)
            points[missing] = (low[0] + high[0]) / 2, high[1] + 0.1 * (high - low).max()
            break
        total = graph @ np.where(missing[:, None], 0, points)
        points[reached] = total[reached] / count[reached, None]
    return points


def _by_hops(graph: sparse.csr_array) -> Points:
    """Each connected part on its own, then packed in rows, the largest first."""
    count, part_of = connected_components(graph)
    parts = sorted((np.flatnonzero(part_of == part) for part in range(count)), key=len)[::-1]
    drawn = [_least_stress(graph[members][:, members]) for members in parts]
    sizes = np.array([np.ptp(part, axis=0) + 1 for part in drawn])
    width = max(sizes[:, 0].max(), 1.3 * np.sqrt(sizes.prod(1).sum()))
    points, x, y, bottom = np.zeros((len(part_of), 2)), 0.0, 0.0, 0.0
    for members, part, (across, down) in zip(parts, drawn, sizes, strict=True):
        if x + across > width:
            x, y = 0.0, bottom
        points[members] = part - part.min(0) + (x, y)
        x, bottom = x + across, max(bottom, y + down)
    return points


def _least_stress(graph: sparse.csr_array) -> Points:
    """Pivot MDS (Brandes and Pich), refined by stress majorization while that is quick."""
    count = graph.shape[0]
    if count < 3:
        return np.column_stack([np.arange(count), np.zeros(count)])
    rng, rounds = np.random.default_rng(0), min(200, int(_STRESS_WORK / count**2))
    pivots = rng.permutation(count)[:_PIVOTS]
    far = shortest_path(graph, unweighted=True, indices=pivots).T
    centred = far**2 - (far**2).mean(0)
    centred -= centred.mean(1, keepdims=True)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    points *= far.max() / np.ptp(points, axis=0).max()
    points += rng.normal(0, 0.05, points.shape)  # twins must not start in one spot
    if rounds >= 10:
        hops = shortest_path(graph, unweighted=True).astype(np.float32)
        np.fill_diagonal(hops, np.inf)
        weight, near = hops**-2, 1 / hops
        total = weight.sum(1, keepdims=True)
        for _ in range(rounds):
            push = near / np.maximum(cdist(points, points).astype(np.float32), 1e-6)
            points = ((weight - push) @ points + push.sum(1, keepdims=True) * points) / total
    points -= points.mean(0)
    return np.asarray(points @ np.linalg.eigh(points.T @ points)[1][:, ::-1])  # the long way across


def _apart(points: Points) -> Points:
    """Routers of one site share coordinates, and are nudged until each can be seen."""
    gap, turn = min(0.07, 0.45 / np.sqrt(len(points))), _GOLDEN_ANGLE * np.arange(len(points))
    points = np.asarray(points + 0.02 * gap * np.c_[np.cos(turn), np.sin(turn)])
    for _ in range(40):
        distance, nearest = KDTree(points).query(points, range(2, 8), distance_upper_bound=gap)
        node, rank = np.nonzero(distance < 0.95 * gap)
        if not len(node):
            break
        away = points[node] - points[nearest[node, rank]]
        length = np.maximum(distance[node, rank], 1e-9)[:, None]
        np.add.at(points, node, 0.4 * away / length * (gap - length))
    return points
