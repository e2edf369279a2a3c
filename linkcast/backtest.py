"""A backtest on the store's own history."""

from dataclasses import dataclass

import numpy as np

from forecaster import outages, pipeline
from forecaster.comparison import Comparison, Trial, trials
from forecaster.model import ForecastModel
from graphstore.database import Store
from graphstore.joins import LOAD_MEASURES
from graphstore.series import days, inbox
from graphstore.view import View
from linkcast.errors import UsageError
from linkcast.settings import Settings
from linkcast.terminal import show_progress
from linkcast.text import rfc3339
from netmodel.history import TrafficHistory
from netmodel.settings import DAY, format_duration

_USUAL_SPAN, _LONGEST_SPAN = 7 * DAY, 366 * DAY


@dataclass(frozen=True, eq=False)
class Result:
    comparison: Comparison
    outages: list[outages.Outage]


def stored_history(
    store: Store, settings: Settings, start: float | None, end: float | None
) -> tuple[TrafficHistory, int]:
    """The history that a backtest needs, and its first origin."""
    step, window = settings.step, settings.training.window
    with store.engine.connect() as connection:
        oldest, newest = days.extent(connection) or (0, 0)
    newest = int(min(newest, end or newest) // step * step)
    inbox.fold(store, newest)
    first = max(oldest, newest - _USUAL_SPAN - DAY if start is None else start)
    if newest - first > _LONGEST_SPAN:
        raise UsageError(f"a backtest spans at most {format_duration(_LONGEST_SPAN)}")
    # Last week's value has to be there too, however short the training window.
    span = int(max(newest - first, 0)) + max(window, 7 * DAY) + step
    view = View(store, span).refresh(newest)
    known_from = view.first_time(LOAD_MEASURES)
    known_to = min(newest, max(view.window.grids[measure].last for measure in LOAD_MEASURES))
    if start is None:  # at least half of a short history is left to train on
        start = max(known_to - _USUAL_SPAN, (known_from + known_to) / 2)
    origin, needed = int(start // step * step), min(DAY, window)
    if not known_from + needed <= origin < known_to:
        held = f"{rfc3339(known_from)} to {rfc3339(known_to)}" if known_from < known_to else "none"
        raise UsageError(
            f"a backtest needs {format_duration(needed)} of loads before its first origin, and "
            f"some after it. Stored loads up to there: {held}. `linkcast import` adds history"
        )
    return view.traffic(known_from, known_to), origin


def run(
    history: TrafficHistory, settings: Settings, first: int, count: int, trainings: int
) -> Result:
    step, window, horizon = settings.step, settings.training.window, settings.horizon_bins
    last = max(first, history.loads.end - horizon * step)
    origins = np.unique(np.linspace(first, last, count) // step * step).astype(int).tolist()
    done: list[Trial] = []
    with show_progress(len(origins)) as update:

        def train(past: TrafficHistory, warm: ForecastModel | None) -> ForecastModel:
            def progress(taken: int, steps: int) -> None:
                update(len(done), f"training for {rfc3339(past.loads.end)}: {taken / steps:.0%}")

            return pipeline.train(past, horizon, settings.rgcn, past.loads.end, warm, progress)

        spacing = (last - first) // trainings + 1
        for trial in trials(history, origins, horizon, window, spacing, train):
            done.append(trial)
            update(len(done), f"forecasting from {rfc3339(trial.forecast.start)}")
        comparison = Comparison(done, settings.scores.floor_bps)
        if not comparison.scores("linkcast"):
            raise UsageError("nothing to score: no load in that span reaches scores.floor_bps")
        update(len(done), "reviewing outages")
        # The first model has seen none of these.
        found = outages.review(done[0].model, history, first)
    return Result(comparison, found)
