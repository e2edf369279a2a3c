"""Forecasts from past origins, each made from what was known then, against what happened."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forecaster import pipeline
from forecaster.scores import Outcomes
from netmodel.change import Booking
from netmodel.history import TrafficHistory
from netmodel.series import Series
from netmodel.timeline import Timeline

_VALIDATION_ORIGINS = 8


def known_at(history: TrafficHistory, origin: int, window: int | None = None) -> TrafficHistory:
    """The history before `origin`, with no later topology."""
    times, topologies = history.timeline.times, history.timeline.topologies
    count = max(1, sum(time <= origin for time in times))
    past = history.between(origin - window if window else 0, origin)
    return replace(past, timeline=Timeline(times[:count], topologies[:count]))


def scorable_loads(history: TrafficHistory) -> Series[str]:
    """Without the bins that a drain or a full link makes unfair to any forecast."""
    values = np.where(pipeline.disturbed(history), np.float32("nan"), history.loads.values)
    return replace(history.loads, values=values)


def outcomes(
    model: pipeline.ForecastModel | None,
    past: TrafficHistory,
    bookings: Sequence[Booking],
    actual: Series[str],
    horizon: int,
    floor: float,
) -> Outcomes:
    """Of one forecast from the end of `past`."""
    outlook, origin = pipeline.outlook(model, past, bookings, horizon), past.loads.end
    layers = np.concatenate(
        [[outlook.loads.point, outlook.baseline.point], outlook.loads.quantiles]
    )
    return Outcomes.of(
        origin, layers, actual.between(origin, origin + horizon * actual.step), floor
    )


def validate(
    model: pipeline.ForecastModel | None,
    history: TrafficHistory,
    since: int,
    horizon: int,
    floor: float,
) -> dict[str, float]:
    """Figures for forecasts from `since` on; none if nothing there can be scored."""
    actual = scorable_loads(history.between(since, history.loads.end))
    origins = actual.times[:: -(-len(actual.values) // _VALIDATION_ORIGINS)].tolist()
    found = Outcomes.join(
        [
            outcomes(model, known_at(history, origin), (), actual, horizon, floor)
            for origin in origins
        ]
    )
    if not (scores := found.scores()):
        return {}
    # Over a few hours a capped mean is steadier than a percentile, and one burst cannot decide it.
    return {"error": float(np.minimum(abs(found.error), 1).mean()), "p90_ape": scores.p90_ape}
