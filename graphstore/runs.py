"""The `runs` and `job_states` tables: which jobs have run, and what each remembers."""

from typing import Any

from sqlalchemy import Connection

from graphstore.database import as_json, sql


def record(connection: Connection, job: str, boundary: int, degraded: bool) -> bool:
    """False if this job has already run for this boundary."""
    inserted = sql(
        connection,
        """insert into runs values (:job, to_timestamp(:boundary), :degraded)
           on conflict do nothing""",
        job=job,
        boundary=boundary,
        degraded=degraded,
    )
    return bool(inserted.rowcount)


def latest(connection: Connection) -> dict[str, int]:
    """The last boundary of each job."""
    rows = sql(connection, "select job, date_part('epoch', max(boundary)) from runs group by job")
    return {job: int(boundary) for job, boundary in rows}


def states(connection: Connection) -> dict[str, dict[str, Any]]:
    return {row.job: row.state for row in sql(connection, "select job, state from job_states")}


def save_state(connection: Connection, job: str, state: dict[str, Any]) -> None:
    sql(
        connection,
        """insert into job_states values (:job, cast(:state as jsonb))
           on conflict (job) do update set state = excluded.state""",
        job=job,
        state=as_json(state),
    )
