"""The `forecasts` stream, and `congestion_forecast` alerts."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from forecaster import calibration
from forecaster.forecast import LEVELS, Forecast
from forecaster.warnings import crossings
from graphstore import forecasts
from graphstore.alerts import Alert
from linkcast.alerting import Condition, identity, link_labels
from linkcast.jobs.run import Moment, Run
from linkcast.settings import Settings
from linkcast.text import rfc3339
from linkcast.training.kinds import FORECASTER
from netmodel.limits import CLEARED, capacities
from netmodel.rates import bit_rate
from netmodel.settings import format_duration

_PUBLISHED = {str(level): LEVELS.index(level) for level in (0.1, 0.9, 0.99)}


def issue(moment: Moment, states: Mapping[str, Mapping[str, Any]]) -> forecasts.StoredForecast:
    """The forecast as it is published: recalibrated, and at `forecast.quantile` if that is set."""
    stretch = states.get("score", {}).get("stretch", calibration.neutral())
    forecast, baseline = calibration.apply(moment.outlook.loads, stretch), moment.outlook.baseline
    level = moment.settings.forecast.quantile
    points = [f.quantile(level) if level else f.point for f in (forecast, baseline)]
    layers, model = np.concatenate([points, forecast.quantiles]), moment.models.get(FORECASTER)
    return forecasts.StoredForecast(forecast.start, model.name, forecast.keys, layers)


class ForecastLoads:
    name = "forecast"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.forecast_every
        self._settings = settings

    def run(self, run: Run) -> None:
        moment, settings = run.moment, self._settings
        if not moment.view.load_join.origins:
            return
        stored = issue(moment, run.states)
        forecast = Forecast(
            stored.start, settings.step, stored.links, stored.point, stored.quantiles
        )
        self._publish(run, forecast, stored.model)
        run.writes.append(
            partial(forecasts.save, forecast=stored, keep_every=settings.scores.every)
        )
        if moment.knew_a_day():
            self._warn(run, forecast)

    def _publish(self, run: Run, forecast: Forecast[str], model: str) -> None:
        layers = np.concatenate([[forecast.point], forecast.quantiles[list(_PUBLISHED.values())]])
        known = np.flatnonzero(np.isfinite(layers).all((0, 1)))
        rows = layers[:, :, known].transpose(2, 0, 1).round().astype(np.int64).tolist()
        shared = {"start": rfc3339(forecast.start), "step_s": forecast.step, "model": model}
        for column, (point, *quantiles) in zip(known, rows, strict=True):
            link, levels = forecast.keys[column], dict(zip(_PUBLISHED, quantiles, strict=True))
            run.publish(
                "forecasts", link, {"link": link, **shared, "bps": point, "quantiles": levels}
            )

    def _warn(self, run: Run, forecast: Forecast[str]) -> None:
        topology, limits = run.moment.view.topology, self._settings.congestion
        thresholds = limits.thresholds(topology, forecast.keys)
        conditions = []
        for crossing in crossings(forecast, thresholds, limits):
            link, wait = forecast.keys[crossing.column], crossing.first_at - forecast.start
            # Once it has happened, the measured alert says it better.
            measured = identity("congestion_measured", {"link": link}) in run.firing
            if measured or link in run.moment.imported_only:
                continue
            capacity = float(capacities(topology, forecast.keys)[crossing.column])
            evidence = {
                "first_at": rfc3339(crossing.first_at),
                "time_to_congestion_s": wait,
                "probability": round(crossing.probability, 3),
                "peak_utilization": round(crossing.peak_bps / capacity, 4),
                "capacity_bps": round(capacity),
            }
            when = f"in {format_duration(wait)}" if wait else "now"
            summary = (
                f"{link} may congest {when} (probability {crossing.probability:.0%}), "
                f"at up to {crossing.peak_bps / capacity:.0%} of {bit_rate(capacity)}"
            )
            labels = link_labels(topology, link)
            conditions.append(Condition({"link": link}, summary, evidence, labels=labels))
        near = {forecast.keys[c.column] for c in crossings(forecast, CLEARED * thresholds, limits)}

        def held(alert: Alert) -> bool:
            return alert.labels["link"] in near

        run.alert("congestion_forecast", conditions, held)
