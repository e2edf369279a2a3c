"""What differs between the forecaster and the congested-link model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from diagnoser import gic
from forecaster import backtest, pipeline
from gnn.training import Progress
from graphstore.joins import LOAD_MEASURES
from graphstore.view import View
from linkcast.settings import Settings
from netmodel.history import ProbeHistory, TrafficHistory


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

    def history(self, view: View, boundary: int, window: int) -> int:
        """Seconds of it in the window; none if it has all but stopped."""
        if (
            max(view.window.grids[measure].last for measure in self.measures)
            < boundary - window / 2
        ):
            return 0
        return max(0, min(window, boundary - view.first_time(self.measures)))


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
KINDS: dict[str, Kind[Any, Any]] = {kind.name: kind for kind in (FORECASTER, DIAGNOSER)}
