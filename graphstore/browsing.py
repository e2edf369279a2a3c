"""Narrow reads for the API, of tables that are too large to load for one page."""

from sqlalchemy import Connection

from graphstore.alerts import Alert
from graphstore.database import sql

_MATCHING = """
    from alerts
    where (cast(:firing as boolean) is null or (resolved_at is null) = :firing)
        and (cast(:kind as text) is null or alert = :kind)
        and (cast(:link as text) is null or labels->>'link' = :link or evidence->'links' ? :link)
"""


def alerts(
    connection: Connection,
    limit: int,
    offset: int = 0,
    firing: bool | None = None,
    kind: str | None = None,
    link: str | None = None,
) -> tuple[list[Alert], int]:
    """One page, with those that fire first and then the newest, and how many match in all."""
    chosen = {"firing": firing, "kind": kind, "link": link}
    rows = sql(
        connection,
        f"""select identity, date_part('epoch', started_at), alert, severity, labels, summary,
                evidence, date_part('epoch', calm_since), date_part('epoch', resolved_at)
            {_MATCHING}
            order by resolved_at is not null, started_at desc, identity
            limit :limit offset :offset""",
        limit=limit,
        offset=offset,
        **chosen,
    )
    page = [Alert(*row) for row in rows]
    return page, sql(connection, f"select count(*) {_MATCHING}", **chosen).scalar_one()


def alerted(connection: Connection, time: float) -> set[tuple[str, str]]:
    """What the alerts that were firing at this time are about: ("link" or "node", its name)."""
    rows = sql(
        connection,
        """select case when labels ? 'link' then 'link' else 'node' end,
               coalesce(labels->>'link', labels->>'node', labels->>'device', '')
           from alerts
           where started_at <= to_timestamp(:time)
               and (resolved_at is null or resolved_at > to_timestamp(:time))""",
        time=time,
    )
    return {(kind, name) for kind, name in rows}


def forecast_span(connection: Connection, step: int) -> tuple[int, int] | None:
    """When the latest forecast starts and ends."""
    row = sql(
        connection,
        "select date_part('epoch', start), bins from forecasts order by start desc limit 1",
    ).first()
    return (int(row[0]), int(row[0]) + row[1] * step) if row else None


def past_forecasts(
    connection: Connection, link: str, since: float, bins: range
) -> list[tuple[int, int, bytes]]:
    """Start, bin and packed point forecast, for these bins of each forecast kept from then on."""
    rows = sql(
        connection,
        """with kept as materialized (
               select start, bins, vals, cardinality(links) as width,
                   array_position(links, :link) - 1 as place
               from forecasts where kept and start >= to_timestamp(:since)
           )
           select date_part('epoch', start), bin, substr(vals, 4 * (bin * width + place) + 1, 4)
           from kept, generate_series(:first, least(:stop, bins) - 1) as bin
           where place is not null order by start, bin""",
        link=link,
        since=since,
        first=bins.start,
        stop=bins.stop,
    )
    return [(int(start), bin_, packed) for start, bin_, packed in rows]


def bookings_changed_at(connection: Connection) -> dict[str, float]:
    """When we last learnt something new about each booking."""
    rows = sql(
        connection,
        """select name, date_part('epoch', max(learnt_at)) from (
               select name, learnt_at, fields = lag(fields) over said as repeats
               from facts where kind = 'booking'
               window said as (partition by name order by time, learnt_at, id)
           ) as records where repeats is not true group by name""",
    )
    return {row[0]: row[1] for row in rows}
