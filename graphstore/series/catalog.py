"""The `series` table: a number for each measure and key, as telemetry spelled it."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from graphstore.database import as_json, sql
from graphstore.series import arrays


class SeriesName(NamedTuple):
    measure: str
    key: tuple[str, ...]
    topic: str


def register(connection: Connection, names: Sequence[SeriesName]) -> list[int]:
    """The ids of these series, made where they are new."""
    digests = [hashlib.sha256(as_json(name[:2]).encode()).digest()[:16] for name in names]
    rows = [
        {"digest": f"\\x{digest.hex()}", **name._asdict()}
        for digest, name in zip(digests, names, strict=True)
    ]
    # Inserting in one order keeps replicas from deadlocking.
    sql(
        connection,
        """insert into series (digest, measure, key, topic)
           select * from json_to_recordset(cast(:rows as json))
               as new (digest bytea, measure text, key text[], topic text)
           where not exists (select from series where digest = new.digest)
           order by digest on conflict do nothing""",
        rows=as_json(rows),
    )
    found = sql(connection, "select digest, id from series where digest = any(:all)", all=digests)
    ids = {row.digest: row.id for row in found}
    return [ids[digest] for digest in digests]


def names(connection: Connection, ids: Iterable[int] | None = None) -> dict[int, SeriesName]:
    """These series, or all."""
    rows = sql(
        connection,
        """select id, measure, key, topic from series
           where cast(:ids as integer[]) is null or id = any(:ids) order by id""",
        ids=None if ids is None else arrays.literal(ids),
    )
    return {id_: SeriesName(measure, tuple(key), topic) for id_, measure, key, topic in rows}
