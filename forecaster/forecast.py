"""A forecast: a point and quantiles for each future bin of each series."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from netmodel.series import Key

LEVELS = (0.1, 0.5, 0.9, 0.99)
_SCORES = ndtri(LEVELS)


@dataclass(frozen=True, eq=False)
class Forecast(Generic[Key]):
    """`point[bin, key]` and `quantiles[level, bin, key]`, in bit/s, at `LEVELS` and never crossing.

    The point is chosen for a small relative error, so it need not be the median. A series of which
    nothing is known is NaN throughout.
    """

    start: int
    step: int
    keys: tuple[Key, ...]
    point: NDArray[np.float32]
    quantiles: NDArray[np.float32]

    def quantile(self, level: float) -> NDArray[np.float32]:
        """[bin, key] at any level: linear in normal scores between the stored ones."""
        score = ndtri(level)
        below = int(np.clip(np.searchsorted(_SCORES, score) - 1, 0, len(LEVELS) - 2))
        share = np.float32((score - _SCORES[below]) / (_SCORES[below + 1] - _SCORES[below]))
        low, high = self.quantiles[below], self.quantiles[below + 1]
        return np.asarray(np.maximum(low + share * (high - low), 0), np.float32)

    def chance_above(self, limit: NDArray[np.floating]) -> NDArray[np.float64]:
        """[bin, key]: the probability that a series passes its `limit`."""
        below = ((self.quantiles < limit).sum(0) - 1).clip(0, len(LEVELS) - 2)
        low, high = (np.take_along_axis(self.quantiles, i[None], 0)[0] for i in (below, below + 1))
        share = (limit - low) / np.maximum(high - low, 1e-3)
        return np.asarray(ndtr(-_SCORES[below] - share * np.diff(_SCORES)[below]), np.float64)
