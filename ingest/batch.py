"""The one path from decoded records to the store: checks, binning of flows, and the commit."""

import time as clock
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from graphstore import facts, offsets, rejected
from graphstore.database import Store
from graphstore.series import inbox
from graphstore.series.measures import MEASURES, Samples
from ingest import flows
from ingest.errors import BadRecordError
from ingest.index import SeriesIndex
from ingest.settings import IngestSettings
from netmodel.settings import DAY, format_duration

Port = tuple[str, str]  # (device, interface), or ("", link)
Decoder = Callable[[bytes, "Batch"], None]

_MOST_BYTES = 2**53  # what a double holds exactly; a day of a full 800G port is less
_LARGEST = 1e15  # for any gauge: bit/s, packets or milliseconds
_LONGEST_PATH = 64


class Record(Protocol):
    @property
    def offset(self) -> int | None: ...
    @property
    def timestamp(self) -> int: ...  # arrival, in milliseconds
    @property
    def value(self) -> bytes | None: ...


class Batch:
    """Decoders call `gauge`, `counter`, `flow`, `probe` and `fact`, with times in epoch seconds.

    A record counts whole or not at all: if its decoder raises, what it added is taken back.
    """

    def __init__(self, store: Store, settings: IngestSettings) -> None:
        self.store, self.settings = store, settings
        self.arrival = 0.0  # of the record being read
        self._index = SeriesIndex(store, settings.max_series)
        self._ahead, self._age = settings.max_ahead, settings.max_age
        self.clear()

    def clear(self) -> None:
        self.records = 0
        self.rejections: list[rejected.Rejection] = []
        # Flat lists of (series, time, value) and of the rows that `flows.spread` takes.
        self._gauges: list[float] = []
        self._counters: list[tuple[int, float, int]] = []
        self._flows: list[float] = []
        self._facts: list[facts.Fact] = []

    def read(
        self, decode: Decoder, topic: str, partition: int | None, records: Sequence[Record]
    ) -> None:
        self._index.topic, now, limit = topic, clock.time(), self.settings.max_message_bytes
        gauges, counters, flow_rows, said = self._gauges, self._counters, self._flows, self._facts
        self.records += len(records)
        for record in records:
            value = record.value
            if value is None:  # a tombstone, which only tells Kafka to forget its key
                continue
            # Producers set the timestamp, so it can be missing.
            self.arrival = record.timestamp / 1000 if record.timestamp > 0 else now
            marks = len(gauges), len(counters), len(flow_rows), len(said)
            try:
                if len(value) > limit:
                    raise BadRecordError(f"larger than ingest.max_message_bytes ({limit})")
                decode(value, self)
            except Exception as error:  # even a decoder's bug must not stop the partition
                del (
                    gauges[marks[0] :],
                    counters[marks[1] :],
                    flow_rows[marks[2] :],
                    said[marks[3] :],
                )
                reason = str(error) if isinstance(error, ValueError) else repr(error)
                self.reject(topic, partition, record.offset, reason, value)

    def reject(
        self,
        topic: str,
        partition: int | None,
        offset: int | None,
        reason: str,
        value: bytes | None,
    ) -> None:
        reason = reason[:300].encode(errors="replace").decode().replace("\0", "")
        self.rejections.append(
            rejected.Rejection(topic, partition, offset, self.arrival, reason, value)
        )

    def gauge(self, measure: str, key: tuple[str, ...], time: float, value: float) -> None:
        if not -self._ahead <= self.arrival - time <= self._age:
            raise self._bad_time(time)
        if not 0 <= value < _LARGEST:
            raise BadRecordError(f"{measure} is {'negative' if value < 0 else 'impossibly large'}")
        self._gauges += self._index[measure, *key], time, value

    def counter(self, measure: str, port: Port, time: float, value: int) -> None:
        if not -self._ahead <= self.arrival - time <= self._age:
            raise self._bad_time(time)
        if not 0 <= value < 2**64:
            raise BadRecordError(f"{measure} is {'negative' if value < 0 else 'past 64 bits'}")
        self._counters.append((self._index[measure, *port], time, value))

    def flow(self, src: str, dst: str, start: float, seconds: float, size: float) -> None:
        """`size` is in bytes, already scaled by any sampling rate."""
        if not 0 <= seconds <= DAY:
            raise BadRecordError("seconds must be from 0 to 86400")
        if not -self._ahead <= self.arrival - start <= self._age:
            raise self._bad_time(start)
        if not 0 <= size <= _MOST_BYTES:
            raise BadRecordError(f"bytes is {'negative' if size < 0 else 'impossibly large'}")
        self._flows += self._index["flow_bytes", src, dst], start, seconds, size, self.arrival

    def probe(
        self,
        ends: tuple[str, str],
        time: float,
        sent: int,
        received: int,
        rtt_ms: float | None = None,
        path: Iterable[str] = (),
        round_trip: bool = False,
    ) -> None:
        if received > sent:
            raise BadRecordError("more packets received than sent")
        key = (*ends, "round-trip" if round_trip else "one-way", *path)
        if len(key) > _LONGEST_PATH + 3:
            raise BadRecordError(f"path has over {_LONGEST_PATH} nodes")
        if sent == received == 0:  # nothing was measured
            return
        self.gauge("sent", key, time, sent)
        self.gauge("received", key, time, received)
        if rtt_ms is not None and received:
            self.gauge("rtt_ms", key, time, rtt_ms)

    def fact(self, kind: str, name: str, time: float, fields: Mapping[str, Any]) -> None:
        """However old a fact is, it is not late: it corrects the past."""
        if time > self.arrival + self._ahead:
            raise self._bad_time(time)
        self._facts.append(facts.Fact(kind, name, max(time, 0), self.arrival, fields))

    def commit(self, advances: Mapping[offsets.Partition, offsets.Advance] | None = None) -> None:
        """Store the batch and the offsets that follow it together, or nothing; then clear it."""
        # 1. Name any new series. On its own this is harmless to repeat.
        samples = self._samples()
        with self.store.engine.begin() as connection:
            # 2. Move the offsets, which fails if another consumer has stored these records.
            offsets.advance(connection, advances or {})
            # 3. Append. Nothing here changes a row, so replicas cannot deadlock.
            inbox.append(connection, samples)
            rejected.append(connection, self.rejections)
            facts.append(connection, self._facts)
        self.clear()

    def _bad_time(self, time: float) -> BadRecordError:
        limit, side = (self._ahead, "after") if time > self.arrival else (self._age, "before")
        return BadRecordError(f"time is more than {format_duration(limit)} {side} its arrival")

    def _samples(self) -> dict[str, Samples]:
        columns: list[Sequence[NDArray[Any]]] = []
        if self._gauges:
            columns.append(list(np.array(self._gauges).reshape(-1, 3).T))
        if self._counters:
            packed = np.array(self._counters, MEASURES["out_octets"].dtype)
            columns.append([packed["series"], packed["time"], packed["value"]])
        if self._flows:
            step = self.store.step
            sums, lags = flows.spread(np.array(self._flows).reshape(-1, 5), step)
            classes = np.array([self._index.own("flow_lag", str(lag)) for lag in flows.LAGS])
            columns.append([sums.series, sums.bins * step, sums.values])
            columns.append([classes[lags.series], lags.bins * step, lags.values])
        samples, names = {}, list(MEASURES)
        for numbers, times, values in columns:
            ids, measures = self._index.resolve(numbers.astype(np.int64))
            for measure in np.flatnonzero(np.bincount(measures)):
                chosen = measures == measure
                rows = np.empty(chosen.sum(), MEASURES[names[measure]].dtype)
                rows["series"], rows["time"], rows["value"] = (
                    ids[chosen],
                    times[chosen],
                    values[chosen],
                )
                samples[names[measure]] = rows
        return samples
