"""Approximate posteriors of the Bayesian network, by expectation propagation (Minka 2001).

A route's loss is the sum of its places' losses plus noise, so the routes act on the places as one
joint normal distribution. Each place's prior, a mixture of healthy and lossy levels, is replaced by
a normal "site" with the same effect on the mean and variance, and the two are refined in turn.
Only the places that could explain a round's loss get a full covariance, which keeps it cheap.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from diagnoser.coverage import Floats, Indices
from diagnoser.priors import HEALTHY_LEVELS, LEVELS, LOSSY_LEVELS, WIDTHS, Priors
from diagnoser.rounds import Rounds

_SWEEPS, _REWEIGH_EVERY, _DAMPING = 12, 3, 0.6
_MOST_SUSPECTS = 320
_MOST_ODDS = 1e7
_FLOOR = 0.25
_TMIN = 0.05
_CUT = -11


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Arrays are [round, place] unless they are about nodes, which are [round, node]."""

    lossy: Floats  # the probability of loss by any cause
    own: Floats  # ... by the place's own cause
    node: Floats
    own_prior: Floats  # the chances before the round, given the rounds before it
    node_prior: Floats
    odds: Floats  # the likelihood ratio for loss, from the routes and the counters
    loss: Floats  # the expected loss
    alone: Floats  # the loss that the routes point to, whatever the place's own prior
    doubt: Floats  # the standard error of `alone`


def propagate(rounds: Rounds, priors: Priors) -> Beliefs:
    coverage = rounds.coverage
    own_rate, node_rate = priors.place_rates(coverage), priors.nodes.of(coverage.nodes)
    own_prior, node_prior = (np.tile(rate, (len(rounds), 1)) for rate in (own_rate, node_rate))
    counters = priors.reading_odds[rounds.readings]
    routes = RouteEvidence(rounds, priors)

    chance = 1 - (1 - own_prior) * (1 - node_prior @ coverage.leaves.T)
    precision = 1 / (np.maximum(chance, 0.1) * priors.typical_loss**2)
    pull = precision * priors.background
    loss = np.full(chance.shape, priors.background)
    square = loss**2
    for sweep in range(_SWEEPS):
        if sweep % _REWEIGH_EVERY == 0:
            routes.reweigh(loss, square, first=not sweep)
        alone, variance = routes.cavities(precision, pull, loss)
        mass, first, second = level_moments(alone, variance, priors)
        odds = (mass[1] / mass[0] * counters).clip(1 / _MOST_ODDS, _MOST_ODDS)
        lossy, own, node = causes(odds, own_prior, node_prior, coverage.leaves)
        keep = priors.persistence
        own_prior[1:] = keep * own[:-1] + (1 - keep) * own_rate
        node_prior[1:] = keep * node[:-1] + (1 - keep) * node_rate

        mean = (1 - lossy) * first[0] + lossy * first[1]
        square = (1 - lossy) * second[0] + lossy * second[1]
        # A posterior with two peaks is wider than its cavity, which no normal site can give.
        wanted = np.maximum(
            1 / np.maximum(square - mean**2, 1e-12) - 1 / variance, _TMIN / variance
        )
        wanted = 1 / (_DAMPING / wanted + (1 - _DAMPING) / precision)
        loss = _DAMPING * mean.clip(0) + (1 - _DAMPING) * loss if sweep else mean.clip(0)
        precision, pull = wanted, mean * (wanted + 1 / variance) - alone / variance
    return Beliefs(lossy, own, node, own_prior, node_prior, odds, loss, alone, np.sqrt(variance))


def causes(
    odds: Floats, own_prior: Floats, node_prior: Floats, leaves: sparse.csr_array
) -> tuple[Floats, Floats, Floats]:
    """The posteriors of loss, of a place's own cause and of its node's, given independent odds."""
    without_node = own_prior * odds + 1 - own_prior
    for_node = np.exp((np.log(odds / without_node) @ leaves).clip(-40, 40)) * node_prior
    node = for_node / (for_node + 1 - node_prior)
    by_node, by_itself = node @ leaves.T, own_prior * odds / without_node
    return (
        by_node + (1 - by_node) * by_itself,
        by_node * own_prior + (1 - by_node) * by_itself,
        node,
    )


def level_likelihoods(alone: Floats, variance: Floats) -> Floats:
    """[level, ...]: how well each loss level fits a normal measurement, up to a factor."""
    shape = (-1,) + (1,) * alone.ndim
    total = WIDTHS.reshape(shape) ** 2 + variance
    misfit = (alone - LEVELS.reshape(shape)) ** 2 / total
    likelihoods: Floats = np.exp(np.maximum(misfit.min(0) - misfit, -100) / 2) / np.sqrt(total)
    return likelihoods


def level_moments(alone: Floats, variance: Floats, priors: Priors) -> tuple[Floats, Floats, Floats]:
    """Each [healthy or lossy, ...]: the likelihood, and the loss's first two moments."""
    weights = np.zeros((2, len(LEVELS)))
    weights[0, : len(HEALTHY_LEVELS)], weights[1, -len(LOSSY_LEVELS) :] = (
        priors.healthy,
        priors.lossy,
    )
    likelihood = level_likelihoods(alone, variance)
    width = WIDTHS[:, None, None] ** 2
    trust = width / (width + variance)
    mean = LEVELS[:, None, None] + trust * (alone - LEVELS[:, None, None])
    terms = likelihood, likelihood * mean, likelihood * (mean**2 + trust * variance)
    mass, first, second = (np.tensordot(weights, term, 1) for term in terms)
    return mass, first / mass, second / mass


class RouteEvidence:
    """What the routes say about each place, given what is believed of the others."""

    def __init__(self, rounds: Rounds, priors: Priors) -> None:
        self.rounds, self.priors, self.shares = rounds, priors, rounds.coverage.shares
        self.suspects = _suspects(rounds, priors)
        self.rows = np.arange(len(rounds))[:, None]
        # The suspects' columns of `shares`, a block for each round.
        count, (routes, _) = self.suspects.shape[1], self.shares.shape
        picked = self.shares.T.tocsr()[self.suspects.ravel()].tocoo()
        route = picked.col + picked.row // count * routes
        size = len(rounds) * routes
        self.blocks = sparse.csr_array((picked.data, (picked.row, route)), (picked.shape[0], size))
        self.stacked = sparse.csr_array((picked.data, (route, picked.row % count)), (size, count))

    def reweigh(self, loss: Floats, square: Floats, first: bool) -> None:
        """A route's noise grows with its loss, so its weight follows the present estimate."""
        rounds, priors, coverage = self.rounds, self.priors, self.rounds.coverage
        if first:
            expected, uneven = (
                rounds.loss,
                (priors.spread + priors.pinned * (coverage.split.sum(1) > 0)) * rounds.loss**2,
            )
        else:
            expected = loss @ self.shares.T
            uneven = square @ (priors.spread * self.shares + priors.pinned * coverage.split).T
        self.weights = rounds.sent / (
            counting_noise(expected, rounds, priors) + rounds.sent * uneven
        )
        self.diagonal = self.weights @ self.shares.power(2) + 1e-6
        weighted = self.blocks.copy()
        weighted.data *= self.weights.ravel()[weighted.indices]
        count = self.suspects.shape[1]
        self.gram = (weighted @ self.stacked).toarray().reshape(len(rounds), count, count)

    def cavities(self, precision: Floats, pull: Floats, loss: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each place's loss with its own site left out."""
        at = self.rows, self.suspects
        slope = (self.weights * (self.rounds.loss - loss @ self.shares.T)) @ self.shares
        alone, variance = loss + slope / self.diagonal, 1 / self.diagonal

        joint = self.gram.copy()
        np.einsum("bii->bi", joint)[:] += precision[at] + 1e-6
        self.covariance = torch.linalg.inv(torch.from_numpy(joint)).numpy()
        force = slope[at] + pull[at] - precision[at] * loss[at]
        mean = loss[at] + (self.covariance @ force[..., None])[..., 0]
        marginal = np.einsum("bii->bi", self.covariance)
        variance[at] = 1 / np.maximum(1 / marginal - precision[at], 1e-6)
        alone[at] = variance[at] * (mean / marginal - pull[at])
        return alone, variance


def counting_noise(expected: Floats, rounds: Rounds, priors: Priors) -> Floats:
    """[round, route]: the variance of a route's measured loss, times the packets sent."""
    floor = _FLOOR * priors.typical_loss / (1 + rounds.sent * priors.typical_loss / 20)
    noise: Floats = np.minimum(np.expm1(np.minimum(expected, 20)), 2 * rounds.sent) + floor
    return noise


def _suspects(rounds: Rounds, priors: Priors) -> Indices:
    """[round, suspect]: the places most able to explain each round's loss."""
    coverage, shares = rounds.coverage, rounds.coverage.shares
    score = np.log(regress(rounds, 3) + 1e-6) - contradiction(rounds, priors, LOSSY_LEVELS[0])
    needed = int(np.quantile((score > _CUT).sum(1), 0.95, method="higher"))
    count = min(max(needed, 1), max(48, coverage.places // 6), _MOST_SUSPECTS, shares.shape[1])
    return np.argpartition(-score, count - 1, axis=1)[:, :count]


def contradiction(rounds: Rounds, priors: Priors, level: float) -> Floats:
    """[round, place]: the log-likelihood that the cleaner routes hold against this much loss."""
    expected = level * rounds.sent + 1e-9
    lost = np.minimum(rounds.lost, expected)
    deviance = expected - lost + lost * np.log(lost / expected + 1e-12)
    against: Floats = (deviance / (1 + priors.spread * expected / 2)) @ rounds.coverage.certain
    return against


def regress(rounds: Rounds, steps: int) -> Floats:
    """[round, place]: non-negative losses that add up to the routes' (Richardson-Lucy steps)."""
    shares = rounds.coverage.shares
    exposure = rounds.sent @ shares + 1e-9
    loss: Floats = np.ones_like(exposure)
    for _ in range(steps):
        loss *= (rounds.sent * rounds.loss / (loss @ shares.T + 1e-9)) @ shares / exposure
    return loss
