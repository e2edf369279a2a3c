"""The `links` and `link_series` tables, which the SQL views read."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from graphstore.database import as_json, sql
from graphstore.series.catalog import SeriesName


def replace(
    connection: Connection,
    links: Sequence[Mapping[str, object]],
    feeds: Sequence[tuple[str, SeriesName]],
) -> None:
    """`feeds` pairs links with their series, the preferred first."""
    sql(connection, "delete from links")
    sql(connection, "delete from link_series")
    sql(
        connection,
        "insert into links select * from json_populate_recordset(null::links, cast(:all as json))",
        all=as_json(links),
    )
    sql(
        connection,
        """insert into link_series
           select link, id, rank
           from json_to_recordset(cast(:all as json))
               as fed (link text, rank integer, measure text, key text[])
           join series using (measure, key)""",
        all=as_json(
            [
                {"link": link, "rank": rank, "measure": name.measure, "key": name.key}
                for rank, (link, name) in enumerate(feeds)
            ]
        ),
    )
