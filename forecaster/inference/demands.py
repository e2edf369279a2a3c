"""The demands behind the loads: flows scaled to the counters, and an estimate of the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b

import numpy as np
from scipy import sparse

from forecaster.inference.anchor import Spread
from forecaster.inference.arrays import Flags, Floats, Indices, Values, project, spread
from forecaster.inference.observed import Epoch
from forecaster.inference.router import columns_of, loads_by_hop, routing_key, shares_of
from forecaster.inference.tomography import Shift, mean_demands, pair_variances, spread_of
from forecaster.rgcn.past import mean, median, quantiles
from netmodel.history import TrafficHistory
from netmodel.hops import hops_of
from netmodel.settings import DAY, HOUR, MINUTE
from netmodel.topology import Pair, Topology

FLOW_NOISE = 0.1  # of a pair's volume in one bin, from sampling and timeouts
AGREEMENT = 0.1  # flows and counters that differ by less agree
_MOST_HIDDEN_PAIRS = 20_000
_BALANCED = 0.01  # of a node's traffic: counters of what it only passes on differ by less
_MOST_SHIFTS = 32
_REFIT_EVERY = 6 * HOUR
_EDGE = 15 * MINUTE  # on each side of a change, over which the jump in the loads is measured


@dataclass(frozen=True, eq=False)
class Demands:
    """A demand in a bin is expected to be `scale` times its flows, plus its `hidden` mean.

    `pairs` begins with those of the flows. `covered[bin]` is false where no flows were collected.
    """

    pairs: tuple[Pair, ...]
    flows: Values
    covered: Flags
    scale: float
    seen: Floats  # the mean of the scaled flows
    hidden: Floats
    hidden_spread: Spread

    @property
    def mean(self) -> Floats:
        return self.seen + self.hidden

    def spread(self, covered: bool) -> Spread:
        """How far demands are from what is expected, in a bin with flows or without."""
        own = Spread((FLOW_NOISE * self.seen) ** 2, 0.02 * self.seen)
        own = own if covered else spread_of(self.seen, None)
        hidden = self.hidden_spread
        return Spread(own.variance + hidden.variance, own.swing + hidden.swing)

    def expected(self, rows: Indices, shares: sparse.csr_array) -> Values:
        """[row, column]: the loads that these demands make."""
        loads = np.tile((self.mean @ shares).astype(np.float32), (len(rows), 1))
        if (covered := self.covered[rows]).any():
            count = self.flows.shape[1]
            routed = project(
                self.flows, rows[covered], shares[:count], self.seen[:count] / self.scale
            )
            loads[covered] = np.float32(self.scale) * routed + (self.hidden @ shares).astype(
                np.float32
            )
        return loads


def covered_bins(flows: Values) -> Flags:
    return np.asarray(np.isfinite(flows[:, :: max(1, flows.shape[1] // 16)]).any(1))


def fit_demands(
    history: TrafficHistory, loads: Values, epochs: list[Epoch], learnt: Mapping[Pair, float]
) -> Demands:
    """`loads` has gaps where the history's are saturated. `epochs[0]` is the longest."""
    main, keys, flows = epochs[0], history.loads.keys, history.demands
    covered = covered_bins(flows.values)
    rows = _settled_rows(history, main.rows[covered[main.rows]])
    seen, scale, complete = np.zeros(len(flows.keys)), 1.0, False
    if len(rows):
        seen = np.nan_to_num(mean(flows.values[rows], 0)).astype(np.float64)
        routed = project(flows.values, rows, shares_of(main.topology, flows.keys, keys), seen)
        core = columns_of(main.topology, keys).routed
        scale, complete, missing = _compare(loads[rows][:, core], routed[:, core])
        if not missing:
            nothing = np.zeros(len(seen))
            no_spread = Spread(nothing, nothing)
            return Demands(
                flows.keys, flows.values, covered, scale, scale * seen, nothing, no_spread
            )
    else:
        rows, covered = _settled_rows(history, main.rows), np.zeros_like(covered)

    def remainder(topology: Topology, rows: Indices) -> Floats:
        shares = shares_of(topology, flows.keys, keys)
        explained = scale * project(flows.values, rows, shares, seen) if covered.any() else 0
        typical = median((loads[rows] - explained).astype(np.float32).T).astype(np.float64)
        return np.where(columns_of(topology, keys).down, 0, typical)

    transit = _transit_nodes(main.topology, keys, loads[rows])
    candidates = hidden_pairs(main.topology, transit)
    if complete:  # what is missing then comes from pairs that no exporter sees
        exported = {pair for pair, volume in zip(flows.keys, seen, strict=True) if volume}
        candidates = tuple(pair for pair in candidates if pair not in exported)
    variances = None
    if learnt and not covered.any():
        typical = float(np.median(list(learnt.values())))
        variances = np.array([learnt.get(pair, typical) for pair in candidates])
    shifts = [
        (
            topology,
            np.mean([remainder(main.topology, outside) for outside, _ in edges], 0),
            np.mean([remainder(topology, inside) for _, inside in edges], 0),
            (history.loads.end // _REFIT_EVERY * _REFIT_EVERY - time) / DAY,
        )
        for topology, edges, time in _spells(history, epochs)
    ]
    evidence = _Evidence(
        main.topology, candidates, keys, remainder(main.topology, rows), variances, shifts
    )
    estimate = _estimate(evidence)

    place = dict(flows.index)
    where = [place.setdefault(pair, len(place)) for pair in candidates]
    hidden, variance, swing = np.zeros((3, len(place)))
    deviation = spread_of(estimate, variances)
    hidden[where], variance[where], swing[where] = estimate, deviation.variance, deviation.swing
    seen = np.pad(scale * seen, (0, len(place) - len(seen)))
    return Demands(
        tuple(place), flows.values, covered, scale, seen, hidden, Spread(variance, swing)
    )


def _settled_rows(history: TrafficHistory, rows: Indices) -> Indices:
    """Recent rows, and the same ones for hours on end, so that a fit on them can be reused."""
    until = history.loads.end // _REFIT_EVERY * _REFIT_EVERY
    times = history.loads.times[rows]
    settled = rows[(times < until) & (times >= until - 2 * DAY)]
    return spread(settled if len(settled) >= 12 else rows, 192)


def _compare(loads: Values, routed: Values) -> tuple[float, bool, bool]:
    """The flows' scale, whether it fits most links, and whether any link has traffic beyond it."""
    both = np.isfinite(loads + routed)
    counted, sampled = (np.where(both, x, 0).sum(0, np.float64) for x in (loads, routed))
    busy = counted > 0.05 * counted.sum() / max(1, len(counted))
    if not (busy & (sampled > 0)).any():
        return 1.0, False, bool(busy.any())
    ratio = counted[busy] / np.maximum(sampled[busy], 1e-6 * counted[busy])
    scale = float(np.median(ratio[sampled[busy] > 0]))
    complete = np.mean(abs(ratio / scale - 1) < AGREEMENT) >= 0.6
    if not complete:
        scale = max(1.0, float(np.quantile(ratio[sampled[busy] > 0], 0.1)))
    return scale, bool(complete), bool((ratio > scale * (1 + AGREEMENT)).any())


@lru_cache(maxsize=8)
def hidden_pairs(topology: Topology, transit: frozenset[str] = frozenset()) -> tuple[Pair, ...]:
    """Every pair of nodes; in a large network, neighbours and the nodes likeliest to be ends."""
    core = [link for link in topology.links if link.is_core and link.dst]
    size = dict.fromkeys(sorted({link.src for link in core} | {k.dst or "" for k in core}), 0.0)
    for link in topology.links:
        if link.src in size:
            size[link.src] += (link.capacity_bps or 1) * (1 if link.is_core else 1000)
    ends = sorted(size, key=lambda node: -size[node])
    ends = [node for node in ends if node not in transit][: int(_MOST_HIDDEN_PAIRS**0.5)]
    pairs = {(a, b) for a in ends for b in ends} | {(link.src, link.dst or "") for link in core}
    return tuple(sorted(pair for pair in pairs if pair[0] != pair[1] and transit.isdisjoint(pair)))


def _transit_nodes(topology: Topology, keys: tuple[str, ...], loads: Values) -> frozenset[str]:
    """Nodes with no edge port that send on, bin after bin, just what they receive.

    That shows nothing where each link carries the same both ways, so those are left out.
    """
    hops = hops_of(topology)
    if not len(hops.src) or len(loads) < 12:
        return frozenset()
    by_hop = loads_by_hop(loads, hops.onto @ columns_of(topology, keys).from_links)
    nodes = sparse.eye_array(hops.nodes, format="csr")
    sent, received = by_hop @ nodes[hops.src], by_hop @ nodes[hops.dst]
    own = quantiles(abs(sent - received).T.astype(np.float32), [0.9])[0]
    level = median((sent + received).T.astype(np.float32)) / 2
    between = sparse.csr_array(
        (mean(by_hop.astype(np.float32), 0), (hops.src, hops.dst)), nodes.shape
    )
    lopsided = abs(between - between.T).sum(1) > 10 * _BALANCED * level
    found = {topology.nodes[n].name for n in np.flatnonzero((own < _BALANCED * level) & lopsided)}
    return frozenset(found - {link.src for link in topology.links if link.role != "core"})


def _spells(
    history: TrafficHistory, epochs: list[Epoch]
) -> list[tuple[Topology, list[tuple[Indices, Indices]], int]]:
    """The latest spells of other routing: the rows on both sides of each edge, and its time."""
    main, width = epochs[0], max(1, _EDGE // history.loads.step)
    spells = []
    for epoch in epochs[1:]:
        if routing_key(epoch.topology) == routing_key(main.topology):
            continue
        for run in np.split(epoch.rows, np.flatnonzero(np.diff(epoch.rows) > 1) + 1):
            before = main.rows[(main.rows < run[0]) & (main.rows >= run[0] - width - 1)][-width:]
            after = main.rows[(main.rows > run[-1]) & (main.rows <= run[-1] + width + 1)][:width]
            edges = [(o, i) for o, i in ((before, run[:width]), (after, run[-width:])) if len(o)]
            if edges:
                spells.append((epoch.topology, edges, int(history.loads.times[run[0]])))
    most = _MOST_SHIFTS if len(history.loads.keys) < 500 else 4
    return sorted(spells, key=lambda spell: spell[2])[-most:]


@dataclass(frozen=True)
class _Evidence:
    """All that an estimate depends on, compared by content."""

    topology: Topology
    pairs: tuple[Pair, ...]
    keys: tuple[str, ...]
    loads: Floats = field(compare=False)
    variances: Floats | None = field(compare=False)
    shifts: list[tuple[Topology, Floats, Floats, float]] = field(compare=False)
    digest: bytes = field(init=False)

    def __post_init__(self) -> None:
        parts = [self.loads, () if self.variances is None else self.variances]
        for topology, outside, inside, age in self.shifts:
            parts += [outside, inside, np.array([routing_key(topology), age])]
        object.__setattr__(self, "digest", blake2b(np.concatenate(parts).tobytes()).digest())


@lru_cache(maxsize=8)
def _estimate(evidence: _Evidence) -> Floats:
    pairs, keys = evidence.pairs, evidence.keys
    shifts = [
        Shift(shares_of(topology, pairs, keys), outside, inside, max(age, 0))
        for topology, outside, inside, age in evidence.shifts
    ]
    shares = shares_of(evidence.topology, pairs, keys)
    return mean_demands(pairs, shares, evidence.loads, evidence.variances, shifts)


def learn_variances(loads: Values, main: Epoch, keys: tuple[str, ...]) -> dict[Pair, float]:
    """The variance of each pair, from loads alone. Empty with too few whole bins."""
    pairs = hidden_pairs(main.topology)
    shares = shares_of(main.topology, pairs, keys)
    rows = main.rows[np.isin(main.rows - 1, main.rows)]
    steps = (loads[rows] - loads[rows - 1]).astype(np.float64)
    columns = (shares.sum(0) > 0) & (np.isfinite(steps).sum(0) > 0.9 * len(rows))
    steps = (
        np.nan_to_num(steps[:, columns][np.isfinite(steps[:, columns]).mean(1) > 0.98])
        if columns.any()
        else steps[:0]
    )
    if len(steps) < max(100, columns.sum()):
        return {}
    return dict(zip(pairs, pair_variances(steps, shares[:, columns]).tolist(), strict=True))
