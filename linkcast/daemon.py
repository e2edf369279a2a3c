"""The daemon: one thread for each loop of the chosen roles, until a signal stops them."""

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack

import structlog

from graphstore.database import OUTAGE, Store
from linkcast import systemd
from linkcast.cli import FAILED
from linkcast.connect import connect
from linkcast.health import Health, Loop
from linkcast.monitor import Monitor
from linkcast.settings import Settings

log = structlog.get_logger()

# After a signal: how long the loops may take to finish, and the whole process to end. Cutting
# either short loses nothing, since all that counts is in committed transactions.
_LOOPS_SECONDS = 6
_EXIT_SECONDS = 9


def _loops(store: Store, settings: Settings, roles: Collection[str]) -> dict[str, Loop]:
    """Each role imports only what it needs, so that ingest never loads torch."""
    loops: dict[str, Loop] = {"database": Monitor(store, settings)}
    if "ingest" in roles:
        from ingest.consumer import Ingester
        from ingest.formats import decoders

        chosen = decoders(settings.all_sources)
        loops["ingest"] = Ingester(store, settings.kafka, settings.ingest, chosen)
    if "scheduler" in roles:
        from linkcast.scheduler import Scheduler

        scheduler = Scheduler(store, settings)
        loops |= {"scheduler": scheduler, "publisher": scheduler.publisher}
        for number, url in enumerate(settings.alertmanager.urls, 1):
            from linkcast.alertmanager import Notifier

            loops[f"alertmanager-{number}"] = Notifier(
                store, settings.alertmanager, str(url.get_secret_value()), scheduler.leads
            )
    if "api" in roles:
        from linkcast.api.server import ApiServer
        from linkcast.reader import Reader

        loops["api"] = ApiServer(Reader(store, settings))
    return loops


class Daemon:
    def __init__(self, settings: Settings, roles: Collection[str]) -> None:
        self._settings, self._roles = settings, roles
        self._stop = threading.Event()
        self._health = Health(settings.health, self._stop)
        self._exit_code = 0

    def run(self) -> int:
        """The exit code. A loop that crashes stops the others, so that all are restarted."""
        for number in (signal.SIGINT, signal.SIGTERM):
            # In a new thread, because the interrupted one may hold the event's lock.
            signal.signal(number, lambda *_: _thread.start_new_thread(self._stop.set, ()))
        # Each array operation gives up the interpreter, and by default waits 5 ms to get it back.
        sys.setswitchinterval(0.0005)
        threading.Thread(target=self._report, name="supervisor", daemon=True).start()
        with self._health.served() as port, ExitStack() as stack:
            log.info("starting", roles=sorted(self._roles), health_port=port, pid=os.getpid())
            unfinished = self._turn(loops) if (loops := self._start(stack)) else []
        log.info("stopped", unfinished=unfinished)
        if unfinished:
            os._exit(self._exit_code)  # an orderly exit would wait for their threads
        return self._exit_code

    def _start(self, stack: ExitStack) -> dict[str, Loop]:
        """Waits for Postgres. No loops, if a signal comes first."""
        while not self._stop.is_set():
            try:
                with ExitStack() as attempt:
                    store = attempt.enter_context(connect(self._settings))
                    loops = _loops(store, self._settings, self._roles)
                    stack.push(attempt.pop_all())
                    return loops
            except OUTAGE as error:
                log.warning("database_unavailable", error=str(error))
                self._health.waiting_for = "cannot reach Postgres"
                self._stop.wait(2)
        return {}

    def _turn(self, loops: Mapping[str, Loop]) -> list[str]:
        """Runs the loops until told to stop, and names those that did not finish in time."""
        threads = [
            threading.Thread(target=self._guard, args=item, name=item[0], daemon=True)
            for item in loops.items()
        ]
        for thread in threads:
            thread.start()
        self._health.watch(loops)
        log.info("started", loops=list(loops))
        systemd.notify("READY=1")
        while not self._stop.wait(0.5):  # a signal that lands on another thread ends no wait
            pass
        deadline = time.monotonic() + _LOOPS_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        return [thread.name for thread in threads if thread.is_alive()]

    def _guard(self, name: str, loop: Loop) -> None:
        try:
            loop.run(self._stop)
        except BaseException:
            log.exception("loop_crashed", loop=name)
            self._exit_code = FAILED
            self._stop.set()

    def _report(self) -> None:
        """Feeds systemd's watchdog while every loop turns, then bounds the time to exit."""
        while not self._stop.wait(systemd.watchdog_interval()):
            problems = "; ".join(map(": ".join, self._health.problems().items()))
            states = [f"STATUS={' '.join(problems.split()) or 'ready'}"]
            if stuck := self._health.stuck():
                log.warning("loops_stuck", loops=sorted(stuck))
            systemd.notify(*states, *([] if stuck else ["WATCHDOG=1"]))
        systemd.notify("STOPPING=1")
        time.sleep(_EXIT_SECONDS)
        os._exit(self._exit_code)
