"""A training that an operator asks for: in one process, or data-parallel under torchrun."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import msgspec
import torch
from torch import distributed

from graphstore import models
from graphstore.database import Store
from graphstore.series import inbox
from graphstore.view import View
from linkcast.connect import connect
from linkcast.errors import UsageError
from linkcast.settings import Settings
from linkcast.terminal import show_progress
from linkcast.text import rfc3339
from linkcast.training.candidate import Outcome, train_candidate
from linkcast.training.kinds import KINDS, Kind

_FEWEST_BINS = 24
_PLAN_BYTES = 256


def train_now(settings: Settings, kinds: Sequence[str], until: float) -> bool:
    """False if a training failed. The first worker alone stores results and prints."""
    with _workers() as is_first, connect(settings) as store:
        view, boundary = _same_view(store, settings, until, is_first)
        histories = {k: KINDS[k].history(view, boundary, settings.training.window) for k in kinds}
        ready = [name for name in kinds if histories[name] >= _FEWEST_BINS * settings.step]
        lacking = f"under {_FEWEST_BINS} steps of recent history before {rfc3339(boundary)}"
        if not ready:
            raise UsageError(f"nothing to train on: {lacking}; for older history, give --until")
        failed = False
        for name in kinds:
            if name in ready:
                outcome = _train(KINDS[name], view, settings, boundary, is_first)
                failed |= outcome.status == "failed"
                if is_first:
                    print(_record(store, name, boundary, histories[name], outcome), flush=True)
            elif is_first:
                print(f"{name} was not trained: it has {lacking}.", flush=True)
    return not failed


@contextmanager
def _workers() -> Iterator[bool]:
    """Joins torchrun's process group, if there is one. Yields whether this is the first worker."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield True
        return
    distributed.init_process_group("gloo")
    try:
        yield distributed.get_rank() == 0
    finally:
        distributed.destroy_process_group()


def _same_view(store: Store, settings: Settings, until: float, is_first: bool) -> tuple[View, int]:
    """Every worker reads the first one's snapshot up to its boundary, while ingest goes on."""
    grace, snapshot = settings.grace_for(settings.step), ""
    boundary = int(min(until, time.time() - grace) // settings.step * settings.step)
    with ExitStack() as stack:
        if is_first:
            inbox.fold(store, time.time())
            snapshot = stack.enter_context(store.export_snapshot())
        if distributed.is_initialized():
            plan = bytearray(msgspec.json.encode([snapshot, boundary]).ljust(_PLAN_BYTES))
            distributed.broadcast(torch.frombuffer(plan, dtype=torch.uint8), 0)
            snapshot, boundary = msgspec.json.decode(plan, type=tuple[str, int])
        view = View(replace(store, shared_snapshot=snapshot), settings.view_span)
        view.refresh(boundary + grace).store = store
        if distributed.is_initialized():
            distributed.barrier()
    return view, boundary


def _train(
    kind: Kind[Any, Any], view: View, settings: Settings, boundary: int, is_first: bool
) -> Outcome:
    if not is_first:
        return train_candidate(kind, view, settings, boundary)
    with show_progress(1) as update:
        note = f"training {kind.name}"
        return train_candidate(
            kind, view, settings, boundary, progress=lambda step, steps: update(step / steps, note)
        )


def _record(store: Store, kind: str, boundary: int, history: int, outcome: Outcome) -> str:
    # Begun and finished at once: a scheduler drops an open training that is not its own.
    with store.engine.begin() as connection:
        new = models.begin(connection, kind, boundary, "manual", history)
        models.finish(
            connection, kind, new.version, outcome.status, outcome.report, outcome.trained
        )
        serving = next(
            (m for m in models.versions(connection) if m.kind == kind and m.serving), None
        )
    report, result = outcome.report, f"{new.name} was {outcome.status}"
    if outcome.status == "failed":
        result = f"{new.name} failed: {report['error']}"
    elif report["validation"] and report["rival_validation"]:
        own, rival = report["validation"]["error"], report["rival_validation"]["error"]
        result += f": held-out error {own:.4g}, against {rival:.4g} for {report['rival']}"
    return f"{result}. Serving: {serving.name if serving else 'baseline'}."
