"""IGP metrics learnt from flows and counters, where they are missing or wrong."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from forecaster.inference.arrays import Floats, Values
from forecaster.inference.observed import Epoch
from forecaster.inference.polytope import Findings, Prior
from forecaster.inference.router import has_metrics
from forecaster.inference.signals import observe
from forecaster.inference.tables import SIGNIFICANT, Observations, detours
from netmodel.change import opposite_links
from netmodel.history import TrafficHistory
from netmodel.hops import bundles
from netmodel.routing import Forwarding
from netmodel.topology import Link, Topology

TYPICAL_METRIC = 100.0
_MOST_EPOCHS = 16
_LARGE = 400  # hops, from which on there are fewer rounds and guesses


@dataclass(frozen=True, eq=False)
class LearntMetrics:
    """`guesses[guess, link]`: sets of metrics that explain the traffic about equally well.

    `stated` is what the topology gave then (NaN for nothing).
    """

    links: tuple[str, ...]
    stated: Floats
    guesses: Floats

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.links)}

    def covers(self, link: Link) -> bool:
        """A metric that has been set or changed since is taken at its word."""
        place = self.index.get(link.name)
        return place is not None and (not link.metric or link.metric == self.stated[place])


@dataclass(frozen=True, eq=False)
class _Case:
    """An epoch whose hops have the metrics `spans @ metrics + fixed`."""

    seen: Observations
    spans: sparse.csr_array
    fixed: Floats

    def tables(self, metrics: Floats) -> Forwarding:
        return self.seen.tables(self.spans @ metrics + self.fixed)

    def misfit(self, metrics: Floats) -> float:
        return self.seen.misfit(self.tables(metrics))

    def findings(self, metrics: Floats, rounds: int) -> Findings:
        """What the traffic says of the paths, starting the search from those of `metrics`."""
        start = self.tables(metrics)
        tables, choices = self.seen.refine(start, rounds)
        # A next hop is sure when dropping it hurts, and any other hop when all ways of using it do.
        loss = -np.where(
            choices.chosen, choices.toggled, np.maximum(choices.alone, choices.toggled)
        )
        sure = loss > SIGNIFICANT
        others = sure & ~choices.chosen
        rivals = detours(tables, start, choices.state[others], choices.hop[others])
        rows = sparse.vstack([choices.detour[sure], rivals], "csr")
        tied = np.r_[choices.chosen[sure], np.zeros(others.sum(), np.bool_)]
        weight = np.minimum(np.sqrt(np.r_[loss[sure], loss[others]] / 1000), 1)
        free = abs(rows) @ self.fixed == 0
        return Findings(rows[free] @ self.spans, tied[free], weight[free])


def learn_metrics(
    history: TrafficHistory, loads: Values, epochs: list[Epoch], seed: int
) -> LearntMetrics | None:
    """None where the stated metrics explain the traffic, or where no others do."""
    frame, members, prior = _frame(epochs[0].topology, history.timeline.topologies[-1])
    observed = ((e, observe(history, loads, e)) for e in epochs[:_MOST_EPOCHS])
    cases = [_case(seen, e.topology, frame, members) for e, seen in observed if seen]
    if not cases:
        return None
    large = len(prior.centre) > _LARGE
    rounds, count = (12, 4) if large else (40, 32)
    main, stated = cases[0], has_metrics(epochs[0].topology)
    if stated and all(_fits(case, prior.centre) for case in cases[: 2 if large else None]):
        return None

    priors = [*_symmetric(prior, epochs[0].topology, frame, members), prior]
    found = Findings.join([main.findings(prior.centre, rounds)])
    misfit, chosen, free = _solve(priors, found, [main])
    for _ in range(2 if large else 5):
        again = Findings.join([main.findings(chosen.spans @ free, rounds)])
        if (solved := _solve(priors, again, [main]))[0] >= misfit:
            break
        found, (misfit, chosen, free) = again, solved

    rng = np.random.default_rng(seed)
    guesses = (chosen.spans @ chosen.walk(found, free, count, rng).T).T
    for _ in range(2 if len(cases) > 1 and not large else 0):
        # A drain is too brief to search from afar, so each starts from the guess that suits it.
        found = Findings.join(
            [case.findings(min(guesses, key=case.misfit), rounds) for case in cases]
        )
        _, chosen, free = _solve(priors, found, cases)
        guesses = (chosen.spans @ chosen.walk(found, free, count, rng).T).T
    guesses = np.vstack([guesses, chosen.spans @ free])
    misfits = np.array([[case.misfit(guess) for case in cases] for guess in guesses])
    order = np.argsort(misfits.sum(1), kind="stable")
    alike = np.count_nonzero(misfits.sum(1) <= misfits[order[0]].sum() + _slack(cases))
    kept = order[: np.clip(alike, count // 2, count)]
    if stated and not _clearly_better(cases, guesses[kept[0]], prior.centre):
        return None
    return LearntMetrics(frame.links, frame.stated, (members @ guesses[kept].T).T)


def _slack(cases: list[_Case]) -> float:
    """Misfits this near are alike: the errors are not as independent as the likelihood has it."""
    return SIGNIFICANT + 0.02 * sum(s.count for case in cases for s in case.seen.signals)


def _gain(case: _Case, before: float, after: float) -> float:
    """The factor by which the variance of the errors falls."""
    return float(np.exp((before - after) / max(1, sum(s.count for s in case.seen.signals))))


def _fits(case: _Case, metrics: Floats) -> bool:
    tables, _ = case.seen.refine(case.tables(metrics), 3)
    return _gain(case, case.misfit(metrics), case.seen.misfit(tables)) < 1.2


def _clearly_better(cases: list[_Case], learnt: Floats, stated: Floats) -> bool:
    """Traffic engineering also makes stated metrics fit badly, but then no metrics fit well."""
    gains = [_gain(case, case.misfit(stated), case.misfit(learnt)) for case in cases]
    return max(gains) > 1.2 and min(gains) > 0.9 and _fits(cases[0], learnt)


def _solve(priors: list[Prior], found: Findings, cases: list[_Case]) -> tuple[float, Prior, Floats]:
    """The first of the priors that explains the traffic as well as any."""
    solved = [(prior, prior.nearest(found)) for prior in priors]
    misfits = [sum(case.misfit(prior.spans @ free) for case in cases) for prior, free in solved]
    first = next(i for i, m in enumerate(misfits) if m <= min(misfits) + _slack(cases))
    return misfits[first], *solved[first]


def _frame(main: Topology, latest: Topology) -> tuple[LearntMetrics, sparse.csr_array, Prior]:
    """The links, [link, unknown] with one unknown for each bundle, and what to expect of those."""
    groups: dict[str, list[Link]] = {}
    for topology in (main, latest):
        named = {link.name for group in groups.values() for link in group}
        for bundle in bundles(topology):
            group = [topology.links[index] for index in bundle.links]
            if group[0].is_core and not named.intersection(link.name for link in group):
                groups[group[0].name] = group
    links = [link for group in groups.values() for link in group]
    unknown = np.repeat(np.arange(len(groups)), [len(group) for group in groups.values()])
    members = sparse.eye_array(len(groups), format="csr")[unknown]

    def first(values: Iterable[float | None]) -> float:
        return next(filter(None, values), np.nan)

    stated = np.array([first(k.metric for k in g if not k.costed_out) for g in groups.values()])
    delay = np.array([first(link.delay_ms for link in group) for group in groups.values()])
    known = np.isfinite(stated)
    typical = np.median(stated[known]) if known.any() else TYPICAL_METRIC
    # Metrics often follow distance; halfway there is not far wrong where they do not.
    shape = np.sqrt(delay / np.median(delay)) if len(delay) and np.isfinite(delay).all() else 1.0
    prior = Prior(
        sparse.eye_array(len(groups), format="csr"), np.where(known, stated, typical * shape), known
    )
    frame = LearntMetrics(tuple(k.name for k in links), stated[unknown], np.empty((0, len(links))))
    return frame, members, prior


def _symmetric(
    prior: Prior, topology: Topology, frame: LearntMetrics, members: sparse.csr_array
) -> list[Prior]:
    """The same prior with one metric for both directions, as most networks have, if it allows."""
    unknown = dict(zip(frame.links, members.indices, strict=True))
    partner = np.arange(len(prior.centre))
    for name, opposite in opposite_links(topology).items():
        if opposite and name in unknown and opposite[0] in unknown:
            partner[unknown[name]] = min(unknown[name], unknown[opposite[0]])
    if not np.array_equal(prior.centre[prior.stated], prior.centre[partner][prior.stated]):
        return []
    kept, place = np.unique(partner, return_inverse=True)
    return [
        Prior(
            sparse.eye_array(len(kept), format="csr")[place], prior.centre[kept], prior.stated[kept]
        )
    ]


def _case(
    seen: Observations, topology: Topology, frame: LearntMetrics, members: sparse.csr_array
) -> _Case:
    links = [topology.links[index] for index in seen.hops.link]
    learnt = np.array([frame.covers(link) for link in links], np.float64)
    spans = sparse.diags_array(learnt) @ members[[frame.index.get(link.name, 0) for link in links]]
    other = [link.metric or TYPICAL_METRIC for link in links]
    return _Case(seen, spans.tocsr(), np.where(learnt, 0.0, other))
