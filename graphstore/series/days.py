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
            (float(day), list(series)),
        )
        .fetchall()
    )
    values = np.array([arrays.decode(sent, "f4") for _, sent in found], np.float32)
    return np.array([id_ for id_, _ in found], np.int64), values.T


def settle(store: Store, before: float) -> None:
    """Move the bins of each day that ended by `before` into `days`, merging with what is there."""
    with store.engine.connect() as connection:
        waiting = (
            sql(
                connection,
                """select distinct date_part('epoch', date_trunc('day', time)) from bins
               where time < to_timestamp(:until) order by 1""",
                until=before // DAY * DAY,
            )
            .scalars()
            .all()
        )
    for day in waiting:
        with store.engine.begin() as connection:
            lock(connection, Lock.BINS)
            _settle_day(connection, store, int(day))


def _settle_day(connection: Connection, store: Store, day: int) -> None:
    changes = bins.read(connection, day, day + DAY)
    for name in sorted({row.measure for row in changes}):
        rows, step = [row for row in changes if row.measure == name], MEASURES[name].step(store)
        series = np.unique(np.concatenate([row.series for row in rows]))
        # Doubles hold byte counts exactly, so the order of additions changes nothing.
        values = np.full((DAY // step, len(series)), np.nan)
        stored, old = read(connection, day, series.tolist())
        if len(stored):
            values[:, np.searchsorted(series, stored)] = old
        for row in rows:
            row.apply(values[(row.time - day) // step], np.searchsorted(series, row.series))
        sql(
            connection,
            "delete from days where day = to_timestamp(:day) and series = any(:series)",
            day=day,
            series=stored.tolist(),
        )
        with cursor(connection).copy("copy days (day, series, vals) from stdin binary") as copy:
            copy.set_types(["int8", "int4", "bytea"])
            for id_, column in zip(series.tolist(), values.T, strict=True):
                copy.write_row((bins.timestamp(day), id_, arrays.encode(column, "f4")))
    sql(
        connection,
        """with moved as (
               delete from bins where time >= to_timestamp(:day) and time < to_timestamp(:next)
               returning revision
           )
           update store
           set settled_revision = greatest(settled_revision, (select max(revision) from moved))""",
        day=day,
        next=day + DAY,
    )


def extent(connection: Connection) -> tuple[int, int] | None:
    """Whole days, in epoch seconds, that span all stored values. None if there are none."""
    first, last = sql(
        connection,
        """select date_part('epoch', least((select min(day) from days), min(time))),
                  date_part('epoch', greatest((select max(day) from days), max(time)))
           from bins""",
    ).one()
    return None if first is None else (int(first // DAY * DAY), int(last // DAY * DAY + DAY))
