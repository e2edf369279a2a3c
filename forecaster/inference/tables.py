"""Forwarding tables read off the traffic.

A demand's rises and falls show on the links that it crosses. So each entry of a table, "traffic
for t leaves n by this hop", can be tested: would the counters fit better had it left by another?
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from forecaster.inference.arrays import Flags, Floats, Indices, differing
from netmodel.hops import Hops
from netmodel.routing import Ends, Forwarding, may_enter

SIGNIFICANT = 12.0  # a change in chi-squared that noise seldom makes
_MOST_STATES = 3000  # the busiest; the others' traffic is too faint to follow


@dataclass(frozen=True, eq=False)
class Signal:
    """`flows[row, pair]` should make `loads[row, hop]`. `weight` is 0 where a load is unknown.

    Only the ratios of the weights matter: the size of the noise is taken from the fit.
    """

    flows: Floats
    loads: Floats
    weight: Floats

    def residual(self, shares: sparse.csr_array) -> tuple[float, Floats]:
        """The factor on the flows that fits best, and what it leaves."""
        routed = self.flows @ shares
        weighted = self.weight * routed
        scale = max(float((weighted * self.loads).sum() / ((weighted * routed).sum() + 1e-300)), 0)
        return scale, self.loads - scale * routed

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.weight))

    def noise(self, residual: Floats) -> float:
        return float((self.weight * residual**2).sum() / max(1, self.count)) + 0.003**2


@dataclass(frozen=True, eq=False)
class Choices:
    """Each way out of each busy state, with the chi-squared gained by changing the table there."""

    state: Indices
    target: Indices
    hop: Indices
    chosen: Flags
    alone: Floats  # by making it the only next hop
    toggled: Floats  # by adding it to the next hops, or taking it out
    detour: sparse.csr_array  # [choice, hop]: the path that it starts, less the present one


@dataclass(frozen=True, eq=False)
class Observations:
    """What was measured under one topology."""

    hops: Hops
    ends: Ends
    signals: tuple[Signal, ...]

    def tables(self, metric: Floats) -> Forwarding:
        return Forwarding.shortest(replace(self.hops, metric=metric), self.ends.targets)

    def misfit(self, tables: Forwarding) -> float:
        """Twice the negative log-likelihood, up to a constant."""
        shares = tables.shares(self.ends.states)
        return sum(s.count * float(np.log(s.noise(s.residual(shares)[1]))) for s in self.signals)

    def refine(self, tables: Forwarding, rounds: int) -> tuple[Forwarding, Choices]:
        """Make the best significant change for each target, again and again."""
        misfit, choices = self.misfit(tables), self.choices(tables)
        for _ in range(rounds):
            gain = np.maximum(choices.alone, choices.toggled)
            order = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > SIGNIFICANT)]
            # Two changes for one target could close a loop between them.
            moves = order[np.sort(np.unique(choices.target[order], return_index=True)[1])]
            while len(moves):
                changed = _changed(tables, choices, moves)
                if (better := self.misfit(changed)) < misfit:
                    break
                moves = moves[: len(moves) // 2]
            if not len(moves):
                break
            tables, misfit, choices = changed, better, self.choices(changed)
        return tables, choices

    def choices(self, tables: Forwarding) -> Choices:
        hops, visits = self.hops, tables.visits(self.ends.states)
        shares = visits @ tables.leaving
        ways = np.diff(tables.leaving.indptr)
        volume = (sum(abs(signal.flows).mean(0) for signal in self.signals) @ visits) * (ways > 0)
        busy = np.argsort(-volume, kind="stable")[: min(_MOST_STATES, np.count_nonzero(volume))]

        row, hop = np.nonzero((busy % hops.nodes)[:, None] == hops.src)
        state, target = busy[row], busy[row] // hops.nodes
        onward = target * hops.nodes + hops.dst[hop]
        arrives = (ways[onward] > 0) | (hops.dst[hop] == self.ends.targets[target])
        loops = tables.visits(onward)[np.arange(len(row)), state] > 0
        valid = arrives & ~loops & may_enter(hops, self.ends.targets)[target, hop]
        row, hop, state, target = row[valid], hop[valid], state[valid], target[valid]
        detour = detours(tables, tables, state, hop)

        # Moving a share f of a state's traffic onto a detour gains 2 f pull - f^2 cost.
        pull, cost = np.zeros((2, len(row)))
        entry = np.repeat(np.arange(len(row)), np.diff(detour.indptr))
        cells = row[entry], detour.indices
        for signal in self.signals:
            scale, residual = signal.residual(shares)
            traffic = scale * (signal.flows @ visits[:, busy]).T
            weight = signal.weight / signal.noise(residual)
            along = (traffic @ (weight * residual))[cells] * detour.data
            pull += np.bincount(entry, along, len(row))
            cost += np.bincount(entry, (traffic**2 @ weight)[cells] * detour.data**2, len(row))
        chosen, count = tables.chosen[target, hop], ways[state]
        share = np.where(chosen, -1 / np.maximum(count - 1, 1), 1 / (count + 1))
        toggled = 2 * share * pull - share**2 * cost
        return Choices(state, target, hop, chosen, 2 * pull - cost, toggled, detour)


def detours(tables: Forwarding, then: Forwarding, state: Indices, hop: Indices) -> sparse.csr_array:
    """[choice, hop]: leaving by `hop` and following `then`, less following `tables` throughout."""
    hops = tables.hops
    onward = state - state % hops.nodes + hops.dst[hop]
    first = sparse.eye_array(len(hops.src), format="csr")[hop]
    return differing(first + then.shares(onward), tables.shares(state))


def _changed(tables: Forwarding, choices: Choices, moves: Indices) -> Forwarding:
    chosen, hops = tables.chosen.copy(), tables.hops
    for move in moves:
        target, hop = choices.target[move], choices.hop[move]
        if choices.alone[move] >= choices.toggled[move]:
            chosen[target, hops.src == hops.src[hop]] = False
        chosen[target, hop] ^= True
    return Forwarding(hops, chosen)
