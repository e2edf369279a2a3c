"""Alerts to Alertmanager, which holds them only in memory and so must keep being told.

What is sent follows from the `alerts` table alone, so a restart or a new leader loses nothing.
"""

import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import httpx
import structlog
from prometheus_client import Counter

from graphstore import alerts
from graphstore.alerts import Alert
from graphstore.database import OUTAGE, Store, as_json
from linkcast.api.settings import AlertmanagerSettings
from linkcast.text import rfc3339
from netmodel.settings import MINUTE

log = structlog.get_logger()
FAILURES = Counter(
    "linkcast_alertmanager_failures", "Posts that were not accepted", ["alertmanager"]
)

_LIFETIME = 4  # resends: a firing alert outlives three that are lost
_RESOLVED_FOR = 5 * MINUTE
_POLL_SECONDS, _RETRY_SECONDS, _TIMEOUT_SECONDS = 0.5, 3, 4
_CHUNK = 500


def payload(alert: Alert, settings: AlertmanagerSettings, now: float) -> dict[str, Any]:
    """The labels are its identity there, so all that is a figure goes in the annotations."""
    own = {"alertname": alert.alert, "severity": alert.severity, **alert.labels}
    ends = now + _LIFETIME * settings.resend if alert.resolved_at is None else alert.resolved_at
    evidence = {k: v if isinstance(v, str) else as_json(v) for k, v in alert.evidence.items()}
    body = {
        "labels": {"service": "linkcast", **settings.labels, **own},
        "annotations": {**evidence, "summary": alert.summary},
        "startsAt": rfc3339(min(alert.started_at, ends)),
        "endsAt": rfc3339(ends),
    }
    if settings.console_url:
        query = urlencode({"filter": alert.summary})
        body["generatorURL"] = f"{settings.console_url}#/alerts?{query}"
    return body


class Notifier:
    """One for each instance, so that one that hangs delays no other."""

    def __init__(
        self, store: Store, settings: AlertmanagerSettings, url: str, leading: Callable[[], bool]
    ) -> None:
        self.turned_at = time.monotonic()
        self._store, self._settings, self._leading = store, settings, leading
        self._url = httpx.URL(url.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts")
        self._instance = self._url.netloc.decode()  # without the password
        self._sent: dict[tuple[str, float, float | None], float] = {}

    def run(self, stop: threading.Event) -> None:
        with httpx.Client(timeout=_TIMEOUT_SECONDS) as client:
            while not stop.wait(_POLL_SECONDS):
                self.turned_at = time.monotonic()
                try:
                    if self._leading():
                        self._send_due(client, time.time())
                    continue
                except OUTAGE as error:
                    log.warning("database_unavailable", role="alertmanager", error=str(error))
                except httpx.HTTPError as error:
                    self._failed(f"{type(error).__name__}: {error}")
                stop.wait(_RETRY_SECONDS)

    def _send_due(self, client: httpx.Client, now: float) -> None:
        since = now - max(_RESOLVED_FOR, _LIFETIME * self._settings.resend)
        with self._store.engine.connect() as connection:
            found = alerts.read(connection, resolved_after=since)
        # The newest for each set of labels: an old resolve would end an alert that fired again.
        newest = {(a.identity, a.severity, *sorted(a.labels.items())): a for a in found}
        current = {(a.identity, a.started_at, a.resolved_at): a for a in newest.values()}
        self._sent = {key: self._sent.get(key, 0) for key in current}
        due = [key for key, sent in self._sent.items() if now - sent >= self._settings.resend]
        for first in range(0, len(due), _CHUNK):
            keys = due[first : first + _CHUNK]
            body = [payload(current[key], self._settings, now) for key in keys]
            response = client.post(self._url, json=body)
            if response.status_code == httpx.codes.BAD_REQUEST:
                self._failed(response.text[:300])  # the valid ones were stored
            elif not response.is_success:
                raise httpx.HTTPError(f"it answered {response.status_code}")
            self._sent |= dict.fromkeys(keys, now)

    def _failed(self, error: str) -> None:
        FAILURES.labels(self._instance).inc()
        log.warning("alertmanager_failed", alertmanager=self._instance, error=error)
