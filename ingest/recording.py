"""Recordings: Kafka messages in arrival order, as Parquet or as the lines that `kcat -J` prints."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from ingest.errors import BadFileError

_CHUNK = 16_384
_SCHEMA = pa.schema(
    {
        "topic": pa.string(),
        "timestamp": pa.timestamp("ms", "UTC"),
        "key": pa.binary(),
        "value": pa.binary(),
        "partition": pa.int32(),
        "offset": pa.int64(),
    }
)


class Message(NamedTuple):
    topic: str
    timestamp: int  # arrival, in milliseconds
    key: bytes | None
    value: bytes | None
    partition: int | None = None
    offset: int | None = None


class _KcatLine(msgspec.Struct):
    topic: str
    ts: int
    payload: str | None
    key: str | None = None
    partition: int | None = None
    offset: int | None = None


class Recording:
    """Read a chunk at a time, so its size does not matter."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._is_parquet = file.read(4) == b"PAR1"

    def __iter__(self) -> Iterator[Message]:
        try:
            yield from self._parquet() if self._is_parquet else self._kcat()
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise BadFileError(f"{self.path} is not a readable recording: {error}") from error

    def count(self) -> int:
        if not self._is_parquet:
            with self.path.open("rb") as file:
                return sum(1 for line in file if line.strip())
        try:
            return int(pq.read_metadata(self.path).num_rows)
        except pa.ArrowException as error:
            raise BadFileError(f"{self.path} is not a readable recording: {error}") from error

    def _parquet(self) -> Iterator[Message]:
        file = pq.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False)
        given = [name for name in _SCHEMA.names if name in file.schema_arrow.names]
        if missing := {"topic", "timestamp", "value"} - set(given):
            raise BadFileError(f"{self.path} lacks the column {' and '.join(sorted(missing))}")
        for chunk in file.iter_batches(_CHUNK, columns=given, use_threads=False):
            if chunk["topic"].null_count or chunk["timestamp"].null_count:
                raise BadFileError(f"{self.path} has a row with no topic or no timestamp")
            columns = {n: chunk[n].cast(_SCHEMA.field(n).type, safe=False) for n in given}
            columns["timestamp"] = columns["timestamp"].cast(pa.int64())
            absent = [None] * len(chunk)
            lists = (columns[n].to_pylist() if n in given else absent for n in _SCHEMA.names)
            yield from map(Message._make, zip(*lists, strict=True))

    def _kcat(self) -> Iterator[Message]:
        decode = msgspec.json.Decoder(_KcatLine).decode
        with self.path.open(encoding="utf-8-sig") as file:
            for number, text in enumerate(file, 1):
                if not text.strip():
                    continue
                try:
                    line = decode(text)
                except msgspec.DecodeError as error:
                    raise BadFileError(
                        f"{self.path}, line {number}: neither Parquet nor `kcat -J` output: {error}"
                    ) from error
                key, value = (None if t is None else t.encode() for t in (line.key, line.payload))
                yield Message(line.topic, line.ts, key, value, line.partition, line.offset)


def write(path: Path, messages: Iterable[Message]) -> int:
    """Returns how many were written. If `messages` fails, those before it still make a file."""
    count, chunk = 0, []
    with pq.ParquetWriter(path, _SCHEMA, compression="zstd") as writer:
        try:
            for count, message in enumerate(messages, 1):
                chunk.append(message)
                if count % _CHUNK == 0:
                    writer.write_table(_table(chunk))
                    chunk = []
        finally:
            if chunk:
                writer.write_table(_table(chunk))
    return count


def _table(messages: list[Message]) -> pa.Table:
    return pa.table(list(map(list, zip(*messages, strict=True))), schema=_SCHEMA)
