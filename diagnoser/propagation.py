"""Approximate posteriors of the Bayesian network, by expectation propagation (Minka 2001).

Each segment's prior, a mixture of healthy and lossy levels, is replaced by a normal "site" that has
the same effect on the mean and variance of its loss. Sites and routes then form one normal
distribution, which says what the routes leave for each segment to explain, and the sites are
refined from that.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from diagnoser.causes import Causes
from diagnoser.coverage import Floats
from diagnoser.evidence import RouteEvidence, contradiction
from diagnoser.junctions import weigh
from diagnoser.levels import state_moments, state_weights
from diagnoser.priors import Priors
from diagnoser.rounds import Rounds

# A posterior with two peaks is wider than any normal site can make it, so a site's precision has a
# floor: this share of its cavity's, by sweep. Low at first keeps rival explanations open; high at
# the end settles between them.
_FIRMNESS = (0.05, 0.1, 0.15, 0.3, 0.5, 1.0)
_DAMPING = 0.6
_SETTLED = 1e-3


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Arrays are [round, segment]."""

    causes: Causes
    early: Floats  # [round, place]: the probability of loss before the sweeps settled
    settled: Floats  # [round, place]: and after them, before the junctions were weighed
    likelihood: Floats  # [state, round, segment]
    posterior: Floats  # [state, round, segment]
    loss: Floats  # the expected loss
    lossy_loss: Floats  # the expected loss if one place is lossy
    measured: Floats  # the loss that the routes point to, whatever the segment's own prior
    variance: Floats  # of `measured`
    reweigh: Callable[[], None]  # weighs the junctions again, after `causes` has been updated


def propagate(rounds: Rounds, priors: Priors) -> Beliefs:
    causes = Causes(rounds, priors)
    typical, weights = priors.typical_loss, state_weights(priors.healthy, priors.lossy)

    # Start from the Boolean view, in which a node whose links are all uncontradicted stands out.
    plausible = 10 * np.exp(-contradiction(rounds, priors, 0.3 * typical).clip(0, 20))
    chance = 1 - causes.update(np.stack([np.ones_like(plausible), plausible, plausible]))[0]
    precision = 1 / ((chance + 0.01) * typical**2)
    pull = precision * (priors.background + chance * typical)
    loss = np.full(chance.shape, priors.background)
    routes = RouteEvidence(rounds, priors, chance)

    for sweep, firmness in enumerate(_FIRMNESS):
        measured, variance = routes.cavities(precision, pull, loss)
        likelihood, means, squares = state_moments(measured, variance, weights)
        likelihood[0] /= routes.skew(means[0], means[1])
        posterior = causes.update(likelihood)
        change, chance = np.abs(1 - posterior[0] - chance).max(), 1 - posterior[0]
        if sweep == 1:
            early = causes.lossy
        mean, square = (posterior * means).sum(0), (posterior * squares).sum(0)

        step = _DAMPING if sweep else 1.0
        before = 1 / (precision + 1 / variance)
        width = (square - mean**2).clip(1e-12, variance / (1 + firmness))
        width = step * width + (1 - step) * before
        centre = step * mean + (1 - step) * before * (pull + measured / variance)
        precision, pull = 1 / width - 1 / variance, centre / width - measured / variance
        loss = step * mean.clip(0) + (1 - step) * loss
        if sweep and change < _SETTLED:  # as a calm round soon is
            break
        routes.reweigh(loss, square)
    settled = causes.lossy
    reweigh = partial(weigh, rounds.coverage, causes, routes.fitted, routes.alone, weights)
    reweigh()
    return Beliefs(
        causes, early, settled, likelihood, posterior, loss, means[1], measured, variance, reweigh
    )
