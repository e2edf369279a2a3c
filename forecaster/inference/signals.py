"""Flows and counters, cut into the signals from which routing is learnt."""

from __future__ import annotations

import numpy as np

from forecaster.inference.arrays import Values
from forecaster.inference.demands import covered_bins
from forecaster.inference.observed import Epoch
from forecaster.inference.router import columns_of, loads_by_hop
from forecaster.inference.tables import Observations, Signal
from netmodel.history import TrafficHistory
from netmodel.hops import hops_of
from netmodel.routing import Ends
from netmodel.settings import HOUR

_MOST_BLOCKS = 300


def observe(history: TrafficHistory, loads: Values, epoch: Epoch) -> Observations | None:
    """Two signals: the mean level, and the changes from one block of bins to the next.

    The level is the sharper when flows cover all the traffic. The changes still work when not.
    """
    flows, hops = history.demands.values, hops_of(epoch.topology)
    rows = epoch.rows[covered_bins(flows)[epoch.rows]]
    if len(rows) < 2 or not len(hops.src):
        return None
    # Longer blocks average out the sampling of the flows.
    width = int(np.clip(len(rows) // 8, 1, max(1, HOUR // history.loads.step)))
    blocks = rows[len(rows) % width :].reshape(-1, width)[-_MOST_BLOCKS:]
    counters = hops.onto @ columns_of(epoch.topology, history.loads.keys).from_links
    block_flows = np.array([np.nan_to_num(flows[block]).mean(0, np.float64) for block in blocks])
    block_loads = loads_by_hop(np.array([loads[block].mean(0) for block in blocks]), counters)
    known = np.isfinite(block_loads)
    block_loads = np.nan_to_num(block_loads)
    if not (typical := block_loads.sum() / max(1, known.sum())) > 0:
        return None
    variance = block_loads**2 + (0.3 * typical) ** 2
    changes = Signal(
        np.diff(block_flows, axis=0),
        np.diff(block_loads, axis=0),
        (known[1:] & known[:-1]) / (variance[1:] + variance[:-1]),
    )
    # Bursts and gaps aside, one mean says all that the levels can.
    whole = known.sum(1) >= np.median(known.sum(1))
    level = block_loads[whole].sum(0) / np.maximum(known[whole].sum(0), 1)
    weight = (known[whole].mean(0) > 0.9) / (level**2 + (0.3 * typical) ** 2)
    levels = Signal(block_flows[whole].mean(0)[None], level[None], weight[None])
    return Observations(hops, Ends.of(epoch.topology, history.demands.keys), (changes, levels))
