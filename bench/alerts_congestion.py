"""Warnings of congestion beside a linear trend, with capacities scaled down until it happens."""

from itertools import product

import numpy as np

from forecaster.warnings import crossings
from netmodel.limits import CLEARED, sustained
from netmodel.settings import HOUR, MINUTE, format_duration

_LIMIT_QUANTILE = 0.95  # of each link's first two weeks


def report(history, trials, settings):
    loads, origins = history.loads, np.array([trial.forecast.start for trial in trials])
    limit = np.quantile(loads.between(0, origins[0]).values, _LIMIT_QUANTILE, axis=0)
    over = sustained(loads.values, settings.congestion.lasting_bins(loads.step)) >= limit
    onsets = [_onsets(loads.times[np.flatnonzero(column)], origins[0]) for column in over.T]
    congested = over[(origins - loads.start) // loads.step - 3]

    def judged(predict):
        return _judge(origins, predict(limit) & ~congested, predict(CLEARED * limit), onsets)

    def ours(quantile):
        limits = settings.congestion.model_copy(update={"quantile": quantile})

        def predict(threshold):
            flags = np.zeros(congested.shape, bool)
            for row, trial in zip(flags, trials, strict=True):
                row[[found.column for found in crossings(trial.forecast, threshold, limits)]] = True
            return flags

        return judged(predict)

    def trend(back, ahead):
        times = np.arange(-back, 0, loads.step)
        fits = [np.polyfit(times, loads.between(t - back, t).values, 1) for t in origins.tolist()]
        reached = np.array([slope * ahead + level for slope, level in fits])
        return judged(lambda threshold: reached >= threshold)

    grid = product((30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR), (30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR))
    trends = {spans: trend(*spans) for spans in grid}
    best = max(trends, key=lambda spans: trends[spans][3])
    rows = {f"linkcast, quantile {level}": ours(level) for level in (0.9, 0.75, 0.5)}
    for spans in (best, (HOUR, 6 * HOUR)):
        rows["Linear trend over {}, {} ahead".format(*map(format_duration, spans))] = trends[spans]
    print(f"\n{sum(map(len, onsets))} spells of congestion. The first trend is the best of 16.\n")
    print("| Method | Alerts | Precision | Recall | F1 | Median lead |\n|---|---|---|---|---|---|")
    for name, (count, precision, recall, f1, lead) in rows.items():
        figures = f"{count} | {precision:.2f} | {recall:.2f} | {f1:.2f}"
        print(f"| {name} | {figures} | {format_duration(lead // 60 * 60)} |")


def _onsets(times, since):
    """A spell begins after at least an hour without congestion."""
    first = times[np.diff(times, prepend=0) > HOUR]
    return first[first > since]


def _judge(origins, raised, held, onsets):
    """An alert is right, and a spell is caught, if the spell begins while the alert is firing."""
    alerts, right, leads = 0, 0, []
    for column, begins in enumerate(onsets):
        since = None
        for row, time in enumerate(origins):
            firing = raised[row, column] or (since is not None and held[row, column])
            if since is None and firing:
                since = time
            elif since is not None and (not firing or row == len(origins) - 1):
                caught = begins[(begins >= since) & (begins <= time)]
                alerts, right = alerts + 1, right + bool(len(caught))
                leads += (caught - since).tolist()
                since = None
    precision, recall = right / max(alerts, 1), len(leads) / sum(map(len, onsets))
    f1 = 2 * precision * recall / max(precision + recall, 1e-9)
    return alerts, precision, recall, f1, np.median(leads or [0])
