"""The `outbox` table: messages that are committed and not yet delivered."""

from collections.abc import Sequence
from typing import NamedTuple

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


def next_due(connection: Connection, limit: int) -> list[Message]:
    """The oldest alerts, then the oldest of the rest."""
    found = cursor(connection).execute(
        """(select * from outbox where stream = 'alerts' order by seq limit %(limit)s)
           union all
           (select * from outbox where stream <> 'alerts' order by seq limit %(limit)s)""",
        {"limit": limit},
    )
    return sorted(map(Message._make, found), key=lambda m: (m.stream != "alerts", m.seq))


def delete(connection: Connection, messages: Sequence[Message]) -> None:
    sql(connection, "delete from outbox where seq = any(:all)", all=[m.seq for m in messages])


def depth(connection: Connection) -> int:
    return int(sql(connection, "select count(*) from outbox").scalar_one())
