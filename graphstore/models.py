"""The `models` table: every training, its outcome, and which version serves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection

from graphstore.database import Lock, as_json, lock, sql

Status = Literal["training", "promoted", "rejected", "failed"]


@dataclass(frozen=True)
class ModelVersion:
    kind: str
    version: int
    boundary: float
    reason: str
    history: int
    status: Status
    serving: bool
    pinned: bool
    trained_until: float | None
    report: Mapping[str, Any]

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.version}"


def versions(connection: Connection) -> list[ModelVersion]:
    """By kind, oldest first."""
    rows = sql(
        connection,
        """select kind, version, date_part('epoch', boundary), reason, history, status, serving,
               pinned, date_part('epoch', trained_until), report
           from models order by kind, version""",
    )
    return [ModelVersion(*row) for row in rows]


def weights(connection: Connection, model: ModelVersion) -> bytes:
    found = sql(
        connection,
        "select weights from models where kind = :kind and version = :version",
        kind=model.kind,
        version=model.version,
    )
    return found.scalar() or b""


def begin(
    connection: Connection, kind: str, boundary: int, reason: str, history: int
) -> ModelVersion:
    """Record that a training has started."""
    lock(connection, Lock.MODELS)
    version: int = sql(
        connection,
        """insert into models (kind, version, boundary, reason, history)
           select :kind, coalesce(max(version), 0) + 1, to_timestamp(:boundary), :reason, :history
           from models where kind = :kind returning version""",
        kind=kind,
        boundary=boundary,
        reason=reason,
        history=history,
    ).scalar_one()
    return ModelVersion(
        kind, version, boundary, reason, history, "training", False, False, None, {}
    )


def abandon(connection: Connection, model: ModelVersion) -> None:
    """Forget a training that never ended."""
    sql(
        connection,
        "delete from models where kind = :kind and version = :version and status = 'training'",
        kind=model.kind,
        version=model.version,
    )


def finish(
    connection: Connection,
    kind: str,
    version: int,
    status: Status,
    report: Mapping[str, Any],
    trained: tuple[bytes, int] | None = None,
) -> bool:
    """Store the outcome, with the weights and the end of their data. False if it already has one.

    A promoted model serves at once, unless another is pinned.
    """
    lock(connection, Lock.MODELS)
    blob, until = trained or (None, None)
    finished = sql(
        connection,
        """update models set status = :status, report = cast(:report as jsonb), weights = :blob,
               trained_until = to_timestamp(:until)
           where kind = :kind and version = :version and status = 'training'""",
        kind=kind,
        version=version,
        status=status,
        report=as_json(report),
        blob=blob,
        until=until,
    ).rowcount
    pinned = any(model.pinned for model in versions(connection) if model.kind == kind)
    if finished and status == "promoted" and not pinned:
        serve(connection, kind, version, pinned=False)
    return bool(finished)


def serve(connection: Connection, kind: str, version: int | None, pinned: bool) -> None:
    """Make this version the one that answers; with None, the baseline does."""
    lock(connection, Lock.MODELS)
    sql(connection, "update models set serving = false, pinned = false where kind = :k", k=kind)
    sql(
        connection,
        "update models set serving = true, pinned = :pinned where kind = :k and version = :version",
        k=kind,
        version=version,
        pinned=pinned,
    )


def predecessor(connection: Connection, model: ModelVersion) -> int | None:
    """The last version promoted before this one."""
    earlier = [
        m for m in versions(connection) if m.kind == model.kind and m.version < model.version
    ]
    return max((m.version for m in earlier if m.status == "promoted"), default=None)


def discard(connection: Connection, model: ModelVersion, error: str) -> None:
    """Take the serving model, which cannot be loaded, out of service for good."""
    serve(connection, model.kind, predecessor(connection, model), pinned=False)
    sql(
        connection,
        """update models set status = 'failed', report = report || cast(:report as jsonb)
           where kind = :kind and version = :version""",
        kind=model.kind,
        version=model.version,
        report=as_json({"error": error}),
    )


def restore(connection: Connection, model: ModelVersion, blob: bytes | None) -> None:
    """Add a version from another store. It serves if its weights come with it."""
    sql(
        connection,
        """insert into models values (
               :kind, :version, to_timestamp(:boundary), :reason, :history, :status, :serving,
               :pinned, to_timestamp(:trained_until), cast(:report as jsonb), :blob)""",
        **vars(model)
        | {"serving": blob is not None, "report": as_json(model.report), "blob": blob},
    )
