import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from linkcast.console.layout import positions
from netmodel.timeline import Timeline
from netmodel.topology import Link, Node, Topology


def laid_out(graph, places=None):
    links = [Link(f"{a}>{b}", str(a), str(b)) for a, b in graph.edges]
    nodes = [
        Node(str(n), **dict(zip(("lon", "lat"), (places or {}).get(n, ()), strict=False)))
        for n in graph
    ]
    found = positions(Timeline.constant(Topology.of(links, nodes)))
    return {node: np.array(found[str(node)]) for node in graph}


GRID = nx.grid_2d_graph(22, 24)  # about 2,000 directed links


@pytest.mark.parametrize(
    ("graph", "places"),
    [
        (GRID, None),
        (GRID, {(x, y): (x // 3, y // 3) for x, y in GRID}),  # nine routers a site
        (GRID, {(x, y): (x, y) for x, y in GRID if x % 4}),
        (GRID, dict.fromkeys(GRID, (0, 0))),  # as an inventory's default
        (nx.star_graph(40), None),
        (nx.path_graph(3), None),
        (nx.disjoint_union_all([nx.cycle_graph(9), nx.path_graph(2), nx.empty_graph(5)]), None),
        (nx.empty_graph(3), {0: (4, 52), 1: (8, 50)}),
    ],
)
def test_no_two_nodes_overlap(graph, places):
    points = np.array(list(laid_out(graph, places).values()))
    assert points.min() == 0
    assert points.max() == 1
    assert pdist(points).min() > 0.008  # 7 pixels of a laptop's map


def test_without_coordinates_neighbours_are_near_each_other():
    at = laid_out(GRID)
    assert max(np.hypot(*(at[a] - at[b])) for a, b in GRID.edges) < 0.1


def test_north_is_up_and_the_pacific_is_not_split():
    places = {"Sydney": (151, -34), "Tokyo": (140, 36), "Seattle": (-122, 48)}
    at = laid_out(nx.cycle_graph(places), places)
    assert at["Tokyo"][0] < at["Sydney"][0] < at["Seattle"][0]
    assert at["Seattle"][1] < at["Tokyo"][1] < at["Sydney"][1]
