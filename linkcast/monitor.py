"""A loop that every role runs: it watches the database, and keeps the gauges that come from it."""

import threading
import time
from collections import Counter
from contextlib import suppress

import structlog
from prometheus_client import Gauge

from graphstore import alerts, database, offsets, outbox, runs
from graphstore.database import OUTAGE, Store
from graphstore.errors import StoreError
from linkcast.settings import Settings

log = structlog.get_logger()
DATABASE_UP = Gauge("linkcast_database_up", "1 while Postgres answers")
DATABASE_SIZE = Gauge("linkcast_database_bytes", "Size of the database on disk")
OUTBOX = Gauge("linkcast_outbox_messages", "Messages that wait to be published")
BEHIND = Gauge("linkcast_ingest_behind_steps", "Steps since all input was last stored")
FORECAST_AGE = Gauge("linkcast_forecast_age_periods", "Periods of forecast.every since the last")
FIRING = Gauge("linkcast_firing_alerts", "Alerts that are firing", ["alert"])

_CHECK_SECONDS = 2
_GAUGE_SECONDS = 10


class Monitor:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.turned_at = time.monotonic()
        self._store, self._settings = store, settings
        self._is_up = True
        self._measured_at = -float("inf")
        self._kinds: set[str] = set()
        DATABASE_UP.set_function(lambda: self._is_up)

    def problem(self) -> str | None:
        return None if self._is_up else "cannot reach Postgres"

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.turned_at = time.monotonic()
            try:
                self._check()
                self._is_up = True
            except OUTAGE as error:
                log.warning("database_unavailable", role="monitor", error=str(error))
                self._is_up = False
                # Nothing else would start a private server that has died.
                with suppress(StoreError), database.database_url(self._settings.database):
                    pass
            stop.wait(_CHECK_SECONDS)

    def _check(self) -> None:
        with self._store.engine.connect() as connection:
            if ended := database.end_frozen_sessions(connection):
                log.warning("frozen_sessions_ended", count=ended)
        if self.turned_at - self._measured_at >= _GAUGE_SECONDS:
            self._measure()
            self._measured_at = self.turned_at

    def _measure(self) -> None:
        settings, now = self._settings, time.time()
        with self._store.engine.connect() as connection:
            DATABASE_SIZE.set(database.size(connection))
            OUTBOX.set(outbox.depth(connection))
            caught_up = offsets.caught_up_at(connection, [s.topic for s in settings.all_sources])
            forecast_at = runs.latest(connection).get("forecast", now)
            firing = Counter(alert.alert for alert in alerts.read(connection))
        BEHIND.set(max(0, now - caught_up) / settings.step)
        FORECAST_AGE.set((now - forecast_at) / settings.forecast_every)
        self._kinds.update(firing)
        for kind in self._kinds:
            FIRING.labels(kind).set(firing[kind])
