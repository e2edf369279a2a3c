"""The daemon: one thread for each loop of the chosen roles, until a signal stops them."""

import signal
import threading
from collections.abc import Collection
from contextlib import ExitStack
from typing import Protocol

import structlog

from graphstore.database import OUTAGE, Store
from linkcast.connect import connect
from linkcast.settings import Settings

log = structlog.get_logger()


class Loop(Protocol):
    turned_at: float  # on the monotonic clock

    def run(self, stop: threading.Event) -> None: ...


def _loops(store: Store, settings: Settings, roles: Collection[str]) -> dict[str, Loop]:
    """Each role imports only what it needs, so that ingest never loads torch."""
    loops: dict[str, Loop] = {}
    if "ingest" in roles:
        from ingest.consumer import Ingester
        from ingest.formats import decoders

        chosen = decoders(settings.all_sources)
        loops["ingest"] = Ingester(store, settings.kafka, settings.ingest, chosen)
    if "scheduler" in roles:
        from linkcast.scheduler import Scheduler

        scheduler = Scheduler(store, settings)
        loops |= {"scheduler": scheduler, "publisher": scheduler.publisher}
    return loops


def run(settings: Settings, roles: Collection[str]) -> bool:
    """Returns False if a loop crashed, which stops the others so that a supervisor restarts all."""
    stop, crashed = threading.Event(), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    def guard(name: str, loop: Loop) -> None:
        try:
            loop.run(stop)
        except Exception:
            log.exception("loop_crashed", loop=name)
            crashed.set()
            stop.set()

    with ExitStack() as stack:
        loops: dict[str, Loop] = {}
        while not loops and not stop.is_set():
            try:
                loops = _loops(stack.enter_context(connect(settings)), settings, roles)
            except OUTAGE as error:
                log.warning("database_unavailable", error=str(error))
                stop.wait(2)
        threads = [
            threading.Thread(target=guard, args=item, name=item[0]) for item in loops.items()
        ]
        for thread in threads:
            thread.start()
        log.info("started", roles=sorted(roles))
        for thread in threads:
            thread.join()
    log.info("stopped")
    return not crashed.is_set()
