"""Choosing among the routings that learnt metrics leave open."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecaster.inference.arrays import Flags, Values, project, spread
from forecaster.inference.knowledge import Knowledge, Variant
from forecaster.inference.observed import Epoch
from forecaster.inference.router import shares_of
from netmodel.history import TrafficHistory
from netmodel.topology import Topology


@dataclass(frozen=True, eq=False)
class Paths:
    """The knowledge, less the guesses that drains since its training have proved wrong."""

    knowledge: Knowledge
    alive: Flags

    @classmethod
    def of(
        cls, knowledge: Knowledge, history: TrafficHistory, loads: Values, epochs: list[Epoch]
    ) -> Paths:
        alive = np.ones(len(knowledge.metrics.guesses) if knowledge.metrics else 1, np.bool_)
        for epoch in epochs:
            variants = cls(knowledge, alive).candidates(epoch.topology)
            if len(variants) > 1 and history.demands.keys:
                errors = np.array([_error(v, history, loads, epoch) for v in variants])
                for variant in np.array(variants)[errors > 2 * errors.min() + 0.02**2]:
                    alive[variant.guesses] = False
        return cls(knowledge, alive)

    def candidates(self, topology: Topology) -> list[Variant]:
        return [v for v in self.knowledge.variants(topology) if self.alive[v.guesses].any()]

    def likeliest(self, topology: Topology) -> Topology:
        """With the metrics whose routing is nearest to those of all the other guesses."""
        variants = self.candidates(topology)
        if len(variants) == 1:
            return variants[0].topology
        meshes = np.array([variant.mesh for variant in variants])
        support = np.array([self.alive[variant.guesses].sum() for variant in variants])
        apart = (abs(meshes[:, None] - meshes) / (meshes[:, None] + meshes + 1)).sum(2)
        return variants[int(np.argmin(apart @ support))].topology


def _error(variant: Variant, history: TrafficHistory, loads: Values, epoch: Epoch) -> float:
    """The squared relative errors of the mean loads, summed over the links."""
    rows, flows = spread(epoch.rows, 48), history.demands
    routed = project(
        flows.values, rows, shares_of(variant.topology, flows.keys, history.loads.keys)
    )
    both = np.isfinite(routed + loads[rows])
    expected, actual = (np.where(both, x, 0).sum(0, np.float64) for x in (routed, loads[rows]))
    expected *= actual.sum() / max(expected.sum(), 1)
    return float((((expected - actual) / (actual + 0.3 * actual.mean() + 1)) ** 2).sum())
