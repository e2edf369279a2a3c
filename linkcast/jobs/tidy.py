"""Compaction and retention."""

from functools import partial

from graphstore import retention
from linkcast.jobs.run import Run
from linkcast.settings import Settings
from netmodel.settings import HOUR


class Tidy:
    name = "tidy"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.bins(HOUR) * settings.step
        scored = settings.scores.window + settings.forecast.horizon
        needed = {
            "series": max(settings.retention.series, settings.view_span),
            "forecasts": max(settings.retention.forecasts, scored),
        }
        self._retention = settings.retention.model_copy(update=needed)

    def run(self, run: Run) -> None:
        view = run.moment.view
        run.afterwards.append(partial(retention.tidy, view.store, self._retention, view.now))
