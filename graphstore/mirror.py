"""The `links` and `link_loads` tables, which the SQL views read."""

from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from graphstore.database import as_json, cursor, sql
from graphstore.series import arrays, bins
from netmodel.series import Series


def replace_links(connection: Connection, links: Sequence[Mapping[str, object]]) -> None:
    sql(connection, "delete from links")
    sql(
        connection,
        "insert into links select * from json_populate_recordset(null::links, cast(:all as json))",
        all=as_json(links),
    )


def replace_loads(connection: Connection, loads: Series[str], oldest: int) -> None:
    """From the start of `loads` on, whose columns are the places of `links`."""
    sql(
        connection,
        "delete from link_loads where time >= to_timestamp(:start) or time < to_timestamp(:oldest)",
        start=loads.start,
        oldest=oldest,
    )
    with cursor(connection).copy("copy link_loads from stdin binary") as copy:
        copy.set_types(["int8", "bytea"])
        for time, values in zip(loads.times.tolist(), loads.values, strict=True):
            if np.isfinite(values).any():
                copy.write_row((bins.timestamp(time), arrays.encode(values, "f4")))
