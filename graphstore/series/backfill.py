"""Imported history, written straight to `days`.

It has measures of its own, which are read only where live telemetry has a gap. So an import can
neither add to live data nor hide it, whichever of the two arrives first.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from graphstore.database import Lock, Store, lock, sql
from graphstore.series import days

TOPIC = "import"
LOADS, INBOUND, DEMANDS = "imported_bps", "imported_in_bps", "imported_demand"
ROUTED = "routed_bps"  # loads that were not measured, but worked out from imported demands
MEASURES = (LOADS, INBOUND, DEMANDS, ROUTED)


def write_day(
    store: Store, day: int, series: NDArray[np.int64], values: NDArray[np.float32]
) -> None:
    """Lay `values[bin, series]` over that day. Where they have a gap, what was stored stays."""
    with store.engine.begin() as connection:
        lock(connection, Lock.BINS)
        stored, old = days.read(connection, day, series.tolist())
        if len(stored):
            order = np.argsort(series)
            columns = order[np.searchsorted(series, stored, sorter=order)]
            values = values.copy()
            values[:, columns] = np.where(np.isnan(values[:, columns]), old, values[:, columns])
            changed = np.ones(len(series), bool)
            changed[columns] = ((values[:, columns] != old) & ~np.isnan(values[:, columns])).any(0)
            series, values = series[changed], values[:, changed]
        if len(series):
            days.write(connection, day, series.tolist(), values)
            _tell_readers(connection)


def forget(store: Store, measures: Sequence[str]) -> None:
    with store.engine.begin() as connection:
        lock(connection, Lock.BINS)
        deleted = sql(
            connection,
            "delete from days where series in (select id from series where measure = any(:all))",
            all=list(measures),
        )
        if deleted.rowcount:
            _tell_readers(connection)


def days_with(connection: Connection, measures: Sequence[str]) -> list[int]:
    """The start of each day on which any of these measures, live or imported, has values."""
    found = sql(
        connection,
        """select date_part('epoch', day) from days
           where series in (select id from series where measure = any(:all))
           union select date_part('epoch', date_trunc('day', time)) from bins
           where measure = any(:all) order by 1""",
        all=list(measures),
    )
    return [int(day) for day in found.scalars()]


def _tell_readers(connection: Connection) -> None:
    """A view reads its window again once this revision is past its own."""
    sql(
        connection,
        "update store set settled_revision = nextval(pg_get_serial_sequence('bins', 'revision'))",
    )
