"""Rates from cumulative counters."""

import numpy as np
from numpy.typing import NDArray

from graphstore.series.binning import Cells, add_up, cell_of, cut
from graphstore.series.measures import Samples

_SLOWEST_POLL = 15 * 60
_MISSED_POLLS = 3
_LEAST_COVER = 0.5  # of a bin; a rate over less of it is not the bin's rate
_FASTEST = 1e14 / 8  # a second; no bundle carries 100 Tbit/s
# All ones, and where Telegraf clips it.
_UNSUPPORTED = np.array([2**64 - 1, 2**63 - 1], np.uint64)
WRAP = 2**32
_MODEST = 1e6 / 8
_LONGEST_CACHE = 30  # seconds for which devices answer with a value that they read earlier
_SURGE = 4  # times the neighbouring rates, past which a doubtful interval is not believed
# A reading bears on the intervals up to four readings away: one for each rule in `rates`.
_REACH = 5


def longest_gap(step: int) -> int:
    return _MISSED_POLLS * max(step, _SLOWEST_POLL)


def context(step: int) -> int:
    """Seconds on each side of a reading within which lies all that its bins depend on."""
    return (_REACH + 2) * (longest_gap(step) + _LONGEST_CACHE) + step


def poll_interval(polls: NDArray[np.float32], step: int) -> float:
    """Seconds from one poll to the next, given the polls in each bin, whatever the outages."""
    polled = np.flatnonzero(np.isfinite(polls))
    if not len(polled):
        return 0.0
    wait = np.median(np.diff(polled)) if len(polled) > 1 else 1
    return float(step * wait / np.median(polls[polled]))


def rates(readings: Samples, step: int, wraps: bool = False) -> Cells:
    """Counts a second, from distinct, ordered readings. A reset or a long gap gives no rate."""
    readings = readings[~np.isin(readings["value"], _UNSUPPORTED)]
    readings = _without_garbage(_without_cached(readings), step, wraps)
    series, time, value = readings["series"], readings["time"], readings["value"]
    seconds = np.diff(time)
    joined = (np.diff(series) == 0) & (seconds <= longest_gap(step))
    poll = np.r_[0, np.where(joined, seconds, 0)][:-1]
    rise = np.diff(value) % np.uint64(WRAP) if wraps else np.diff(value)
    rate = rise.astype(np.float64) / np.where(joined, seconds, 1)
    fell = value[1:] < value[:-1]
    # A 32-bit counter that falls may have wrapped or been reset, and one that leaves zero may
    # have begun to count or have been misread until now. The rates on either side tell which.
    beside = np.r_[np.nan, np.where(joined & (wraps | ~fell), rate, np.nan), np.nan]
    usual = np.fmax(beside[:-2], beside[2:])
    believed = np.where(np.isnan(usual), ~fell | (rise < WRAP / 2), rate <= _SURGE * usual)
    sound = np.flatnonzero(
        joined
        & (seconds <= _MISSED_POLLS * np.maximum(step, poll))
        & np.where(fell, wraps & believed, believed | (value[:-1] > 0) | (rate < _MODEST))
        & (rate < _FASTEST)
    )
    pieces = cut(time[sound], time[sound + 1], step)
    interval, covered = sound[pieces.interval], pieces.end - pieces.start
    counted = add_up(series[interval], pieces.bins, rate[interval] * covered)
    cover = add_up(series[interval], pieces.bins, covered).values
    return Cells(counted.cell, counted.values / cover).where(cover >= _LEAST_COVER * step)


def _without_cached(readings: Samples) -> Samples:
    """Drop the repeats of a value that stood still only briefly: 0, 0, 3 is a steady 1."""
    series, time, value = readings["series"], readings["time"], readings["value"]
    repeat = np.r_[False, (series[1:] == series[:-1]) & (value[1:] == value[:-1])][: len(series)]
    if not repeat.any():
        return readings
    run = np.cumsum(~repeat) - 1
    first = np.flatnonzero(~repeat)
    last = np.r_[first[1:], len(series)] - 1
    return np.compress(~repeat | (time[last] - time[first] >= _LONGEST_CACHE)[run], readings)


def _without_garbage(readings: Samples, step: int, wraps: bool) -> Samples:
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
    if wraps:  # a busy counter goes once round in two readings, so only a zero is suspect
        lone &= value == 0
    return readings[~lone]


def near(old: Samples, fresh: Samples, step: int) -> Samples:
    """Those of the distinct, ordered `old` readings that bins changed by `fresh` depend on."""
    series, first = np.unique(fresh["series"], return_index=True)
    old = old[np.isin(old["series"], series) & ~np.isin(old["value"], _UNSUPPORTED)]
    if not len(old):
        return old
    position = cell_of(old["series"], old["time"])
    own_first = np.searchsorted(old["series"], series)

    def back_from(time: np.ndarray) -> np.ndarray:
        for _ in range(_REACH):
            place = np.searchsorted(position, cell_of(series, time - _LONGEST_CACHE)) - 1
            place = np.maximum(place, own_first)
            time = np.minimum(time, old["time"][place.clip(max=len(old) - 1)])
        return place

    earliest = fresh["time"][first]
    changed = np.minimum(old["time"][back_from(earliest).clip(max=len(old) - 1)], earliest)
    needed = back_from(changed // step * step)
    return old[np.arange(len(old)) >= needed[np.searchsorted(series, old["series"])]]
