"""How well the models do, and each training."""

from typing import Any

from fastapi import APIRouter

from graphstore import models, runs
from linkcast.api.app import StoreReader
from linkcast.api.shapes import Page, Paged
from linkcast.messages import Scores, Shape, Time
from linkcast.text import rfc3339

router = APIRouter(prefix="/v1", tags=["models"])


class PastScores(Shape):
    time: Time
    p90_ape: float
    p90_under: float
    p90_over: float
    coverage: float | None = None
    baseline_p90_ape: float | None = None
    drift: bool = False


class Accuracy(Shape):
    latest: Scores | None
    history: list[PastScores]


class Training(Shape):
    model: str
    began_at: Time
    reason: str
    history_s: int
    status: models.Status
    serving: bool
    pinned: bool
    report: dict[str, Any]
    """Its `validation` beside that of its `rival`, or the `error` that ended it."""


@router.get("/scores")
def scores(reader: StoreReader) -> Accuracy:
    """The rolling forecast errors, beside the baseline's."""
    with reader.store.engine.connect() as connection:
        state = runs.states(connection).get("score", {})
    return Accuracy(latest=state.get("latest"), history=state.get("history", []))


@router.get("/models")
def trainings(reader: StoreReader, paging: Paged) -> Page[Training]:
    """The newest first."""
    with reader.store.engine.connect() as connection:
        versions = sorted(models.versions(connection), key=lambda version: -version.boundary)
    found = [
        Training(
            model=version.name,
            began_at=rfc3339(version.boundary),
            reason=version.reason,
            history_s=version.history,
            status=version.status,
            serving=version.serving,
            pinned=version.pinned,
            report=dict(version.report),
        )
        for version in versions
    ]
    return Page[Training].cut(found, paging)
