"""Stretches of real traffic to forecast: a window to train on, then a week of rolling origins."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench import datasets
from forecaster import rgcn
from forecaster.scores import Scores, score
from forecaster.settings import RgcnSettings
from forecaster.steady import SteadyTraffic
from netmodel.routing import route
from netmodel.settings import DAY, HOUR

# Every choice in the model was made on the first list. The second only confirms.
DEVELOPMENT = [
    *(f"abilene:2004-05-{day}" for day in ("08", "15", "22", "29")),
    *("esnet:2018-06-01", "esnet:2018-09-15"),
]
CONFIRMATION = ["abilene:2004-05-01", "abilene:2004-06-05", "esnet:2018-03-01"]

FLOOR_BPS = 1e6
_EVERY = 5 * HOUR  # does not divide a day, so forecasts begin at every hour of it
_HELD_BACK = 12 * HOUR  # as the service does, to judge a new model


@dataclass(frozen=True, eq=False)
class Case:
    """`window` and `horizon` are in bins."""

    traffic: SteadyTraffic
    window: int
    horizon: int

    @classmethod
    def named(cls, name: str) -> "Case":
        """From a data set and its first day, such as `abilene:2004-05-01`."""
        data, start = name.split(":")
        days, horizon = (56, DAY) if data == "esnet" else (14, 6 * HOUR)
        history = datasets.history(data, start, days + 7)
        loads, flows, network = history.loads, history.demands, history.timeline.topologies[-1]
        if flows.keys:
            traffic = SteadyTraffic(loads, flows, route(network, flows.keys), network)
        else:
            traffic = SteadyTraffic.without_flows(loads, network)
        return cls(traffic, days * DAY // loads.step, horizon // loads.step)

    def with_history(self, days: int) -> "Case":
        """The same week to score, with only this much before it."""
        window = days * DAY // self.traffic.loads.step
        kept = self.between(self.window - window, len(self.traffic.loads.values))
        return replace(self, traffic=kept, window=window)

    @cached_property
    def origins(self) -> np.ndarray:
        times = self.traffic.loads.times
        bins = np.arange(self.window + 1, len(times) - self.horizon)
        return bins[times[bins] % _EVERY == 0]

    @cached_property
    def actual(self) -> np.ndarray:
        """[origin, lead, link]; a gap where idle, or where a link was mostly unmeasured before."""
        loads = self.traffic.loads.values
        actual = loads[self.origins[:, None] + np.arange(self.horizon)]
        known = np.isfinite(loads[: self.window]).mean(0) > 0.5
        return np.where(known & (actual >= FLOOR_BPS), actual, np.nan)

    def between(self, first: int, stop: int) -> SteadyTraffic:
        loads, flows = self.traffic.loads, self.traffic.demands
        span = loads.start + first * loads.step, loads.start + stop * loads.step
        return replace(self.traffic, loads=loads.between(*span), demands=flows.between(*span))

    def train(self, settings: RgcnSettings | None = None, seed: int = 0, warm=None):
        seen = self.between(0, self.window - _HELD_BACK // self.traffic.loads.step)
        return rgcn.train(seen, self.horizon, settings or RgcnSettings(), seed, warm)

    def forecasts(self, model) -> list:
        pasts = (self.between(origin - self.window, origin) for origin in self.origins)
        return [rgcn.forecast(model, past, self.horizon) for past in pasts]

    def scores(self, points, uppers=None) -> Scores:
        scored = np.isfinite(self.actual)
        covered = None if uppers is None else (self.actual <= np.array(uppers))[scored]
        return score((np.array(points) / self.actual - 1)[scored], covered)
