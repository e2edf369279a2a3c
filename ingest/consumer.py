"""The commit loop: from a Kafka consumer group into the store, each record once."""

import threading
import time
from collections.abc import Collection, Mapping

import structlog
from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError
from prometheus_client import Counter, Gauge

from graphstore import offsets
from graphstore.database import OUTAGE, Store
from graphstore.errors import OffsetConflictError
from ingest.batch import Batch, Decoder
from ingest.clients import KafkaSettings
from ingest.settings import IngestSettings

log = structlog.get_logger()
RECORDS = Counter("linkcast_records", "Records stored, rejected ones included")
REJECTED = Counter("linkcast_rejected_records", "Records stored as rejected", ["topic"])
LAG = Gauge("linkcast_lag_records", "Records of this process's partitions not yet stored")

_BATCH_RECORDS = 50_000
_BATCH_SECONDS = 0.5
_REQUEST_MS = 5000


class _Rebalances(ConsumerRebalanceListener):  # type: ignore[misc]
    """Callbacks run on the client's I/O thread, so they only raise a flag."""

    def __init__(self, flag: threading.Event) -> None:
        self._flag = flag

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._flag.set()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._flag.set()


class Ingester:
    """The stored offsets are the truth: after any doubt, drop the batch and resume from them."""

    def __init__(
        self,
        store: Store,
        kafka: KafkaSettings,
        settings: IngestSettings,
        decoders: Mapping[str, Decoder],
    ) -> None:
        self.turned_at = time.monotonic()  # when the loop last came round
        self._store, self._kafka, self._decoders = store, kafka, decoders
        self._batch = Batch(store, settings)
        self._in_doubt = threading.Event()
        self._stored: dict[offsets.Partition, int | None] = {}
        self._goal: tuple[float, dict[TopicPartition, int]] | None = None

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set. Outages of Kafka or Postgres are waited out."""
        while not stop.is_set():
            self.turned_at = time.monotonic()
            try:
                consumer = self._kafka.consumer(group_id=self._kafka.group)
                try:
                    consumer.subscribe(list(self._decoders), listener=_Rebalances(self._in_doubt))
                    self._consume(consumer, stop)
                finally:
                    consumer.close(autocommit=False, timeout_ms=3000)
            except KafkaError as error:
                log.warning("kafka_unavailable", role="ingest", error=str(error))
                stop.wait(1)

    def _consume(self, consumer: KafkaConsumer, stop: threading.Event) -> None:
        self._in_doubt.set()
        while not stop.is_set():
            self.turned_at = time.monotonic()
            try:
                if self._in_doubt.is_set():
                    self._resume(consumer)
                if advances := self._fill(consumer):
                    self._commit(consumer, advances)
                if not self._in_doubt.is_set():
                    self._note_progress(consumer)
            except (OffsetConflictError, NoOffsetForPartitionError, OffsetOutOfRangeError) as error:
                log.info("resuming_from_stored_offsets", cause=str(error))
                self._in_doubt.set()
            except OUTAGE as error:
                log.warning("database_unavailable", role="ingest", error=str(error))
                self._in_doubt.set()
                stop.wait(1)

    def _resume(self, consumer: KafkaConsumer) -> None:
        self._in_doubt.clear()
        self._batch.clear()
        self._goal = None
        assigned = list(consumer.assignment())
        with self._store.engine.begin() as connection:
            self._stored = offsets.claim(connection, assigned)
        if not assigned:
            return
        first = consumer.beginning_offsets(assigned, _REQUEST_MS)
        end = consumer.end_offsets(assigned, _REQUEST_MS)
        for partition in assigned:
            offset = self._stored[partition]
            if offset is not None and not first[partition] <= offset <= end[partition]:
                self._report_loss(partition, offset, first[partition])
                offset = None
            consumer.seek(partition, first[partition] if offset is None else offset)

    def _report_loss(self, partition: TopicPartition, stored: int, first: int) -> None:
        reason = (
            f"Kafka deleted offsets {stored} to {first - 1} before they were read"
            if stored < first
            else f"the topic was recreated or truncated: it no longer has offset {stored}"
        )
        log.error("records_lost", topic=partition.topic, partition=partition.partition, why=reason)
        self._batch.arrival = time.time()
        self._batch.reject(partition.topic, partition.partition, stored, reason, None)
        self._batch.commit({partition: offsets.Advance(stored, first)})
        self._stored[partition] = first

    def _fill(self, consumer: KafkaConsumer) -> dict[offsets.Partition, offsets.Advance]:
        """Decode what arrives until the batch is full or due; nothing if the assignment changes."""
        advances = {}
        deadline = time.monotonic() + _BATCH_SECONDS
        while self._batch.records < _BATCH_RECORDS and (left := deadline - time.monotonic()) > 0:
            polled = consumer.poll(timeout_ms=1000 * left)
            if self._in_doubt.is_set():
                return {}
            for partition, records in polled.items():
                topic, number = partition
                self._batch.read(self._decoders[topic], topic, number, records)
                next_offset = records[-1].offset + 1
                advances[partition] = offsets.Advance(self._stored[partition], next_offset)
        return advances

    def _commit(
        self, consumer: KafkaConsumer, advances: Mapping[offsets.Partition, offsets.Advance]
    ) -> None:
        records, rejections = self._batch.records, self._batch.rejections
        self._batch.commit(advances)
        reached = {partition: advance.next_offset for partition, advance in advances.items()}
        self._stored.update(reached)
        RECORDS.inc(records)
        for rejection in rejections:
            REJECTED.labels(rejection.topic).inc()
        if rejections:
            first = rejections[0]
            log.warning(
                "records_rejected", count=len(rejections), topic=first.topic, why=first.reason
            )
        # Only so that lag tools work: these are never read back.
        consumer.commit_async({key: OffsetAndMetadata(to, "", -1) for key, to in reached.items()})

    def _note_progress(self, consumer: KafkaConsumer) -> None:
        """Once all that the partitions held at some moment is stored, record that moment."""
        if not self._stored:
            return
        if not self._goal:
            self._goal = time.time(), consumer.end_offsets(list(self._stored), _REQUEST_MS)
        asked_at, ends = self._goal
        # The position, unlike the stored offset, also passes transaction markers.
        lag = sum(max(0, end - (consumer.position(p, _REQUEST_MS) or 0)) for p, end in ends.items())
        LAG.set(lag)
        if not lag and not self._in_doubt.is_set():
            with self._store.engine.begin() as connection:
                offsets.mark_caught_up(connection, list(ends), asked_at)
            self._goal = None
