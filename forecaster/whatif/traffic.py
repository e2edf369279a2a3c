"""The traffic that a change is tried against: the forecast, or a matrix that the user gives."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from forecaster import calibration
from forecaster.inference.arrays import Floats, Indices, Values
from forecaster.inference.router import columns_of, shares_of
from forecaster.inference.survey import Survey
from forecaster.pipeline import Outlook
from forecaster.surges import with_room_for_bursts
from forecaster.whatif.question import Demand, QuestionError, Situation
from netmodel.hops import hops_of
from netmodel.topology import Pair, Topology

MOST_PAIRS = 100_000


@dataclass(frozen=True, eq=False)
class ForecastTraffic:
    situation: Situation
    growth: float = 1.0

    @property
    def pairs(self) -> tuple[Pair, ...]:
        return self.situation.survey.demands.pairs

    def shares(self, topology: Topology) -> sparse.csr_array:
        """[pair, column]."""
        return self.situation.survey.shares(topology)

    def loads(self, topology: Topology, rows: slice) -> Values:
        """[bin from now, column]: the level that decides.

        It is the configured quantile, raised where bursts are rare but large, or have just been.
        """
        situation, stop, level = self.situation, rows.stop, self.situation.limits.quantile
        made, surges = situation.outlook.scenarios.on(topology, stop)
        made = replace(made, point=made.point[:stop], quantiles=made.quantiles[:, :stop])
        upper = with_room_for_bursts(calibration.apply(made, situation.stretch), level)
        near = min(stop, len(surges))
        np.copyto(upper[:near], surges[:near], where=surges[:near] > upper[:near])
        return upper[rows] * np.float32(self.growth)

    def demands(self, topology: Topology, loads: Floats) -> Floats:
        """By pair: what makes these loads, by column, on this topology."""
        return demands_behind(self.situation.survey, topology, loads)


@dataclass(frozen=True, eq=False)
class GivenTraffic(ForecastTraffic):
    """A site's demand is shared equally among its nodes that are in service.

    A matrix says nothing of edge ports, which keep their forecast.
    """

    matrix: tuple[Demand, ...] = field(kw_only=True)

    @cached_property
    def _expanded(self) -> tuple[tuple[Pair, ...], Indices]:
        """The pairs of nodes, and the row of the matrix that each comes from."""
        nodes = self.situation.survey.current.nodes
        places = defaultdict(list)
        for node in nodes:
            places[node.site].append(node.name)
        places.update({name: [node.name] for node in nodes for name in (*node.aliases, node.name)})
        if lacking := sorted({end for row in self.matrix for end in row[:2]} - places.keys()):
            raise QuestionError(
                "demands", f"the topology has no node or site {', '.join(lacking[:5])}"
            )
        repeats = Counter(row[:2] for row in self.matrix).most_common(1)
        if repeats and repeats[0][1] > 1:
            raise QuestionError(
                "demands", "the demand from {} to {} is given twice".format(*repeats[0][0])
            )
        if sum(len(places[src]) * len(places[dst]) for src, dst, _ in self.matrix) > MOST_PAIRS:
            raise QuestionError(
                "demands", f"the demands join more than {MOST_PAIRS:,} pairs of nodes"
            )
        found = [
            ((a, b), row)
            for row, (src, dst, _) in enumerate(self.matrix)
            for a in places[src]
            for b in places[dst]
            if a != b
        ]
        return tuple(pair for pair, _ in found), np.array([row for _, row in found], np.int64)

    @property
    def pairs(self) -> tuple[Pair, ...]:
        return self._expanded[0]

    def shares(self, topology: Topology) -> sparse.csr_array:
        survey = self.situation.survey
        return shares_of(survey.paths.likeliest(topology), self.pairs, survey.keys)

    def loads(self, topology: Topology, rows: slice) -> Values:
        core = columns_of(topology, self.situation.survey.keys).core
        routed = (self.demands(topology, np.zeros(0)) @ self.shares(topology)).astype(np.float32)
        if core.all():
            return np.tile(routed, (rows.stop - rows.start, 1))
        return np.where(core, routed, super().loads(topology, rows))

    def demands(self, topology: Topology, loads: Floats) -> Floats:
        pairs, row = self._expanded
        working = {topology.nodes[node].name for node in hops_of(topology).src}
        # Where no node of a site is left, the weights are all alike again and nothing arrives.
        weight = np.array([src in working and dst in working for src, dst in pairs]) + 1e-12
        bps = np.array([demand.bps for demand in self.matrix]) * self.growth
        return np.asarray(bps[row] * weight / np.bincount(row, weight)[row])


def demands_behind(survey: Survey, topology: Topology, loads: Floats) -> Floats:
    """The mean demands, each scaled by how far the loads on its path are from their means."""
    shares, demands = survey.shares(topology), survey.demands.mean
    for _ in range(4):
        routed = demands @ shares
        known = np.isfinite(loads) & (routed > 0)
        ratio = np.maximum(loads, 1, where=known, out=np.ones(len(loads)))
        ratio /= np.where(known, routed, 1)
        demands = demands * np.exp(shares @ np.log(ratio) / np.maximum(shares @ known, 1e-9))
    return demands


def crossing(outlook: Outlook, link: str) -> list[Demand]:
    """The demands on a link, in the latest bins, largest first."""
    survey = outlook.scenarios.survey
    if link not in survey.keys:
        return []
    on_link = survey.shares(survey.current)[:, [survey.keys.index(link)]].toarray()[:, 0]
    bps = demands_behind(survey, survey.current, survey.latest_loads) * on_link
    order = np.argsort(-bps, kind="stable")[: np.count_nonzero(bps > 0)]
    pairs = survey.demands.pairs
    return [Demand(*pairs[index], float(bps[index])) for index in map(int, order)]
