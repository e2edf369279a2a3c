"""What training finds out about a network, apart from how to forecast it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from forecaster.inference.arrays import Floats, Indices
from forecaster.inference.metrics import LearntMetrics
from forecaster.inference.router import has_metrics, mesh_loads
from netmodel.hops import hops_of
from netmodel.topology import Pair, Topology


@dataclass(frozen=True, eq=False)
class Variant:
    """One way in which a topology may be routed, and the guesses at the metrics that lead to it."""

    topology: Topology
    guesses: Indices
    mesh: Floats  # by hop, the load of a full mesh: a measure of how far two variants differ


@dataclass(frozen=True, eq=False)
class Knowledge:
    """`variances` are those of the demands, where there are no flows to tell."""

    metrics: LearntMetrics | None = None
    variances: Mapping[Pair, float] = field(default_factory=dict)

    @cached_property
    def variants(self) -> Callable[[Topology], list[Variant]]:
        """The distinct routings of a topology under the learnt metrics."""
        return lru_cache(maxsize=128)(self._variants)

    def _variants(self, topology: Topology) -> list[Variant]:
        learnt = self.metrics
        if learnt is None or (has_metrics(topology) and np.isnan(learnt.stated).all()):
            count = len(learnt.guesses) if learnt else 1
            return [Variant(topology, np.arange(count), np.zeros(0))]
        metrics = np.tile(
            [link.metric or np.median(learnt.guesses[0]) for link in topology.links],
            (len(learnt.guesses), 1),
        )
        ours = [index for index, link in enumerate(topology.links) if learnt.covers(link)]
        metrics[:, ours] = learnt.guesses[:, [learnt.index[topology.links[i].name] for i in ours]]
        hops = hops_of(topology)
        meshes = np.array([mesh_loads(replace(hops, metric=row[hops.link])) for row in metrics])
        _, firsts, kinds = np.unique(
            meshes.round(6), axis=0, return_index=True, return_inverse=True
        )
        return [
            Variant(_with(topology, metrics[first]), np.flatnonzero(kinds == kind), meshes[first])
            for kind, first in enumerate(firsts)
        ]


def _with(topology: Topology, metrics: Floats) -> Topology:
    links = zip(topology.links, metrics.tolist(), strict=True)
    return replace(
        topology, links=tuple(replace(k, metric=m) if k.is_core else k for k, m in links)
    )
