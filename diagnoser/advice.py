"""What the probes cannot see, and the extra probes that would help most."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
from scipy import sparse

from diagnoser.coverage import Indices, crossings, latest_coverage
from netmodel.history import ProbeHistory, Route
from netmodel.topology import Link

_MOST_CANDIDATES = 5000


@dataclass(frozen=True)
class Suggestion:
    src: str
    dst: str
    covers: tuple[str, ...]  # links that no probe crossed before
    separates: tuple[str, ...]  # links that it tells apart from others of their group


@dataclass(frozen=True)
class Advice:
    uncovered: tuple[str, ...]  # working core links that no probe crosses
    groups: tuple[tuple[str, ...], ...]  # links that exactly the same probes cross
    probes: tuple[Suggestion, ...]  # best first; each assumes those before it


def advise(history: ProbeHistory, most: int = 5) -> Advice:
    """For the routes probed anywhere in `history`, over its latest topology."""
    topology = history.timeline.at(history.sent.end)
    coverage, names = latest_coverage(history), [link.name for link in topology.links]
    routes = coverage.routes
    covered = np.array([topology.link_index[link] for link in coverage.links], np.int64)
    groups = [covered[group] for group in coverage.groups(np.ones(len(routes), np.bool_))]
    core = topology.up & (topology.dst >= 0)
    uncovered = np.setdiff1d(np.flatnonzero(core), covered)

    # A class holds links that look alike. Class 0 looks like no link at all.
    classes = np.zeros(len(names), np.int64)
    classes[covered] = 1 + coverage.segments.of_place[: len(covered)]
    unclear = np.concatenate([uncovered, *groups])
    candidates = _candidates(routes, [topology.links[link] for link in unclear])
    crosses = crossings(topology, candidates)[:, unclear] > 0
    classes = classes[unclear]
    suggestions: list[Suggestion] = []
    while len(suggestions) < most and candidates and (gains := _gains(crosses, classes)).any():
        best = int(gains.argmax())
        crossed = crosses[[best]].toarray()[0]
        new, split = (
            crossed & (classes == 0),
            crossed & (classes > 0) & np.isin(classes, classes[~crossed]),
        )
        covers, separates = (tuple(names[link] for link in unclear[part]) for part in (new, split))
        suggestions.append(
            Suggestion(candidates[best].src, candidates[best].dst, covers, separates)
        )
        classes = np.where(crossed, classes + classes.max() + 1, classes)
        classes = np.unique(np.r_[0, classes], return_inverse=True)[1][1:]
    return Advice(
        tuple(names[link] for link in uncovered),
        tuple(tuple(names[link] for link in group) for group in groups),
        tuple(suggestions),
    )


def _candidates(routes: tuple[Route, ...], unclear: list[Link]) -> list[Route]:
    """Between nodes that already probe, then from those to the ends of the unclear links.

    Ties go to the earlier, which needs the least new equipment.
    """
    senders = sorted({route.src for route in routes})
    ends = sorted({end for link in unclear for end in (link.src, link.dst) if end})
    there = [*permutations(senders, 2), *product(senders, ends)]
    stride = len(there) // _MOST_CANDIDATES + 1
    direct = [(link.src, link.dst) for link in unclear if link.dst]
    round_trip = 2 * sum(route.round_trip for route in routes) > len(routes)
    pairs = dict.fromkeys([*there[::stride], *direct])
    return [Route(src, dst, round_trip=round_trip) for src, dst in pairs if src != dst]


def _gains(crosses: sparse.csr_array, classes: Indices) -> Indices:
    """[candidate]: the pairs of look-alike links it tells apart, plus the links it covers."""
    sizes = np.bincount(classes)
    inside = (
        crosses.astype(np.int64) @ sparse.eye_array(len(sizes), format="csr")[classes]
    ).tocoo()
    gain = np.where(inside.col == 0, inside.data, inside.data * (sizes[inside.col] - inside.data))
    return np.bincount(inside.row, gain, crosses.shape[0]).astype(np.int64)
