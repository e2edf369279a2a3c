"""Numbers for series, so that a sample costs one dictionary look-up."""

import numpy as np
from numpy.typing import NDArray

from graphstore.database import Store
from graphstore.series import catalog
from graphstore.series.catalog import SeriesName
from graphstore.series.measures import MEASURES
from ingest.errors import BadRecordError

LONGEST_NAME = 512


class SeriesIndex(dict[tuple[str, ...], int]):
    """From (measure, *key) to a number of this process's own, given out on first sight."""

    def __init__(self, store: Store, limit: int) -> None:
        self.topic = ""  # of the record being read
        self._store, self._limit = store, limit
        with store.engine.connect() as connection:
            stored = catalog.names(connection)
        super().__init__({(n.measure, *n.key): i for i, n in enumerate(stored.values())})
        self._ids = np.array(list(stored), np.int32)
        self._measures = _measure_numbers(list(stored.values()))
        self._new: list[SeriesName] = []

    def __missing__(self, name: tuple[str, ...]) -> int:
        if any(len(part) > LONGEST_NAME or not part.isprintable() for part in name):
            raise BadRecordError(f"a name has control characters or over {LONGEST_NAME} characters")
        if len(self) >= self._limit:
            raise BadRecordError(f"a new series would pass ingest.max_series ({self._limit})")
        return self.own(*name)

    def own(self, *name: str) -> int:
        """The number of a series that we name ourselves, to which no limit applies."""
        if name not in self:
            self._new.append(SeriesName(name[0], name[1:], self.topic))
            self[name] = len(self)
        return self[name]

    def resolve(self, numbers: NDArray[np.integer]) -> tuple[NDArray[np.int32], NDArray[np.int8]]:
        """The store's ids for these numbers, and the place of each one's measure in `MEASURES`."""
        if self._new:
            with self._store.engine.begin() as connection:
                ids = catalog.register(connection, self._new)
            self._ids = np.r_[self._ids, ids].astype(np.int32)
            self._measures = np.r_[self._measures, _measure_numbers(self._new)]
            self._new = []
        return self._ids[numbers], self._measures[numbers]


def _measure_numbers(names: list[SeriesName]) -> NDArray[np.int8]:
    order = list(MEASURES)
    return np.array([order.index(name.measure) for name in names], np.int8)
