"""Stored values over a stretch of time, held in memory and kept current."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from graphstore.database import Store
from graphstore.series import bins, catalog, days
from graphstore.series.catalog import SeriesName
from graphstore.series.measures import MEASURES
from netmodel.settings import DAY


class Grid:
    """[bin, series] of one measure. It has a column for each series with a value in its range."""

    def __init__(self, start: int, end: int, step: int) -> None:
        self.start, self.step = start, step
        self.names: list[SeriesName] = []
        self.first, self.last = end, start  # the times between which it has values
        self._values = np.empty(((end - start) // step, 0), np.float32)
        self._column_of = np.empty(0, np.int64)  # by series id; -1 for none
        self._seen_until = np.empty(0, np.int64)
        self._topics: dict[str, NDArray[np.bool_]] = {}

    def between(self, start: int, end: int) -> NDArray[np.float32]:
        """A view that later changes show in. Both times must lie in the grid's range."""
        first, stop = (start - self.start) // self.step, (end - self.start) // self.step
        if not 0 <= first <= stop <= len(self._values):
            raise IndexError(f"{start} to {end} is outside the window")
        return self._values[first:stop, : len(self.names)]

    def apply(self, connection: Connection, row: bins.Row) -> None:
        columns = self._columns(connection, row.series)
        row.apply(self._values[(row.time - self.start) // self.step], columns)
        self.first, self.last = min(self.first, row.time), max(self.last, row.time + self.step)
        self._seen_until[columns] = np.maximum(self._seen_until[columns], row.time + self.step)

    def seen_until(self) -> dict[str, int]:
        """For each topic, the end of the last bin in which any of its series has a value."""
        return {topic: int(self._seen_until[own].max()) for topic, own in self._topics.items()}

    def load_day(self, connection: Connection, day: int, series: list[int]) -> None:
        stored, values = days.read(connection, day, series)
        if not len(stored):
            return
        offset = (day - self.start) // self.step
        first = max(0, offset)
        values = values[first - offset : len(self._values) - offset]
        columns = self._columns(connection, stored)
        self._values[first : first + len(values), columns] = values
        ends = self.start + (first + 1 + np.arange(len(values))) * self.step
        seen = np.isfinite(values)
        if len(measured := ends[seen.any(1)]):
            self.first = min(self.first, int(measured[0]) - self.step)
            self.last = int(measured[-1])
            self._seen_until[columns[seen.any(0)]] = ends[::-1][seen[::-1].argmax(0)][seen.any(0)]

    def _columns(self, connection: Connection, series: NDArray[Any]) -> NDArray[np.int64]:
        if (missing := int(series.max()) + 1 - len(self._column_of)) > 0:
            self._column_of = np.r_[self._column_of, np.full(missing, -1)]
        if len(new := series[self._column_of[series] < 0]):
            names = catalog.names(connection, new.tolist())
            self._column_of[list(names)] = len(self.names) + np.arange(len(names))
            self.names += names.values()
            self._seen_until = np.r_[self._seen_until, np.full(len(names), self.start)]
            topics = np.array([name.topic for name in self.names])
            self._topics = {str(topic): topics == topic for topic in np.unique(topics)}
            if (missing := len(self.names) - self._values.shape[1]) > 0:
                # The spare columns keep a trickle of new series from copying the grid each time.
                wider = ((0, 0), (0, missing + len(self.names) // 16))
                self._values = np.pad(self._values, wider, constant_values=np.nan)
        return np.asarray(self._column_of[series], np.int64)


class Window:
    """A grid for each measure over [start, end), which are multiples of the step.

    If `measures` are given, the other grids stay empty.
    """

    def __init__(
        self,
        connection: Connection,
        store: Store,
        start: int,
        end: int,
        measures: Collection[str] | None = None,
    ) -> None:
        self._measures = MEASURES if measures is None else measures
        self.start, self.end = start, end
        self.revision = 0
        self.grids = {name: Grid(start, end, m.step(store)) for name, m in MEASURES.items()}
        ids = defaultdict(list)
        for id_, name in catalog.names(connection).items():
            if name.measure in self._measures:
                ids[name.measure].append(id_)
        first, last = days.extent(connection) or (0, 0)
        for day in range(max(first, start // DAY * DAY), min(last, end), DAY):
            for measure, series in ids.items():
                self.grids[measure].load_day(connection, day, series)

    def catch_up(self, connection: Connection, revision: int) -> None:
        """Apply what was logged since the last call. `revision` is the newest in this snapshot."""
        if revision > self.revision:
            span = self.start, self.end
            for row in bins.read(connection, *span, self.revision, measures=self._measures):
                self.grids[row.measure].apply(connection, row)
            self.revision = revision
