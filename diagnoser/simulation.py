"""Labelled rounds drawn from the Bayesian network, over the real routes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from diagnoser.coverage import Coverage, Flags, Floats
from diagnoser.levels import HEALTHY_LEVELS, LEVELS, LOSSY_LEVELS, WIDTHS
from diagnoser.priors import Priors, Rates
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
    node = _chains(priors.node_rates(coverage), priors.persistence, count, rng)
    lossy = own | (coverage.leaves.by_row(node.astype(np.float64)) > 0)

    level = rng.choice(len(HEALTHY_LEVELS), lossy.shape, p=priors.healthy)
    level[lossy] = len(HEALTHY_LEVELS) + rng.choice(len(LOSSY_LEVELS), lossy.sum(), p=priors.lossy)
    loss = rng.normal(LEVELS[level], WIDTHS[level]).clip(BAD_LOSS * lossy)
    # The healthy levels are fitted to whole segments.
    loss /= np.where(lossy, 1, coverage.segments.sizes[coverage.segments.of_place])
    missing = -np.expm1(-_route_loss(coverage, loss, priors, rng))
    lost = rng.binomial(like.sent.astype(np.int64), missing).astype(np.float64)

    readings = 1 + rng.choice(len(priors.healthy_readings), lossy.shape, p=priors.healthy_readings)
    readings[lossy] = 1 + rng.choice(
        len(priors.lossy_readings), lossy.sum(), p=priors.lossy_readings
    )
    known = (readings * (like.readings > 0)).astype(np.int8)
    return Simulated(Rounds(coverage, like.times, like.sent, lost, known), lossy, node)


def vary(priors: Priors, amount: float, rng: np.random.Generator) -> Priors:
    """Another plausible network. `amount` is the standard deviation of the change, in logs."""

    def factor(size: int | None = None) -> Floats:
        return np.exp(amount * np.asarray(rng.standard_normal(size)))

    def rates(old: Rates, most: float) -> Rates:
        scale = factor()
        names, values = list(old.by_name), np.array([*old.by_name.values(), old.usual])
        *new, usual = np.minimum(
            values * scale * factor(len(values)), np.maximum(values, most)
        ).tolist()
        return Rates(usual, dict(zip(names, new, strict=True)))

    def shares(old: tuple[float, ...], tilt: Floats | float = 1.0) -> tuple[float, ...]:
        new = np.array(old) * factor(len(old)) * tilt
        return tuple((new / new.sum()).tolist())

    return replace(
        priors,
        links=rates(priors.links, 0.1),
        nodes=rates(priors.nodes, 0.05),
        responders=rates(priors.responders, 0.05),
        healthy=shares(priors.healthy),
        lossy=shares(priors.lossy, LOSSY_LEVELS ** np.log(factor())),
        spread=min(1.0, float(priors.spread * factor() + (0.2 * np.log(factor())) ** 2)),
        pinned=min(1.0, float(priors.pinned * factor())),
        persistence=float(priors.persistence ** factor()),
    )


def vary_probes(like: Rounds, rng: np.random.Generator) -> Rounds:
    """The same routes with more or fewer packets, and with some probes missing."""
    sent = np.ceil(like.sent * np.exp(rng.uniform(-2.5, 1)))
    return replace(like, sent=sent * (rng.random(sent.shape) >= rng.choice([0, 0.05, 0.3, 0.7])))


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
