"""Priors from a window of probe results, with no labels: expectation maximization."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from diagnoser.coverage import Floats
from diagnoser.priors import HEALTHY_LEVELS, Priors, Rates
from diagnoser.propagation import Beliefs, causes, level_likelihoods, propagate
from diagnoser.rounds import Reading, Rounds

_DEFAULTS = Priors()


def fit_priors(window: Sequence[Rounds], start: Priors, passes: int) -> Priors:
    priors = start
    for _ in range(passes):
        inferred = [(rounds, propagate(rounds, priors)) for rounds in window]
        priors = _fit_rates(inferred, _fit_levels(inferred, priors))
    return priors


def _fit_levels(inferred, priors):
    weights, split = np.r_[priors.healthy, priors.lossy], len(HEALTHY_LEVELS)
    counts = 5 * np.r_[_DEFAULTS.healthy, _DEFAULTS.lossy]
    for _, beliefs in inferred:
        share = level_likelihoods(beliefs.alone, beliefs.doubt**2) * weights[:, None, None]
        for part, state in ((slice(split), 1 - beliefs.lossy), (slice(split, None), beliefs.lossy)):
            counts[part] += (share[part] * (state / share[part].sum(0))).sum((1, 2))
    healthy, lossy = (tuple((c / c.sum()).tolist()) for c in np.split(counts, [split]))
    return replace(priors, healthy=healthy, lossy=lossy)


def _fit_rates(inferred, priors):
    for _ in range(5):
        links, nodes, responders = [], [], []
        for rounds, beliefs in inferred:
            c = rounds.coverage
            _, own, node = causes(
                beliefs.odds, priors.place_rates(c), priors.nodes.of(c.nodes), c.leaves
            )
            links.append((c.links, own[:, : len(c.links)]))
            responders.append((c.responders, own[:, len(c.links) :]))
            nodes.append((c.nodes, node))
        priors = replace(
            priors, links=_rates(links), nodes=_rates(nodes), responders=_rates(responders)
        )
    return priors


def _rates(posteriors: Iterable[tuple[tuple[str, ...], Floats]]) -> Rates:
    totals: dict[str, Floats] = defaultdict(lambda: np.zeros(2))
    for names, present in posteriors:
        for name, count in zip(names, present.sum(0), strict=True):
            totals[name] += count, len(present)
    count, rounds = np.array(list(totals.values())).T
    usual = float((count.sum() + 0.1) / (rounds.sum() + 10))
    rates = (count + 40 * usual) / (rounds + 40)
    return Rates(usual, dict(zip(totals, rates.tolist(), strict=True)))
