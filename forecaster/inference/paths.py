"""Choosing among the routings that learnt metrics leave open."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecaster.inference.arrays import Flags, Floats, Values, project, spread
from forecaster.inference.knowledge import Knowledge, Variant
from forecaster.inference.observed import Epoch
from forecaster.inference.router import routing_key, shares_of
from netmodel.history import TrafficHistory
from netmodel.topology import Topology

# Guesses that a drain has refuted together keep the weight of this many, for other drains: the
# one or two that happened to be right about it are no better informed about the rest.
_REFUTED_WEIGHT = 3


@dataclass(frozen=True, eq=False)
class Paths:
    """The knowledge, with its guesses weighed by the drains that the history holds."""

    knowledge: Knowledge
    weights: Floats
    refuted: dict[int, Flags]  # by the key of a topology that was seen: the guesses wrong about it

    @classmethod
    def of(
        cls, knowledge: Knowledge, history: TrafficHistory, loads: Values, epochs: list[Epoch]
    ) -> Paths:
        weights, refuted = np.ones(len(knowledge.metrics.guesses) if knowledge.metrics else 1), {}
        for epoch in epochs:
            variants = knowledge.variants(epoch.topology)
            if len(variants) > 1 and history.demands.keys:
                errors = np.array([_error(v, history, loads, epoch) for v in variants])
                wrong = refuted[routing_key(epoch.topology)] = np.zeros(len(weights), np.bool_)
                for variant in np.array(variants)[errors > 2 * errors.min() + 0.02**2]:
                    wrong[variant.guesses] = True
                weights[wrong] *= min(0.25, _REFUTED_WEIGHT / max(1, wrong.sum()))
        return cls(knowledge, weights, refuted)

    def candidates(self, topology: Topology) -> tuple[list[Variant], Floats]:
        """The routings that remain possible, and the probability of each."""
        variants = self.knowledge.variants(topology)
        if len(variants) > 1 and (wrong := self.refuted.get(routing_key(topology))) is not None:
            variants = [variant for variant in variants if not wrong[variant.guesses].all()]
        support = np.array([self.weights[variant.guesses].sum() for variant in variants])
        return variants, support / support.sum()

    def likeliest(self, topology: Topology) -> Topology:
        """With the metrics whose routing is nearest to those of all the other guesses."""
        variants, support = self.candidates(topology)
        if len(variants) == 1:
            return variants[0].topology
        meshes = np.array([variant.mesh for variant in variants])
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
