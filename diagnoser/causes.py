"""The upper half of the Bayesian network: from segments to the links and nodes behind them."""

from __future__ import annotations

import numpy as np

from diagnoser.coverage import Floats
from diagnoser.priors import Priors
from diagnoser.rounds import Rounds

_MOST_ODDS = 1e8


class Causes:
    """Belief propagation among nodes, places and consecutive rounds, one step to an `update`.

    Arrays are [round, place], or [round, node] if they are about nodes.
    """

    lossy: Floats  # the probability of loss by any cause
    own: Floats  # the probability of the place's own cause
    node: Floats
    odds: Floats  # the likelihood ratio for loss at the place, from its routes and its counters

    def __init__(self, rounds: Rounds, priors: Priors) -> None:
        self._coverage, self._readings = rounds.coverage, rounds.readings
        self.adopt(priors)
        # The chances before a round's own results, given the rounds before it.
        self.own_prior = np.tile(self._own_rate, (len(rounds), 1))
        self.node_prior = np.tile(self._node_rate, (len(rounds), 1))
        self._expect(self._coverage.leaves.by_row(self.node_prior))

    def adopt(self, priors: Priors) -> None:
        self._own_rate = priors.place_rates(self._coverage)
        self._node_rate = priors.node_rates(self._coverage)
        self._persistence = priors.persistence
        self._counters = priors.reading_odds[self._readings]

    def update(self, likelihood: Floats) -> Floats:
        """From [state, round, segment] likelihoods to the posterior of the same shape."""
        leaves, of_place = self._coverage.leaves, self._coverage.segments.of_place
        # What the other places of its segment could explain is no evidence against a place.
        one_other = self._one[:, of_place] - self.expected
        any_other = np.maximum((1 + self._any[:, of_place]) / (1 + self.expected) - 1, one_other)
        none, one, several = likelihood[:, :, of_place]
        odds = (one + any_other * several) / (
            none + one_other * one + (any_other - one_other) * several
        )
        self.odds = (odds * self._counters).clip(1 / _MOST_ODDS, _MOST_ODDS)

        without_node = self.own_prior * self.odds + 1 - self.own_prior
        support = self.odds / without_node
        node_odds = np.exp(leaves.by_column(np.log(support)).clip(-40, 40))
        node_odds *= self.node_prior / (1 - self.node_prior)
        self.node = node_odds / (1 + node_odds)
        by_node, by_itself = leaves.by_row(self.node), self.own_prior * support
        self.lossy = by_node + (1 - by_node) * by_itself
        self.own = by_node * self.own_prior + (1 - by_node) * by_itself

        for prior, posterior, rate in (
            (self.own_prior, self.own, self._own_rate),
            (self.node_prior, self.node, self._node_rate),
        ):
            prior[0] = rate
            prior[1:] = self._persistence * posterior[:-1] + (1 - self._persistence) * rate
        by_siblings = leaves.by_row(node_odds)
        self._expect(by_siblings / (by_siblings + support))

        posterior = likelihood.copy()
        posterior[1] *= self._one
        posterior[2] *= np.maximum(self._any - self._one, 0)
        normalized: Floats = posterior / posterior.sum(0)
        return normalized

    def _expect(self, by_node: Floats) -> None:
        """Each place's odds of loss on everything but its own routes, and their sums by segment."""
        healthy = np.maximum((1 - by_node) * (1 - self.own_prior), 1e-5)
        self.expected: Floats = (1 / healthy - 1) * self._counters
        members = self._coverage.segments.members
        self._one = members.by_column(self.expected)
        self._any = np.expm1(np.minimum(members.by_column(np.log1p(self.expected)), 100))
