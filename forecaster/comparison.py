"""The forecaster beside simple rules, on rolling origins of a stored history."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forecaster import pipeline
from forecaster.backtest import known_at, scorable_loads
from forecaster.forecast import Forecast
from forecaster.model import ForecastModel
from forecaster.scores import Scores, score
from netmodel.history import TrafficHistory
from netmodel.series import Series
from netmodel.settings import DAY

OURS = "linkcast"
Train = Callable[[TrafficHistory, ForecastModel | None], ForecastModel]


@dataclass(frozen=True, eq=False)
class Trial:
    """One origin. Arrays are [bin, link], and NaN where there is nothing to score or to say."""

    model: ForecastModel
    forecast: Forecast[str]
    points: dict[str, NDArray[np.float32]]  # by method
    actual: NDArray[np.float32]


def trials(
    history: TrafficHistory,
    origins: Iterable[int],
    horizon: int,
    window: int,
    retrain_every: int,
    train: Train,
) -> Iterator[Trial]:
    """Each model and each forecast sees only the `window` seconds before its origin."""
    actual = scorable_loads(history)
    model, trained_at = None, 0
    for origin in origins:
        past = known_at(history, origin, window)
        if model is None or origin - trained_at >= retrain_every:
            model, trained_at = train(past, model), origin
        outlook = pipeline.outlook(model, past, (), horizon)
        points = {
            OURS: outlook.loads.point,
            "baseline": outlook.baseline.point,
            "last week": _last_week(history.loads.between(0, origin), horizon),
            "persistence": np.tile(_latest(past.loads.values), (horizon, 1)),
        }
        yield Trial(model, outlook.loads, points, _bins(actual, origin, horizon))


def _last_week(past: Series[str], horizon: int) -> NDArray[np.float32]:
    week = _bins(past, past.end - 7 * DAY, min(horizon, 7 * DAY // past.step))
    return week[np.arange(horizon) % len(week)]


def _latest(values: NDArray[np.float32]) -> NDArray[np.float32]:
    back = np.isfinite(values[::-1]).argmax(0)
    return np.asarray(values[-1 - back, np.arange(values.shape[1])])


def _bins(series: Series[str], start: int, count: int) -> NDArray[np.float32]:
    """Exactly `count` bins, with gaps where the series does not reach."""
    part = series.between(start, start + count * series.step)
    values = np.full((count, len(series.keys)), np.nan, np.float32)
    skipped = (part.start - start) // series.step
    values[skipped : skipped + len(part.values)] = part.values
    return values


@dataclass(frozen=True, eq=False)
class Comparison:
    """All methods are scored on the same points: those for which each has an answer."""

    trials: Sequence[Trial]
    floor: float

    @cached_property
    def errors(self) -> dict[str, NDArray[np.float32]]:
        """By method, [origin, bin, link]. One that mostly has no answer is left out."""
        actual = np.stack([trial.actual for trial in self.trials])
        actual[~(actual >= self.floor)] = np.nan
        errors = {
            name: np.stack([trial.points[name] for trial in self.trials]) / actual - 1
            for name in self.trials[0].points
        }
        enough = np.isfinite(errors[OURS]).sum() / 2
        errors = {name: e for name, e in errors.items() if np.isfinite(e).sum() >= enough}
        unanswered = np.logical_or.reduce([np.isnan(error) for error in errors.values()])
        for error in errors.values():
            error[unanswered] = np.nan
        return errors

    def scores(self, method: str) -> Scores | None:
        scored = np.isfinite(self.errors[method])
        if method != OURS:
            return score(self.errors[method][scored])
        covered = np.stack([t.actual <= t.forecast.quantile(0.9) for t in self.trials])
        return score(self.errors[method][scored], covered[scored])

    def p90_ape(self, method: str, axis: int) -> list[float | None]:
        """For each origin (axis 0), each bin of the horizon (1) or each link (2)."""
        parts = np.moveaxis(self.errors[method], axis, 0)
        found = (score(part[np.isfinite(part)]) for part in parts)
        return [scores.p90_ape if scores else None for scores in found]
