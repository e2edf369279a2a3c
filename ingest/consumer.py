"""The commit loop: from a Kafka consumer group into the store, each record once."""

import threading
import time
from collections.abc import Collection, Mapping
from contextlib import closing

import structlog
from kafka import (
    ConsumerRebalanceListener,
    KafkaAdminClient,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from prometheus_client import Counter, Gauge

from graphstore import offsets
from graphstore.database import OUTAGE, Store
from graphstore.errors import OffsetConflictError
from ingest.batch import Batch, Decoder
from ingest.clients import KafkaSettings
from ingest.settings import IngestSettings
from ingest.topics import Topics, report_loss
from ingest.unpacking import unpack_quickly

log = structlog.get_logger()
RECORDS = Counter("linkcast_records", "Records stored, rejected ones included")
REJECTED = Counter("linkcast_rejected_records", "Records stored as rejected", ["topic"])
LAG = Gauge("linkcast_lag_records", "Records of this process's partitions not yet stored")

_BATCH_RECORDS = 50_000
_BATCH_SECONDS = 0.25
_REQUEST_MS = 5000
_SHORTEST_STALL = 30
_POSITION_LOST = (
    OffsetConflictError,
    errors.IllegalStateError,  # a rebalance took the partition
    errors.LogTruncationError,
    errors.NoOffsetForPartitionError,
    errors.OffsetOutOfRangeError,
)


class _Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Callbacks run on the client's I/O thread, so they only raise flags."""

    def __init__(self) -> None:
        self.in_doubt = True  # the consumer's positions may differ from the stored offsets
        self.joined = False

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.joined = False
        self.in_doubt = True

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.in_doubt = True
        self.joined = True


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
        self._topics = Topics(store, list(decoders))
        self._group = _Membership()
        self._stored: dict[offsets.Partition, int | None] = {}
        self._goal: tuple[float, dict[TopicPartition, int]] | None = None
        self._moved_at = self.turned_at  # when it last stored something, or had nothing to store
        self._caught_up_at = 0.0
        self._outage: str | None = "connecting to Kafka"

    def problem(self) -> str | None:
        """Why this process is not ready, if it is not."""
        behind = time.time() - self._caught_up_at > max(self._store.step, _SHORTEST_STALL)
        return self._outage or self._topics.refusal or ("catching up" if behind else None)

    def run(self, stop: threading.Event) -> None:
        """Until `stop` is set. Outages of Kafka or Postgres are waited out."""
        while not stop.is_set():
            self.turned_at = time.monotonic()
            try:
                with closing(self._kafka.admin(request_timeout_ms=_REQUEST_MS)) as admin:
                    consumer = unpack_quickly(self._kafka.consumer(group_id=self._kafka.group))
                    try:
                        self._consume(admin, consumer, stop)
                    finally:
                        consumer.close(autocommit=False, timeout_ms=3000)
            except (errors.KafkaError, OSError) as error:
                log.warning("kafka_unavailable", role="ingest", error=str(error))
                self._outage = f"cannot use Kafka: {error}"
                stop.wait(1)

    def _consume(
        self, admin: KafkaAdminClient, consumer: KafkaConsumer, stop: threading.Event
    ) -> None:
        self._group, self._moved_at = _Membership(), time.monotonic()
        # A rebalance can wait a whole session for a member that died.
        patience = max(3 * self._kafka.session_timeout, _SHORTEST_STALL)
        while not stop.is_set():
            self.turned_at = time.monotonic()
            if self.turned_at - self._moved_at > patience:
                raise errors.KafkaTimeoutError(f"no progress for {patience} s, so reconnecting")
            try:
                self._turn(admin, consumer, stop)
            except _POSITION_LOST as error:
                if not self._group.in_doubt:
                    log.info("resuming_from_stored_offsets", cause=str(error))
                self._group.in_doubt = True
                if isinstance(error, errors.LogTruncationError):
                    raise  # which only a new consumer forgets
            except OUTAGE as error:
                log.warning("database_unavailable", role="ingest", error=str(error))
                self._outage, self._group.in_doubt = "cannot write to Postgres", True
                stop.wait(1)
                self._moved_at = time.monotonic()

    def _turn(
        self, admin: KafkaAdminClient, consumer: KafkaConsumer, stop: threading.Event
    ) -> None:
        # 1. Read a batch from where the store left off.
        if self._group.in_doubt and self._group.joined:
            self._resume(admin, consumer)
        if subscribed := consumer.subscription():
            self._fill(consumer)
        # 2. Fetches name a topic and not its id, so only now is it known whose records these are.
        if self._topics.refresh(admin):
            self._group.in_doubt = True
        if self._topics.present != (subscribed or set()):
            self._subscribe(consumer)
        if not self._topics.present:
            self._note_caught_up(time.time())
            stop.wait(1)
        # 3. Store it, with the offsets that follow it.
        elif not self._group.in_doubt:
            self._commit(consumer)
            self._note_progress(consumer)

    def _subscribe(self, consumer: KafkaConsumer) -> None:
        """Only to topics that exist: the client asks after a missing one ten times a second."""
        self._group.in_doubt, self._group.joined = True, False
        if self._topics.present:
            consumer.subscribe(sorted(self._topics.present), listener=self._group)
        else:
            consumer.unsubscribe()
        log.info("subscribed", topics=sorted(self._topics.present))

    def _resume(self, admin: KafkaAdminClient, consumer: KafkaConsumer) -> None:
        self._group.in_doubt, self._goal = False, None
        self._batch.clear()
        assigned = list(consumer.assignment())
        first = consumer.beginning_offsets(assigned, _REQUEST_MS) if assigned else {}
        with self._store.engine.begin() as connection:
            self._stored = offsets.claim(connection, assigned)
        # Asked after the store was, so that no consumer can have stored anything beyond it.
        end = consumer.end_offsets(assigned, _REQUEST_MS) if assigned else {}
        for partition in assigned:
            offset = self._stored[partition]
            if offset is not None and not first[partition] <= offset <= end[partition]:
                if self._topics.refresh(admin):  # these may be the bounds of its successor
                    raise OffsetConflictError("a topic was deleted or recreated")
                offset = self._skip_loss(partition, offset, first[partition], end[partition])
            consumer.seek(partition, first[partition] if offset is None else offset)

    def _skip_loss(self, partition: TopicPartition, stored: int, first: int, end: int) -> int:
        if stored < first:
            to, why = first, f"Kafka deleted offsets {stored} to {first - 1} before they were read"
        elif self._topics.has_id(partition.topic):
            to, why = end, f"the partition was cut back from offset {stored} to {end}"
        else:
            to, why = first, f"the topic was recreated or cut back: it has no offset {stored}"
        with self._store.engine.begin() as connection:
            offsets.advance(connection, {partition: offsets.Advance(stored, to)})
            report_loss(connection, partition.topic, why, partition.partition, stored)
        self._stored[partition] = to
        return to

    def _fill(self, consumer: KafkaConsumer) -> None:
        """Decode what arrives until the batch is full or due, or the assignment changes."""
        deadline = time.monotonic() + _BATCH_SECONDS
        while self._batch.records < _BATCH_RECORDS and (left := deadline - time.monotonic()) > 0:
            polled = consumer.poll(timeout_ms=1000 * left)
            if self._group.in_doubt:
                return
            for (topic, number), records in polled.items():
                self._batch.read(self._decoders[topic], topic, number, records)

    def _commit(self, consumer: KafkaConsumer) -> None:
        # The position, unlike the last record's offset, also passes transaction markers.
        reached = {p: consumer.position(p, _REQUEST_MS) for p in self._stored}
        if self._group.in_doubt or None in reached.values():
            raise OffsetConflictError("the assignment changed")
        moved = {p: offset for p, offset in reached.items() if offset != self._stored[p]}
        if not moved:
            return
        records, rejections = self._batch.records, self._batch.rejections
        self._batch.commit({p: offsets.Advance(self._stored[p], to) for p, to in moved.items()})
        self._stored.update(moved)
        self._outage, self._moved_at = None, time.monotonic()
        RECORDS.inc(records)
        for rejection in rejections:
            REJECTED.labels(rejection.topic).inc()
        if rejections:
            log.warning("records_rejected", topic=rejections[0].topic, why=rejections[0].reason)
        # Only so that lag tools work: these are never read back.
        consumer.commit_async({p: OffsetAndMetadata(to, "", -1) for p, to in moved.items()})

    def _note_progress(self, consumer: KafkaConsumer) -> None:
        """Once all that the partitions held at some moment is stored, record that moment."""
        stored = {partition: offset or 0 for partition, offset in self._stored.items()}
        if not self._goal:
            asked_at = time.time()
            self._goal = asked_at, consumer.end_offsets(list(stored), _REQUEST_MS) if stored else {}
        asked_at, ends = self._goal
        LAG.set(sum(max(0, (consumer.highwater(p) or ends[p]) - stored[p]) for p in stored))
        if all(stored[partition] >= end for partition, end in ends.items()):
            with self._store.engine.begin() as connection:
                offsets.mark_caught_up(connection, list(ends), asked_at)
            self._note_caught_up(asked_at)

    def _note_caught_up(self, until: float) -> None:
        self._goal = self._outage = None
        self._caught_up_at, self._moved_at = until, time.monotonic()
