"""An operator's say in which model serves. Each function returns what to tell them."""

from sqlalchemy import Connection

from graphstore import models
from linkcast.errors import UsageError


def pin(connection: Connection, name: str) -> str:
    model = next((m for m in models.versions(connection) if m.name == name), None)
    if not model:
        raise UsageError(f"there is no model {name!r}: `linkcast models` lists them")
    if model.status == "failed" or not models.weights(connection, model):
        raise UsageError(f"{name} has no weights to serve: its status is {model.status}")
    models.serve(connection, model.kind, model.version, pinned=True)
    return f"{name} serves until `linkcast models unpin {model.kind}`."


def unpin(connection: Connection, kind: str) -> str:
    model = _serving(connection, kind)
    models.serve(connection, kind, model.version, pinned=False)
    return f"{model.name} serves until a new model does no worse."


def roll_back(connection: Connection, kind: str) -> str:
    model = _serving(connection, kind)
    if not (earlier := models.predecessor(connection, model)):
        raise UsageError(f"no model was promoted before {model.name}")
    return pin(connection, f"{kind}-{earlier}")


def _serving(connection: Connection, kind: str) -> models.ModelVersion:
    model = next((m for m in models.versions(connection) if m.kind == kind and m.serving), None)
    if not model:
        raise UsageError(f"no model of the kind {kind!r} serves: `linkcast models` lists them")
    return model
