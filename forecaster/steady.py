"""Traffic on a network that does not change: what the RGCN trains on and forecasts."""

from dataclasses import dataclass

from scipy import sparse

from netmodel.series import Series
from netmodel.topology import Pair, Topology


@dataclass(frozen=True, eq=False)
class SteadyTraffic:
    """Loads as they would have been had `topology` held throughout, and the demands behind them.

    `shares[pair, series]` is the part of each demand on each column of `loads`. Demands are noisy,
    may explain only part of the loads, and may have no columns. `loads` may have columns that
    `topology` does not name.
    """

    loads: Series[str]
    demands: Series[Pair]
    shares: sparse.csr_array
    topology: Topology
