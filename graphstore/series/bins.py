"""The `bins` table: a log of changes to recent values, in the order they were committed."""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from graphstore.database import cursor
from graphstore.series import arrays
from graphstore.series.binning import Cells

Effect = Literal["replace", "add", "fill"]
_POSTGRES_EPOCH = 946_684_800


class Row(NamedTuple):
    """One bin of many series."""

    measure: str
    time: int
    effect: Effect
    series: NDArray[Any]
    values: NDArray[Any]

    def apply(self, target: NDArray[np.floating], columns: NDArray[Any]) -> None:
        """Change `target[columns]`, in which NaN is a gap."""
        if self.effect == "replace":
            target[columns] = self.values
            return
        old = target[columns]
        merged = old + self.values if self.effect == "add" else old
        target[columns] = np.where(np.isnan(old), self.values, merged)


def rows(measure: str, effect: Effect, cells: Cells, step: int) -> list[Row]:
    if not len(cells.cell):
        return []
    series, bins = cells.series, cells.bins
    order = np.argsort(bins, kind="stable")
    return [
        Row(measure, int(bins[part[0]]) * step, effect, series[part], cells.values[part])
        for part in np.split(order, np.flatnonzero(np.diff(bins[order])) + 1)
    ]


def timestamp(time: float) -> int:
    """A time as binary COPY takes it."""
    return round((time - _POSTGRES_EPOCH) * 1_000_000)


def append(connection: Connection, new: Sequence[Row]) -> None:
    """The caller holds `Lock.BINS`, so that revisions rise in the order of their commits."""
    if not new:
        return
    statement = "copy bins (measure, time, effect, series, vals) from stdin (format binary)"
    with cursor(connection).copy(statement) as copy:
        copy.set_types(["text", "int8", "text", "bytea", "bytea"])
        for row in new:
            packed = arrays.encode(row.series, "i4"), arrays.encode(row.values, "f8")
            copy.write_row((row.measure, timestamp(row.time), row.effect, *packed))


def read(
    connection: Connection, since: int, until: int, after: int = 0, *, measures: Collection[str]
) -> list[Row]:
    """The rows in [since, until) with a revision past `after`, oldest first."""
    found = cursor(connection).execute(
        """select measure, date_part('epoch', time), effect, array_send(series), array_send(vals)
           from bins where revision > %s and time >= to_timestamp(%s) and time < to_timestamp(%s)
               and measure = any(string_to_array(%s, ' '))
           order by revision""",
        (after, float(since), float(until), " ".join(measures)),
    )
    return [
        Row(measure, int(time), effect, arrays.decode(series, "i4"), arrays.decode(values, "f8"))
        for measure, time, effect, series, values in found
    ]
