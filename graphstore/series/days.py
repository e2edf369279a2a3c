"""The `days` table: settled history, as one float32 array per series and UTC day."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from graphstore.database import Lock, Store, cursor, lock, sql
from graphstore.series import arrays, bins
from graphstore.series.measures import MEASURES
from netmodel.settings import DAY


def read(
    connection: Connection, day: int, series: Sequence[int]
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Which of these series, all of one step, have that day stored, and its [bin, series]."""
    found = (
        cursor(connection)
        .execute(
            """select series, array_send(vals) from days
           where day = to_timestamp(%s) and series in (select unnest(%s::integer[]))""",
            (float(day), arrays.literal(series)),
        )
        .fetchall()
    )
    values = arrays.decode_many([sent for _, sent in found], "f4")
    return np.array([id_ for id_, _ in found], np.int64), values.T


def settle(store: Store, before: float) -> None:
    """Move the bins of each day that ended by `before` into `days`, merging with what is there."""
    with store.engine.connect() as connection:
        waiting = sql(
            connection,
            """select distinct date_part('epoch', date_trunc('day', time)), measure from bins
               where time < to_timestamp(:until) order by 1, 2""",
            until=before // DAY * DAY,
        ).all()
    # A transaction each, since folding waits for the lock meanwhile.
    for day, measure in waiting:
        with store.engine.begin() as connection:
            lock(connection, Lock.BINS)
            _settle_day(connection, int(day), measure, MEASURES[measure].step(store))


def _settle_day(connection: Connection, day: int, measure: str, step: int) -> None:
    if not (rows := bins.read(connection, day, day + DAY, measures=[measure])):
        return  # another process was first
    series = np.flatnonzero(np.bincount(np.concatenate([row.series for row in rows])))
    column_of = np.zeros(series[-1] + 1, np.int64)
    column_of[series] = np.arange(len(series))
    # Doubles hold byte counts exactly, so the order of additions changes nothing.
    values = np.full((DAY // step, len(series)), np.nan)
    stored, old = read(connection, day, series.tolist())
    if len(stored):
        values[:, column_of[stored]] = old
    for row in rows:
        row.apply(values[(row.time - day) // step], column_of[row.series])
    write(connection, day, series.tolist(), values)
    sql(
        connection,
        """with moved as (
               delete from bins where measure = :measure
                   and time >= to_timestamp(:day) and time < to_timestamp(:next)
               returning revision
           )
           update store
           set settled_revision = greatest(settled_revision, (select max(revision) from moved))""",
        measure=measure,
        day=day,
        next=day + DAY,
    )


def write(
    connection: Connection, day: int, series: Sequence[int], values: NDArray[np.floating]
) -> None:
    """Replace that day of these series with [bin, series]. The caller holds `Lock.BINS`."""
    cursor(connection).execute(
        "delete from days where day = to_timestamp(%s) and series = any(%s::integer[])",
        (float(day), arrays.literal(series)),
    )
    with cursor(connection).copy("copy days (day, series, vals) from stdin binary") as copy:
        copy.set_types(["int8", "int4", "bytea"])
        for id_, column in zip(series, np.ascontiguousarray(values.T, np.float32), strict=True):
            copy.write_row((bins.timestamp(day), int(id_), arrays.encode(column, "f4")))


def extent(connection: Connection) -> tuple[int, int] | None:
    """Whole days, in epoch seconds, that span all stored values. None if there are none."""
    first, last = sql(
        connection,
        """select date_part('epoch', least((select min(day) from days), min(time))),
                  date_part('epoch', greatest((select max(day) from days), max(time)))
           from bins""",
    ).one()
    return None if first is None else (int(first // DAY * DAY), int(last // DAY * DAY + DAY))
