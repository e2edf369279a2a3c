"""Runs the jobs that are due and commits their results. Live and replay both use it."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence

import msgspec
import structlog
from prometheus_client import Counter, Histogram

from graphstore import alerts, lease, outbox, runs
from graphstore.database import OUTAGE, Store
from graphstore.errors import LostLeaseError
from graphstore.series import inbox
from graphstore.view import View
from linkcast.jobs.run import Job, Moment, Run
from linkcast.settings import Settings
from linkcast.text import rfc3339
from linkcast.training.serving import ServingModels

log = structlog.get_logger()
_BUCKETS = 0.01, 0.03, 0.1, 0.3, 1, 2, 5, 10, 30, 100, 300
# "task", since "job" is the label that Prometheus gives its targets.
SECONDS = Histogram("linkcast_job_seconds", "Time that a run took", ["task"], buckets=_BUCKETS)
FAILURES = Counter("linkcast_job_failures", "Runs that ended in an error", ["task"])


class Runner:
    """One term of leadership. After an outage or a lost lease, make a new one."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        jobs: Sequence[Job],
        epoch: int,
        start: float,
        published: Callable[[], object],
    ) -> None:
        """`published` is called whenever the outbox has gained messages."""
        # Two steps more, since a run can be that far behind the clock.
        needs = [getattr(job, "looks_back", math.inf) + 2 * settings.step for job in jobs]
        self.view = View(store, int(min(settings.view_span, max(needs, default=0))))
        self.epoch = epoch
        self._store, self._settings, self._jobs = store, settings, jobs
        self._published = published
        self._models = ServingModels(store)
        self._recall()
        with store.engine.connect() as connection:
            latest = runs.latest(connection)
        self._next: dict[str, int] = {}
        for job in jobs:
            FAILURES.labels(job.name)
            last = latest.get(job.name, self._boundary(job, start) - 1)
            self._next[job.name] = (last // job.period + 1) * job.period

    @property
    def next_wake(self) -> float:
        """The clock at which the next run is due."""
        return min((self._next[j.name] + self._grace(j) for j in self._jobs), default=math.inf)

    def run_due(self, now: float, caught_up: float = math.inf, live: bool = False) -> None:
        """Each job runs for its latest boundary only: missed ones are not made up for.

        A run waits until ingest is `caught_up` to its time, but for no more than a step. When
        `live`, a job that fails is logged and skipped, and another runner may be at work.
        """
        ready = max(min(now, caught_up), now - self._settings.step)
        due = [job for job in self._jobs if self._boundary(job, ready) >= self._next[job.name]]
        if not due:
            return
        if live:
            self._recall()
        inbox.fold(self._store, now)
        self.view.refresh(now)
        self._models.refresh()
        moments: dict[int, Moment] = {}
        for job in due:
            boundary, began = self._boundary(job, ready), time.perf_counter()
            if boundary not in moments:
                degraded = caught_up < boundary + self._grace(job)
                moments[boundary] = Moment(
                    self._settings, self.view, self._models, boundary, degraded
                )
            try:
                run = Run(moments[boundary], self._firing, self._states)
                job.run(run)
                self._commit(job, run)
            except (LostLeaseError, *OUTAGE):
                raise
            except Exception:
                if not live:
                    raise
                FAILURES.labels(job.name).inc()
                log.exception("job_failed", job=job.name, boundary=rfc3339(boundary))
            self._next[job.name] = (boundary // job.period + 1) * job.period
            SECONDS.labels(job.name).observe(time.perf_counter() - began)

    def _recall(self) -> None:
        with self._store.snapshot() as connection:
            self._firing = {alert.identity: alert for alert in alerts.read(connection)}
            self._states = runs.states(connection)

    def _grace(self, job: Job) -> float:
        return self._settings.grace_for(job.period)

    def _boundary(self, job: Job, now: float) -> int:
        """The latest bin edge whose grace has passed."""
        unit = min(job.period, self._settings.step)
        # The microsecond makes up for rounding in `next_wake`.
        return int((now - self._grace(job) + 1e-6) // unit) * unit

    def _commit(self, job: Job, run: Run) -> None:
        if run.messages or run.changed_alerts or run.writes or run.state is not None:
            with self._store.engine.begin() as connection:
                # 1. Only the leader writes, and it stays the leader until this commits.
                seq = lease.fence(connection, self.epoch, len(run.messages))
                # 2. Each run counts once.
                if not runs.record(connection, job.name, run.moment.boundary, run.moment.degraded):
                    raise LostLeaseError(f"another scheduler has run {job.name} for this boundary")
                # 3. Results, and the messages that tell of them.
                for write in run.writes:
                    write(connection)
                alerts.save(connection, run.changed_alerts)
                if run.state is not None:
                    runs.save_state(connection, job.name, run.state)
                outbox.append(connection, _messages(job, run, seq))
            # 4. Memory follows the store only once the store has it.
            self._remember(job, run)
        if run.messages:
            self._published()
        for action in run.afterwards:
            action()

    def _remember(self, job: Job, run: Run) -> None:
        if run.state is not None:
            self._states[job.name] = run.state
        for alert in run.changed_alerts:
            if alert.resolved_at is None:
                self._firing[alert.identity] = alert
            else:
                del self._firing[alert.identity]


def _messages(job: Job, run: Run, first_seq: int) -> list[outbox.Message]:
    moment, messages = run.moment, []
    shared = {"schema": 1, "issued_at": rfc3339(moment.view.now)}
    if moment.degraded:
        shared["degraded"] = True
    for place, (stream, key, body) in enumerate(run.messages):
        name = f"{job.name} {moment.boundary} {stream} {place if key is None else key}"
        head = {"id": hashlib.sha256(name.encode()).hexdigest()[:32], "seq": first_seq + place}
        encoded = msgspec.json.encode({**head, **shared, **body})
        messages.append(outbox.Message(first_seq + place, stream, key, encoded))
    return messages
