"""From probabilities to what an operator is told: one incident for each thing that is wrong."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from diagnoser.coverage import Floats, Indices
from diagnoser.rounds import Reading, Rounds
from netmodel.history import Route

LISTED_FROM = 0.01
_INCIDENT_FROM = 0.2  # below an alert's threshold, so that the service can add hysteresis
_MOST_EVIDENCE = 10


class Cause(StrEnum):
    CONGESTION = "congestion"
    FAULTY_LINK = "faulty_link"
    ICMP_POLICING = "icmp_policing"


@dataclass(frozen=True)
class Probe:
    route: Route
    sent: int
    received: int


@dataclass(frozen=True)
class Incident:
    """A link, a group of links that probes cannot tell apart, or a node.

    A congested node has its probed outgoing links in `links`; one that polices probes has none.
    """

    links: tuple[str, ...]
    node: str | None
    probability: float
    cause: Cause
    loss: float  # the estimated share of packets lost there
    evidence: tuple[Probe, ...]


@dataclass(frozen=True)
class Diagnosis:
    time: int
    links: dict[str, float]
    nodes: dict[str, float]
    groups: tuple[tuple[str, ...], ...]  # of indistinguishable links, where one is in `links`
    covered: frozenset[str]  # the links that this round's probes crossed
    covered_nodes: frozenset[str]  # the nodes that those links leave, or that probes ended at
    incidents: tuple[Incident, ...]


def describe(rounds: Rounds, row: int, lossy: Floats, node: Floats, loss: Floats) -> Diagnosis:
    """The diagnosis of one round, from its probabilities and its expected loss by place."""
    coverage, probed = rounds.coverage, rounds.sent[row] > 0
    count, seen = len(coverage.links), probed @ coverage.shares > 0
    seen_node = seen @ coverage.leaves > 0
    lossy, node = lossy * seen, node * seen_node
    groups = coverage.groups(probed)

    def incident(places: Indices, at: str | None, chance: float, cause: Cause) -> Incident:
        links = tuple(coverage.links[i] for i in places if i < count)
        size = -np.expm1(-loss[places].sum() / lossy[places].sum())
        return Incident(
            links, at, float(chance), cause, float(size), _evidence(rounds, row, places)
        )

    incidents, left = [], lossy[:count].copy()
    for index in np.flatnonzero(node >= 0.5):
        links = np.flatnonzero((coverage.tail == index) & seen[:count])
        incidents.append(incident(links, coverage.nodes[index], node[index], Cause.CONGESTION))
        left[links] = 0
    grouped = {int(link) for group in groups for link in group}
    singles = [np.array([i]) for i in np.flatnonzero(left >= _INCIDENT_FROM) if i not in grouped]
    for links in groups + singles:
        if (chance := min(1.0, left[links].sum())) >= _INCIDENT_FROM:
            faulty = (rounds.readings[row, links] == Reading.ERRORS).any()
            incidents.append(
                incident(links, None, chance, Cause.FAULTY_LINK if faulty else Cause.CONGESTION)
            )
    for index in np.flatnonzero(lossy[count:] >= _INCIDENT_FROM):
        place, name = count + index, coverage.responders[index]
        incidents.append(incident(np.array([place]), name, lossy[place], Cause.ICMP_POLICING))

    return Diagnosis(
        int(rounds.times[row]),
        _listed(coverage.links, lossy[:count]),
        _listed(coverage.nodes, node),
        tuple(tuple(coverage.links[i] for i in g) for g in groups if lossy[g].max() >= LISTED_FROM),
        frozenset(coverage.links[i] for i in np.flatnonzero(seen[:count])),
        frozenset(coverage.nodes[i] for i in np.flatnonzero(seen_node))
        | frozenset(coverage.responders[i] for i in np.flatnonzero(seen[count:])),
        tuple(sorted(incidents, key=lambda found: -found.probability)),
    )


def _listed(names: tuple[str, ...], probability: Floats) -> dict[str, float]:
    return {names[i]: float(probability[i]) for i in np.flatnonzero(probability >= LISTED_FROM)}


def _evidence(rounds: Rounds, row: int, places: Indices) -> tuple[Probe, ...]:
    routes = np.unique(rounds.coverage.shares[:, places].nonzero()[0])
    routes = routes[rounds.lost[row, routes] > 0]
    sent, lost = rounds.sent[row], rounds.lost[row]
    return tuple(
        Probe(rounds.coverage.routes[i], int(sent[i]), int(sent[i] - lost[i]))
        for i in routes[np.argsort(-rounds.loss[row, routes], kind="stable")[:_MOST_EVIDENCE]]
    )
