"""What differs between the forecaster, the congested-link model and link prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from diagnoser import gic
from forecaster import backtest, pipeline
from forecaster.linkprediction import changes
from forecaster.linkprediction.presence import presence
from gnn.training import Progress
from graphstore.joins import LOAD_MEASURES
from graphstore.view import View
from linkcast.settings import Settings
from netmodel.history import ProbeHistory, TrafficHistory
from netmodel.series import Series
from netmodel.topology import Pair


class Storable(Protocol):
    def to_bytes(self) -> bytes: ...


Model = TypeVar("Model", bound=Storable)
Data = TypeVar("Data")


@dataclass(frozen=True)
class Kind(Generic[Model, Data]):
    """`validate` scores a model, or with None the baseline, on the data from a time on.

    Its figures include `error`, where lower is better. It gives none if nothing can be scored.
    """

    name: str
    measures: tuple[str, ...]
    read: Callable[[View, int, int], Data]
    train: Callable[[Data, Settings, int, Model | None, Progress | None], Model]
    validate: Callable[[Model | None, Data, int, Settings], dict[str, float]]
    load: Callable[[bytes], Model]

    def enabled(self, settings: Settings) -> bool:
        return True

    def history(self, view: View, boundary: int, window: int) -> int:
        """Seconds of it in the window; none if it has all but stopped."""
        if (
            max(view.window.grids[measure].last for measure in self.measures)
            < boundary - window / 2
        ):
            return 0
        return max(0, min(window, boundary - view.first_time(self.measures)))


class MeshKind(Kind[changes.MeshModel, Series[Pair]]):
    """It learns from the topology, not from a measure."""

    def enabled(self, settings: Settings) -> bool:
        return settings.link_prediction.enabled

    def history(self, view: View, boundary: int, window: int) -> int:
        known = int(boundary - view.timeline.times[0]) // view.store.step * view.store.step
        return max(0, min(window, known)) if view.topology.links else 0


FORECASTER: Kind[pipeline.ForecastModel, TrafficHistory] = Kind(
    "rgcn",
    LOAD_MEASURES,
    View.traffic,
    lambda data, settings, seed, warm, progress: pipeline.train(
        data, settings.horizon_bins, settings.rgcn, seed, warm, progress
    ),
    lambda model, data, since, settings: backtest.validate(
        model, data, since, settings.horizon_bins, settings.scores.floor_bps
    ),
    pipeline.ForecastModel.from_bytes,
)
DIAGNOSER: Kind[gic.GicModel, ProbeHistory] = Kind(
    "gic",
    ("sent",),
    View.probes,
    lambda data, settings, seed, warm, progress: gic.train(
        data, settings.gic, seed, warm, progress
    ),
    lambda model, data, since, _: {"error": gic.holdout_error(model, data, since)},
    gic.GicModel.from_bytes,
)
MESH = MeshKind(
    "sage",
    (),
    lambda view, start, end: presence(view.timeline, start, end, view.store.step),
    lambda data, settings, seed, _, progress: changes.train(
        data, settings.bins(settings.link_prediction.horizon), seed, progress
    ),
    lambda model, data, since, settings: changes.validate(
        model, data, since, settings.bins(settings.link_prediction.horizon)
    ),
    changes.MeshModel.from_bytes,
)
KINDS: dict[str, Kind[Any, Any]] = {kind.name: kind for kind in (FORECASTER, DIAGNOSER, MESH)}
