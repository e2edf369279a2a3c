"""A history in logs, at two resolutions: its own bins, and slots of about half an hour."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from netmodel.settings import DAY, MINUTE

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

SLOT = 30 * MINUTE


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


def gather(values: Floats, rows: Indices) -> Floats:
    """`values[rows]`, with gaps where a row lies outside."""
    taken = values[rows.clip(0, len(values) - 1)]
    taken[(rows < 0) | (rows >= len(values))] = np.nan
    return taken


@dataclass(frozen=True, eq=False)
class Past:
    """`values[bin, series]`, and `slots[slot, series]`: means of `log(value + floor)`.

    Slots are counted back from the end, so the last one is whole. An origin is a slot's index: a
    forecast made there knows every earlier slot.
    """

    values: Floats
    step: int
    width: int  # bins in a slot
    floor: Floats  # keeps the logarithm of an idle series finite
    slots: Floats

    @classmethod
    def of(cls, values: Floats, step: int) -> Past:
        width = max(1, round(SLOT / step))
        if lacking := -len(values) % width if len(values) else width:
            values = np.vstack([np.full((lacking, values.shape[1]), np.nan, np.float32), values])
        sample = values[:: -max(1, len(values) // 97)].T
        floor = 0.01 * fill(median(np.where(sample > 0, sample, np.float32(np.nan))), 1e-3)
        logs = np.log(np.maximum(values, 0) + floor)
        slots = mean(logs.reshape(len(values) // width, width, values.shape[1]), 1)
        return cls(values, step, width, floor, slots)

    def slots_in(self, seconds: float) -> int:
        return max(1, round(seconds / (self.width * self.step)))

    def bins(self, rows: Indices) -> Floats:
        """[..., series]: the logs of these bins."""
        return np.asarray(np.log(np.maximum(gather(self.values, rows), 0) + self.floor))

    def days_before(self, slots: Indices, days: Sequence[int]) -> Floats:
        """[slot, series, day]: the same time of day, so many days earlier."""
        lags = np.array([self.slots_in(day * DAY) for day in days])
        return gather(self.slots, slots[:, None] - lags).swapaxes(1, 2)

    def restore(self, logs: Floats) -> Floats:
        return np.asarray(np.maximum(np.exp(np.minimum(logs, 60)) - self.floor, 0))
