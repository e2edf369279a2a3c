"""The scheduler role: holds the lease, and wakes the jobs by the wall clock."""

import logging
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import structlog
from apscheduler.schedulers.background import BackgroundScheduler
from prometheus_client import Gauge

from graphstore import lease, offsets
from graphstore.database import OUTAGE, Store
from graphstore.errors import LostLeaseError
from linkcast.jobs import schedule
from linkcast.jobs.mirror import Mirror
from linkcast.jobs.runner import Runner
from linkcast.publisher import Publisher
from linkcast.settings import Settings
from linkcast.training.trainers import ProcessTrainer

log = structlog.get_logger()
LEADER = Gauge("linkcast_leader", "1 while this scheduler holds the lease")

_LEASE_SECONDS = 15
_RENEW_SECONDS = 2
_TICK_SECONDS = 0.1


class _Lane:
    """Jobs that run in turn. One that says how far it `looks_back` goes in the quick lane, whose
    own short view and thread keep it from waiting for a forecast."""

    def __init__(self, quick: bool) -> None:
        self.quick = quick
        self.turned_at = time.monotonic()
        self.runner: Runner | None = None
        self.paused_until = 0.0
        self.problem: str | None = None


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
        self._lanes = _Lane(quick=True), _Lane(quick=False)
        self._renewal_problem: str | None = "asking for the lease"
        LEADER.set_function(self.leads)

    def leads(self) -> bool:
        return self._epoch is not None and time.monotonic() < self._lease_ends

    def problem(self) -> str | None:
        """A standby is ready too."""
        return self._renewal_problem or next(filter(None, (n.problem for n in self._lanes)), None)

    def run(self, stop: threading.Event) -> None:
        # A tick that falls while jobs run is skipped, which is no cause for a warning.
        logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
        timer = BackgroundScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None}
        )
        for lane in self._lanes:
            tick = partial(self._tick, lane, stop)
            timer.add_job(tick, "interval", seconds=_TICK_SECONDS, next_run_time=datetime.now(UTC))
        timer.start()
        try:
            while not stop.is_set():
                self.turned_at = min(lane.turned_at for lane in self._lanes)
                # A leader whose jobs are stuck lets the lease lapse, so that a standby takes it.
                if time.monotonic() - self.turned_at < self._settings.health.stall_after:
                    self._renew()
                if self._epoch is None:
                    self._trainer.stop()
                stop.wait(_RENEW_SECONDS)
        finally:
            # Not after the jobs, which may outlast us: their commits check the lease anyway.
            self._trainer.stop()
            with suppress(*OUTAGE), self._store.engine.begin() as connection:
                lease.release(connection, self._holder)
        timer.shutdown()
        self._trainer.stop()

    def _renew(self) -> None:
        asked = time.monotonic()
        try:
            with self._store.engine.begin() as connection:
                epoch = lease.acquire(connection, self._holder, _LEASE_SECONDS)
        except OUTAGE as error:
            log.warning("database_unavailable", role="scheduler", error=str(error))
            self._renewal_problem = "cannot write to Postgres"
            return
        if epoch != self._epoch or not self._lease_ends:
            log.info("leading" if epoch else "standing_by", epoch=epoch)
        self._epoch, self._lease_ends, self._renewal_problem = epoch, asked + _LEASE_SECONDS, None
        self.publisher.wake.set()

    def _tick(self, lane: _Lane, stop: threading.Event) -> None:
        lane.turned_at, epoch = time.monotonic(), self._epoch
        if epoch is None:
            lane.runner = lane.problem = None
        elif self.leads() and lane.turned_at >= lane.paused_until and not stop.is_set():
            try:
                self._run_due(lane, epoch)
                lane.problem = None
                return
            except (LostLeaseError, *OUTAGE) as error:
                log.warning("jobs_interrupted", error=str(error))
            except Exception:
                log.exception("jobs_failed")
                lane.problem = "the jobs cannot run: see the log"
            lane.runner, lane.paused_until = None, time.monotonic() + _RENEW_SECONDS

    def _run_due(self, lane: _Lane, epoch: int) -> None:
        if not lane.runner or lane.runner.epoch != epoch:
            lane.runner = self._new_runner(lane, epoch)
        if (now := time.time()) >= lane.runner.next_wake:
            with self._store.engine.connect() as connection:
                caught_up = offsets.caught_up_at(connection, self._topics)
            lane.runner.run_due(now, caught_up, live=True)

    def _new_runner(self, lane: _Lane, epoch: int) -> Runner:
        every = [*schedule.jobs(self._settings, self._trainer), Mirror(self._settings)]
        jobs = [job for job in every if hasattr(job, "looks_back") == lane.quick]
        wake = self.publisher.wake.set
        return Runner(self._store, self._settings, jobs, epoch, time.time(), wake)
