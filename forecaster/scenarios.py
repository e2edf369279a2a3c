"""Forecasts of one history on any topology."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from forecaster import rgcn
from forecaster.forecast import LEVELS, Forecast
from forecaster.inference.arrays import Flags, Floats, Values
from forecaster.inference.router import columns_of, routing_key
from forecaster.inference.survey import Survey
from forecaster.steady import SteadyTraffic
from forecaster.surges import recurring
from netmodel.timeline import Timeline
from netmodel.topology import Topology

_KEPT, _KEPT_VALUES = 32, 20_000_000  # forecasts, and their bins times links


class Scenario(NamedTuple):
    forecast: Forecast[str]
    surges: Values  # see `recurring`


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Each forecast comes from the history as it would have been on that topology.

    A link's quantiles then reflect the bursts and the daily rhythm of what it would really carry.
    """

    survey: Survey
    network: rgcn.RgcnModel | None
    _made: dict[int, Scenario] = field(default_factory=dict)

    def following(self, timeline: Timeline, steps: int) -> Forecast[str]:
        """Each bin from the topology that holds then."""
        past = self.survey.history.loads
        point = np.empty((steps, len(past.keys)), np.float32)
        quantiles = np.empty((len(LEVELS), *point.shape), np.float32)
        for rows, topology in timeline.spans(past.end, past.step, steps):
            part = self.on(topology, steps).forecast
            point[rows], quantiles[:, rows] = part.point[rows], part.quantiles[:, rows]
        return Forecast(past.end, past.step, past.keys, point, quantiles)

    def on(self, topology: Topology, steps: int) -> Scenario:
        """For at least `steps` bins. Not to be written to."""
        key = routing_key(topology)
        made = self._made.pop(key, None)
        if made is None or len(made.forecast.point) < steps:
            steps = max(steps, self.network.horizon if self.network else 0)  # at no more cost
            traffic = self.survey.on(topology)
            made = Scenario(self._forecast(topology, traffic, steps), recurring(traffic.loads))
        self._made[key] = made
        room = np.clip(_KEPT_VALUES // max(1, made.forecast.point.size), 3, _KEPT)
        while len(self._made) > room:
            del self._made[next(iter(self._made))]
        return made

    def _forecast(self, topology: Topology, traffic: SteadyTraffic, steps: int) -> Forecast[str]:
        """On another topology than today's, only the columns that it moves are forecast anew."""
        current = self.survey.current
        if routing_key(topology) == routing_key(current):
            return self._finished(rgcn.forecast(self.network, traffic, steps), topology)
        base, moved = self.on(current, steps).forecast, self.survey.moved(current, topology)
        point, quantiles = base.point[:steps].copy(), base.quantiles[:, :steps].copy()
        part = rgcn.forecast(self.network, traffic, steps, moved)
        point[:, moved], quantiles[:, :, moved] = part.point, part.quantiles
        return self._finished(replace(base, point=point, quantiles=quantiles), topology, moved)

    def _finished(
        self, forecast: Forecast[str], topology: Topology, moved: Flags | bool = True
    ) -> Forecast[str]:
        down = columns_of(topology, forecast.keys).down
        quantiles = _widened(forecast.quantiles, self.survey.doubt(topology) * moved)
        return replace(
            forecast,
            point=np.where(down, np.float32(0), forecast.point),
            quantiles=np.where(down, np.float32(0), quantiles),
        )


def _widened(quantiles: Values, doubt: Floats) -> Values:
    """With an independent error of standard deviation `doubt` added to each column."""
    if not doubt.any():
        return quantiles
    middle, scores = quantiles[LEVELS.index(0.5)], ndtri(LEVELS)[:, None, None]
    wider = middle + np.sign(scores) * np.hypot(quantiles - middle, scores * doubt)
    return np.asarray(np.maximum(wider, 0), np.float32)
