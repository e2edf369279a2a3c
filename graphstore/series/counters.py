"""Rates from cumulative counters."""

import numpy as np

from graphstore.series.binning import Cells, add_up, cell_of, cut
from graphstore.series.measures import Samples

_SLOWEST_POLL = 15 * 60
_MISSED_POLLS = 3
_LEAST_COVER = 0.5  # of a bin; a rate over less of it is not the bin's rate
_FASTEST = 1e14 / 8  # a second; no bundle carries 100 Tbit/s
_UNSUPPORTED = 2**64 - 1
# A reading bears on the intervals up to three readings away: one for each rule in `rates`.
_REACH = 4


def longest_gap(step: int) -> int:
    return _MISSED_POLLS * max(step, _SLOWEST_POLL)


def context(step: int) -> int:
    """Seconds on each side of a reading within which lies all that its bins depend on."""
    return 6 * longest_gap(step) + step


def rates(readings: Samples, step: int) -> Cells:
    """Counts a second, from distinct, ordered readings. A reset or a long gap gives no rate."""
    readings = _without_garbage(readings[readings["value"] != _UNSUPPORTED], step)
    series, time, value = readings["series"], readings["time"], readings["value"]
    seconds = np.diff(time)
    joined = (np.diff(series) == 0) & (seconds <= longest_gap(step))
    poll = np.r_[0, np.where(joined, seconds, 0)][:-1]
    rate = np.diff(value).astype(np.float64) / np.where(joined, seconds, 1)
    sound = np.flatnonzero(
        joined
        & (seconds <= _MISSED_POLLS * np.maximum(step, poll))
        & (value[1:] >= value[:-1])
        & (rate < _FASTEST)
    )
    pieces = cut(time[sound], time[sound + 1], step)
    interval, covered = sound[pieces.interval], pieces.end - pieces.start
    counted = add_up(series[interval], pieces.bins, rate[interval] * covered)
    cover = add_up(series[interval], pieces.bins, covered).values
    return Cells(counted.cell, counted.values / cover).where(cover >= _LEAST_COVER * step)


def _without_garbage(readings: Samples, step: int) -> Samples:
    """Drop a reading that lies outside its two neighbours while they agree with each other."""
    series, time, value = readings["series"], readings["time"], readings["value"]
    before, here, after = value[:-2], value[1:-1], value[2:]
    lone = np.zeros(len(readings), bool)
    lone[1:-1] = (
        (series[:-2] == series[2:])
        & (time[2:] - time[:-2] <= longest_gap(step))
        & (before <= after)
        & ((here < before) | (here > after))
    )
    return readings[~lone]


def near(old: Samples, fresh: Samples, step: int) -> Samples:
    """Those of the distinct, ordered `old` readings that bins changed by `fresh` depend on."""
    series, first = np.unique(fresh["series"], return_index=True)
    old = old[np.isin(old["series"], series)]
    if not len(old):
        return old
    position = cell_of(old["series"], old["time"])
    own_first = np.searchsorted(old["series"], series)

    def back_from(time: np.ndarray) -> np.ndarray:
        return np.maximum(np.searchsorted(position, cell_of(series, time)) - _REACH, own_first)

    earliest = fresh["time"][first]
    changed = np.minimum(old["time"][back_from(earliest).clip(max=len(old) - 1)], earliest)
    needed = back_from(changed // step * step)
    return old[np.arange(len(old)) >= needed[np.searchsorted(series, old["series"])]]
