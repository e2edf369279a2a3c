"""A sink whose contents are committed to the store, together with their offsets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphstore import facts, offsets, rejected
from graphstore.database import Store
from graphstore.series import catalog, inbox
from graphstore.series.measures import MEASURES, Samples
from ingest import flows
from ingest.knowledge import Knowledge
from ingest.settings import IngestSettings
from ingest.sink import Decoder, Record, Sink

__all__ = ["Batch", "Decoder"]

_MEASURE_NUMBERS = {name: number for number, name in enumerate(MEASURES)}


class Batch(Sink):
    def __init__(self, store: Store, settings: IngestSettings) -> None:
        with store.engine.connect() as connection:
            stored = catalog.names(connection)
        super().__init__(settings, stored.values())
        self.store = store
        # By the index's numbers: the store's ids, and the place of each measure in `MEASURES`.
        self._ids = np.array(list(stored), np.int32)
        self._measures = _measure_numbers(self.index.names)
        self._last_fact, self._informed = 0, False

    def clear(self) -> None:
        """Drop what has not been committed."""
        if self.records or self.facts or self.reports:
            self.knowledge, self._last_fact, self._informed = Knowledge(), 0, False
            self.exports.forget()
            self.memo.clear()
        self._empty()

    def read(
        self, decode: Decoder, topic: str, partition: int | None, records: Sequence[Record]
    ) -> None:
        if not self._informed:
            with self.store.engine.connect() as connection:
                self._last_fact, new = facts.since(connection, self._last_fact)
            for fact in new:
                self.knowledge.learn(fact)
            self._informed = True
        super().read(decode, topic, partition, records)

    def commit(
        self,
        advances: Mapping[offsets.Partition, offsets.Advance] | None = None,
        retried: Sequence[int] = (),
    ) -> None:
        """Store the batch and the offsets that follow it together, or nothing; then empty it.

        `retried` are the ids of the rejected records that it holds, if it holds any.
        """
        self.facts += self.knowledge.news(self.reports)
        self.reports = []
        # 1. Name any new series. On its own this is harmless to repeat.
        samples = self._samples()
        with self.store.engine.begin() as connection:
            # 2. Move the offsets, which fails if another consumer has stored these records.
            offsets.advance(connection, advances or {})
            rejected.take(connection, retried)
            # 3. Append. Nothing here changes a row, so replicas cannot deadlock.
            inbox.append(connection, samples)
            rejected.append(connection, self.rejections)
            facts.append(connection, self.facts)
        self._empty()
        self._informed = False

    def _samples(self) -> dict[str, Samples]:
        columns = list(self._columns())
        if new := self.index.names[len(self._ids) :]:
            with self.store.engine.begin() as connection:
                self._ids = np.r_[self._ids, catalog.register(connection, new)].astype(np.int32)
            self._measures = np.r_[self._measures, _measure_numbers(new)]
        samples: dict[str, Samples] = {}
        for numbers, times, values in columns:
            whole = numbers.astype(np.int64)
            ids, measures = self._ids[whole], self._measures[whole]
            for measure in np.flatnonzero(np.bincount(measures)):
                chosen, name = measures == measure, list(MEASURES)[measure]
                rows = np.empty(chosen.sum(), MEASURES[name].dtype)
                rows["series"], rows["time"] = ids[chosen], times[chosen]
                rows["value"] = values[chosen]
                samples[name] = np.concatenate([samples[name], rows]) if name in samples else rows
        return samples

    def _columns(self) -> Iterator[Sequence[NDArray[Any]]]:
        """Series numbers, times and values."""
        if self.gauges:
            yield list(_table(self.gauges, 3).T)
        if self.counters:
            series, microseconds, values = np.array(self.counters, np.uint64).reshape(-1, 3).T
            yield series, microseconds / 1e6, values
        rows = _table(self.flows, 5)
        if self.exports.rows:
            exported, repaired = flows.retime(_table(self.exports.rows, 6), self.settings)
            rows = np.concatenate([rows, exported])
            if repaired.any():
                yield self._repairs(exported[repaired])
        if len(rows):
            step = self.store.step
            sums, lags = flows.spread(rows, step)
            classes = np.array([self.index.own("flow_lag", str(lag)) for lag in flows.LAGS])
            yield sums.series, sums.bins * step, sums.values
            yield classes[lags.series], lags.bins * step, lags.values

    def _repairs(self, rows: flows.Rows) -> Sequence[NDArray[Any]]:
        series, each = np.unique(rows[:, 0].astype(np.int64), return_inverse=True)
        exporters = [self.index.names[number].key[0] for number in series]
        numbers = np.array([self.index.own("repairs", "flow times", name) for name in exporters])
        return numbers[each], rows[:, 4], np.ones(len(rows))


def _table(flat: Sequence[float], width: int) -> NDArray[np.float64]:
    return np.array(flat, np.float64).reshape(-1, width)


def _measure_numbers(names: Sequence[catalog.SeriesName]) -> NDArray[np.int8]:
    return np.array([_MEASURE_NUMBERS[name.measure] for name in names], np.int8)
