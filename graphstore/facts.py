"""The `facts` table: everything said about the network and its bookings, never overwritten."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from graphstore.database import Lock, as_json, lock, sql


class Fact(NamedTuple):
    """`fields` held from `time`, as we learnt at `learnt_at`. Fields left out keep their values."""

    kind: str
    name: str
    time: float
    learnt_at: float
    fields: Mapping[str, Any]


def append(connection: Connection, facts: Sequence[Fact]) -> None:
    if not facts:
        return
    # Ids must rise in the order of their commits, since readers ask for what follows an id.
    lock(connection, Lock.FACTS)
    sql(
        connection,
        """insert into facts (kind, name, time, learnt_at, fields)
           select f->>0, f->>1, to_timestamp(cast(f->>2 as float8)),
               to_timestamp(cast(f->>3 as float8)), f->4
           from jsonb_array_elements(cast(:facts as jsonb)) with ordinality as given (f, place)
           order by place""",
        facts=as_json(facts),
    )


def read(connection: Connection, after: int = 0, known_at: float = float("inf")) -> list[Fact]:
    """The facts past the id `after` that were known then, in the order in which they apply."""
    rows = sql(
        connection,
        """select kind, name, date_part('epoch', time), date_part('epoch', learnt_at), fields
           from facts where id > :after and learnt_at <= to_timestamp(:known_at)
           order by time, learnt_at, id""",
        after=after,
        known_at=known_at,
    )
    return [Fact(*row) for row in rows]


def since(connection: Connection, after: int) -> tuple[int, list[Fact]]:
    """The newest id, and at least the facts from past `after` up to it."""
    newest = sql(connection, "select coalesce(max(id), 0) from facts").scalar_one()
    return newest, read(connection, after) if newest > after else []


def forget_repeats(connection: Connection, before: float) -> None:
    """Delete old facts that only said the previous one again. Every change is kept for good."""
    sql(
        connection,
        """delete from facts where id in (
               select id from (
                   select id, fields = lag(fields) over entity
                       and learnt_at >= lag(learnt_at) over entity as repeats
                   from facts where time < to_timestamp(:before)
                   window entity as (partition by kind, name order by time, learnt_at, id)
               ) as old where repeats
           )""",
        before=before,
    )
