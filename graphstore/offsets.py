"""The `offsets` table: how far each Kafka partition is stored, and when it was last caught up."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from graphstore.database import sql, sql_many
from graphstore.errors import OffsetConflictError

Partition = tuple[str, int]


class Advance(NamedTuple):
    """From the stored offset at which a batch began (None at first) to the one that follows it."""

    stored: int | None
    next_offset: int


def claim(connection: Connection, partitions: Collection[Partition]) -> dict[Partition, int | None]:
    """Where to resume each of these partitions; None for one that is new."""
    sql_many(
        connection,
        """insert into offsets (topic, partition) values (:topic, :partition)
           on conflict (topic, partition) do update set caught_up_at = 'epoch'
               where not isfinite(offsets.caught_up_at)""",
        [{"topic": topic, "partition": partition} for topic, partition in sorted(partitions)],
    )
    rows = sql(connection, "select topic, partition, next_offset from offsets")
    stored = {(topic, partition): offset for topic, partition, offset in rows}
    return {partition: stored[partition] for partition in partitions}


def advance(connection: Connection, advances: Mapping[Partition, Advance]) -> None:
    for (topic, partition), (stored, next_offset) in sorted(advances.items()):
        moved = sql(
            connection,
            """update offsets set next_offset = :next_offset
               where topic = :topic and partition = :partition
                   and next_offset is not distinct from :stored""",
            topic=topic,
            partition=partition,
            stored=stored,
            next_offset=next_offset,
        )
        if not moved.rowcount:
            raise OffsetConflictError(f"{topic}[{partition}] is no longer at offset {stored}")


def mark_caught_up(connection: Connection, partitions: Collection[Partition], time: float) -> None:
    """All that these partitions held at `time` is stored."""
    # Losing this in a crash only makes the next run wait a moment longer.
    sql(connection, "set local synchronous_commit = off")
    sql_many(
        connection,
        """update offsets set caught_up_at = to_timestamp(:time)
           where topic = :topic and partition = :partition""",
        [
            {"topic": topic, "partition": number, "time": time}
            for topic, number in sorted(partitions)
        ],
    )


def mark_absent(connection: Connection, topics: Collection[str]) -> None:
    """These topics do not exist, so nothing waits for them until they are claimed again."""
    sql(
        connection,
        """update offsets set caught_up_at = 'infinity'
           where topic = any(:topics) and isfinite(caught_up_at)""",
        topics=list(topics),
    )


def restart_if_recreated(connection: Connection, topic: str, id_: str) -> bool:
    """Forget the topic's offsets if it has had other ids and never this one. True only once."""
    names = {"topic": topic, "id": id_}
    is_new = sql(
        connection, "insert into topic_ids values (:topic, :id) on conflict do nothing", **names
    ).rowcount
    others = "select exists (select from topic_ids where topic = :topic and id <> :id)"
    if not (is_new and sql(connection, others, **names).scalar_one()):
        return False
    sql(connection, "delete from offsets where topic = :topic", topic=topic)
    return True


def caught_up_at(connection: Connection, topics: Collection[str]) -> float:
    """The time up to which all of these topics are stored. Infinite if none is consumed yet."""
    time = sql(
        connection,
        "select date_part('epoch', min(caught_up_at)) from offsets where topic = any(:topics)",
        topics=list(topics),
    ).scalar_one()
    return float("inf") if time is None else float(time)
