"""Starts a training when one is due, and reports those that fail."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection

from graphstore import models
from graphstore.models import ModelVersion
from linkcast.alerting import Condition
from linkcast.jobs.run import Run
from linkcast.settings import Settings, TrainingSettings
from linkcast.training.kinds import KINDS, Kind
from linkcast.training.trainers import Trainer
from netmodel.settings import DAY, MINUTE

_FIRST_RETRY = 5 * MINUTE


def reason_to_train(
    settings: TrainingSettings, past: Sequence[ModelVersion], now: int, history: int, drift: bool
) -> str | None:
    """Why a training is due, given the earlier ones of its kind and the seconds of history."""
    done = [model for model in past if model.status != "failed"]
    failures = sum(not done or model.version > done[-1].version for model in past)
    if history < min(DAY, settings.window):
        return None
    if failures:
        wait = min(settings.cooldown, _FIRST_RETRY * 2 ** (failures - 1))
        return "retry" if now - past[-1].boundary >= wait else None
    if not done:
        return "first"
    since = now - done[-1].boundary
    if history >= settings.window > done[-1].history:
        return "window filled"
    if history >= 2 * done[-1].history:
        return "history doubled"
    if drift and since >= settings.cooldown:
        return "drift"
    return "scheduled" if since >= settings.every else None


class Retrain:
    name = "retrain"

    def __init__(self, settings: Settings, trainer: Trainer) -> None:
        self.period = settings.step
        self._settings, self._trainer = settings.training, trainer

    def run(self, run: Run) -> None:
        moment, failed, room = run.moment, [], self._trainer.room()
        # With room for one training, a kind that is always due must not starve the others.
        last_tried = {model.kind: model.boundary for model in moment.models.versions}
        kinds = (kind for kind in KINDS.values() if kind.enabled(moment.settings))
        for kind in sorted(kinds, key=lambda kind: last_tried.get(kind.name, 0)):
            past = [model for model in moment.models.versions if model.kind == kind.name]
            ended = [model for model in past if model.status != "training"]
            if ended and ended[-1].status == "failed":
                failed.append(_failure(ended[-1]))
            if unfinished := [model for model in past if model.status == "training"]:
                self._close_abandoned(run, unfinished)
                continue
            history = kind.history(moment.view, moment.boundary, self._settings.window)
            drift = any(
                alert.alert == "model_drift" and alert.labels["model"] == kind.name
                for alert in run.firing.values()
            )
            reason = reason_to_train(self._settings, past, moment.boundary, history, drift)
            if reason and room and not moment.degraded:
                self._start(run, kind, reason, history)
                room -= 1
        run.alert("training_failed", failed, resolve_after=0)

    def _close_abandoned(self, run: Run, unfinished: Sequence[ModelVersion]) -> None:
        for model in unfinished:
            if self._trainer.is_running(model.name):
                continue
            if cause := self._trainer.failure(model.name):
                outcome: dict[str, Any] = {"status": "failed", "report": {"error": cause}}
                run.writes.append(
                    partial(models.finish, kind=model.kind, version=model.version, **outcome)
                )
            else:  # a restart cut it short, so it is simply due again
                run.writes.append(partial(models.abandon, model=model))

    def _start(self, run: Run, kind: Kind[Any, Any], reason: str, history: int) -> None:
        begun: list[ModelVersion] = []

        def begin(connection: Connection) -> None:
            begun.append(models.begin(connection, kind.name, run.moment.boundary, reason, history))

        run.writes.append(begin)
        run.afterwards.append(lambda: self._trainer.start(begun[0], run.moment))


def _failure(model: ModelVersion) -> Condition:
    error = model.report.get("error", "unknown")
    summary = f"{model.name} failed, so what served before it still does: {error}"
    return Condition({"model": model.kind}, summary, {"version": model.name, "error": error})
