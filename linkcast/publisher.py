"""From the outbox to Kafka, at least once and in order for each key."""

import threading
import time
from collections import Counter as Tally
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog
from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError
from prometheus_client import Counter

from graphstore import outbox, rejected
from graphstore.database import OUTAGE, Store
from ingest.clients import KafkaSettings

log = structlog.get_logger()
PUBLISHED = Counter("linkcast_published_messages", "Messages that Kafka acknowledged", ["stream"])
OVERSIZED = Counter("linkcast_oversized_messages", "Messages that Kafka refused for their size")

STREAMS = ("alerts", "forecasts", "diagnoses", "verdicts", "scores", "link-predictions")
_CHUNK = 500  # an alert waits behind no more than this many other messages
_WAIT_SECONDS = 5
_LONGEST_HOLD = 30


def deliver(store: Store, send: Callable[[Sequence[outbox.Message]], None]) -> None:
    """Empty the outbox into something other than Kafka."""
    with store.engine.begin() as connection:
        send(outbox.take_all(connection))


class Publisher:
    """A stream that fails is held back for a while, so that it cannot hold up the others."""

    def __init__(self, store: Store, kafka: KafkaSettings, leading: Callable[[], bool]) -> None:
        self.turned_at = time.monotonic()
        self.wake = threading.Event()
        self._store, self._kafka, self._leading = store, kafka, leading
        self._producer: KafkaProducer | None = None
        self._outage: str | None = None
        self._failures: Tally[str] = Tally()
        self._held_until: dict[str, float] = {}

    def problem(self) -> str | None:
        if not self._leading():
            return None
        failing = ", ".join(sorted(self._failures))
        return self._outage or (f"cannot publish {failing}" if failing else None)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.turned_at = time.monotonic()
            self.wake.clear()
            try:
                if self._leading() and self._publish_some():
                    continue
            except (KafkaError, OSError) as error:
                log.warning("kafka_unavailable", role="publisher", error=str(error))
                self._outage = f"cannot use Kafka: {error}"
            except OUTAGE as error:
                log.warning("database_unavailable", role="publisher", error=str(error))
            self.wake.wait(1)
        self._close()

    def _publish_some(self) -> bool:
        """Whether there was anything to do. A row goes only once Kafka has acknowledged it."""
        self._producer = self._producer or self._connect()
        self._outage = None
        held = [stream for stream, until in self._held_until.items() if until > self.turned_at]
        with self._store.engine.connect() as connection:
            messages = outbox.next_due(connection, _CHUNK, held)
        for stream in dict.fromkeys(message.stream for message in messages):
            own = [message for message in messages if message.stream == stream]
            try:
                oversized = self._send(stream, own)
            except KafkaError as error:
                self._hold(stream, error)
                break
            self._failures.pop(stream, None)
            with self._store.engine.begin() as connection:
                rejected.append(connection, [self._refusal(message) for message in oversized])
                outbox.delete(connection, own)
            PUBLISHED.labels(stream).inc(len(own) - len(oversized))
        return bool(messages)

    def _connect(self) -> KafkaProducer:
        # So that consumers can subscribe before the first message. Where we may not create
        # topics, the operator has, or sending fails and says so.
        with self._kafka.admin(request_timeout_ms=1000 * _WAIT_SECONDS) as admin:
            topics = [self._kafka.topic(name) for name in STREAMS]
            with suppress(KafkaError):
                admin.create_topics(topics, raise_errors=False)
        return self._kafka.producer(
            max_block_ms=1000 * _WAIT_SECONDS,
            request_timeout_ms=1000 * _WAIT_SECONDS,
            delivery_timeout_ms=2000 * _WAIT_SECONDS,
            max_request_size=32_000_000,  # the broker judges, by the compressed size
        )

    def _send(self, stream: str, messages: Sequence[outbox.Message]) -> list[outbox.Message]:
        """Returns those that Kafka will never take."""
        try:
            self._send_all(self._kafka.topic(stream), messages)
        except MessageSizeTooLargeError:
            # That fails the producer and all it holds, so halve the messages to find the culprit.
            self._close()
            if (half := len(messages) // 2) == 0:
                return list(messages)
            return self._send(stream, messages[:half]) + self._send(stream, messages[half:])
        return []

    def _send_all(self, topic: str, messages: Sequence[outbox.Message]) -> None:
        self._producer, sent = self._producer or self._connect(), []
        try:
            for message in messages:
                key = message.key and message.key.encode()
                sent.append(self._producer.send(topic, message.body, key))
        finally:
            # Even if sending failed, since an earlier message's error would be the cause.
            for future in sent:
                future.get(3 * _WAIT_SECONDS)

    def _refusal(self, message: outbox.Message) -> rejected.Rejection:
        topic = self._kafka.topic(message.stream)
        why = "an output message was too large for Kafka: raise the topic's max.message.bytes"
        log.error("message_too_large", topic=topic, key=message.key, bytes=len(message.body))
        OVERSIZED.inc()
        return rejected.Rejection(topic, None, None, time.time(), why, message.body)

    def _hold(self, stream: str, error: KafkaError) -> None:
        log.warning("publishing_failed", topic=self._kafka.topic(stream), error=str(error))
        self._failures[stream] += 1
        seconds = 1 if stream == "alerts" else min(_LONGEST_HOLD, 2 ** self._failures[stream])
        self._held_until[stream] = time.monotonic() + seconds
        self._close()

    def _close(self) -> None:
        if self._producer:
            with suppress(KafkaError):
                self._producer.close(timeout=1)
            self._producer = None
