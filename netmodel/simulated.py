"""Simulated traffic: a gravity matrix with a daily cycle, noise and bursts."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from netmodel.settings import DAY, MINUTE

_SWING = 0.45  # of the mean, from the mean to the daily peak
_NOISE, _NOISE_MEMORY = 0.12, 45 * MINUTE
_BURSTS_A_DAY, _BURST_LENGTH = 0.3, 25 * MINUTE


def gravity(nodes: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """[source, target]: shares of all traffic, in proportion to the sizes of both ends."""
    size = rng.lognormal(0, 0.5, nodes)
    matrix = np.outer(size, size) * rng.lognormal(0, 0.3, (nodes, nodes))
    np.fill_diagonal(matrix, 0)
    return np.asarray(matrix / matrix.sum())


def demands_over_time(
    peak_bps: NDArray[np.float64],
    since_peak: NDArray[np.int64],
    step: int,
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    """[bin, demand] in bit/s. `since_peak` is each bin's distance in seconds from a daily peak."""
    shape = len(since_peak), len(peak_bps)
    lag = rng.normal(0, 30 * MINUTE, len(peak_bps))
    cycle = (1 + _SWING * np.cos(2 * np.pi * (since_peak[:, None] - lag) / DAY)) / (1 + _SWING)
    keep = np.exp(-step / _NOISE_MEMORY)
    wander = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(0, _NOISE, shape), axis=0)
    demands = peak_bps * cycle * np.exp(wander + rng.normal(0, _NOISE / 3, shape))
    for first, demand in np.argwhere(rng.random(shape) < _BURSTS_A_DAY * step / DAY):
        bins = 1 + int(rng.exponential(_BURST_LENGTH / step))
        demands[first : first + bins, demand] *= rng.uniform(1.5, 3)
    return np.asarray(demands)
