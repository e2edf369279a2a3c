"""From samples to one value a bin. The result depends on the set of samples, not their order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphstore.series.measures import Samples

_BINS = 1 << 36  # more than the seconds since 1970, so a series and a bin fit one integer


class Cells(NamedTuple):
    """Values of (series, bin) cells, ordered by `cell`. Bins count from the Unix epoch."""

    cell: NDArray[np.int64]
    values: NDArray[np.float64]

    @property
    def series(self) -> NDArray[np.int64]:
        return self.cell // _BINS

    @property
    def bins(self) -> NDArray[np.int64]:
        return self.cell % _BINS

    def where(self, chosen: NDArray[np.bool_]) -> "Cells":
        return Cells(self.cell[chosen], self.values[chosen])

    def changed_from(self, before: "Cells") -> "Cells":
        """The cells that differ, with NaN for one that no longer has a value."""
        if not len(before.cell):
            return self
        cell = np.union1d(self.cell, before.cell)
        old, new = np.full((2, len(cell)), np.nan)
        old[np.searchsorted(cell, before.cell)] = before.values
        new[np.searchsorted(cell, self.cell)] = self.values
        return Cells(cell, new).where(old != new)


def cell_of(series: NDArray[Any], bins: NDArray[Any]) -> NDArray[np.int64]:
    return series.astype(np.int64) * _BINS + bins.astype(np.int64)


def add_up(series: NDArray[Any], bins: NDArray[Any], values: NDArray[Any]) -> Cells:
    cell, group = np.unique(cell_of(series, bins), return_inverse=True)
    return Cells(cell, np.bincount(group, values, len(cell)).astype(np.float64))


def distinct(samples: Samples) -> Samples:
    """Ordered by series and time. Of samples that share both, the largest stands."""
    samples = samples[np.lexsort((samples["value"], samples["time"], samples["series"]))]
    last = np.ones(len(samples), bool)
    last[:-1] = (np.diff(samples["series"]) != 0) | (np.diff(samples["time"]) != 0)
    return samples[last]


def totals(samples: Samples, step: int) -> Cells:
    return add_up(samples["series"], samples["time"] // step, samples["value"])


def means(samples: Samples, step: int) -> Cells:
    cell, group = np.unique(
        cell_of(samples["series"], samples["time"] // step), return_inverse=True
    )
    return Cells(cell, np.bincount(group, samples["value"]) / np.bincount(group))


class Pieces(NamedTuple):
    """Intervals cut at bin edges: each piece's interval, bin, start and end."""

    interval: NDArray[np.int64]
    bins: NDArray[np.int64]
    start: NDArray[np.float64]
    end: NDArray[np.float64]


def cut(start: NDArray[np.float64], end: NDArray[np.float64], step: int) -> Pieces:
    """An interval of no length gives one piece, in the bin that holds it."""
    first = (start // step).astype(np.int64)
    counts = np.maximum(np.ceil(end / step).astype(np.int64) - first, 1)
    interval = np.repeat(np.arange(len(start)), counts)
    bins = np.arange(len(interval)) + (first - np.cumsum(counts) + counts)[interval]
    return Pieces(
        interval,
        bins,
        np.maximum(start[interval], bins * step),
        np.minimum(end[interval], (bins + 1) * step),
    )
