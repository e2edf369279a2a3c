"""From the outbox to Kafka, at least once and in order for each key."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog
from kafka import KafkaProducer
from kafka.errors import KafkaError
from prometheus_client import Counter

from graphstore import outbox
from graphstore.database import OUTAGE, Store
from ingest.clients import KafkaSettings

log = structlog.get_logger()
PUBLISHED = Counter("linkcast_published_messages", "Messages that Kafka acknowledged", ["stream"])

STREAMS = ("alerts", "forecasts", "diagnoses", "verdicts", "scores", "link-predictions")
_CHUNK = 500  # an alert waits behind no more than this many other messages
_WAIT_SECONDS = 5


def deliver(
    store: Store,
    send: Callable[[Sequence[outbox.Message]], None],
    allowed: Callable[[], bool] = lambda: True,
) -> None:
    """Empty the outbox. A message is deleted only after `send` has returned."""
    while allowed():
        with store.engine.connect() as connection:
            messages = outbox.next_due(connection, _CHUNK)
        if not messages:
            return
        send(messages)
        with store.engine.begin() as connection:
            outbox.delete(connection, messages)
        if len(messages) < _CHUNK:
            return


class Publisher:
    def __init__(self, store: Store, kafka: KafkaSettings, leading: Callable[[], bool]) -> None:
        self.turned_at = time.monotonic()
        self.wake = threading.Event()
        self._store, self._kafka, self._leading = store, kafka, leading
        self._producer: KafkaProducer | None = None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.turned_at = time.monotonic()
            self.wake.clear()
            try:
                if self._leading():
                    self._producer = self._producer or self._connect()
                    deliver(self._store, self._send, lambda: self._leading() and not stop.is_set())
            except KafkaError as error:
                log.warning("kafka_unavailable", role="publisher", error=str(error))
                self._close()
            except OUTAGE as error:
                log.warning("database_unavailable", role="publisher", error=str(error))
            self.wake.wait(1)
        self._close()

    def _connect(self) -> KafkaProducer:
        # So that consumers can subscribe before the first message. Where we may not create
        # topics, the operator has, or sending fails and says so.
        with self._kafka.admin() as admin, suppress(KafkaError):
            admin.create_topics([self._kafka.topic(name) for name in STREAMS], raise_errors=False)
        return self._kafka.producer(max_block_ms=1000 * _WAIT_SECONDS)

    def _send(self, messages: Sequence[outbox.Message]) -> None:
        assert self._producer
        self.turned_at = time.monotonic()
        sent = [
            self._producer.send(self._kafka.topic(m.stream), m.body, m.key and m.key.encode())
            for m in messages
        ]
        self._producer.flush(_WAIT_SECONDS)
        for message, future in zip(messages, sent, strict=True):
            future.get(_WAIT_SECONDS)
            PUBLISHED.labels(message.stream).inc()

    def _close(self) -> None:
        if self._producer:
            self._producer.close(timeout=1)
            self._producer = None
