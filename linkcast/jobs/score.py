"""The `scores` stream, the recalibration of quantiles, and `model_drift` alerts."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from forecaster import calibration, drift
from forecaster.backtest import scorable_loads
from forecaster.scores import LEADS, Outcomes
from graphstore import forecasts
from linkcast.alerting import Condition, identity
from linkcast.jobs.run import Moment, Run
from linkcast.settings import Settings
from linkcast.text import rfc3339
from linkcast.training.kinds import FORECASTER

_CHARTED = "p90_ape", "p90_under", "p90_over", "coverage", "drift"
_LATE_BINS = 1  # the newest bin may rest on half its polls, so it waits for the next run


class ScoreForecasts:
    name = "score"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.bins(settings.scores.every) * settings.step
        self._settings = settings
        self._open: list[forecasts.StoredForecast] = []  # those that still reach into the future
        self._read_until = 0
        self._scored_until = 0
        self._outcomes: Outcomes | None = None

    def run(self, run: Run) -> None:
        moment, settings = run.moment, self._settings
        until = moment.boundary - _LATE_BINS * settings.step
        if moment.degraded or not (outcomes := self._catch_up(moment, until)):
            return
        state = run.states.get(self.name, {})
        readings = state.get("readings", [])
        # The first day's errors say nothing of later ones, so nothing is learnt from them.
        warmed_up = bool(readings) or moment.knew_a_day(settings.forecast.horizon)
        new = outcomes.where((outcomes.time >= state.get("until", 0)) & warmed_up)
        stretch = calibration.updated(
            state.get("stretch", calibration.neutral()),
            new,
            len(moment.view.load_join.origins),
            settings.horizon_bins,
            settings.step,
            max(settings.forecast_every, settings.scores.every),
        )
        if new.error.size:
            readings = [*readings, _rounded(drift.reading(new))][-drift.KEPT :]
        drifting = _judge_drift(run, readings, self.period)
        model = moment.models.get(FORECASTER).name
        by_lead = [
            {"lead_s": min((*LEADS, np.inf)[lead], settings.horizon_bins * settings.step)}
            | _summary(outcomes.where(outcomes.lead == lead))
            for lead in np.flatnonzero(np.bincount(outcomes.lead))
        ]
        body = {"model": model, "window_s": settings.scores.window, **_summary(outcomes)}
        body |= {"by_lead": by_lead, "drift": drifting}
        run.publish("scores", model, body)
        past = {"time": rfc3339(until), "baseline_p90_ape": body["baseline"]["p90_ape"]}
        past |= {name: body[name] for name in _CHARTED}
        run.state = {
            "until": until,
            "stretch": stretch.round(5).tolist(),
            "readings": readings,
            "latest": body,
            "history": [*state.get("history", []), past][-drift.KEPT :],
        }

    def _catch_up(self, moment: Moment, until: int) -> Outcomes | None:
        """The outcomes of the rolling window, with those of the bins since the last run added."""
        settings, step = self._settings, self._settings.step
        oldest = until - settings.bins(settings.scores.window) * step
        with moment.view.store.engine.connect() as connection:
            after = max(self._read_until, oldest - settings.forecast.horizon)
            self._open += forecasts.kept(connection, after, until)
        self._read_until = until
        actual = scorable_loads(moment.view.traffic(max(self._scored_until, oldest), until))
        self._scored_until = until
        parts = [self._outcomes.where(self._outcomes.time >= oldest)] if self._outcomes else []
        for forecast in self._open:
            end = forecast.start + forecast.values.shape[1] * step
            new = actual.between(forecast.start, end).select(forecast.links)
            parts.append(
                Outcomes.of(forecast.start, forecast.values, new, settings.scores.floor_bps)
            )
        self._open = [f for f in self._open if f.start + f.values.shape[1] * step > until]
        self._outcomes = Outcomes.join(parts) if parts else None
        return self._outcomes if self._outcomes and self._outcomes.error.size else None


def _judge_drift(run: Run, readings: list[dict[str, float]], period: int) -> bool:
    serving, subject = run.moment.models.get(FORECASTER), {"model": FORECASTER.name}
    report = serving.version.report if serving.version else {}
    validation = report.get("validation", {}).get("p90_ape")
    drifting = identity("model_drift", subject) in run.firing
    found = drift.findings(readings, period, validation, drifting)
    causes = "; ".join(drift.SIGNS[sign].meaning for sign in found)
    summary = f"traffic has left what {serving.name} expects: {causes}"
    evidence = {
        "version": serving.name,
        "signs": {sign: _rounded(finding._asdict()) for sign, finding in found.items()},
        **_rounded({"validation_p90_ape": validation}),
    }
    conditions = [Condition(subject, summary, evidence)] if found else []
    run.alert("model_drift", conditions, resolve_after=0)
    return bool(found)


def _summary(outcomes: Outcomes) -> dict[str, Any]:
    own, baseline = (
        _rounded(asdict(scores) if scores else {})
        for scores in (outcomes.scores(), outcomes.baseline_scores())
    )
    return own | {"baseline": baseline}


def _rounded(figures: Mapping[str, float | None]) -> dict[str, Any]:
    return {name: round(value, 4) for name, value in figures.items() if value is not None}
