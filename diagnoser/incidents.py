"""From probabilities to what an operator is told: one incident for each thing that is wrong."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from diagnoser.coverage import Floats
from diagnoser.model import Inference
from diagnoser.rounds import Reading, Rounds
from netmodel.history import Route

LISTED_FROM = 0.01
_INCIDENT_FROM = 0.2  # below an alert's threshold, so that the service can add hysteresis
_RIVAL_FROM, _SURE_FROM = 0.05, 0.8
_BLACK_HOLE_FROM = 0.7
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


def describe(rounds: Rounds, inference: Inference, row: int) -> Diagnosis:
    """The diagnosis of one of the rounds."""
    return _Round(rounds, inference, row).diagnosis()


class _Round:
    def __init__(self, rounds: Rounds, inference: Inference, row: int) -> None:
        coverage = self.coverage = rounds.coverage
        self.time, self.readings = int(rounds.times[row]), rounds.readings[row]
        self.sent, self.lost = rounds.sent[row], rounds.lost[row]
        self.seen = coverage.crossed(self.sent > 0)
        self.seen_links = np.bincount(coverage.tail, self.seen[: len(coverage.links)])
        self.lossy = inference.lossy[row] * self.seen
        self.node = inference.node[row] * (self.seen_links > 0)
        self.loss = -np.expm1(-inference.beliefs.lossy_loss[row, coverage.segments.of_place])
        self.groups = coverage.groups(self.sent > 0)

    def diagnosis(self) -> Diagnosis:
        coverage = self.coverage
        seen, answering = np.split(self.seen, [len(coverage.links)])
        listed = [group for group in self.groups if self.lossy[group].max() >= LISTED_FROM]
        return Diagnosis(
            self.time,
            _listed(coverage.links, self.lossy[: len(coverage.links)]),
            _listed(coverage.nodes, self.node),
            tuple(tuple(coverage.links[link] for link in group) for group in listed),
            frozenset(compress(coverage.links, seen)),
            frozenset(
                [
                    *compress(coverage.nodes, self.seen_links),
                    *compress(coverage.responders, answering),
                ]
            ),
            tuple(sorted(self._incidents(), key=lambda incident: -incident.probability)),
        )

    def _incidents(self) -> Iterator[Incident]:
        coverage, count = self.coverage, len(self.coverage.links)
        left = self.lossy[:count].copy()
        # With one probed link, a node is no more than another name for that link.
        for node in np.flatnonzero((self.node >= 0.5) & (self.seen_links > 1)):
            links = np.flatnonzero((coverage.tail == node) & self.seen[:count]).tolist()
            left[links] = 0
            yield self._incident(links, coverage.nodes[node], self.node[node])
        for links, chance in self._explanations(left):
            yield self._incident(links, None, chance)
        for index in np.flatnonzero(self.lossy[count:] >= _INCIDENT_FROM).tolist():
            yield self._incident(
                [count + index], coverage.responders[index], self.lossy[count + index]
            )

    def _explanations(self, lossy: Floats) -> Iterator[tuple[list[int], float]]:
        """Sets of links of which one is probably lossy, and that probability.

        A set starts as a link or a group. While it is in doubt it takes in the rivals that would
        explain the same probes, so that loss is not missed for being split among them.
        """
        label = np.arange(len(lossy))
        for group in self.groups:
            label[group] = group[0]
        chances = np.bincount(label, lossy).clip(0, 1)
        likeliest = np.argsort(-chances, kind="stable")[: (chances >= _RIVAL_FROM).sum()]
        waiting = {int(link): set(self._lossy_routes(link)) for link in likeliest}
        while waiting:
            chosen = [next(iter(waiting))]
            chance, routes = chances[chosen[0]], waiting.pop(chosen[0])
            for rival, its_routes in list(waiting.items()):
                if chance >= _SURE_FROM:
                    break
                # Probabilities that add up to more than one are not alternatives.
                if chance + chances[rival] < 1.1 and 2 * len(routes & its_routes) > len(routes):
                    chance += chances[rival]
                    chosen.append(rival)
                    del waiting[rival]
            if chance >= _INCIDENT_FROM:
                yield np.flatnonzero(np.isin(label, chosen)).tolist(), min(1.0, chance)

    def _incident(self, places: list[int], node: str | None, chance: float) -> Incident:
        coverage, loss = (
            self.coverage,
            float(np.average(self.loss[places], weights=self.lossy[places])),
        )
        links = tuple(coverage.links[place] for place in places if place < len(coverage.links))
        cause = _link_cause(self.readings[places], loss) if links else Cause.ICMP_POLICING
        routes = {route for place in places for route in self._lossy_routes(place)}
        worst = sorted(routes, key=lambda route: (-self.lost[route] / self.sent[route], route))
        evidence = tuple(
            Probe(
                coverage.routes[route],
                int(self.sent[route]),
                int(self.sent[route] - self.lost[route]),
            )
            for route in worst[:_MOST_EVIDENCE]
        )
        return Incident(links, node, float(chance), cause, loss, evidence)

    def _lossy_routes(self, place: int) -> list[int]:
        segments = self.coverage.segments
        columns, segment = segments.shares.columns, segments.of_place[place]
        routes = columns.indices[columns.indptr[segment] : columns.indptr[segment + 1]]
        lossy: list[int] = routes[self.lost[routes] > 0].tolist()
        return lossy


def _link_cause(readings: NDArray[np.int8], loss: float) -> Cause:
    """Congestion, unless errors explain the loss, the links are idle or nearly all is lost."""
    if Reading.ERRORS in readings or (readings == Reading.QUIET).all():
        return Cause.FAULTY_LINK
    loaded = readings.max() >= Reading.BUSY
    return Cause.CONGESTION if loaded or loss < _BLACK_HOLE_FROM else Cause.FAULTY_LINK


def _listed(names: tuple[str, ...], probability: Floats) -> dict[str, float]:
    return {names[i]: float(probability[i]) for i in np.flatnonzero(probability >= LISTED_FROM)}
