import pytest
from kafka import TopicPartition

from ingest.unpacking import QuickRecord, unpack_quickly
from tests.support.records import T0
from tests.support.waiting import wait_for


def read_from(consumer, partition, offset):
    """Each record up to the end, and the position after each poll."""
    with consumer:
        consumer.assign([partition])
        consumer.seek(partition, offset)
        end, records = consumer.end_offsets([partition])[partition], []

        def reached_end():
            polled = consumer.poll(200, max_records=150).get(partition, [])
            records.extend(polled)
            assert not polled or consumer.position(partition) > polled[-1].offset
            return consumer.position(partition) == end

        wait_for(reached_end)
    return records


@pytest.fixture
def topic(kafka):
    """Batches in every codec, with tombstones and headers, then an abort and a commit."""
    name = kafka.topic("mixed")
    with kafka.admin() as admin:
        admin.create_topics([name])
    for codec in (None, "gzip", "snappy", "lz4", "zstd"):
        with kafka.producer(compression_type=codec) as producer:
            for n in range(100):
                value = b"%d" % n * n if n % 10 else None
                producer.send(
                    name, value, b"k", [("h", b"v")] * (n % 2), timestamp_ms=1000 * T0 - n
                )
    with kafka.producer(transactional_id=name) as producer:
        producer.init_transactions()
        for value, end in (
            (b"no", producer.abort_transaction),
            (b"yes", producer.commit_transaction),
        ):
            producer.begin_transaction()
            producer.send(name, value).get(60)
            end()
    with kafka.consumer() as consumer:
        partition = TopicPartition(name, 0)
        wait_for(lambda: consumer.end_offsets([partition])[partition] == 504)
    return partition


def test_the_compiled_parser_gives_the_clients_own_records_from_the_middle_of_a_batch(kafka, topic):
    plain = read_from(kafka.consumer(), topic, 37)
    quick = read_from(unpack_quickly(kafka.consumer()), topic, 37)
    assert isinstance(quick[0], QuickRecord)
    assert (len(plain), plain[-1].value) == (464, b"yes")
    assert [(r.offset, r.timestamp, r.value) for r in quick] == [
        (r.offset, r.timestamp, r.value) for r in plain
    ]
