"""Where a training runs: in a process of its own when live, and in line during a replay."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Protocol

import torch

from gnn.training import Progress
from graphstore.models import ModelVersion
from graphstore.view import View
from linkcast import logs
from linkcast.connect import connect
from linkcast.settings import Settings
from linkcast.training import candidate
from linkcast.training.kinds import KINDS

if TYPE_CHECKING:
    from linkcast.jobs.run import Moment


class Trainer(Protocol):
    def room(self) -> int:
        """How many more trainings may start now."""

    def start(self, version: ModelVersion, moment: "Moment") -> None: ...

    def is_running(self, name: str) -> bool: ...

    def failure(self, name: str) -> str | None:
        """How this trainer's process for that model died, if it did."""


def _train(
    view: View, settings: Settings, version: ModelVersion, progress: Progress | None
) -> None:
    kind, boundary, drift = KINDS[version.kind], int(version.boundary), version.reason == "drift"
    outcome = candidate.train_candidate(kind, view, settings, boundary, drift, progress)
    candidate.record(view.store, version, outcome)


class InlineTrainer:
    """The clock waits, so that the result does not depend on how long training takes."""

    def __init__(self, progress_of: Callable[[str], Progress | None] = lambda _: None) -> None:
        self._progress_of = progress_of

    def room(self) -> int:
        return len(KINDS)

    def start(self, version: ModelVersion, moment: "Moment") -> None:
        _train(moment.view, moment.settings, version, self._progress_of(version.name))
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
        return 0 if self._process and self._process.is_alive() else 1

    def start(self, version: ModelVersion, moment: "Moment") -> None:
        self._process = multiprocessing.get_context("spawn").Process(
            target=_train_apart, args=(moment.settings, version), name=version.name, daemon=True
        )
        self._process.start()

    def is_running(self, name: str) -> bool:
        return bool(self._process and self._process.name == name and self._process.is_alive())

    def failure(self, name: str) -> str | None:
        if not self._process or self._process.name != name or not self._process.exitcode:
            return None
        code = self._process.exitcode
        ending = (
            f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        )
        return f"the training process {ending}"

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()


def _train_apart(settings: Settings, version: ModelVersion) -> None:
    os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the daemon hears Ctrl-C, and ends us
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    torch.set_num_threads(max(1, torch.get_num_threads() - 1))
    logs.configure()
    with connect(settings) as store:
        now = version.boundary + settings.grace_for(settings.step)
        _train(View(store, settings.view_span).refresh(now), settings, version, None)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
