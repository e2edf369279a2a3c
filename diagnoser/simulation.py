"""Labelled rounds drawn from the Bayesian network, over the real routes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from diagnoser.coverage import Coverage, Flags, Floats
from diagnoser.priors import HEALTHY_LEVELS, LEVELS, LOSSY_LEVELS, WIDTHS, Priors
from diagnoser.rounds import BAD_LOSS, Rounds


@dataclass(frozen=True, eq=False)
class Simulated:
    rounds: Rounds
    lossy: Flags  # [round, place]
    node: Flags  # [round, node]


def simulate(like: Rounds, priors: Priors, rng: np.random.Generator) -> Simulated:
    """Rounds with the probes and the counters of `like`, and results drawn from `priors`."""
    coverage, count = like.coverage, len(like)
    own = _chains(priors.place_rates(coverage), priors.persistence, count, rng)
    node = _chains(priors.nodes.of(coverage.nodes), priors.persistence, count, rng)
    lossy = own | (node @ coverage.leaves.T > 0)

    level = rng.choice(len(HEALTHY_LEVELS), lossy.shape, p=priors.healthy)
    level[lossy] = len(HEALTHY_LEVELS) + rng.choice(len(LOSSY_LEVELS), lossy.sum(), p=priors.lossy)
    loss = rng.normal(LEVELS[level], WIDTHS[level]).clip(BAD_LOSS * lossy)
    missing = -np.expm1(-_route_loss(coverage, loss, priors, rng))
    lost = rng.binomial(like.sent.astype(np.int64), missing).astype(np.float64)

    readings = 1 + rng.choice(len(priors.healthy_readings), lossy.shape, p=priors.healthy_readings)
    readings[lossy] = 1 + rng.choice(
        len(priors.lossy_readings), lossy.sum(), p=priors.lossy_readings
    )
    known = (readings * (like.readings > 0)).astype(np.int8)
    return Simulated(Rounds(coverage, like.times, like.sent, lost, known), lossy, node)


def _chains(rates: Floats, persistence: float, count: int, rng: np.random.Generator) -> Flags:
    """[round, cause]: each cause keeps its state with the chance `persistence`, or is redrawn."""
    drawn = rng.random((count, len(rates))) < rates
    redrawn = rng.random(drawn.shape) >= persistence
    latest = np.maximum.accumulate(np.arange(count)[:, None] * redrawn)
    return np.take_along_axis(drawn, latest, axis=0)


def _route_loss(
    coverage: Coverage, loss: Floats, priors: Priors, rng: np.random.Generator
) -> Floats:
    """[round, route]: each route sees its own share of each link's loss."""
    shares = coverage.shares.tocoo()
    rounds, entry = np.nonzero((loss >= BAD_LOSS)[:, shares.col])
    route, share = shares.row[entry], shares.data[entry]
    pinned = (rng.random((len(loss), shares.shape[0])) < priors.pinned)[rounds, route]
    share = np.where(pinned, np.floor(share + rng.random(len(share))), share)
    sigma = np.sqrt(np.log1p(priors.spread))
    seen = (
        share * loss[rounds, shares.col[entry]] * rng.lognormal(-(sigma**2) / 2, sigma, len(share))
    )
    total: Floats = (loss * (loss < BAD_LOSS)) @ coverage.shares.T
    np.add.at(total, (rounds, route), seen)
    return total
