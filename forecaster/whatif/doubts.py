"""The reasons for which a change cannot be called safe, though nothing is forecast to congest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from forecaster.inference.agreement import unexplained
from forecaster.inference.arrays import Flags, Floats, differing
from forecaster.inference.router import columns_of, shares_of
from forecaster.whatif.answer import Cause
from forecaster.whatif.question import Situation
from forecaster.whatif.trial import Phase, Trial
from netmodel.hops import bundles, hops_of
from netmodel.plan import expected_silent
from netmodel.settings import DAY, HOUR, format_duration

_ENOUGH = 0.9  # of the hours of history needed, which must have a measurement
_FLOWS_EXPECTED_FOR = 2 * DAY  # after which their absence is the way things are


@dataclass(frozen=True, eq=False)
class Doubt:
    """`columns` are those whose forecast it discredits: None for all of them."""

    cause: Cause
    reason: str
    columns: Flags | None = None


def history_needed(ahead: float) -> float:
    """A whole day, to know the daily peak; and up to a week, to look as far ahead."""
    return float(np.clip(ahead, DAY, 7 * DAY))


def doubts(trial: Trial) -> list[Doubt]:
    situation, survey = trial.situation, trial.situation.survey
    named = trial.question.booking.change.links_touched(survey.current)
    links = map(survey.current.link_of_series.get, survey.keys)
    # The traffic that moves comes off these, so a doubt about one is a doubt about everything.
    sources = np.array([link is not None and link.name in named for link in links], np.bool_)
    sources &= np.any([phase.changed for phase in trial.phases], 0)
    rising = trial.rising
    found = []
    if situation.lagging:
        found.append(Doubt("lagging", "ingest is behind, so the latest state may be missing"))

    def add(cause: Cause, columns: Flags, reason: str) -> None:
        if columns.any():
            text = reason.format(listed([survey.keys[c] for c in np.flatnonzero(columns)]))
            found.append(Doubt(cause, text, None if (columns & sources).any() else columns))

    measured = sources | rising
    if trial.question.matrix is not None:
        measured &= ~columns_of(survey.current, survey.keys).core
    elif _flows_are_stale(situation):
        found.append(Doubt("stale", "flows have stopped arriving"))
    stale = measured & ~_by_bundle(situation, _fresh(situation))
    add("stale", stale, "no recent counters for {}")
    needed = history_needed(trial.question.booking.end - situation.now)
    known = _by_bundle(situation, hours_measured(situation, measured) >= _ENOUGH * needed / HOUR)
    hours = format_duration(-(-needed // HOUR) * HOUR)
    add("short_history", measured & ~known & ~stale, f"less than {hours} of history for {{}}")
    add(
        "unexplained",
        (sources | rising) & unexplained(survey),
        "demands and routing do not explain the counters of {}",
    )
    sized = np.all([np.isfinite(p.after.capacity) | ~p.pressed for p in trial.phases], 0)
    add("unknown_capacity", rising & ~_by_bundle(situation, sized), "no capacity is known for {}")
    # One side of a bundle may have the capacity and the other the counters.
    judged = _by_bundle(situation, np.asarray((np.isfinite(trial.after) | ~trial.pressed).all(0)))
    if not found:
        add("unknown_capacity", rising & ~judged, "no utilization can be forecast for {}")
    return [*found, *_routing(trial)]


def listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def hours_measured(situation: Situation, columns: Flags) -> Floats:
    """By column, for those asked for: the hours of history that hold a measurement."""
    loads, hours = situation.survey.history.loads, np.zeros(len(columns))
    width = max(1, HOUR // loads.step)
    if len(loads.values) and columns.any():
        seen = np.isfinite(loads.values[:, columns])
        blocks = np.logical_or.reduceat(seen, np.arange(0, len(seen), width))
        hours[columns] = blocks.sum(0) * width * loads.step / HOUR
    return hours


def _fresh(situation: Situation) -> Flags:
    """Measured lately, or silent because it has been out of service."""
    survey, since = situation.survey, situation.now - situation.stale_bins * situation.step
    states = survey.current, survey.timeline.at(since)
    excused = frozenset().union(*(expected_silent(state, (), since) for state in states))
    links = map(survey.current.link_of_series.get, survey.keys)
    out = np.array([link is not None and link.name in excused for link in links], np.bool_)
    recent = survey.history.loads.between(since, situation.now).values
    return np.asarray(np.isfinite(recent).any(0) | out)


def _flows_are_stale(situation: Situation) -> bool:
    covered, step = situation.survey.demands.covered, situation.step
    # Flows are reported a bin or two late by design.
    lately = covered[-situation.stale_bins - 2 :].any()
    return bool(covered[-_FLOWS_EXPECTED_FOR // step :].any() and not lately)


def _by_bundle(situation: Situation, good: Flags) -> Flags:
    """`good`, spread over each bundle whose aggregate interface, or each of whose members, is."""
    topology, index = situation.survey.current, situation.survey.history.loads.index
    spread = good.copy()
    for bundle in bundles(topology):
        if bundle.parent is None:
            continue
        for names in zip(*(topology.links[link].series for link in bundle.links), strict=False):
            parent, *members = columns = [index[name] for name in names]
            if good[parent] or good[members].all():
                spread[columns] = True
    return spread


def _fits_anywhere(trial: Trial, phase: Phase) -> bool:
    """Whether each core link could take all that the drained ones carry, whatever the routing."""
    columns = columns_of(phase.after.topology, trial.situation.survey.keys)
    loads, left = phase.before.loads, columns.routed & np.isfinite(trial.limit)
    most = loads[:, left] + loads[:, columns.core & columns.down].sum(1, keepdims=True)
    return bool((most < (trial.limit * columns.capacity)[left]).all())


def _routing(trial: Trial) -> Iterator[Doubt]:
    """Where metrics are learnt, the other routings that the traffic allows must be safe too."""
    survey, nothing = trial.situation.survey, np.zeros(len(trial.limit), np.bool_)
    for phase in trial.phases:
        before, after = hops_of(phase.before.topology), hops_of(phase.after.topology)
        core = columns_of(phase.after.topology, survey.keys).core
        carry = survey.failover(phase.before.topology, phase.after.topology).carry
        only_drains = not (
            core[carry.indices].any()
            or trial.question.matrix
            or trial.question.booking.change.metrics
        )
        if only_drains and np.array_equal(before.metric, after.metric):
            continue
        if not survey.routing_is_known:
            if only_drains and _fits_anywhere(trial, phase):
                continue
            reason = "some metrics are not given, and no training has learnt them from flows"
            yield Doubt("unknown_routing", reason)
            return
        variants, support = survey.paths.candidates(phase.after.topology)
        if len(variants) == 1:
            continue
        peak = np.fmax.reduce(trial.held(phase.after.loads), 0).astype(np.float64)
        demands = trial.traffic.demands(phase.after.topology, peak)
        likeliest, against = trial.traffic.shares(phase.after.topology), []
        for variant in variants:
            shares = shares_of(variant.topology, trial.traffic.pairs, survey.keys)
            extra = demands @ differing(shares, likeliest)
            over = (extra > 0) & (peak + extra >= trial.limit * phase.after.capacity)
            against.append(over.any())
        if support @ against > 1 - trial.situation.limits.quantile:
            reason = "the learnt metrics allow another routing, under which a link congests"
            yield Doubt("unknown_routing", reason, nothing)
            return
