"""Quicker records for a kafka-python consumer, which spends most of its time unpacking them.

It still fetches, checks checksums, skips aborted transactions and keeps positions. Only the
records inside a batch are read by aiokafka's compiled parser, so they have just an offset, a
timestamp and a value.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from aiokafka.errors import KafkaError
from aiokafka.record.default_records import DefaultRecordBatch as CompiledBatch
from kafka import KafkaConsumer
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from msgspec import Struct


class QuickRecord(Struct, gc=False):
    """Hidden from the garbage collector, whose passes over a poll cost as much as decoding it."""

    offset: int
    timestamp: int
    value: bytes | None


class _WholeBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Passes through the fetcher as one record, whose value is the list of the real ones."""

    __slots__ = ()

    def __iter__(self) -> Iterator[DefaultRecord]:
        try:
            parsed = CompiledBatch(bytes(self._buffer))
            records = [QuickRecord(r.offset, r.timestamp, r.value) for r in parsed]
        except KafkaError as error:
            raise CorruptRecordError(str(error)) from error
        if records:
            yield DefaultRecord(self.size_in_bytes, records[-1].offset, 0, 0, None, records, [])


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: Any, fetched: Any, *deserializers: Any) -> Iterator[Any]:
        def next_batch() -> Any:
            batch = fetched.next_batch()
            if type(batch) is DefaultRecordBatch and not batch.is_control_batch:
                batch.__class__ = _WholeBatch
            return batch

        batches = SimpleNamespace(next_batch=next_batch)
        for whole in super()._unpack_records(partition, batches, *deserializers):
            for record in whole.value if isinstance(whole.value, list) else (whole,):
                self.next_fetch_offset = record.offset + 1
                yield record


def unpack_quickly(consumer: KafkaConsumer) -> KafkaConsumer:
    """Changes this consumer alone, which must have no deserializers."""
    consumer._fetcher.PartitionRecords = _PartitionRecords
    return consumer
