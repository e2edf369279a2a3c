"""History in memory: rates as a file or a server gave them, and the same in whole days of bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from netmodel.settings import DAY, HOUR

Key = tuple[str, str]
_WEEK = 7 * DAY


@dataclass(frozen=True, eq=False)
class Rates:
    """Samples in bit/s of one measure, each of which holds for its `seconds`."""

    measure: str
    keys: Sequence[Key]
    series: NDArray[np.int32]  # places in `keys`
    time: NDArray[np.float64]
    bps: NDArray[np.float32]
    seconds: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.series)

    def where(self, chosen: NDArray[np.bool_] | NDArray[np.int64]) -> "Rates":
        columns = self.series[chosen], self.time[chosen], self.bps[chosen], self.seconds[chosen]
        return Rates(self.measure, self.keys, *columns)

    def shifted(self, seconds: float) -> "Rates":
        return replace(self, time=self.time + seconds)


def merged(parts: Sequence[Rates]) -> list[Rates]:
    """One for each measure, in order of days."""
    wholes = []
    for measure in dict.fromkeys(part.measure for part in parts if len(part)):
        own = [part for part in parts if part.measure == measure]
        index: dict[Key, int] = {}
        places = [[index.setdefault(key, len(index)) for key in part.keys] for part in own]
        series = [np.array(p, np.int32)[part.series] for p, part in zip(places, own, strict=True)]
        time, bps, seconds = (
            np.concatenate([getattr(part, name) for part in own])
            for name in ("time", "bps", "seconds")
        )
        whole = Rates(measure, list(index), np.concatenate(series), time, bps, seconds)
        day = (time / DAY).astype(np.uint16)  # short integers sort in linear time
        in_order = (day[1:] >= day[:-1]).all()
        wholes.append(whole if in_order else whole.where(np.argsort(day, kind="stable")))
    return wholes


def days_of(rates: Rates, step: int) -> list[int]:
    """The start of each day that these rates, in order of days, reach into."""
    first = np.floor(rates.time / DAY)
    last = np.floor((rates.time + (_bins_held(rates.seconds, step) - 1) * step) / DAY)
    days = np.union1d(first[np.r_[True, first[1:] != first[:-1]]], last[last > first])
    return [int(day) * DAY for day in days]


def binned(rates: Rates, day: int, step: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Which series have samples on this day, and their means [bin, series].

    A sample belongs to the bin that holds its time, and to those that follow while it lasts.
    """
    start, middle, stop = np.searchsorted(rates.time, [day - DAY, day, day + DAY])
    if start < middle and _bins_held(rates.seconds[start:middle].max(), step) == 1:
        start = middle
    series, bps = rates.series[start:stop], rates.bps[start:stop]
    bins = np.floor((rates.time[start:stop] - day) / step).astype(np.int64)
    counts, size = _bins_held(rates.seconds[start:stop], step), DAY // step
    if start < middle or (counts > 1).any():
        counts = np.maximum(np.minimum(bins + counts, size) - np.maximum(bins, 0), 0)
        sample = np.repeat(np.arange(len(bins)), counts)
        bins = (np.maximum(bins, 0) - np.cumsum(counts) + counts)[sample] + np.arange(len(sample))
        series, bps = series[sample], bps[sample]
    present = np.bincount(series, minlength=len(rates.keys)) > 0
    columns = np.flatnonzero(present)
    cells = bins * len(columns) + (np.cumsum(present) - 1)[series]
    total, count = (np.bincount(cells, w, size * len(columns)) for w in (bps, None))
    means = np.divide(total, count, out=np.full(len(total), np.nan), where=count > 0)
    return columns, means.reshape(size, len(columns)).astype(np.float32)


def shift_to(now: float, times: NDArray[np.float64], step: int) -> int:
    """Seconds to add to these times so that they reach `now`.

    Whole weeks or days keep peaks at their hour, and give the same shift when an import is
    repeated. They push some of the history past `now`, so a short one moves by steps instead.
    """
    measured = np.count_nonzero(np.bincount((times / HOUR).astype(np.int32))) * HOUR
    unit = _WEEK if measured >= 4 * _WEEK else DAY if measured >= 3 * DAY else step
    return int(-((times.max() // step - now // step) * step // unit) * unit)


def _bins_held(seconds: NDArray[np.float32], step: int) -> NDArray[np.int64]:
    # Polls jitter, and one that comes a little late is not a bin longer.
    return np.maximum(np.ceil(seconds / step - 0.1), 1).astype(np.int64)
