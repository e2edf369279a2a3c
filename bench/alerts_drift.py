"""Drift alerts on undisturbed traffic, and how soon an injected lasting shift draws one."""

from dataclasses import replace

import numpy as np

from bench import datasets
from forecaster import drift
from forecaster.comparison import trials
from forecaster.scores import Outcomes
from linkcast.terminal import counted
from linkcast.text import rfc3339
from netmodel.change import Change
from netmodel.settings import DAY, HOUR, format_duration

_CASES, _WITHIN = 12, 6 * HOUR
_REAL_RISE = 1.5  # of the p90 APE of the same hours undisturbed


def double_a_demand(demands, network, row, rng):
    values = demands.values.copy()
    values[:, values[row - 288 : row].mean(0).argmax()] *= 2
    return replace(demands, values=values), network


def reroute(demands, network, row, rng):
    """One of the twelve busiest links gets a far higher metric, and the topology is not told."""
    busiest = np.argsort(-datasets.observed(demands, network).loads.values[row - 288 : row].mean(0))
    link = network.links[busiest[rng.integers(12)]]
    metrics = dict.fromkeys((link.name, f"{link.dst}>{link.src}"), 3 * link.metric + 500)
    return demands, Change(metrics=metrics).apply(network)


def move_the_cycle(demands, network, row, rng):
    bins = rng.integers(6, 13) * HOUR // demands.step
    return replace(demands, values=np.roll(demands.values, bins, 0)), network


def report(demands, history, undisturbed, settings, seed):
    period, rng = settings.scores.every, np.random.default_rng(seed)
    calm = _outcomes(undisturbed, history, 0, settings)
    readings = list(map(drift.reading, calm))
    alerts = _alerts(readings, 0, period)
    print(f"\nDrift alerts over {len(readings) * period // DAY} undisturbed days: {len(alerts)}")
    for place, signs in alerts.items():
        print(f"  {rfc3339(undisturbed[place].forecast.start)} {signs}")
    print()
    print("| Shift | Cases | Raise the p90 APE by half | Of those, flagged in 6 h | Median delay |")
    print("|---|---|---|---|---|")
    ahead, behind = _WITHIN // period, settings.forecast.horizon // period
    for shift in (reroute, move_the_cycle, double_a_demand):
        real, delays = 0, []
        places = rng.choice(np.arange(2 * DAY // period, len(calm) - ahead), _CASES).tolist()
        for place in counted(places, "shifts"):
            shifted = _shifted(shift, demands, history, undisturbed[place].forecast.start, rng)
            later = _forecasts(shifted, undisturbed[place : place + ahead], settings)
            seen = _outcomes(
                [*undisturbed[place - behind : place], *later], shifted, behind, settings
            )
            after, before = (Outcomes.join(o).scores() for o in (seen, calm[place : place + ahead]))
            if after.p90_ape >= _REAL_RISE * before.p90_ape:
                real += 1
                raised = _alerts([*readings[:place], *map(drift.reading, seen)], place, period)
                delays += [period * (min(raised) - place + 1)] if raised else []
        delay = format_duration(np.median(delays)) if delays else ""
        print(
            f"| {shift.__name__.replace('_', ' ')} | {_CASES} | {real} | {len(delays)} | {delay} |"
        )


def _shifted(shift, demands, history, time, rng):
    row = (time - demands.start) // demands.step
    changed = datasets.observed(*shift(demands, history.timeline.at(time), row, rng))
    changed.loads.values[:row] = history.loads.values[:row]
    changed.demands.values[:row] = history.demands.values[:row]
    return replace(changed, timeline=history.timeline)


def _forecasts(history, like, settings):
    origins, window = [trial.forecast.start for trial in like], settings.training.window
    return list(
        trials(history, origins, settings.horizon_bins, window, DAY, lambda *_: like[0].model)
    )


def _outcomes(found, history, first, settings):
    """For each scoring period from `found[first]` on: all that was forecast for it."""
    period, back = settings.scores.every, settings.forecast.horizon // settings.scores.every

    def of(trial, actual):
        layers = np.concatenate(
            [[trial.forecast.point, trial.points["baseline"]], trial.forecast.quantiles]
        )
        return Outcomes.of(trial.forecast.start, layers, actual, settings.scores.floor_bps)

    periods = []
    for place in range(first, len(found)):
        start = found[place].forecast.start
        actual = history.loads.between(start, start + period)
        reaching = found[max(0, place - back + 1) : place + 1]
        periods.append(Outcomes.join([of(trial, actual) for trial in reaching]))
    return periods


def _alerts(readings, first, period):
    """The readings from `first` on at which an alert fires, with what it found."""
    fired, drifting = {}, False
    for place in range(first, len(readings)):
        found = drift.findings(readings[: place + 1][-drift.KEPT :], period, None, drifting)
        if found and not drifting:
            fired[place] = found
        drifting = bool(found)
    return fired
