"""Demands from link loads alone.

There are far more pairs than links, so mean loads leave the matrix open. Three things narrow it:
gravity (a busy node is busy with everyone), the covariance of the loads (links that share a large
demand rise and fall together), and past drains (each shows where some of the traffic went).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from forecaster.inference.anchor import Anchor, Spread
from forecaster.inference.arrays import Flags, Floats, differing
from netmodel.topology import Pair

# The prior on log demands, as standard deviations: of a node's weight, of the difference between
# its weights as a source and as a sink, and of a pair's own part with its variance known and not.
_NODE, _DIRECTION, _OWN, _OWN_BLIND = 0.3, 0.12, 0.55, 1.0
_VARIANCE_POWER = 0.4  # a demand's mean goes as this power of its variance
_LEVEL_ERROR = 0.05  # of a link's typical load, as a sum of typical demands
_TAIL = 3  # degrees of freedom
_EQUATIONS_PER_SHIFT = 14
_LARGE = 500  # columns, from which on there are fewer rounds


@dataclass(frozen=True, eq=False)
class Shift:
    """Loads just outside and just inside a spell of other routing. NaN where unknown."""

    shares: sparse.csr_array
    outside: Floats
    inside: Floats
    age_days: float


def pair_variances(steps: Floats, shares: sparse.csr_array) -> Floats:
    """The variance of each pair that best explains `steps[sample, column]`, the changes in load.

    Maximum likelihood by multiplicative updates, under Student's t so that bursts do not rule.
    """
    columns = shares.shape[1]
    size = np.maximum(np.median(abs(steps), 0), 1.0) ** 2
    crossed = np.maximum(shares.sum(1), 1e-9)
    variance = np.exp(shares @ np.log(size / np.maximum(shares.sum(0), 1)) / crossed)
    for _ in range(40 if columns < _LARGE else 6):
        covariance = Spread(variance, np.zeros(len(variance))).between(shares, shares)
        precision = np.linalg.inv(covariance + np.diag(1e-3 * size))
        whitened = steps @ precision
        distance = (whitened * steps).sum(1)
        weight = (columns + _TAIL) / (distance + _TAIL)
        seen = (whitened.T * weight) @ whitened / len(steps)
        ratio = (_sandwich(shares, seen) + 1e-300) / (_sandwich(shares, precision) + 1e-300)
        variance *= ratio**0.7 * (np.median(distance) / columns + 1e-9) ** 0.5
    return np.asarray(np.maximum(variance, 1e-3 * np.median(variance) + 1e-9))


def _sandwich(shares: sparse.csr_array, middle: Floats) -> Floats:
    """The diagonal of `shares @ middle @ shares.T`."""
    blocks = (shares[first : first + 2048] for first in range(0, shares.shape[0], 2048))
    return np.concatenate([block.multiply(block @ middle).sum(1) for block in blocks]).clip(0)


def spread_of(mean: Floats, variances: Floats | None) -> Spread:
    """How far demands stray from their means: 30% each, the large ones less, and 20% together."""
    shape = mean**1.5
    if variances is not None:
        shape = shape**0.35 * variances**0.65
    scale = 0.3 * mean.sum() / max(np.sqrt(shape).sum(), 1e-9)
    return Spread(shape * scale**2, 0.2 * mean)


def mean_demands(
    pairs: tuple[Pair, ...],
    shares: sparse.csr_array,
    loads: Floats,
    variances: Floats | None,
    shifts: list[Shift],
) -> Floats:
    """The most probable log-normal demands, given the typical `loads` (NaN where unknown)."""
    usable: Flags = np.isfinite(loads) & (shares.sum(0) > 0)
    if not usable.any() or loads[usable].max() <= 0:
        return np.zeros(len(pairs))
    level = np.maximum(loads[usable], 1e-4 * loads[usable].max())
    prior = np.full(len(pairs), np.log(level.sum() / shares[:, usable].sum()))
    if variances is not None:
        prior += _VARIANCE_POWER * (np.log(variances) - np.log(variances).mean())
    fit = _Fit(prior, _gravity(pairs), _OWN if variances is not None else _OWN_BLIND)
    rows, large = shares[:, usable].T.tocsr(), usable.sum() > _LARGE
    logs = fit.solve(
        prior, rows, level, sparse.csr_array((0, len(pairs))), np.zeros(0), 8 if large else 16
    )
    if not shifts:
        return np.exp(logs)
    mean = np.exp(logs)
    equations = [_equations(shift, shares, mean, spread_of(mean, variances)) for shift in shifts]
    jumps, sizes = np.vstack([e[0] for e in equations]), np.concatenate([e[1] for e in equations])
    return np.exp(fit.solve(logs, rows, level, sparse.csr_array(jumps), sizes, 4 if large else 10))


def _gravity(pairs: tuple[Pair, ...]) -> sparse.csr_array:
    """[pair, factor]: the overall level, and each node's weight, as a source and as a sink."""
    nodes, ends = np.unique(np.array(pairs), return_inverse=True)
    pick = sparse.eye_array(len(nodes), format="csr")
    src, dst = pick[ends[:, 0]], pick[ends[:, 1]]
    overall = sparse.csr_array(np.full((len(pairs), 1), 3.0))
    return sparse.hstack([overall, _NODE * (src + dst), _DIRECTION * src, _DIRECTION * dst], "csr")


@dataclass(frozen=True, eq=False)
class _Fit:
    """Log demands are `prior`, plus shared factors, plus a deviation of `own` for each pair."""

    prior: Floats
    factors: sparse.csr_array
    own: float

    def solve(
        self,
        logs: Floats,
        rows: sparse.csr_array,
        level: Floats,
        jumps: sparse.csr_array,
        sizes: Floats,
        rounds: int,
    ) -> Floats:
        """Damped Gauss-Newton: `rows @ d` near `level`, and `jumps @ d` within 1 of `sizes`."""
        for _ in range(rounds):
            mean = np.exp(logs)
            total = rows @ mean
            relative = rows.multiply(1 / (_LEVEL_ERROR * total[:, None]))
            slope = sparse.vstack([relative, jumps], "csr").multiply(mean).tocsr()
            miss = np.r_[np.log(level / total) / _LEVEL_ERROR, sizes - jumps @ mean]
            shared = (slope @ self.factors).toarray()
            gram = self.own**2 * (slope @ slope.T).toarray() + shared @ shared.T
            dual = np.linalg.solve(gram + np.eye(len(miss)), miss + slope @ (logs - self.prior))
            best = self.prior + self.own**2 * (dual @ slope) + self.factors @ (dual @ shared)
            logs = logs + 0.6 * np.clip(best - logs, -2, 2)
        return logs


def _equations(
    shift: Shift, shares: sparse.csr_array, mean: Floats, spread: Spread
) -> tuple[Floats, Floats]:
    """What a shift says of the mean demands: `jumps @ mean` is `sizes`, give or take 1."""
    change = differing(shift.shares, shares)
    columns = np.flatnonzero((abs(change).sum(0) > 0) & np.isfinite(shift.inside - shift.outside))
    focus = abs(change).sum(1) > 0
    anchor = Anchor.of(shares, mean, spread, np.isfinite(shift.outside), focus)
    change = change[:, columns]
    gain = anchor.gain(change)
    # The jump less the part that the counters of that moment predict, whatever the means are.
    jumps = change.toarray() - anchor.shares @ gain
    sizes = (shift.inside - shift.outside)[columns] - shift.outside[anchor.columns] @ gain
    open_part = spread.between(change, change) - spread.between(change, anchor.shares) @ gain
    after = shift.shares[:, columns]
    # Demands were off their means then, the more so the longer ago, and moved during the jump.
    noise = open_part * (0.3 + 0.15 * shift.age_days)
    noise += 0.15 * Spread(spread.variance, 0 * mean).between(after, after)
    noise += np.diag((0.01 * np.maximum(shift.inside, shift.outside)[columns]) ** 2 + 1)
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    jumps, sizes = whiten @ jumps.T, whiten @ sizes
    _, directions = np.linalg.eigh((jumps * mean**2) @ jumps.T)
    strongest = directions[:, -_EQUATIONS_PER_SHIFT:].T
    return strongest @ jumps, strongest @ sizes
