"""Traffic on a network that does not change: what the RGCN trains on and forecasts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from netmodel.series import Series
from netmodel.topology import Pair, Topology


@dataclass(frozen=True, eq=False)
class SteadyTraffic:
    """Loads as they would have been had `topology` held throughout, and the demands behind them.

    `shares[pair, series]` is the part of each demand on each column of `loads`. Demands are noisy,
    may explain only part of the loads, and may have no columns. `loads` may have columns that
    `topology` does not name; one named for a node is a series that sits on that node.
    """

    loads: Series[str]
    demands: Series[Pair]
    shares: sparse.csr_array
    topology: Topology

    @classmethod
    def without_flows(cls, loads: Series[str], topology: Topology) -> SteadyTraffic:
        no_flows: Series[Pair] = Series(loads.start, loads.step, (), loads.values[:, :0])
        return cls(loads, no_flows, sparse.csr_array((0, len(loads.keys))), topology)

    def narrowed(self, columns: NDArray[np.int64], most_demands: int) -> SteadyTraffic:
        """These columns, and the largest of the demands that cross them."""
        shares, flows = self.shares[:, columns], self.demands.values
        size = np.nansum(flows[:: -max(1, len(flows) // 41)], 0) * (np.diff(shares.indptr) > 0)
        kept = np.argsort(-size, kind="stable")[: min(most_demands, np.count_nonzero(size))]
        kept.sort()
        loads, demands = self.loads, self.demands
        return SteadyTraffic(
            Series(
                loads.start,
                loads.step,
                tuple(loads.keys[c] for c in columns),
                loads.values.take(columns, 1),
            ),
            Series(
                loads.start, loads.step, tuple(demands.keys[k] for k in kept), flows.take(kept, 1)
            ),
            shares[kept],
            self.topology,
        )
