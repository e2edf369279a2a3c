"""Training a candidate, and deciding whether it replaces the serving model."""

import math
from dataclasses import dataclass
from typing import Any

import structlog

from gnn.training import Progress
from graphstore import models
from graphstore.database import OUTAGE, Store
from graphstore.models import ModelVersion, Status
from graphstore.view import View
from linkcast.settings import Settings
from linkcast.training.kinds import Data, Kind, Model
from linkcast.training.serving import ServingModels
from netmodel.settings import HOUR

log = structlog.get_logger()

_HELD_BACK = 1 / 8  # of the history, up to the limits below
_LONGEST_HOLDOUT = 12 * HOUR
_HOLDOUT_ON_DRIFT = 2 * HOUR  # the candidate has to see most of a shift that is hours old


@dataclass(frozen=True)
class Outcome:
    status: Status
    report: dict[str, Any]
    trained: tuple[bytes, int] | None = None  # the weights, and the end of the data behind them


def train_candidate(
    kind: Kind[Model, Data],
    view: View,
    settings: Settings,
    boundary: int,
    drift: bool = False,
    progress: Progress | None = None,
) -> Outcome:
    """Train on the window that ends at `boundary`, bar its last hours, which judge the result."""
    serving = ServingModels(view.store).refresh().get(kind)
    start = boundary - kind.history(view, boundary, settings.training.window)
    holdout = min((boundary - start) * _HELD_BACK, _HOLDOUT_ON_DRIFT if drift else _LONGEST_HOLDOUT)
    cut = boundary - max(2, settings.bins(holdout)) * settings.step
    # Neither model may be judged on what it trained on.
    if serving.version and cut < (seen := int(serving.version.trained_until or 0)) < boundary:
        cut = seen
    try:
        model = kind.train(kind.read(view, start, cut), settings, boundary, serving.model, progress)
        data = kind.read(view, start, boundary)
        new, old = (kind.validate(m, data, cut, settings) for m in (model, serving.model))
        if not math.isfinite(new.get("error", 0)):
            raise ArithmeticError("its answers are not finite numbers")
    except OUTAGE:
        raise
    except Exception as error:  # whatever went wrong, the serving model must stay
        log.exception("training_failed", kind=kind.name)
        return Outcome("failed", {"error": f"{type(error).__name__}: {error}"[:500]})
    better = bool(new) and not new["error"] > old.get("error", math.inf)
    report = {"validation": new, "rival": serving.name, "rival_validation": old}
    return Outcome("promoted" if better else "rejected", report, (model.to_bytes(), cut))


def record(store: Store, version: ModelVersion, outcome: Outcome) -> None:
    with store.engine.begin() as connection:
        models.finish(
            connection,
            version.kind,
            version.version,
            outcome.status,
            outcome.report,
            outcome.trained,
        )
    log.info("training_ended", model=version.name, status=outcome.status, **outcome.report)
