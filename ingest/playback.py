"""From Kafka topics to a stream of messages in arrival order, and back."""

import heapq
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from kafka import KafkaConsumer, TopicPartition

from ingest.clients import KafkaSettings
from ingest.formats.times import Time, epoch
from ingest.recording import Message

_BUFFERED = 20_000  # a partition with this many messages waiting its turn is paused


def read_topics(
    kafka: KafkaSettings, topics: Collection[str], since: float, until: float
) -> Iterator[Message]:
    """What arrived in [since, until), merged by arrival. It waits if `until` is still to come."""
    with kafka.consumer() as consumer:
        reached: dict[TopicPartition, int] = {}
        while True:
            last_round = time.time() >= until
            present = sorted(consumer.topics() & set(topics))
            partitions = [
                TopicPartition(t, n) for t in present for n in consumer.partitions_for_topic(t)
            ]
            if partitions:
                consumer.assign(partitions)
                ends = consumer.end_offsets(partitions)
                new = {p: int(1000 * since) for p in partitions if p not in reached}
                for partition, first in (consumer.offsets_for_times(new) if new else {}).items():
                    reached[partition] = first.offset if first else ends[partition]
                for partition in partitions:
                    consumer.seek(partition, reached[partition])
                merged = _merged(consumer, {p: e for p, e in ends.items() if e > reached[p]})
                yield from (m for m in merged if 1000 * since <= m.timestamp < 1000 * until)
                reached |= ends
            if last_round:
                return
            time.sleep(1)


def _merged(consumer: KafkaConsumer, ends: dict[TopicPartition, int]) -> Iterator[Message]:
    waiting: dict[TopicPartition, deque[Message]] = {partition: deque() for partition in ends}

    def fetch() -> None:
        for partition in consumer.assignment():
            wanted = partition in ends and len(waiting[partition]) < _BUFFERED
            wanted = wanted and consumer.position(partition) < ends[partition]
            (consumer.resume if wanted else consumer.pause)(partition)
        for partition, records in consumer.poll(500).items():
            waiting[partition] += (
                Message(r.topic, r.timestamp, r.key, r.value, r.partition, r.offset)
                for r in records
                if r.offset < ends[partition]
            )

    def messages(partition: TopicPartition) -> Iterator[Message]:
        while waiting[partition] or consumer.position(partition) < ends[partition]:
            if waiting[partition]:
                yield waiting[partition].popleft()
            else:
                fetch()

    return heapq.merge(*map(messages, sorted(ends)), key=lambda message: message.timestamp)


def shifted(message: Message, seconds: int) -> Message:
    """A native message as if it had all happened this much later. A bad one stays as bad."""
    message = message._replace(timestamp=message.timestamp + 1000 * seconds)
    try:
        record = msgspec.json.decode(message.value or b"", type=dict[str, Any])
        for field in ("time", "start", "end"):
            if record.get(field) is not None:
                moved = epoch(msgspec.convert(record[field], Time)) + seconds
                is_text = isinstance(record[field], str)
                record[field] = datetime.fromtimestamp(moved, UTC) if is_text else moved
    except (ValueError, OverflowError):
        return message
    return message._replace(value=msgspec.json.encode(record))


def play(kafka: KafkaSettings, messages: Iterable[Message]) -> int:
    """Send each message with its timestamp, waiting for any that lies ahead. Returns how many."""
    count, failures = 0, list[Exception]()
    with kafka.producer() as producer:
        for count, message in enumerate(messages, 1):
            if (wait := message.timestamp / 1000 - time.time()) > 0:
                time.sleep(wait)
            topic, timestamp, key, value = message[:4]
            producer.send(topic, value, key, timestamp_ms=timestamp).add_errback(failures.append)
            if count % _BUFFERED == 0:
                producer.flush()  # the producer would otherwise buffer the whole recording
            if failures:
                break
        producer.flush()
    if failures:
        raise failures[0]
    return count
