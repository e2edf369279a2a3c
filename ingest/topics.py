"""Which of the input topics exist, and whether one has been recreated."""

import time
import uuid
from collections.abc import Sequence

import structlog
from kafka import KafkaAdminClient, errors
from prometheus_client import Counter
from sqlalchemy import Connection

from graphstore import offsets, rejected
from graphstore.database import Store

log = structlog.get_logger()
LOSSES = Counter("linkcast_losses", "Times that Kafka no longer had unread records", ["topic"])

_NO_ID = (None, str(uuid.UUID(int=0)))  # from a broker older than 2.8
_ABSENCE_SECONDS = 2


def report_loss(
    connection: Connection,
    topic: str,
    why: str,
    partition: int | None = None,
    offset: int | None = None,
) -> None:
    """In the log, the metrics and, for `linkcast status`, among the rejected records."""
    rejected.append(
        connection, [rejected.Rejection(topic, partition, offset, time.time(), why, None)]
    )
    log.error("records_lost", topic=topic, partition=partition, why=why)
    LOSSES.labels(topic).inc()


class Topics:
    def __init__(self, store: Store, wanted: Sequence[str]) -> None:
        self.present: set[str] = set()
        self.refusal: str | None = None
        self._store, self._wanted = store, wanted
        self._ids: dict[str, str] = {}
        self._absence_noted_at = 0.0
        for topic in wanted:
            LOSSES.labels(topic)  # a counter's first rise shows only if it was seen at zero

    def has_id(self, topic: str) -> bool:
        return topic in self._ids

    def refresh(self, admin: KafkaAdminClient) -> bool:
        """True if a topic has gone or has a new id, so that what was read from it is void."""
        asked_at, present, refused, changed = time.time(), set(), [], False
        for found in admin.describe_topics(self._wanted):
            topic, error = found["name"], errors.for_code(found["error_code"])
            if error is errors.TopicAuthorizationFailedError:
                refused.append(topic)
            elif error is not errors.UnknownTopicOrPartitionError:
                present.add(topic)
                id_ = found.get("topic_id") and str(found["topic_id"])
                if id_ not in _NO_ID and id_ != self._ids.get(topic):
                    self._adopt(topic, id_)
                    changed = True
        changed |= not present >= self.present
        self.present = present
        # Kafka refuses a topic that we may not see whether or not it exists.
        self.refusal = None
        if refused:
            log.warning("topics_not_authorized", topics=sorted(refused))
            self.refusal = None if present else "Kafka lets this user read no input topic"
        if asked_at - self._absence_noted_at > _ABSENCE_SECONDS:
            with self._store.engine.begin() as connection:
                offsets.mark_absent(connection, {*self._wanted} - present - {*refused})
            self._absence_noted_at = asked_at
        return changed

    def _adopt(self, topic: str, id_: str) -> None:
        with self._store.engine.begin() as connection:
            if offsets.restart_if_recreated(connection, topic, id_):
                why = "the topic was recreated: what was still unread in the old one is lost"
                report_loss(connection, topic, why)
        self._ids[topic] = id_
