"""A look at the newest records of a topic, which stores nothing and moves no offset."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from kafka import KafkaConsumer, TopicPartition

from ingest import formats
from ingest.settings import IngestSettings, Source
from ingest.sink import Record, Sink

_RECORDS = 500
_SECONDS = 15
_KINDS = {"flow_bytes": "flows", "sent": "probe results", "bps": "rates", "utilization": "rates"}


@dataclass
class Understanding:
    used: int = 0  # records that gave something; the rest were rejected or are of no concern
    reasons: Counter[str] = field(default_factory=Counter)
    kinds: set[str] = field(default_factory=set)
    devices: set[str] = field(default_factory=set)


def newest(consumer: KafkaConsumer, topic: str) -> list[Record]:
    partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic) or ()]
    consumer.assign(partitions)
    first, end = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    for partition in partitions:
        share = max(_RECORDS // len(partitions), 10)
        consumer.seek(partition, max(first[partition], end[partition] - share))
    records: list[Record] = []
    deadline = time.monotonic() + _SECONDS
    while time.monotonic() < deadline and any(consumer.position(p) < end[p] for p in partitions):
        for partition, polled in consumer.poll(200).items():
            records += (r for r in polled if r.offset < end[partition] and r.value is not None)
    return records


def understand(
    source: Source, settings: IngestSettings, records: Sequence[Record]
) -> Understanding:
    sink, decode, found = Sink(settings), formats.decoder(source), Understanding()
    for record in records:
        before = sink.size
        sink.read(decode, source.topic, None, [record])
        found.used += sink.size > before
    found.reasons.update(rejection.reason for rejection in sink.rejections)
    for measure, key, _ in sink.index.names:
        if kind := "counters" if "_octets" in measure else _KINDS.get(measure):
            found.kinds.add(kind)
            found.devices.update(filter(None, key[:1]))
    said = {fact.kind for fact in (*sink.facts, *sink.reports)}
    names = {"topology": {"link", "node", "adjacency", "router"}, "maintenance": {"booking"}}
    found.kinds |= {kind for kind, own in (names | {"port state": {"port"}}).items() if said & own}
    return found


def guess(topic: str, settings: IngestSettings, records: Sequence[Record]) -> str | None:
    """The format that makes something of the most records, if any does."""
    used = {
        name: understand(Source(topic=topic, format=name), settings, records).used
        for name in formats.names()
    }
    best = max(used, key=used.__getitem__)
    return best if used[best] else None
