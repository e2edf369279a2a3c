"""The `rejected` table: records that could not be used, each with the reason."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from graphstore.database import cursor, sql
from graphstore.errors import StoreError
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


def newest_id(connection: Connection) -> int:
    return int(sql(connection, "select coalesce(max(id), 0) from rejected").scalar_one())


_MATCHING = """select id, topic, partition, "offset", date_part('epoch', arrived_at), reason,
        substring(value for :bytes) as value
    from rejected where topic = coalesce(:topic, topic) and strpos(reason, :reason) > 0"""


def latest(
    connection: Connection, topic: str | None, reason: str, count: int, size: int
) -> list[Rejection]:
    """Those of a topic whose reason holds this text, each cut to `size` bytes."""
    statement = f"{_MATCHING} order by id desc limit :count"
    rows = sql(connection, statement, topic=topic, reason=reason, count=count, bytes=size)
    return [Rejection(*row[1:]) for row in rows]


def page(
    connection: Connection, topic: str, reason: str, after: int, until: int
) -> dict[int, Rejection]:
    """By id, the next few megabytes of those that hold a record, oldest first."""
    rows = sql(
        connection,
        f"""{_MATCHING} and id in (
                select id from (
                    select id, sum(size) over (order by id) - size as before from (
                        select id, octet_length(value) as size from rejected
                        where id > :after and id <= :until and value is not null
                            and topic = :topic and strpos(reason, :reason) > 0
                        order by id limit 5000
                    ) as first
                ) as sized where before < 16000000
            ) order by id""",
        topic=topic,
        reason=reason,
        after=after,
        until=until,
        bytes=2**30,
    )
    return {row[0]: Rejection(*row[1:]) for row in rows}


def take(connection: Connection, ids: Sequence[int]) -> None:
    """Delete these, so that they are stored once even if two people try them again together."""
    if not ids:
        return
    gone = sql(connection, "delete from rejected where id = any(:ids)", ids=list(ids))
    if gone.rowcount != len(ids):
        raise StoreError("another process is trying these records again: wait for it to finish")


def counts(connection: Connection) -> list[tuple[str, str, int]]:
    """Topic, reason and count, the commonest first."""
    rows = sql(
        connection,
        "select topic, reason, count(*) from rejected group by 1, 2 order by 3 desc, 1, 2",
    )
    return [(topic, reason, count) for topic, reason, count in rows]
