"""The `alerts` table: each alert from when it fired to when it resolved."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from graphstore.database import as_json, sql, sql_many


@dataclass(frozen=True)
class Alert:
    identity: str
    started_at: float
    alert: str
    severity: str
    labels: Mapping[str, str]
    summary: str
    evidence: Mapping[str, Any]
    calm_since: float | None = None  # since when its cause has been gone
    resolved_at: float | None = None


def save(connection: Connection, alerts: Iterable[Alert]) -> None:
    sql_many(
        connection,
        """insert into alerts values (
               :identity, to_timestamp(:started_at), :alert, :severity, cast(:labels as jsonb),
               :summary, cast(:evidence as jsonb), to_timestamp(:calm_since),
               to_timestamp(:resolved_at))
           on conflict (identity, started_at) do update
           set calm_since = excluded.calm_since, resolved_at = excluded.resolved_at""",
        [vars(a) | {"labels": as_json(a.labels), "evidence": as_json(a.evidence)} for a in alerts],
    )


def read(connection: Connection, resolved_after: float = float("inf")) -> list[Alert]:
    """Those that are firing, and those resolved after that time, oldest first."""
    rows = sql(
        connection,
        """select identity, date_part('epoch', started_at), alert, severity, labels, summary,
               evidence, date_part('epoch', calm_since), date_part('epoch', resolved_at)
           from alerts where resolved_at is null or resolved_at > to_timestamp(:after)
           order by started_at, identity""",
        after=resolved_after,
    )
    return [Alert(*row) for row in rows]
