"""Where a training runs: in a process of its own when live, and in line during a replay."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import structlog

from gnn.training import Progress
from graphstore.database import OUTAGE
from graphstore.models import ModelVersion
from graphstore.view import View
from linkcast import logs
from linkcast.connect import connect
from linkcast.settings import Settings
from linkcast.training import candidate
from linkcast.training.kinds import KINDS

if TYPE_CHECKING:
    from linkcast.jobs.run import Moment

log = structlog.get_logger()


class Trainer(Protocol):
    def room(self) -> int:
        """How many more trainings may start now."""

    def start(self, version: ModelVersion, moment: "Moment") -> None: ...

    def is_running(self, name: str) -> bool: ...

    def failure(self, name: str) -> str | None:
        """How this trainer's process for that model died, if it did."""


def _train(
    view: View, settings: Settings, version: ModelVersion, progress: Progress | None
) -> candidate.Outcome:
    kind, boundary, drift = KINDS[version.kind], int(version.boundary), version.reason == "drift"
    return candidate.train_candidate(kind, view, settings, boundary, drift, progress)


class InlineTrainer:
    """The clock waits, so that the result does not depend on how long training takes."""

    def __init__(self, progress_of: Callable[[str], Progress | None] = lambda _: None) -> None:
        self._progress_of = progress_of

    def room(self) -> int:
        return len(KINDS)

    def start(self, version: ModelVersion, moment: "Moment") -> None:
        outcome = _train(moment.view, moment.settings, version, self._progress_of(version.name))
        candidate.record(moment.view.store, version, outcome)
        moment.models.refresh()

    def is_running(self, name: str) -> bool:
        return False

    def failure(self, name: str) -> str | None:
        return None


class ProcessTrainer:
    """One low-priority process at a time, so that nothing else ever waits for training."""

    def __init__(self) -> None:
        self._process: BaseProcess | None = None

    def room(self) -> int:
        return 0 if (process := self._process) and process.is_alive() else 1

    def start(self, version: ModelVersion, moment: "Moment") -> None:
        process = multiprocessing.get_context("spawn").Process(
            target=_train_apart, args=(moment.settings, version), name=version.name, daemon=True
        )
        process.start()
        self._process = process
        assert process.pid
        log.info("training_started", model=version.name, reason=version.reason, pid=process.pid)
        # From here, so that even its imports give way. If memory runs out, it is the one to go.
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + moment.settings.training.nice)
            Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")

    def is_running(self, name: str) -> bool:
        return bool((process := self._process) and process.name == name and process.is_alive())

    def failure(self, name: str) -> str | None:
        process = self._process
        if not process or process.name != name or not (code := process.exitcode):
            return None
        ending = (
            f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        )
        return f"the training process {ending}"

    def stop(self) -> None:
        """This is no failure: the training is due again under the next leader."""
        process, self._process = self._process, None
        if process:
            process.kill()
            process.join()


def _train_apart(settings: Settings, version: ModelVersion) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the daemon hears Ctrl-C, and ends us
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    logs.configure()
    now, outcome = version.boundary + settings.grace_for(settings.step), None
    while True:
        try:
            with connect(settings) as store:
                outcome = outcome or _train(
                    View(store, settings.view_span).refresh(now), settings, version, None
                )
                candidate.record(store, version, outcome)
            return
        except OUTAGE as error:
            log.warning("database_unavailable", role="trainer", error=str(error))
            time.sleep(2)
        except Exception:
            log.exception("training_crashed", model=version.name)
            sys.exit(1)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
