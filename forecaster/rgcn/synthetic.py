"""Made-up networks of every temper, for pretraining.

`netmodel.simulated` makes one plausible network. Here every property is itself drawn at random, so
that what is learnt is how to read a series, and not what one network is like.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.signal import lfilter

from forecaster.steady import SteadyTraffic
from netmodel.routing import route
from netmodel.series import Series
from netmodel.settings import DAY, HOUR, MINUTE
from netmodel.topology import Link, Topology

Array = NDArray[np.float64]

_MEMORIES = (12 * MINUTE, 90 * MINUTE, 10 * HOUR, 4 * DAY)
_TIMERS = (0.25, 0.5, 1, 1, 1, 1.5, 2, 3, 4, 6, 12, 24, 24, 24)  # in hours


def synthetic(bins: int, step: int, rng: np.random.Generator) -> SteadyTraffic:
    topology = _topology(rng)
    nodes = list(topology.node_index)
    ends = np.argwhere(~np.eye(len(nodes), dtype=bool))
    ends = ends[rng.random(len(ends)) < rng.uniform(0.4, 1.3)]
    pairs = tuple((nodes[src], nodes[dst]) for src, dst in ends)
    world = _World(np.arange(bins) * step + rng.integers(7 * 24) * HOUR, step, rng)
    demands, shares = world.demands(ends, len(nodes)), route(topology, pairs)
    loads = world.mishaps(demands @ shares)
    flows = demands * np.exp(rng.uniform(0, 0.2) * rng.standard_normal(demands.shape))
    if rng.random() < 0.4:
        pairs, flows, shares = (), flows[:, :0], sparse.csr_array((0, shares.shape[1]))
    return SteadyTraffic(
        Series(0, step, tuple(topology.link_index), loads.astype(np.float32)),
        Series(0, step, pairs, flows.astype(np.float32)),
        shares,
        topology if pairs or rng.random() < 0.7 else Topology(),
    )


def _topology(rng: np.random.Generator) -> Topology:
    """A tree with some more circuits."""
    count = int(rng.integers(5, 13))
    circuits = {(int(rng.integers(max(0, node - 3), node)), node) for node in range(1, count)}
    circuits |= {(a, b) for a, b in np.sort(rng.integers(count, size=(count // 2, 2))) if a != b}
    return Topology.of(
        Link(f"{src}>{dst}", str(src), str(dst), metric=float(metric))
        for (a, b), metric in zip(sorted(circuits), rng.integers(5, 30, len(circuits)), strict=True)
        for src, dst in ((a, b), (b, a))
    )


@dataclass(frozen=True)
class _World:
    times: NDArray[np.int64]
    step: int
    rng: np.random.Generator

    def demands(self, ends: NDArray[np.int64], nodes: int) -> Array:
        """[bin, demand] in bit/s."""
        rng, count = self.rng, len(ends)
        size = rng.lognormal(0, rng.uniform(0.3, 1.3), nodes)[ends].prod(1)
        size *= rng.lognormal(0, rng.uniform(0.4, 1.2), count)
        size /= size.mean()
        wildness = self._scale(0.3, 2.5)
        cycles = self._cycles(nodes) + self._wander(nodes, 0.05 * wildness) + self._wander(1, 0.03)
        logs = cycles[:, ends].mean(-1) * rng.lognormal(0, 0.4, count)
        temper = wildness * rng.lognormal(0, 0.4, count) * np.maximum(size, 0.02) ** -0.15
        logs += temper * self._wander(count, 0.1)
        demands = size * np.exp(logs.clip(-5, 5))
        self._shift(demands, self._scale(0.005, 0.1) * wildness)
        self._burst(demands, size, wildness)
        self._schedule(demands, size)
        return np.asarray(demands * self._scale(2e6, 3e8))

    def mishaps(self, loads: Array) -> Array:
        """With reroutes, idle spells, gaps and links that are new."""
        rng, (bins, count) = self.rng, loads.shape
        self._shift(loads, self._scale(0.001, 0.05))
        for value in (0, np.nan):
            for column in rng.integers(count, size=rng.poisson(self._scale(0.2, 5))):
                loads[self._spell(3 * HOUR, 1.8), column] = value
        for column in np.flatnonzero(rng.random(count) < 0.03):
            loads[: rng.integers(bins), column] = np.nan
        if rng.random() < 0.3:
            loads[rng.random(bins) < self._scale(0.005, 0.1)] = np.nan
            loads[rng.random(loads.shape) < self._scale(0.005, 0.2)] = np.nan
        return loads

    def _scale(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def _spell(self, length: float, variety: float, near: float | None = None) -> slice:
        first = int(self.rng.integers(len(self.times)) if near is None else near / self.step)
        return slice(first, first + 1 + int(length * self.rng.lognormal(0, variety) / self.step))

    def _cycles(self, count: int) -> Array:
        """[bin, node] in logs: a daily shape in each node's time zone, and days of rest."""
        rng, harmonics = self.rng, np.arange(1, 6)[:, None]
        days = (self.times[:, None] + rng.normal(0, self._scale(0.2, 3) * HOUR, count)) / DAY
        waves = rng.normal(size=(2, 5, 1)) + rng.uniform(0, 0.6) * rng.normal(size=(2, 5, count))
        waves = waves / harmonics ** rng.uniform(1.3, 2.5)
        waves[0, 0] = -1.5  # the trough is near the start of a day
        angles = (2 * np.pi * (days % 1)[:, None] * harmonics).astype(np.float32)
        shape = (waves[0] * np.cos(angles) + waves[1] * np.sin(angles)).sum(1)
        calendar = np.arange(int(days.max()) + 2)
        rest = (calendar % 7 < 2) | (rng.random(len(calendar)) < 0.02)
        keep = np.exp(-self.step / (self._scale(1, 5) * HOUR))
        resting = lfilter([1 - keep], [1, -keep], rest[days.astype(int)], axis=0)
        lull = rng.uniform(0, 1) * rng.lognormal(-0.3, 0.3, count) * resting
        cycle = shape - lull * (0.6 * shape + 1.3)
        return np.asarray(self._scale(0.04, 0.6) * rng.lognormal(0, 0.3, count) * cycle)

    def _wander(self, count: int, size: float) -> Array:
        """[bin, series] in logs: noise that lasts from a bin to days, with heavy tails."""
        rng, total = self.rng, np.zeros((len(self.times), count))
        for memory in (self.step / 10, *_MEMORIES):
            keep = np.exp(-self.step / (memory * self._scale(0.6, 1.6)))
            skew = rng.normal(0.1, 0.25, count).astype(np.float32)
            shocks = np.sinh(0.7 * rng.standard_normal(total.shape, np.float32) + skew)
            shocks -= shocks.mean(0)
            start = rng.normal(size=(1, count))
            noise, _ = lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks, 0, start)
            total += noise * self._scale(0.5, 1.6) * rng.lognormal(0, 0.4, count)
        return np.asarray(size * total)

    def _shift(self, values: Array, a_day: float) -> None:
        """Levels that change at once, for hours or for good."""
        rng, count = self.rng, values.shape[1]
        for column in rng.integers(count, size=rng.poisson(a_day * values.size * self.step / DAY)):
            values[self._spell(DAY, 1.8), column] *= rng.lognormal(0, 0.8)

    def _burst(self, demands: Array, size: Array, wildness: float) -> None:
        """Transfers, which come in campaigns. Each demand has its own usual height and length."""
        rng, span = self.rng, len(self.times) * self.step
        rate, usual = self._scale(0.03, 0.5) * wildness, self._scale(8, 90) * MINUTE
        for column, own in enumerate(size):
            height = own**0.6 * rng.lognormal(0.2, 1.3)
            length = usual * rng.lognormal(0, 0.9)
            campaigns = min(rng.poisson(rate * rng.lognormal(-0.5, 1) * span / DAY), 60)
            for start in rng.uniform(0, span, campaigns):
                level = height * rng.lognormal(0, 0.6)
                for _ in range(rng.geometric(0.4)):
                    spell = self._spell(length, 1, start)
                    part = demands[spell, column]
                    part += (
                        level * min(1, 3 * length / self.step) * rng.lognormal(0, 0.3, len(part))
                    )
                    start = spell.stop * self.step + 2 * length * rng.lognormal(0, 1.2)

    def _schedule(self, demands: Array, size: Array) -> None:
        """Jobs on timers, such as backups and mirrors."""
        rng, count = self.rng, len(size)
        for column in rng.integers(count, size=rng.poisson(count * rng.uniform(0, 0.5))):
            period = rng.choice(_TIMERS) * HOUR
            since = (self.times - rng.uniform(0, period)) % period
            length = period * self._scale(0.02, 0.25)
            running = (length - since).clip(0, self.step) + (since + self.step - period).clip(
                0, length
            )
            runs = ((self.times - since - self.times[0]) // period + 1).astype(int)
            each = rng.lognormal(0, 0.3, runs[-1] + 1) * (rng.random(runs[-1] + 1) < 0.9)
            height = size[column] ** 0.7 * rng.lognormal(-0.2, 1)
            demands[:, column] += height * each[runs] * running / self.step
