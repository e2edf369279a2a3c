"""From a raw history to a model, and to forecasts that follow the planned topology."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forecaster import rgcn
from forecaster.forecast import Forecast
from forecaster.inference.router import columns_of, shares_of
from forecaster.settings import RgcnSettings
from forecaster.steady import SteadyTraffic
from gnn.training import Progress
from netmodel.change import Booking
from netmodel.history import TrafficHistory
from netmodel.plan import Plan
from netmodel.topology import Topology


@dataclass(frozen=True, eq=False)
class ForecastModel:
    network: rgcn.RgcnModel

    def to_bytes(self) -> bytes:
        return self.network.to_bytes()

    @classmethod
    def from_bytes(cls, blob: bytes) -> ForecastModel:
        return cls(rgcn.RgcnModel.from_bytes(blob))


def _steady(history: TrafficHistory, topology: Topology) -> SteadyTraffic:
    loads, demands = history.loads, history.demands
    shares, values = shares_of(topology, demands.keys, loads.keys), loads.values.copy()
    for rows, then in history.timeline.spans(loads.start, loads.step, len(values)):
        if then != topology:
            moved = shares - shares_of(then, demands.keys, loads.keys)
            values[rows] += np.nan_to_num(demands.values[rows]) @ moved
    values[:, columns_of(topology, loads.keys).down] = 0
    return SteadyTraffic(replace(loads, values=values.clip(0)), demands, shares, topology)


def train(
    history: TrafficHistory,
    horizon: int,
    settings: RgcnSettings,
    seed: int,
    warm: ForecastModel | None = None,
    progress: Progress | None = None,
) -> ForecastModel:
    steady = _steady(history, history.timeline.topologies[-1])
    network = rgcn.train(steady, horizon, settings, seed, warm.network if warm else None, progress)
    return ForecastModel(network)


@dataclass(frozen=True, eq=False)
class Outlook:
    model: ForecastModel | None
    history: TrafficHistory
    plan: Plan
    steps: int

    @cached_property
    def loads(self) -> Forecast[str]:
        return self._follow(self.model.network if self.model else None)

    @cached_property
    def baseline(self) -> Forecast[str]:
        return self._follow(None) if self.model else self.loads

    def _follow(self, network: rgcn.RgcnModel | None) -> Forecast[str]:
        past, whole = self.history.loads, None
        for rows, topology in self.plan.ahead().spans(past.end, past.step, self.steps):
            part, _ = rgcn.predict(network, _steady(self.history, topology), self.steps)
            whole = whole or part
            whole.point[rows], whole.quantiles[:, rows] = part.point[rows], part.quantiles[:, rows]
        assert whole
        return whole


def outlook(
    model: ForecastModel | None, history: TrafficHistory, bookings: Sequence[Booking], steps: int
) -> Outlook:
    return Outlook(model, history, Plan.of(history.timeline, bookings, history.loads.end), steps)


def disturbed(history: TrafficHistory) -> NDArray[np.bool_]:
    loads = history.loads
    marks = np.zeros(loads.values.shape, np.bool_)
    for rows, then in history.timeline.spans(loads.start, loads.step, len(marks)):
        columns = columns_of(then, loads.keys)
        marks[rows] = (loads.values[rows] >= 0.98 * columns.capacity) | columns.down.any()
    return marks
