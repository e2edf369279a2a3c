"""The one path that every decoder feeds: it checks each measurement and gives it its series."""

import re
import time as clock
from array import array
from collections.abc import Callable, Iterable, Mapping, MutableSequence, Sequence
from functools import cached_property
from math import isfinite
from typing import Any, Protocol

from graphstore.facts import Fact
from graphstore.inventory import Port
from graphstore.rejected import Rejection
from graphstore.series.catalog import SeriesName
from ingest.addresses import Addresses
from ingest.errors import BadRecordError
from ingest.exports import Exports
from ingest.flows import MOST_BYTES, bad_size
from ingest.index import LONGEST_NAME, SeriesIndex, check_names
from ingest.knowledge import Knowledge
from ingest.settings import IngestSettings
from netmodel.settings import DAY, format_duration

Decoder = Callable[[bytes, "Sink"], None]

_LARGEST = 1e15  # for any gauge: bit/s, packets or milliseconds
_LONGEST_PATH = 64
_UNSTORABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")


class Record(Protocol):
    @property
    def offset(self) -> int | None: ...
    @property
    def timestamp(self) -> int: ...  # arrival, in milliseconds
    @property
    def value(self) -> bytes | None: ...


class Sink:
    """Decoders call `gauge`, `counter`, `flow`, `exports.add`, `probe`, `fact` and `report`, with
    times in epoch seconds.

    A record counts whole or not at all: if its decoder raises, what it added is taken back.
    """

    def __init__(self, settings: IngestSettings, series: Iterable[SeriesName] = ()) -> None:
        self.settings = settings
        self.arrival = 0.0  # of the record being read
        self.index = SeriesIndex(series, settings.max_series)
        self.knowledge = Knowledge()
        self.exports = Exports(self)
        self.memo: dict[Any, Any] = {}  # decoders' shortcuts, emptied when they may be stale
        self.ahead, self._age = settings.max_ahead, settings.max_age
        self._empty()

    def _empty(self) -> None:
        self.records = 0
        self.rejections: list[Rejection] = []
        self.gauges = array("d")  # flat: series, time, value
        # Flat: series, time in microseconds, value. "L" has 64 bits too, and fills faster than "Q".
        self.counters = array("L")
        self.flows = array("d")  # flat: the rows that `flows.spread` takes
        self.facts: list[Fact] = []
        self.reports: list[Fact] = []
        self.exports.rows = array("d")

    @property
    def size(self) -> int:
        """Rises with every record that gives anything."""
        measured = len(self.gauges) + len(self.counters) + len(self.flows) + len(self.exports.rows)
        return measured + len(self.facts) + len(self.reports)

    @cached_property
    def addresses(self) -> Addresses:
        addresses = Addresses(self.knowledge.devices, self.index)
        addresses.recount()
        return addresses

    def read(
        self, decode: Decoder, topic: str, partition: int | None, records: Sequence[Record]
    ) -> None:
        if "addresses" in vars(self) and self.addresses.devices is not self.knowledge.devices:
            del self.addresses
            self.exports.forget()
        self.index.topic, now, limit = topic, clock.time(), self.settings.max_message_bytes
        self.records += len(records)
        lists: tuple[MutableSequence[Any], ...] = (
            *(self.gauges, self.counters, self.flows, self.exports.rows),
            *(self.facts, self.reports, self.index.names),
        )
        a, b, c, d, e, f, names = lists
        learnt = len(self.facts)
        for record in records:
            value = record.value
            if value is None:  # a tombstone, which only tells Kafka to forget its key
                continue
            stamp = record.timestamp
            # Producers set the timestamp, so it can be missing or absurd.
            self.arrival = stamp / 1000 if 0 < stamp < 1e14 else now
            marks = len(a), len(b), len(c), len(d), len(e), len(f), len(names)
            try:
                if len(value) > limit:
                    raise BadRecordError(f"larger than ingest.max_message_bytes ({limit})")
                decode(value, self)
            except Exception as error:  # even a decoder's bug must not stop the partition
                self._take_back(lists, marks)
                self.reject(topic, partition, record.offset, _reason(error), value)
        # Flows later in this batch need the prefixes among these.
        for fact in self.facts[learnt:]:
            self.knowledge.learn(fact)

    def _take_back(self, lists: Sequence[MutableSequence[Any]], marks: Sequence[int]) -> None:
        if any(len(rows) > mark for rows, mark in zip(lists, marks, strict=True)):
            self.exports.forget()
            self.memo.clear()
            self.index.forget_from(marks[-1])
            self.knowledge.forget_unheard(self.reports[marks[-2] :])
            for rows, mark in zip(lists, marks, strict=True):
                del rows[mark:]

    def reject(
        self,
        topic: str,
        partition: int | None,
        offset: int | None,
        reason: str,
        value: bytes | None,
    ) -> None:
        reason = reason[:300].encode(errors="replace").decode().replace("\0", "")
        self.rejections.append(Rejection(topic, partition, offset, self.arrival, reason, value))

    def gauge(self, measure: str, key: tuple[str, ...], time: float, value: float) -> None:
        if not -self.ahead <= self.arrival - time <= self._age:
            raise self._bad_time(time)
        if not 0 <= value < _LARGEST:
            raise BadRecordError(f"{measure} is {'negative' if value < 0 else 'impossibly large'}")
        self.gauges.fromlist([self.index[(measure, *key)], time, value])

    def counter(self, measure: str, port: Port, time: float, value: int) -> None:
        if not -self.ahead <= self.arrival - time <= self._age:
            raise self._bad_time(time)
        if not 0 <= value < 2**64:
            raise BadRecordError(f"{measure} is {'negative' if value < 0 else 'past 64 bits'}")
        self.counters.fromlist([self.index[measure, port[0], port[1]], int(time * 1e6), value])

    def counter_row(self, measures: tuple[str, ...], port: Port) -> list[int]:
        """A form for `whole_counters` to fill in, good for as long as `memo` is."""
        if (row := self.memo.get((measures, port))) is None:
            numbers = [self.index[measure, *port] for measure in measures]
            row = self.memo[measures, port] = [part for n in numbers for part in (n, 0, 0)]
        return row

    def whole_counters(self, row: list[int], time: float, values: Sequence[Any]) -> bool:
        """Several at the cost of one. Adds none, and says so, unless all are 64-bit integers."""
        if not -self.ahead <= self.arrival - time <= self._age:
            raise self._bad_time(time)
        row[1::3], row[2::3] = [int(time * 1e6)] * len(values), values
        try:
            self.counters.fromlist(row)
        except (TypeError, OverflowError):
            return False
        return True

    def flow(self, src: str, dst: str, start: float, seconds: float, size: float) -> None:
        """Between nodes or addresses. `size` is in bytes, already scaled by any sampling rate."""
        if not 0 <= seconds <= DAY:
            raise BadRecordError("seconds must be from 0 to 86400")
        if not -self.ahead <= self.arrival - start <= self._age:
            raise self._bad_time(start)
        if not 0 <= size <= MOST_BYTES:
            raise bad_size(size)
        series = self.index.get(("flow_bytes", src, dst))
        if series is None:
            series = self.index["flow_bytes", self.addresses.end(src), self.addresses.end(dst)]
        self.flows.fromlist([series, start, seconds, size, self.arrival])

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

    def repair(self, fault: str, who: str) -> None:
        """Count a record that was used, though not as it came."""
        self.gauge("repairs", (fault, who), self.arrival, 1)

    def fact(self, kind: str, name: str, time: float, fields: Mapping[str, Any]) -> None:
        """However old a fact is, it is not late: it corrects the past."""
        if not time <= self.arrival + self.ahead:
            raise self._bad_time(time)
        _check_storable([name, fields])
        self.facts.append(Fact(kind, name, max(time, 0), self.arrival, fields))

    def report(self, kind: str, name: str, time: float, fields: Mapping[str, Any]) -> None:
        """A fact that every poll repeats: it is stored only where it changes something."""
        if not 0 <= time <= self.arrival + self.ahead:
            raise self._bad_time(time)
        known = self.knowledge.get((kind, name))
        if known and known.confirms(time, self.arrival, fields):
            return
        check_names(*name.split("\t", 1))
        _check_storable(fields)
        if not known and len(self.knowledge) >= (limit := self.settings.max_series):
            raise BadRecordError(f"a new {kind} would pass ingest.max_series ({limit})")
        if kind == "device" and known and known.fields:  # it has been renamed
            self.memo.clear()
        self.knowledge[kind, name].unsettle()
        self.reports.append(Fact(kind, name, time, self.arrival, fields))

    def _bad_time(self, time: float) -> BadRecordError:
        limit, side = (self.ahead, "after") if time > self.arrival else (self._age, "before")
        return BadRecordError(f"time is more than {format_duration(limit)} {side} its arrival")


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if isinstance(error, TypeError | OverflowError):
        return f"a value has the wrong type or size: {error}"
    # Without the place of a syntax error, one cause is one reason.
    text = re.sub(r" \(byte \d+\)$", "", str(error))
    return text if isinstance(error, ValueError) else repr(error)


def _check_storable(value: object) -> None:
    """One value that Postgres refuses would fail its whole batch, again and again."""
    if isinstance(value, str):
        if len(value) > LONGEST_NAME or _UNSTORABLE.search(value):
            check_names(value)
    elif isinstance(value, float):
        if not isfinite(value):
            raise BadRecordError("a number is not finite")
    elif isinstance(value, Mapping | list | tuple):
        for part in value.items() if isinstance(value, Mapping) else value:
            _check_storable(part)
