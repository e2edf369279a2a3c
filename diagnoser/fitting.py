"""Priors from a window of probe results, with no labels: expectation maximization."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from diagnoser.coverage import Floats
from diagnoser.evidence import dispersion
from diagnoser.levels import HEALTHY_LEVELS, level_likelihoods, state_weights
from diagnoser.priors import Priors, Rates
from diagnoser.propagation import Beliefs, propagate
from diagnoser.rounds import BAD_LOSS, Reading, Rounds

Inferred = Sequence[tuple[Rounds, Beliefs]]

_DEFAULTS = Priors()
_RATE_STEPS = 4  # the cheap steps that reuse one pass's likelihoods
_RAREST, _COMMONEST = 5e-5, 0.95  # no history makes a cause impossible or certain
_SPREADS = (0.003, 0.01, 0.02, 0.04, 0.08, 0.14, 0.2, 0.3, 0.45, 0.7, 1.0)
_PINNED = (0.02, 0.1, 0.25, 0.5, 0.75, 1.0)
_PERSISTENCES = (0.0, 0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.92, 0.96)
_MOST_RESIDUALS = 10_000


def refit(window: Sequence[Rounds], priors: Priors) -> Priors:
    """One pass: infer the rounds under `priors`, and return the priors that suit the result."""
    priors = replace(priors, links=_coarse(priors.links), nodes=_coarse(priors.nodes))
    inferred = [(rounds, propagate(rounds, priors)) for rounds in window]
    priors = _fit_noise(inferred, _fit_levels(inferred, priors))
    for step in range(_RATE_STEPS):
        if step:
            for _, beliefs in inferred:
                beliefs.causes.adopt(priors)
                beliefs.causes.update(beliefs.likelihood)
                beliefs.reweigh()
        if step % 2 == 0:
            priors = _fit_readings(inferred, _fit_persistence(inferred, priors))
        priors = _fit_rates(inferred, priors)
    return priors


def _coarse(rates: Rates) -> Rates:
    """Only the causes that stand out keep their own rate.

    Between rival explanations propagation tends to pick one, so small differences in their rates
    would grow with every pass.
    """
    hot = {name: rate for name, rate in rates.by_name.items() if rate > 3 * rates.usual}
    others = [rate for name, rate in rates.by_name.items() if name not in hot]
    return Rates(float(np.mean(others or rates.usual)), hot)


def _blend(counts: Floats, default: tuple[float, ...]) -> tuple[float, ...]:
    """Shares from counts, with room kept for what the window did not happen to show."""
    blended = counts + (10 + 0.02 * counts.sum()) * np.array(default)
    return tuple((blended / blended.sum()).tolist())


def _fit_levels(inferred: Inferred, priors: Priors) -> Priors:
    weights = state_weights(priors.healthy, priors.lossy)[:2]
    counts = np.zeros(weights.shape[1])
    for _, beliefs in inferred:
        fits = level_likelihoods(beliefs.measured, beliefs.variance)
        counts += (
            weights * (beliefs.posterior[:2].reshape(2, -1) / (weights @ fits) @ fits.T)
        ).sum(0)
    healthy, lossy = np.split(counts, [len(HEALTHY_LEVELS)])
    return replace(
        priors, healthy=_blend(healthy, _DEFAULTS.healthy), lossy=_blend(lossy, _DEFAULTS.lossy)
    )


def _fit_noise(inferred: Inferred, priors: Priors) -> Priors:
    """How much more the lossy routes scatter around their fit than counting alone would."""
    samples = []
    for rounds, beliefs in inferred:
        segments, square = rounds.coverage.segments, beliefs.loss**2
        expected = segments.shares.by_row(beliefs.loss)
        counting = dispersion(rounds) * (expected + 1e-4)
        uneven, split = segments.squares.by_row(square), segments.split.by_row(square)
        weight = 1 / (counting + priors.spread * uneven + priors.pinned * split)
        # A route pulls the fit towards itself, which hides this share of its scatter.
        free = (1 - beliefs.posterior[0]) / segments.squares.by_column(weight)
        leverage = weight * segments.squares.by_row(free)
        used = (rounds.sent > 0) & (expected > BAD_LOSS) & (expected < 1) & (leverage < 0.4)
        scatter = (rounds.loss - expected)[used] ** 2 / (1 - leverage[used])
        samples.append([scatter, counting[used], uneven[used], split[used]])
    scatter, counting, uneven, split = np.hstack(samples)[:, -_MOST_RESIDUALS:]

    def misfit(trial: tuple[float, float]) -> float:
        variance = counting + trial[0] * uneven + trial[1] * split
        surprise = np.log(np.divide(trial, (_DEFAULTS.spread, _DEFAULTS.pinned))) ** 2
        return float((np.minimum(scatter / variance, 25) + np.log(variance)).sum() + surprise.sum())

    spread, pinned = min(product(_SPREADS, _PINNED), key=misfit)
    return replace(priors, spread=spread, pinned=pinned)


def _fit_persistence(inferred: Inferred, priors: Priors) -> Priors:
    """The persistence under which each round is likeliest, given the one before."""
    trials = np.array(_PERSISTENCES)[:, None]
    score = -10 * trials[:, 0]  # a few coincidences are not persistence
    for rounds, beliefs in inferred:
        causes, coverage = beliefs.causes, rounds.coverage
        for posterior, prior, rates in (
            (causes.own, causes.own_prior, priors.place_rates(coverage)),
            (causes.node, causes.node_prior, priors.node_rates(coverage)),
        ):
            row, cause = np.nonzero(np.maximum(posterior[1:], posterior[:-1]) > 0.01)
            before, now, expected = (
                posterior[row, cause],
                posterior[row + 1, cause],
                prior[row + 1, cause],
            )
            chance = trials * before + (1 - trials) * rates[cause]
            score += np.log(
                now * chance / expected + (1 - now) * (1 - chance) / (1 - expected)
            ).sum(1)
    return replace(priors, persistence=_PERSISTENCES[score.argmax()])


def _fit_readings(inferred: Inferred, priors: Priors) -> Priors:
    readings = np.concatenate([rounds.readings.ravel() for rounds, _ in inferred])
    chance = np.concatenate([beliefs.causes.lossy.ravel() for _, beliefs in inferred])
    healthy, lossy = (
        np.bincount(readings, p, len(Reading))[1:].astype(np.float64) for p in (1 - chance, chance)
    )
    return replace(
        priors,
        healthy_readings=_blend(healthy, _DEFAULTS.healthy_readings),
        lossy_readings=_blend(lossy, _DEFAULTS.lossy_readings),
    )


def _fit_rates(inferred: Inferred, priors: Priors) -> Priors:
    links, responders, nodes = [], [], []
    for rounds, beliefs in inferred:
        coverage, causes = rounds.coverage, beliefs.causes
        of_links, of_responders = np.split(causes.own, [len(coverage.links)], axis=1)
        links.append((coverage.links, of_links))
        responders.append((coverage.responders, of_responders))
        nodes.append((coverage.nodes, causes.node))
    worth = (1 - priors.persistence) / (1 + priors.persistence)
    return replace(
        priors,
        links=_rates(links, worth),
        responders=_rates(responders, worth),
        nodes=_rates(nodes, worth),
    )


def _rates(posteriors: Iterable[tuple[tuple[str, ...], Floats]], worth: float) -> Rates:
    """Each cause's frequency, drawn towards the usual one as far as chance explains the difference.

    `worth` is how many independent rounds one round is worth.
    """
    totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for names, present in posteriors:
        for name, times in zip(names, present.sum(0).tolist(), strict=True):
            totals[name][0] += times
            totals[name][1] += len(present)
    count, rounds = np.array(list(totals.values())).T * worth
    usual = float(np.clip(count.sum() / rounds.sum(), _RAREST, _COMMONEST))
    variance = np.average((count / rounds - usual) ** 2 - usual / rounds, weights=rounds)
    strength = usual * (1 - usual) / max(variance, usual**2 / 2)
    rates = ((count + strength * usual) / (rounds + strength)).clip(_RAREST, _COMMONEST)
    return Rates(usual, dict(zip(totals, rates.tolist(), strict=True)))
