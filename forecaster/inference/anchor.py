"""Demands made to agree with the counters.

Demands d are Gaussian about what is expected of them, with covariance V, and the counters read
y = R'd + noise. So a surprise r in the counters moves the demands by V R inv(R'VR + N) r.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from forecaster.inference.arrays import Flags, Floats, Indices, Values

COUNTER_NOISE = 0.01
_MOST_COLUMNS = 300  # the solve is cubic in them, and far links say little
_MOST_GAP_PATTERNS = 64


@dataclass(frozen=True, eq=False)
class Spread:
    """V, as a variance of each pair's own, and a swing that all pairs make together."""

    variance: Floats
    swing: Floats

    def between(self, left: sparse.csr_array, right: sparse.csr_array) -> Floats:
        """left' V right, for two [pair, column] matrices."""
        own = (left.T @ right.multiply(self.variance[:, None]).tocsr()).toarray()
        return np.asarray(own + np.outer(self.swing @ left, self.swing @ right))


@dataclass(frozen=True, eq=False)
class Anchor:
    columns: Indices
    shares: sparse.csr_array  # [pair, these columns]
    spread: Spread
    precision: Floats

    @classmethod
    def of(
        cls, shares: sparse.csr_array, mean: Floats, spread: Spread, usable: Flags, focus: Flags
    ) -> Anchor:
        """On the `usable` columns that say most about the pairs in `focus`."""
        total = spread.variance @ shares
        relevance = np.where(usable, (spread.variance * focus) @ shares / (total + 1e-9), -1)
        best = np.argsort(-relevance, kind="stable")[:_MOST_COLUMNS]
        columns = np.sort(best[usable[best] & (total[best] > 0)])
        shares = shares[:, columns]
        covariance = spread.between(shares, shares)
        noise = (COUNTER_NOISE * (mean @ shares)) ** 2 + 1e-6 * covariance.diagonal()
        return cls(columns, shares, spread, np.linalg.inv(covariance + np.diag(noise)))

    def gain(self, onto: sparse.csr_array) -> Floats:
        """[own column, column of `onto`]: how a surprise in a counter carries over."""
        return self.precision @ self.spread.between(self.shares, onto)

    def doubt(self, onto: sparse.csr_array) -> Floats:
        """The variance that the counters leave in each column of `onto`."""
        cross = self.spread.between(self.shares, onto)
        before = self.spread.variance @ onto.power(2) + (self.spread.swing @ onto) ** 2
        return np.asarray(np.maximum(before - (cross * (self.precision @ cross)).sum(0), 0))

    def complete(self, surprise: Values) -> Values:
        """[bin, own column], with each gap filled from the other counters of its bin."""
        gaps = np.isnan(surprise)
        filled = np.where(gaps, np.float32(0), surprise)
        patterns: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(gaps.any(1) & ~gaps.all(1))[::-1]:
            patterns.setdefault(gaps[row].tobytes(), []).append(row)
        for rows in list(patterns.values())[:_MOST_GAP_PATTERNS]:
            missing = np.flatnonzero(gaps[rows[0]])
            pull = self.precision[missing]
            guess = np.linalg.solve(pull[:, missing], -pull @ filled[rows].T)
            filled[np.ix_(np.array(rows), missing)] = guess.T
        return filled
