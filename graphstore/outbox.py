"""The `outbox` table: messages that are committed and not yet delivered."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from graphstore.database import cursor, sql


class Message(NamedTuple):
    seq: int
    stream: str
    key: str | None
    body: bytes


def append(connection: Connection, messages: Sequence[Message]) -> None:
    if not messages:
        return
    with cursor(connection).copy("copy outbox (seq, stream, key, body) from stdin binary") as copy:
        copy.set_types(["int8", "text", "text", "bytea"])
        for message in messages:
            copy.write_row(message)


def next_due(connection: Connection, limit: int, held: Collection[str] = ()) -> list[Message]:
    """The oldest alerts, then the oldest of the rest, bar the streams that are `held`."""
    return _in_turn(
        cursor(connection).execute(
            """(select * from outbox where stream = 'alerts' and stream <> all(%(held)s)
                order by seq limit %(limit)s)
               union all
               (select * from outbox where stream <> 'alerts' and stream <> all(%(held)s)
                order by seq limit %(limit)s)""",
            {"limit": limit, "held": list(held)},
        )
    )


def take_all(connection: Connection) -> list[Message]:
    """Empty the outbox, alerts first."""
    return _in_turn(cursor(connection).execute("delete from outbox returning *"))


def _in_turn(rows: Iterable[tuple[Any, ...]]) -> list[Message]:
    return sorted(map(Message._make, rows), key=lambda m: (m.stream != "alerts", m.seq))


def delete(connection: Connection, messages: Sequence[Message]) -> None:
    sql(connection, "delete from outbox where seq = any(:all)", all=[m.seq for m in messages])


def drop_oldest(connection: Connection, stream: str, keep: int) -> int:
    """Keep only the newest messages of this stream. Returns how many went."""
    return sql(
        connection,
        """delete from outbox where stream = :stream and seq <= (
               select seq from outbox where stream = :stream order by seq desc offset :keep limit 1
           )""",
        stream=stream,
        keep=keep,
    ).rowcount


def depth(connection: Connection) -> int:
    return int(sql(connection, "select count(*) from outbox").scalar_one())
