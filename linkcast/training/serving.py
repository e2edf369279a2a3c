"""The models that answer now."""

from dataclasses import dataclass
from typing import Any, Generic

import structlog

from gnn.weights import CorruptModelError
from graphstore import models
from graphstore.database import Store
from graphstore.models import ModelVersion
from linkcast.training.kinds import Kind, Model

log = structlog.get_logger()


@dataclass(frozen=True)
class Serving(Generic[Model]):
    """With no model, the baseline answers."""

    version: ModelVersion | None = None
    model: Model | None = None

    @property
    def name(self) -> str:
        return self.version.name if self.version else "baseline"


class ServingModels:
    def __init__(self, store: Store) -> None:
        self.versions: list[ModelVersion] = []
        self._store = store
        self._loaded: dict[str, Serving[Any]] = {}

    def refresh(self) -> "ServingModels":
        with self._store.engine.connect() as connection:
            self.versions = models.versions(connection)
        return self

    def get(self, kind: Kind[Model, Any]) -> Serving[Model]:
        """A stored model that cannot be read is marked as failed, and the one before it serves."""
        version = next((v for v in self.versions if v.kind == kind.name and v.serving), None)
        if not version:
            return Serving()
        if (loaded := self._loaded.get(kind.name)) and loaded.name == version.name:
            return loaded
        with self._store.engine.connect() as connection:
            blob = models.weights(connection, version)
        try:
            self._loaded[kind.name] = serving = Serving(version, kind.load(blob))
        except CorruptModelError as error:
            log.error("model_corrupt", model=version.name, error=str(error))
            with self._store.engine.begin() as connection:
                models.discard(connection, version, str(error))
            return self.refresh().get(kind)
        return serving
