"""Past outages and drains: the loads that would have been predicted, against those measured."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from forecaster import pipeline
from forecaster.backtest import known_at
from forecaster.inference.observed import observed_timeline, saturated
from forecaster.rgcn.past import mean
from forecaster.scores import score
from netmodel.history import TrafficHistory
from netmodel.plan import drained_links
from netmodel.settings import HOUR
from netmodel.timeline import Timeline

_LONGEST = 6 * HOUR  # of an outage that is compared
_MOVED = 0.1  # a smaller change, predicted or measured, is ordinary variation
_FLOOR_BPS = 1e6
_MOST = 100  # the latest; each costs a forecast


@dataclass(frozen=True)
class MovedLink:
    """Means over the outage. `before_bps` is what was forecast had nothing gone out."""

    link: str
    before_bps: float
    predicted_bps: float
    actual_bps: float


@dataclass(frozen=True)
class Outage:
    """`p90_ape` is over the bins of the moved links, bar saturated ones."""

    start: float
    end: float
    links: tuple[str, ...]
    moved: list[MovedLink]
    p90_ape: float | None


def review(
    model: pipeline.ForecastModel | None, history: TrafficHistory, since: float = 0
) -> list[Outage]:
    """Each is predicted from the bins before it. Give the end of the model's training as `since`.

    An outage ends at the next change in what is out, or with the history.
    """
    loads, timeline = history.loads, observed_timeline(history)
    spells = [
        spell
        for spell in _spells(timeline, loads.end)
        if max(since, loads.start + loads.step) <= spell[0] < loads.end
    ]
    return [_compared(model, history, timeline, *spell) for spell in spells[-_MOST:]]


def _spells(timeline: Timeline, until: float) -> Iterator[tuple[float, float, tuple[str, ...]]]:
    out = [drained_links(topology) for topology in timeline.topologies]
    changes = [index for index in range(1, len(out)) if out[index] != out[index - 1]]
    ends = [*(timeline.times[index] for index in changes[1:]), until]
    for index, end in zip(changes, ends, strict=False):
        # A link that is first announced as down did not go out.
        if lost := (out[index] - out[index - 1]) & timeline.topologies[index - 1].link_index.keys():
            yield timeline.times[index], min(end, until), tuple(sorted(lost))


def _compared(
    model: pipeline.ForecastModel | None,
    history: TrafficHistory,
    timeline: Timeline,
    start: float,
    end: float,
    links: tuple[str, ...],
) -> Outage:
    step = history.loads.step
    origin = int(start // step * step)
    whole = history.loads.between(int(np.ceil(start)), int(min(end, start + _LONGEST)) - step + 1)
    if not len(whole.values):
        return Outage(start, end, links, [], None)
    rows = slice((whole.start - origin) // step, (whole.end - origin) // step)
    scenarios = pipeline.outlook(model, known_at(history, origin), (), rows.stop).scenarios
    states = timeline.at(start - 1), timeline.at(start)
    usual, predicted = (
        scenarios.on(topology, rows.stop).forecast.point[rows] for topology in states
    )
    measured = np.isfinite(whole.values)
    before, after, actual = (
        mean(np.where(measured, values, np.float32(np.nan)), 0)
        for values in (usual, predicted, whole.values)
    )
    # Links that moved against the prediction count too, or a wrong routing would not show.
    shift = np.fmax(abs(after - before), abs(actual - before))
    off = np.array([key.removesuffix(":in") in links for key in whole.keys], np.bool_)
    least = np.where(scenarios.survey.moved(*states), 0, 0.5 * np.nansum(before[off]))
    moved = (shift > np.maximum(_MOVED * before + _FLOOR_BPS, least)) & np.isfinite(after) & ~off
    scored = moved & (whole.values >= _FLOOR_BPS) & ~saturated(timeline, whole)
    scores = score(predicted[scored] / whole.values[scored] - 1)
    order = np.flatnonzero(moved)[np.argsort(-shift[moved], kind="stable")]
    found = [
        MovedLink(whole.keys[k], float(before[k]), float(after[k]), float(actual[k])) for k in order
    ]
    return Outage(start, end, links, found, scores.p90_ape if scores else None)
