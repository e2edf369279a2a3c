"""Simulated probe results with known causes, from a generator that shares nothing with GIC's own.

Congestion comes in episodes, loss follows a choice of laws, and a probe with no path is hashed onto
one of its equal-cost paths.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, permutations

import networkx as nx
import numpy as np
import topohub

from diagnoser import gic
from netmodel.history import ProbeHistory, Route
from netmodel.series import Series
from netmodel.timeline import Timeline
from netmodel.topology import Link, Topology

STEP = 300
Law = Callable[[np.random.Generator, int], np.ndarray]


def uniform(low: float, high: float) -> Law:
    return lambda rng, size: rng.uniform(low, high, size)


def log_uniform(low: float, high: float) -> Law:
    return lambda rng, size: np.exp(rng.uniform(np.log(low), np.log(high), size))


def hot_spots(mean: float) -> Law:
    """Most links are almost never congested, and a few often are."""
    return lambda rng, size: rng.gamma(0.25, 4 * mean, size).clip(0, 0.5)


LINK_RATES, NODE_RATES, LOSS = uniform(0, 0.05), uniform(0, 0.02), log_uniform(0.015, 0.2)


@dataclass(frozen=True)
class Scenario:
    network: str = "sndlib/germany50"
    monitors: int = 15
    link_rates: Law = LINK_RATES
    node_rates: Law = NODE_RATES
    loss: Law = LOSS
    packets: int = 300
    spread: float = 0.2  # the coefficient of variation of a link's loss between its routes
    lasting: float = 1.0  # the mean length of an episode, in rounds
    missing: float = 0.0
    round_trip: bool = False
    ecmp: bool = False  # every metric is 1, and probes do not report their path


@dataclass(frozen=True, eq=False)
class Drawn:
    history: ProbeHistory
    links: tuple[str, ...]  # those that some probe crosses
    crosses: np.ndarray  # [route, link]: whether any path of the route does
    congested: np.ndarray  # [round, link]


def load_graph(name: str, weighted: bool) -> nx.DiGraph:
    data, graph = topohub.get(name), nx.Graph()
    for edge in data["edges"]:
        metric = round(edge["dist"]) + 1 if weighted else 1
        graph.add_edge(f"n{edge['source']}", f"n{edge['target']}", metric=metric)
    return graph.to_directed()


def as_topology(graph: nx.DiGraph) -> Topology:
    edges = graph.edges(data="metric")
    return Topology.of(Link(f"{a}>{b}", a, b, capacity_bps=1e10, metric=m) for a, b, m in edges)


def as_history(
    topology: Topology, routes: list[Route], sent: np.ndarray, received: np.ndarray
) -> ProbeHistory:
    counts = (Series(0, STEP, tuple(routes), c.astype(np.float32)) for c in (sent, received))
    nothing = Series(0, STEP, (), np.zeros((0, 0), np.float32))
    return ProbeHistory(*counts, Timeline.constant(topology), nothing, nothing, nothing)


def episodes(
    rates: np.ndarray, lasting: float, rounds: int, rng: np.random.Generator
) -> np.ndarray:
    """[round, cause]: present about `rates` of the time, in runs of about `lasting` rounds."""
    present = np.zeros((rounds, len(rates)), bool)
    for start, cause in zip(*np.nonzero(rng.random(present.shape) < rates / lasting), strict=True):
        present[start : start + 1 + rng.poisson(lasting - 1), cause] = True
    return present


def draw(scenario: Scenario, rounds: int, seed: int, graph: nx.DiGraph | None = None) -> Drawn:
    rng = np.random.default_rng(seed)
    graph = graph or load_graph(scenario.network, weighted=not scenario.ecmp)
    monitors = rng.choice(sorted(graph), min(scenario.monitors, len(graph)), replace=False).tolist()

    def paths(src: str, dst: str) -> list[list[str]]:
        return list(nx.all_shortest_paths(graph, src, dst, "metric"))

    routes, choices = [], []
    for src, dst in permutations(monitors, 2):
        out = paths(src, dst) if scenario.ecmp else [nx.shortest_path(graph, src, dst, "metric")]
        back = paths(dst, src) if scenario.round_trip else [[]]
        routes.append(Route(src, dst, () if scenario.ecmp else tuple(out[0]), scenario.round_trip))
        choices.append([[*pairwise(there), *pairwise(home)] for there in out for home in back])
    hops = sorted({hop for options in choices for option in options for hop in option})
    column = {hop: index for index, hop in enumerate(hops)}
    nodes, tail = np.unique([src for src, _ in hops], return_inverse=True)

    own = episodes(scenario.link_rates(rng, len(hops)), scenario.lasting, rounds, rng)
    by_node = episodes(scenario.node_rates(rng, len(nodes)), scenario.lasting, rounds, rng)
    congested = own | by_node[:, tail]
    loss = rng.exponential(0.0002, congested.shape)
    loss[congested] = scenario.loss(rng, int(congested.sum()))

    crosses, delivered = np.zeros((len(routes), len(hops)), bool), np.ones((rounds, len(routes)))
    shape = 1 / scenario.spread**2
    for route, options in enumerate(choices):
        taken = rng.integers(len(options), size=rounds)
        for index, option in enumerate(options):
            links = [column[hop] for hop in option]
            seen = loss[:, links][taken == index]
            seen = (seen * rng.gamma(shape, 1 / shape, seen.shape)).clip(0, 1)
            crosses[route, links], delivered[taken == index, route] = True, (1 - seen).prod(1)
    sent = np.where(rng.random(delivered.shape) < scenario.missing, np.nan, scenario.packets)
    received = rng.binomial(scenario.packets, delivered) + 0 * sent
    history = as_history(as_topology(graph), routes, sent, received)
    return Drawn(history, tuple(f"{a}>{b}" for a, b in hops), crosses, congested)


def probabilities(
    model: gic.GicModel | None, history: ProbeHistory, first: int, links: tuple[str, ...]
) -> np.ndarray:
    """[round, link]: what the service would publish for the rounds from `first` on."""
    found = np.zeros((len(history.sent.values) - first, len(links)))
    for diagnosis in gic.diagnose(model, history, first * STEP):
        found[diagnosis.time // STEP - first] = [diagnosis.links.get(link, 0) for link in links]
    return found


def markdown(header, rows) -> str:
    lines = header, ["---"] * len(header), *rows
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
