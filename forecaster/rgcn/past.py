"""A history in logs, at two resolutions: its own bins, and slots of about half an hour."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from netmodel.settings import DAY, MINUTE

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

SLOT = 30 * MINUTE
_IMPOSSIBLE = np.float32(
    np.log(300)
)  # a lone bin this far above both its neighbours is a counter's fault


def quantiles(values: Floats, levels: Sequence[float]) -> Floats:
    """[level, ...] over the last axis, skipping gaps. Many times faster than `np.nanquantile`."""
    ordered = np.sort(values, -1).reshape(-1, values.shape[-1])
    last = np.maximum(np.count_nonzero(ordered == ordered, -1) - 1, 0).astype(np.float32)
    place = np.array(levels, np.float32)[:, None] * last
    first = np.arange(len(ordered)) * values.shape[-1]
    low, high = (ordered.take(first + side(place).astype(np.int64)) for side in (np.floor, np.ceil))
    between: Floats = low + (place - np.floor(place)) * (high - low)
    return between.reshape(len(levels), *values.shape[:-1])


def median(values: Floats) -> Floats:
    return np.asarray(quantiles(values, [0.5])[0])


def mean(values: Floats, axis: int = -1) -> Floats:
    """The mean of what is not a gap; a gap where everything is."""
    seen = values == values
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(seen, values, 0).sum(axis) / seen.sum(axis, np.float32))


def fill(values: Floats, fallback: Floats | float) -> Floats:
    return np.where(np.isnan(values), fallback, values).astype(np.float32, copy=False)


def zeroed(values: Floats) -> Floats:
    return fill(values, 0)


def smooth(values: Floats, reach: int) -> Floats:
    """The mean over each row and `reach` rows on either side."""
    size = (2 * reach + 1, *[1] * (values.ndim - 1))
    seen = values == values
    total, count = (
        uniform_filter(part, size, mode="constant")
        for part in (np.where(seen, values, 0), seen.astype(np.float32))
    )
    return np.asarray(total / np.where(count > 1e-3, count, np.float32(np.nan)))


@dataclass(frozen=True, eq=False)
class Past:
    """`logs[bin, series]` of `value + floor`, and their means `slots[slot, series]`.

    Slots are counted back from the end, so the last one is whole. An origin is a bin's index: a
    forecast made there knows every earlier bin.
    """

    logs: Floats
    slots: Floats
    step: int
    width: int  # bins in a slot
    floor: Floats  # keeps the logarithm of an idle series finite
    ring: int = (
        0  # in slots: if set, what comes before the first row is the end of a ring this long
    )

    @classmethod
    def of(cls, values: Floats, step: int) -> Past:
        width = max(1, round(SLOT / step))
        lacking = -len(values) % width if len(values) else width
        sample = values[:: -max(1, len(values) // 97)].T
        usual = median(np.where(sample > 0, sample, np.float32(np.nan))) if len(values) else np.nan
        floor = 0.01 * fill(np.broadcast_to(usual, values.shape[1]), 1e-3)
        logs = np.full((lacking + len(values), values.shape[1]), np.nan, np.float32)
        np.log(values.clip(0, 1e30) + floor, out=logs[lacking:])
        # The last bin has one neighbour, so a true leap of this size is believed a bin late.
        beside = np.fmax(logs[:-1], np.vstack([logs[2:], logs[-2:-1]]))
        logs[1:][logs[1:] > beside + _IMPOSSIBLE] = np.nan
        return cls(logs, _slots(logs, width), step, width, floor)

    def with_shared(self) -> Past:
        """With one more series, the cycle that all share: their median departure from the usual."""
        logs = self.logs[:, :: max(1, self.logs.shape[1] // 64)]
        usual = median(logs[:: -max(1, len(logs) // 97)].T)
        shared = median(logs - usual)[:, None]
        slots = np.hstack([self.slots, _slots(shared, self.width)])
        return replace(self, logs=np.hstack([self.logs, shared]), slots=slots)

    def as_ring(self) -> Past:
        """Closed over whole weeks, so that in training the first days have a past too."""
        weeks = max(2, -(-len(self.slots) // self.slots_in(7 * DAY)))
        return replace(self, ring=self.slots_in(weeks * 7 * DAY))

    def holds(self, seconds: float) -> bool:
        return self.slots_in(seconds) <= (self.ring or len(self.slots))

    def earliest(self, row: int) -> int:
        """`row`, or the first bin if only gaps lie between the two."""
        return row if self.ring and row + self.ring * self.width < len(self.logs) else max(row, 0)

    def slots_in(self, seconds: float) -> int:
        return max(1, round(seconds / (self.width * self.step)))

    def bins_in(self, seconds: float) -> int:
        return max(1, round(seconds / self.step))

    def bins_at(self, rows: Indices) -> Floats:
        """[..., series], with gaps where a row lies outside."""
        return _gather(self.logs, rows, self.ring * self.width)

    def slots_at(self, rows: Indices) -> Floats:
        return _gather(self.slots, rows, self.ring)

    def window(self, origins: Indices, bins: int, most: int = 48) -> Floats:
        """[origin, series, lag]: the last bins, newest first, thinned to about `most`."""
        lags = np.arange(1, bins + 1, bins // most | 1)  # odd, to miss the even rhythms
        return self.bins_at(origins[:, None] - lags).swapaxes(1, 2)

    def days_before(self, slots: Indices, days: Sequence[int]) -> Floats:
        """[slot, series, day]: the same time of day, so many days earlier."""
        lags = np.array([self.slots_in(day * DAY) for day in days])
        return self.slots_at(slots[:, None] - lags).swapaxes(1, 2)

    def restore(self, logs: Floats) -> Floats:
        """In the units of the history. `logs` is [..., series]."""
        return np.asarray(np.maximum(np.exp(np.minimum(logs, 60)) - self.floor, 0))


def _slots(logs: Floats, width: int) -> Floats:
    return mean(logs.reshape(len(logs) // width, width, logs.shape[1]), 1)


def _gather(values: Floats, rows: Indices, ring: int) -> Floats:
    rows = np.where(rows < 0, rows + ring, rows)
    taken = values.take(rows, 0, mode="clip")
    taken[(rows < 0) | (rows >= len(values))] = np.nan
    return taken
