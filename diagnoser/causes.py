"""The upper half of the Bayesian network: from segments to the links and nodes behind them."""

from __future__ import annotations

import numpy as np

from diagnoser.coverage import Flags, Floats, Indices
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
        sums = self._one[:, of_place], self._any[:, of_place]
        healthy, lossy = _given_place(likelihood[:, :, of_place], self.expected, *sums)
        self.odds = (lossy / healthy * self._counters).clip(1 / _MOST_ODDS, _MOST_ODDS)

        without_node = self.own_prior * self.odds + 1 - self.own_prior
        support = self.odds / without_node
        self._support, twins = np.log(support), self._coverage.twins
        if twins.max() > 1:
            # Twins share one measurement, which their node would explain by several lossy links.
            several = likelihood[2][:, of_place] * (1 + sums[1]) / (1 + self.expected)
            jointly = (several / healthy / without_node).clip(1 / _MOST_ODDS, _MOST_ODDS)
            self._support = np.where(twins > 1, np.log(jointly) / twins, self._support)
        self._node_support = leaves.by_column(self._support)
        node_odds = np.exp(self._node_support.clip(-40, 40))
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
        self._expect(by_siblings / (by_siblings + np.exp(twins * self._support)))

        posterior = likelihood.copy()
        posterior[1] *= self._one
        posterior[2] *= np.maximum(self._any - self._one, 0)
        normalized: Floats = posterior / posterior.sum(0)
        return normalized

    def by_place(self, row: Indices, place: Indices, states: Floats) -> tuple[Floats, Floats]:
        """From [state, entry, point] likelihoods to those of a healthy and of a lossy place."""
        at = row, self._coverage.segments.of_place[place], None
        sums = self._one[at], self._any[at]
        healthy, lossy = _given_place(states, self.expected[row, place, None], *sums)
        return healthy, lossy * self._counters[row, place, None]

    def node_odds_without(
        self, row: Indices, place: Indices, sibling: Flags, starts: Indices
    ) -> tuple[Floats, Floats]:
        """For runs of entries: the odds of the node that the `sibling` links of each run leave, on
        everything but those links. Also each entry's prior odds, leaving that node out.
        """
        tails = np.where(sibling, self._coverage.tail[place * sibling], 0)
        at = row[starts], np.maximum.reduceat(tails, starts)
        rest = self._node_support[at] - np.add.reduceat(self._support[row, place] * sibling, starts)
        node, own = self.node_prior[at], self.own_prior[row, place]
        elsewhere = self.expected[row, place] / self._counters[row, place]
        return node / (1 - node) * np.exp(rest.clip(-40, 40)), np.where(
            sibling, own / (1 - own), elsewhere
        )

    def overrule(
        self, row: Indices, place: Indices, at_place: Floats, in_segment: Floats, at_node: Floats
    ) -> None:
        """Take these probabilities of loss instead, and of each place's node where not NaN."""
        coverage, segment = self._coverage, self._coverage.segments.of_place[place]
        # The other places of a segment share by their odds what the given one does not explain.
        mates = coverage.segments.members.columns[segment].tocoo()
        entry, at = mates.row, (row[mates.row], mates.col)
        odds, others = self.expected[at], self._one[row, segment] - self.expected[row, place]
        shared = (in_segment - at_place)[entry] * odds / np.maximum(others[entry], odds)
        as_well = at_place[entry] * odds / (1 + odds)
        self.lossy = self.lossy.copy()
        self.lossy[at] = np.where(mates.col == place[entry], at_place[entry], shared + as_well)

        known, is_link = np.isfinite(at_node), mates.col < len(coverage.links)
        self.node[row[known], coverage.tail[place[known]]] = at_node[known]
        # A node is congested only if each of its links is.
        tails = at[0][is_link], coverage.tail[mates.col[is_link]]
        np.minimum.at(self.node, tails, self.lossy[at][is_link])
        by_node = coverage.leaves.by_row(self.node)
        self.lossy = self.lossy.clip(by_node, 1)
        self.own = self.lossy - by_node * (1 - self.own_prior)

    def _expect(self, by_node: Floats) -> None:
        """Each place's odds of loss on everything but its own routes, and their sums by segment."""
        healthy = np.maximum((1 - by_node) * (1 - self.own_prior), 1e-5)
        self.expected: Floats = (1 / healthy - 1) * self._counters
        members = self._coverage.segments.members
        self._one = members.by_column(self.expected)
        self._any = np.expm1(np.minimum(members.by_column(np.log1p(self.expected)), 100))


def _given_place(states: Floats, own: Floats, one: Floats, any_: Floats) -> tuple[Floats, Floats]:
    """A segment's likelihood if a place of it is healthy, and if it is lossy.

    What the other places of its segment could explain is no evidence against a place.
    """
    one_other = np.maximum(one - own, 0)
    any_other = np.maximum((1 + any_) / (1 + own) - 1, one_other)
    healthy = states[0] + one_other * states[1] + (any_other - one_other) * states[2]
    return healthy, states[1] + any_other * states[2]
