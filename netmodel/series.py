"""Binned measurements."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Series(Generic[Key]):
    """`values[bin, key]` from `start` (epoch seconds), `step` seconds a bin. NaN is a gap."""

    start: int
    step: int
    keys: tuple[Key, ...]
    values: NDArray[np.float32]

    @property
    def end(self) -> int:
        return self.start + len(self.values) * self.step

    @property
    def times(self) -> NDArray[np.int64]:
        return np.arange(self.start, self.end, self.step, dtype=np.int64)

    @cached_property
    def index(self) -> dict[Key, int]:
        return {key: column for column, key in enumerate(self.keys)}

    def between(self, start: int, end: int) -> Series[Key]:
        """A view of the bins that start in [start, end)."""
        first, stop = (max(0, -((self.start - time) // self.step)) for time in (start, end))
        return replace(self, start=self.start + first * self.step, values=self.values[first:stop])

    def select(self, keys: Sequence[Key]) -> Series[Key]:
        """These columns, in this order; one that is absent is all gaps."""
        if tuple(keys) == self.keys:
            return self
        columns = np.array([self.index.get(key, -1) for key in keys], np.int64)
        values = np.full((len(self.values), len(keys)), np.nan, np.float32)
        values[:, columns >= 0] = self.values[:, columns[columns >= 0]]
        return replace(self, keys=tuple(keys), values=values)
