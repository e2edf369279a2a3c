"""What a change does to the demands, at the worst moment of its window."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from forecaster.inference.arrays import Flags, Floats, differing
from forecaster.inference.router import columns_of
from forecaster.whatif.answer import MovedDemand
from forecaster.whatif.trial import Phase, Trial
from netmodel.hops import bundles
from netmodel.topology import Topology

_MOST_LISTED = 20
_NEGLIGIBLE_BPS = 1e6  # a router's own management traffic


@dataclass(frozen=True)
class Effects:
    at_risk_bps: float
    moved_bps: float
    moved: list[MovedDemand]
    added_latency_ms: float | None


def effects(trial: Trial, congested: Flags) -> Effects:
    phase, row = trial.worst()
    traffic, keys = trial.traffic, trial.situation.survey.keys
    before, after = traffic.shares(phase.before.topology), traffic.shares(phase.after.topology)
    demands = traffic.demands(phase.before.topology, phase.before.loads[row].astype(np.float64))
    arrives = np.diff(after.indptr) > 0
    cut_off = (np.diff(before.indptr) > 0) & ~arrives & ~_own(trial, phase)
    moves = (np.diff(differing(after, before).indptr) > 0) & arrives & (demands > 0)
    delay = _delays(phase.before.topology, keys)
    added = after @ delay - before @ delay
    largest = np.flatnonzero(moves)[np.argsort(-demands[moves], kind="stable")[:_MOST_LISTED]]
    moved = [
        MovedDemand(
            src=traffic.pairs[index][0],
            dst=traffic.pairs[index][1],
            bps=round(demands[index]),
            added_latency_ms=rounded(added[index]),
        )
        for index in largest
    ]
    return Effects(
        round(demands[cut_off].sum() + _dropped(trial, congested)),
        round(demands[moves].sum()),
        moved,
        rounded(np.fmax.reduce(added[moves], initial=np.nan)),
    )


def rounded(value: float) -> float | None:
    return round(float(value), 4) if np.isfinite(value) else None


def displaced(trial: Trial) -> float:
    """The most bit/s that enter or leave the network where it is out, with no other known way."""
    survey, most = trial.situation.survey, 0.0
    for phase in trial.phases:
        before, after = phase.before, phase.after
        stranded = list(survey.failover(before.topology, after.topology).stranded)
        bps = np.nansum(before.loads[:, stranded], 1).max()
        # A node that lists no edge ports has only its demands to show what it serves.
        with_ports = {link.src for link in before.topology.links if link.role != "core"}
        if (own := _own(trial, phase, frozenset(with_ports))).any():
            peak = np.fmax.reduce(before.loads, 0).astype(np.float64)
            # A given matrix has moved a site's traffic to its other nodes, if it has any.
            state = before if trial.question.matrix is None else after
            bps += trial.traffic.demands(state.topology, peak)[own].sum()
        most = max(most, float(bps))
    return round(most) if most >= _NEGLIGIBLE_BPS else 0


def _own(trial: Trial, phase: Phase, spared: frozenset[str] = frozenset()) -> Flags:
    """The demands that start or end at a node that the change takes out, and had a path."""
    out = trial.question.booking.change.nodes_out(phase.before.topology) - spared
    if not out:
        return np.zeros(len(trial.traffic.pairs), np.bool_)
    own = np.array([src in out or dst in out for src, dst in trial.traffic.pairs], np.bool_)
    return np.asarray(own & (np.diff(trial.traffic.shares(phase.before.topology).indptr) > 0))


def _dropped(trial: Trial, congested: Flags) -> float:
    """The most bit/s that the congested links cannot carry, counting each demand's loss once."""
    most = 0.0
    for phase in trial.phases:
        after = phase.after
        excess = np.nan_to_num(np.maximum(after.loads - after.capacity, 0)) * congested
        if not excess.any():
            continue
        row = int(excess.sum(1).argmax())
        loads = after.loads[row].astype(np.float64)
        shares, lost = trial.traffic.shares(after.topology), excess[row] / np.fmax(loads, 1)
        # Losses add up across parallel paths; along one path the worst link decides.
        worst = (shares > 0).multiply(lost).max(1).toarray() if shares.shape[0] else 0
        core = trial.traffic.demands(after.topology, loads) @ np.minimum(shares @ lost, worst)
        in_core = columns_of(after.topology, trial.situation.survey.keys).core
        core = max(core, excess[row, in_core].max(initial=0))
        most = max(most, core + excess[row, ~in_core].sum())
    return float(most)


def _delays(topology: Topology, keys: tuple[str, ...]) -> Floats:
    """By column, in ms. An aggregate interface has none, or its members would count twice."""
    delay = np.zeros(len(topology.links))
    for bundle in bundles(topology):
        known = (topology.links[link].delay_ms for link in bundle.links)
        delay[list(bundle.members)] = next((ms for ms in known if ms is not None), np.nan)
    return np.asarray(delay @ columns_of(topology, keys).from_links)
