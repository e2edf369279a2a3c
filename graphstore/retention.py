"""Settling recent values, and deleting what has outlived its use."""

import structlog

from graphstore import facts, outbox
from graphstore.database import Lock, Store, lock, sql
from graphstore.series import days, inbox
from graphstore.settings import RetentionSettings
from netmodel.settings import DAY, HOUR

log = structlog.get_logger()

# About 2 GB. Only forecasts can fill a disk while Kafka is away, and newer ones supersede them.
_WAITING_FORECASTS = 500_000


def tidy(store: Store, settings: RetentionSettings, now: float) -> None:
    """Safe to repeat, and to run beside ingest."""
    # By then the late flows of a day are in, so it is usually written once.
    days.settle(store, now - 2 * HOUR)
    with store.engine.begin() as connection:
        lock(connection, Lock.BINS)
        inbox.purge(connection, store, now)
    if not settings.enabled:
        return
    expired = {
        "delete from days where day < to_timestamp(:before)": settings.series + DAY,
        "delete from forecasts where start < to_timestamp(:before)": settings.forecasts,
        "delete from rejected where arrived_at < to_timestamp(:before)": settings.rejected,
        "delete from alerts where resolved_at < to_timestamp(:before)": settings.alerts,
        """delete from runs where boundary < to_timestamp(:before) and boundary <
               (select max(boundary) from runs as others where others.job = runs.job)""": DAY,
    }
    with store.engine.begin() as connection:
        for statement, age in expired.items():
            sql(connection, statement, before=now - age)
        facts.forget_repeats(connection, now - DAY)
        if dropped := outbox.drop_oldest(connection, "forecasts", _WAITING_FORECASTS):
            log.error("forecasts_dropped", count=dropped, why="Kafka has long taken none")
        sql(
            connection,
            """delete from models where not serving and version <=
                   (select max(version) from models as m where m.kind = models.kind) - :n""",
            n=settings.models,
        )
