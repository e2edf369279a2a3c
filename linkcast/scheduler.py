"""The scheduler role: holds the lease, and wakes the jobs by the wall clock."""

import logging
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime

import structlog
from apscheduler.schedulers.background import BackgroundScheduler
from prometheus_client import Gauge

from graphstore import lease, offsets
from graphstore.database import OUTAGE, Store
from graphstore.errors import LostLeaseError
from linkcast.jobs import schedule
from linkcast.jobs.runner import Runner
from linkcast.publisher import Publisher
from linkcast.settings import Settings
from linkcast.training.trainers import ProcessTrainer

log = structlog.get_logger()
LEADER = Gauge("linkcast_leader", "1 while this scheduler holds the lease")

_LEASE_SECONDS = 15
_RENEW_SECONDS = 2
_TICK_SECONDS = 0.1


class Scheduler:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.turned_at = time.monotonic()
        self.publisher = Publisher(store, settings.kafka, self.leads)
        self._store, self._settings = store, settings
        self._topics = [source.topic for source in settings.all_sources]
        self._holder = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:8]}"
        self._epoch: int | None = None
        self._lease_ends = 0.0
        self._trainer = ProcessTrainer()
        self._runner: Runner | None = None
        self._pause_until = 0.0

    def leads(self) -> bool:
        return self._epoch is not None and time.monotonic() < self._lease_ends

    def run(self, stop: threading.Event) -> None:
        # A tick that falls while jobs run is skipped, which is no cause for a warning.
        logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
        timer = BackgroundScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None}
        )
        for task, seconds in ((self._renew, _RENEW_SECONDS), (self._tick, _TICK_SECONDS)):
            timer.add_job(task, "interval", seconds=seconds, next_run_time=datetime.now(UTC))
        timer.start()
        stop.wait()
        timer.shutdown()
        self._trainer.stop()
        with suppress(*OUTAGE), self._store.engine.begin() as connection:
            lease.release(connection, self._holder)

    def _renew(self) -> None:
        asked = time.monotonic()
        try:
            with self._store.engine.begin() as connection:
                epoch = lease.acquire(connection, self._holder, _LEASE_SECONDS)
        except OUTAGE as error:
            log.warning("database_unavailable", role="scheduler", error=str(error))
            return
        if epoch != self._epoch:
            log.info("leading" if epoch else "standing_by", epoch=epoch)
        self._epoch, self._lease_ends = epoch, asked + _LEASE_SECONDS
        LEADER.set(epoch is not None)

    def _tick(self) -> None:
        self.turned_at, epoch = time.monotonic(), self._epoch
        if epoch is None or not self.leads():
            self._runner = None
            return
        if self.turned_at < self._pause_until:
            return
        try:
            self._run_due(epoch)
        except (LostLeaseError, *OUTAGE) as error:
            log.warning("jobs_interrupted", error=str(error))
            self._runner, self._pause_until = None, time.monotonic() + _RENEW_SECONDS
        except Exception:
            log.exception("jobs_failed")
            self._runner, self._pause_until = None, time.monotonic() + _RENEW_SECONDS

    def _run_due(self, epoch: int) -> None:
        now = time.time()
        if not self._runner or self._runner.epoch != epoch:
            jobs = schedule.jobs(self._settings, self._trainer)
            wake = self.publisher.wake.set
            self._runner = Runner(self._store, self._settings, jobs, epoch, now, wake)
        if now >= self._runner.next_wake:
            with self._store.engine.connect() as connection:
                caught_up = offsets.caught_up_at(connection, self._topics)
            self._runner.run_due(now, caught_up, keep_going=True)
