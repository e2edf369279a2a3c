import time

import numpy as np
import pytest
from kafka import TopicPartition

from graphstore import offsets, rejected
from graphstore.database import sql
from graphstore.errors import OffsetConflictError
from graphstore.series import inbox
from ingest.batch import Batch
from ingest.consumer import Ingester
from ingest.formats import decoders
from ingest.formats import native as formats
from linkcast.settings import Settings
from tests.support.records import STEP, T0, ingest, link, native, view_at
from tests.support.waiting import running, wait_for


def ingesting(store, kafka):
    settings = Settings(kafka=kafka)
    return running(Ingester(store, kafka, settings.ingest, decoders(settings.all_sources)))


def flow():
    return native("flows", T0, src="a", dst="b", bytes=1000)


def send(kafka, values):
    with kafka.producer() as producer:
        for value in values:
            producer.send(kafka.topic("flows"), value, timestamp_ms=1000 * T0)


def wait_until_stored(store, count):
    def stored():
        with store.engine.connect() as connection:
            return sql(connection, "select sum(next_offset) from offsets").scalar() == count

    wait_for(stored, what=f"{count} records to be stored")


def stored_bytes(store):
    ingest(store, [link("a>b")])
    inbox.fold(store, T0)
    return np.round(view_at(store, T0 + STEP).demands(T0, T0 + STEP).values.item() * STEP / 8)


def test_a_topic_that_appears_later_is_read_and_a_bad_record_spoils_nothing(store, kafka):
    with kafka.admin() as admin:
        admin.create_topics([kafka.topic("topology")])
    with ingesting(store, kafka):
        with store.engine.connect() as connection:
            wait_for(lambda: 0 < offsets.caught_up_at(connection, [kafka.topic("topology")]) < 1e18)
        send(kafka, [flow().value, b"not json", flow().value])
        wait_until_stored(store, 3)
    assert stored_bytes(store) == 2000
    with store.engine.connect() as connection:
        ((topic, reason, count),) = rejected.counts(connection)
    assert (topic, count) == (kafka.topic("flows"), 1)
    assert "malformed" in reason


def test_a_restart_resumes_from_the_stored_offsets_whatever_kafka_remembers(store, kafka):
    with kafka.admin() as admin:
        admin.create_topics({kafka.topic("flows"): {"num_partitions": 3}})
    send(kafka, [flow().value] * 50)
    with ingesting(store, kafka):
        wait_until_stored(store, 50)
    with kafka.consumer(group_id=kafka.group) as consumer:
        partitions = [TopicPartition(kafka.topic("flows"), number) for number in range(3)]
        assert sum(consumer.committed(partition) or 0 for partition in partitions) == 50
    send(kafka, [flow().value] * 25)
    began = time.time()
    with ingesting(store, kafka.model_copy(update={"group": f"{kafka.group}-new"})):
        wait_until_stored(store, 75)
        with store.engine.connect() as connection:
            wait_for(lambda: offsets.caught_up_at(connection, [kafka.topic("flows")]) > began)
    assert stored_bytes(store) == 75_000


def test_a_batch_that_another_consumer_stored_is_refused_whole(store):
    partition = ("linkcast.flows", 0)
    with store.engine.begin() as connection:
        offsets.claim(connection, [partition])
    first, second = (Batch(store, Settings().ingest) for _ in range(2))
    for batch in (first, second):
        batch.read(formats.decode_flow, *partition, [flow()])
    first.commit({partition: offsets.Advance(None, 1)})
    with pytest.raises(OffsetConflictError):
        second.commit({partition: offsets.Advance(None, 1)})
    assert stored_bytes(store) == 1000


def losses(store):
    with store.engine.connect() as connection:
        return [(reason, count) for _, reason, count in rejected.counts(connection)]


def recreate(kafka):
    topic = kafka.topic("flows")
    with kafka.admin() as admin:
        admin.delete_topics([topic])
        wait_for(lambda: topic not in admin.list_topics())
        admin.create_topics([topic])


def test_a_recreated_topic_is_reported_and_read_from_its_start_even_if_it_is_longer(store, kafka):
    send(kafka, [flow().value] * 5)
    with ingesting(store, kafka):
        wait_until_stored(store, 5)
    recreate(kafka)
    send(kafka, [flow().value] * 8)
    with ingesting(store, kafka):
        wait_until_stored(store, 8)
        recreate(kafka)
        send(kafka, [flow().value] * 11)
        wait_until_stored(store, 11)
    assert stored_bytes(store) == 1000 * (5 + 8 + 11)
    ((reason, count),) = losses(store)
    assert "recreated" in reason
    assert count == 2


def test_offsets_lost_to_retention_are_reported_and_the_rest_is_read(store, kafka):
    send(kafka, [flow().value] * 5)
    with ingesting(store, kafka):
        wait_until_stored(store, 5)
    send(kafka, [flow().value] * 10)
    with kafka.admin() as admin:
        admin.delete_records({TopicPartition(kafka.topic("flows"), 0): 12})
    with ingesting(store, kafka):
        wait_until_stored(store, 15)
    assert stored_bytes(store) == 1000 * (5 + 3)
    assert losses(store) == [("Kafka deleted offsets 5 to 11 before they were read", 1)]


def test_aborted_records_are_skipped_and_a_deleted_topic_holds_up_no_run(store, kafka):
    topic = kafka.topic("flows")
    with kafka.producer(transactional_id=kafka.group) as producer:
        producer.init_transactions()
        for end in (producer.abort_transaction, producer.commit_transaction):
            producer.begin_transaction()
            producer.send(topic, flow().value, timestamp_ms=1000 * T0).get(60)
            end()
    with ingesting(store, kafka):
        wait_until_stored(store, 4)  # two records, and the marker after each
        with kafka.admin() as admin, store.engine.connect() as connection:
            admin.delete_topics([topic])
            wait_for(lambda: offsets.caught_up_at(connection, [topic]) == float("inf"))
    assert stored_bytes(store) == 1000
    assert losses(store) == []


def test_a_join_that_ends_between_two_short_polls_is_not_dropped(kafka):
    with kafka.admin() as admin:
        admin.create_topics({kafka.topic("flows"): {"num_partitions": 2}})
    with kafka.consumer(group_id=kafka.group, auto_offset_reset="earliest") as consumer:
        consumer.subscribe([kafka.topic("flows")])
        wait_for(lambda: not consumer.poll(1) and len(consumer.assignment()) == 2, pause=0.3)
