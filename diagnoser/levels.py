"""How much a segment loses: a mixture of normal distributions around fixed levels.

Loss is minus the log of the share delivered, which adds up along a route. A segment has three
states: no lossy place, one, or several.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from diagnoser.coverage import Floats

HEALTHY_LEVELS = np.array([0.00002, 0.0005, 0.002, 0.005])
LOSSY_LEVELS = np.array([0.013, 0.02, 0.03, 0.044, 0.063, 0.09, 0.13, 0.2, 0.35, 0.7, 1.8, 5.0])
LEVELS = np.r_[HEALTHY_LEVELS, LOSSY_LEVELS]
WIDTHS = LEVELS * np.r_[1, 0.6, 0.4, 0.3, 0.15, [0.17] * 4, 0.15, 0.17, 0.22, 0.28, 0.35, 0.4, 0.4]

_LEVELS, _VARIANCES = (values.astype(np.float32)[:, None] for values in (LEVELS, WIDTHS**2))


@lru_cache(maxsize=8)
def state_weights(healthy: tuple[float, ...], lossy: tuple[float, ...]) -> Floats:
    """[state, level]. Several lossy places are taken as two, at the level nearest their sum."""
    sums = np.add.outer(LOSSY_LEVELS, LOSSY_LEVELS).ravel()
    nearest = np.abs(np.log(sums[:, None] / LEVELS)).argmin(1)
    several = np.bincount(nearest, np.outer(lossy, lossy).ravel(), len(LEVELS))
    return np.array([np.r_[healthy, 0 * LOSSY_LEVELS], np.r_[0 * HEALTHY_LEVELS, lossy], several])


def level_likelihoods(measured: Floats, variance: Floats) -> NDArray[np.float32]:
    """[level, flat]: how well each level fits each normal measurement, up to a factor."""
    total = _VARIANCES + variance.astype(np.float32).ravel()
    misfit = (measured.astype(np.float32).ravel() - _LEVELS) ** 2 / total
    # The floor keeps float32 clear of denormal numbers, which are slow.
    fits: NDArray[np.float32] = np.exp(np.maximum(misfit.min(0) - misfit, -80) / 2) / np.sqrt(total)
    return fits


def state_moments(
    measured: Floats, variance: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each [state, ...]: the likelihood, and the loss's mean and mean square given that state."""
    fits, noise = level_likelihoods(measured, variance), variance.astype(np.float32).ravel()
    trust = _VARIANCES / (_VARIANCES + noise)
    mean = _LEVELS + trust * (measured.astype(np.float32).ravel() - _LEVELS)
    likelihood, first, second = (
        (weights.astype(np.float32) @ term).reshape(-1, *measured.shape).astype(np.float64)
        for term in (fits, fits * mean, fits * (mean**2 + trust * noise))
    )
    return likelihood, first / likelihood, second / likelihood


def state_densities(measured: Floats, variance: Floats, weights: Floats) -> Floats:
    """[state, ...]: the density of each normal measurement, comparable between measurements."""
    total = WIDTHS**2 + variance[..., None]
    fits = np.exp(-np.minimum((measured[..., None] - LEVELS) ** 2 / total, 60) / 2) / np.sqrt(total)
    densities: Floats = np.moveaxis(fits @ weights.T, -1, 0)
    return densities
