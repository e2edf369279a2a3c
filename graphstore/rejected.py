"""The `rejected` table: records that could not be used, each with the reason."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from graphstore.database import cursor, sql
from graphstore.series.bins import timestamp


class Rejection(NamedTuple):
    topic: str
    partition: int | None
    offset: int | None
    arrived_at: float
    reason: str
    value: bytes | None


def append(connection: Connection, rejections: Sequence[Rejection]) -> None:
    if not rejections:
        return
    columns = 'topic, partition, "offset", arrived_at, reason, value'
    with cursor(connection).copy(f"copy rejected ({columns}) from stdin binary") as copy:
        copy.set_types(["text", "int4", "int8", "int8", "text", "bytea"])
        for topic, partition, offset, arrived_at, reason, value in rejections:
            copy.write_row((topic, partition, offset, timestamp(arrived_at), reason, value))


def counts(connection: Connection) -> list[tuple[str, str, int]]:
    """Topic, reason and count, the commonest first."""
    rows = sql(
        connection,
        "select topic, reason, count(*) from rejected group by 1, 2 order by 3 desc, 1, 2",
    )
    return [(topic, reason, count) for topic, reason, count in rows]
