"""A history rewritten as it would have been on another topology."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from forecaster.inference.anchor import Anchor
from forecaster.inference.arrays import Flags, Floats, Indices, Values, differing, spread
from forecaster.inference.demands import Demands, fit_demands
from forecaster.inference.exits import Exits, Failover
from forecaster.inference.knowledge import Knowledge
from forecaster.inference.observed import (
    Epoch,
    columns_moved,
    epochs_of,
    observed_timeline,
    saturated,
)
from forecaster.inference.paths import Paths
from forecaster.inference.router import columns_of, has_metrics, routing_key, shares_of
from forecaster.rgcn.past import mean
from forecaster.steady import SteadyTraffic
from netmodel.history import TrafficHistory
from netmodel.timeline import Timeline
from netmodel.topology import Topology

_KEPT = 3  # rewritten histories, for the baseline to use after the model
_MOST_EPOCHS = 24  # beyond these, the briefest are masked: each costs a routing of the network


@dataclass(frozen=True, eq=False)
class Survey:
    """What a history shows of a network. Everything is worked out when first needed.

    Its methods take topologies as declared, and put any learnt metrics in themselves.
    """

    history: TrafficHistory
    knowledge: Knowledge
    _surprises: dict[int, Values] = field(default_factory=dict)
    _steady: dict[int, SteadyTraffic] = field(default_factory=dict)

    @cached_property
    def timeline(self) -> Timeline:
        return observed_timeline(self.history)

    @property
    def keys(self) -> tuple[str, ...]:
        return self.history.loads.keys

    @property
    def current(self) -> Topology:
        return self.timeline.topologies[-1]

    @cached_property
    def stated_epochs(self) -> list[Epoch]:
        found = epochs_of(self.timeline, self.history.loads)
        return found or [Epoch(self.current, np.arange(len(self.history.loads.values)))]

    @cached_property
    def paths(self) -> Paths:
        epochs = self.stated_epochs[:_MOST_EPOCHS]
        return Paths.of(self.knowledge, self.history, self.unsaturated, epochs)

    @cached_property
    def epochs(self) -> list[Epoch]:
        return [replace(e, topology=self.paths.likeliest(e.topology)) for e in self.stated_epochs]

    @cached_property
    def routing_is_known(self) -> bool:
        return has_metrics(self.paths.likeliest(self.current))

    @cached_property
    def saturated(self) -> Flags:
        return saturated(self.timeline, self.history.loads)

    @cached_property
    def unsaturated(self) -> Values:
        values = self.history.loads.values
        return (
            np.where(self.saturated, np.float32(np.nan), values) if self.saturated.any() else values
        )

    @cached_property
    def demands(self) -> Demands:
        variances = self.knowledge.variances
        return fit_demands(self.history, self.unsaturated, self.epochs[:_MOST_EPOCHS], variances)

    @cached_property
    def exits(self) -> Exits:
        rows = spread(self.epochs[0].rows, 96)
        loads = mean(self.history.loads.values[rows], 0).astype(np.float64)
        return Exits(self.keys, loads, self.demands.pairs, self.demands.mean)

    def shares(self, topology: Topology) -> sparse.csr_array:
        """[pair of `demands`, column]."""
        return shares_of(self.paths.likeliest(topology), self.demands.pairs, self.keys)

    @cached_property
    def offered(self) -> Values:
        """The loads, with each saturated bin raised to what the other evidence says of it."""
        values = self.history.loads.values
        if not self.routing_is_known or not self.saturated.any():
            return values
        values, full = values.copy(), np.asarray(self.saturated.any(1))
        for epoch in self.epochs[:_MOST_EPOCHS]:
            if not len(rows := epoch.rows[full[epoch.rows]]):
                continue
            shares = self._shares(epoch)
            focus = shares @ self.saturated[rows].any(0).astype(float) > 0
            for group, anchor in self._anchors(epoch, rows, focus, values):
                cells = np.ix_(rows[group], anchor.columns)
                expected = self.demands.expected(rows[group], anchor.shares)
                estimate = expected + anchor.complete(self.unsaturated[cells] - expected)
                values[cells] = np.where(
                    self.saturated[cells], np.maximum(estimate, values[cells]), values[cells]
                )
        return values

    def on(self, topology: Topology) -> SteadyTraffic:
        """The history had this topology held throughout. Not to be written to."""
        key = routing_key(topology)
        self._steady[key] = self._steady.pop(key) if key in self._steady else self._on(topology)
        if len(self._steady) > _KEPT:
            del self._steady[next(iter(self._steady))]
        return self._steady[key]

    def _on(self, topology: Topology) -> SteadyTraffic:
        target, values = self.paths.likeliest(topology), self.offered
        other = [e for e in self.epochs if routing_key(e.topology) != routing_key(target)]
        placed = sum(len(epoch.rows) for epoch in self.epochs)
        down = columns_of(target, self.keys).down
        if other or placed < len(values) or down.any():
            values = values.copy()
            self._mask_transitions(values)
            # A guess at the routing is worse than a gap, where there is history enough without it.
            trusted = self.routing_is_known or 2 * sum(len(e.rows) for e in other) > placed
            recent = max(self.epochs, key=lambda epoch: epoch.rows[-1])
            for epoch in other:
                if trusted and (epoch is recent or epoch in self.epochs[:_MOST_EPOCHS]):
                    values[epoch.rows] = self._rewrite(epoch, target)
                else:
                    moved = columns_moved(epoch.topology, target, self.keys)
                    values[np.ix_(epoch.rows, moved)] = np.nan
            values[:, down] = 0
        flows = self.history.demands
        shares = shares_of(target, flows.keys, self.keys)
        return SteadyTraffic(replace(self.history.loads, values=values), flows, shares, target)

    def moved(self, before: Topology, after: Topology) -> Flags:
        """The columns whose load differs between the two."""
        switched = columns_of(before, self.keys).down != columns_of(after, self.keys).down
        moved: Flags = switched.copy()
        moved[differing(self.shares(before), self.shares(after)).indices] = True
        for old, new in ((before, after), (after, before)):
            moved[self.failover(old, new).carry.indices] = True
        return moved

    def failover(self, before: Topology, after: Topology) -> Failover:
        """Where the traffic goes of the edge ports that are out in `after` only."""
        old, new = columns_of(before, self.keys), columns_of(after, self.keys)
        if not (new.down & ~old.down & ~new.core).any():
            return Failover(sparse.csr_array((len(self.keys), len(self.keys))))
        return self.exits.failover(self.paths.likeliest(before), self.paths.likeliest(after))

    @property
    def latest_loads(self) -> Floats:
        return mean(self.offered[-3:], 0).astype(np.float64)

    def _mask_transitions(self, values: Values) -> None:
        mixed, loads = np.ones(len(values), np.bool_), self.history.loads
        for epoch in self.epochs:
            mixed[epoch.rows] = False
        for row in np.flatnonzero(mixed):
            start = loads.start + row * loads.step
            sides = (self.timeline.at(start + share * loads.step) for share in (0.04, 0.5, 0.96))
            first, *rest = map(self.paths.likeliest, sides)
            own = self.paths.likeliest(self.current)
            for side in (*rest, own):
                values[row, columns_moved(first, side, self.keys)] = np.nan

    def _shares(self, epoch: Epoch) -> sparse.csr_array:
        return shares_of(epoch.topology, self.demands.pairs, self.keys)

    def _anchors(
        self, epoch: Epoch, rows: Indices, focus: Flags, values: Values
    ) -> list[tuple[Flags, Anchor]]:
        """One for the rows with flows and one for those without."""
        demands, shares = self.demands, self._shares(epoch)
        usable = _measured(values, rows)
        return [
            (group, Anchor.of(shares, demands.mean, demands.spread(covered), usable, focus))
            for covered in (True, False)
            if (group := demands.covered[rows] == covered).any()
        ]

    def surprises(self, epoch: Epoch) -> Values:
        """[row of the epoch, column]: the loads less what the demands make of them."""
        if id(epoch) not in self._surprises:
            expected = self.demands.expected(epoch.rows, self._shares(epoch))
            self._surprises[id(epoch)] = self.offered[epoch.rows] - expected
        return self._surprises[id(epoch)]

    def _rewrite(self, epoch: Epoch, target: Topology) -> Values:
        then, now = columns_of(epoch.topology, self.keys), columns_of(target, self.keys)
        loads = self.offered[epoch.rows]
        loads[:, now.routed & ~then.routed] = 0
        shares = shares_of(target, self.demands.pairs, self.keys)
        change = differing(shares, self._shares(epoch))
        if len(columns := np.unique(change.indices)):
            change, focus = change[:, columns], np.diff(change.indptr) > 0
            moved = loads[:, columns] + self.demands.expected(epoch.rows, change)
            for group, anchor in self._anchors(epoch, epoch.rows, focus, self.offered):
                surprise = anchor.complete(self.surprises(epoch)[np.ix_(group, anchor.columns)])
                moved[group] += surprise @ anchor.gain(change).astype(np.float32)
            # A linear estimate can fall below zero where most of a link's traffic leaves it.
            usual = self.demands.hidden @ shares[:, columns]
            least = np.minimum(0.3 * usual, loads[:, columns] + (usual * ~then.routed[columns]))
            loads[:, columns] = np.maximum(moved, least)
        if (ports := (then.down != now.down) & ~now.core).any():
            self._move_ports(loads, epoch, target, ports & then.down)
        return loads

    def _move_ports(self, loads: Values, epoch: Epoch, target: Topology, back: Flags) -> None:
        carry = self.exits.failover(epoch.topology, target).carry
        loads += (carry.T @ self.offered[epoch.rows].T).T
        np.maximum(loads, 0, out=loads)
        if back.any() and epoch is not self.epochs[0]:
            # Nothing says how much of the group's traffic would have been this port's.
            stood_in = self.exits.failover(target, epoch.topology).carry
            loads[:, np.unique(stood_in.indices)] = np.nan
        loads[:, back] = np.nan

    def doubt(self, topology: Topology) -> Floats:
        """By column: the standard error of `on(topology)` that lasts from bin to bin."""
        main = self.epochs[0]
        if routing_key(self.paths.likeliest(topology)) == routing_key(main.topology):
            return np.zeros(len(self.keys))
        demands = self.demands
        change = differing(self.shares(topology), self._shares(main))
        doubt, covered = np.zeros(len(self.keys)), bool(demands.covered[-12:].any())
        if len(columns := np.unique(change.indices)):
            usable = _measured(self.offered, main.rows)
            focus = np.diff(change.indptr) > 0
            anchor = Anchor.of(
                self._shares(main), demands.mean, demands.spread(covered), usable, focus
            )
            doubt[columns] = np.sqrt(anchor.doubt(change[:, columns]))
        return doubt


def _measured(values: Values, rows: Indices) -> Flags:
    return np.asarray(np.isfinite(values[spread(rows, 64)]).any(0))
