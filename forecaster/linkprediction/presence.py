"""Which pairs of nodes were linked in each bin, and features of that past."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse
from scipy.ndimage import maximum_filter1d

from forecaster.linkprediction.sage import Floats, Pairs, adjacency, at
from netmodel.series import Series
from netmodel.settings import DAY
from netmodel.timeline import Timeline
from netmodel.topology import Pair

MOST_BINS = 2016
_MOST_CELLS = 20_000_000
_MOST_STRANGERS = 20_000  # pairs that were never linked, and are asked about all the same
_MEMORIES = (1.5, 4, 12, 48, 1e6)  # in bins
_ANALOGUES = (1, 4, 12)
_CYCLES = (1, 3, 8)

Weights = NDArray[np.float32]  # [feature, bin]


def presence(timeline: Timeline, start: int, end: int, step: int) -> Series[Pair]:
    """1 where a working core link leads from one node to the other, in the latest bins."""
    start = max(start, end - MOST_BINS * step)
    start += (end - start) % step
    count, columns = max(0, (end - start) // step), dict[Pair, int]()
    spans = []
    for span, topology in timeline.spans(start, step, count):
        ends = ((link.src, link.dst) for link in topology.links if link.up and link.is_core)
        spans.append((span, [columns.setdefault((a, b), len(columns)) for a, b in ends if b]))
    values = np.zeros((count, len(columns)), np.float32)
    for span, linked in spans:
        values[span, linked] = 1
    keys = sorted(pair for pair in columns if pair[0] != pair[1])
    kept = _MOST_CELLS // (len(keys) + 1)
    return Series(start, step, tuple(columns), values).between(end - kept * step, end).select(keys)


class Past:
    """What was known at each bin `now`. No method reads a later bin, except `changed`."""

    def __init__(self, series: Series[Pair], horizon: int) -> None:
        self.nodes, ends = np.unique(np.array(series.keys, str), return_inverse=True)
        self.horizon, self._day = horizon, DAY // series.step
        self._pairs: Pairs = ends.reshape(-1, 2)
        self._columns = adjacency(
            self._pairs, len(self.nodes), np.arange(1.0, len(ends.flat) // 2 + 1)
        )
        # Column 0 stands for every pair that was never linked.
        self._up = up = np.pad(series.values, ((0, 0), (1, 0)))
        self._flips = np.abs(np.diff(up, axis=0, prepend=up[:1]))
        self._first = np.where(up.any(0), up.argmax(0), len(up))[1:]
        # [bin, column]: whether it was up, and whether it was down, within the horizon after it.
        self._up_soon, self._down_soon = (
            maximum_filter1d(np.roll(state, -1, 0), horizon, 0, origin=-(horizon // 2))
            for state in (up, 1 - up)
        )
        self._drops, self._appearances = up * self._down_soon, (1 - up) * self._up_soon

    def cycle(self) -> float:
        """The lag, in bins, at which changes repeat best: a schedule, or a sweep of channels."""
        change, count = np.diff(self._up, axis=0), len(self._up)
        alike = fft.irfft((np.abs(fft.rfft(change, 2 * count, axis=0)) ** 2).sum(1))[: count // 2]
        if len(alike) < 8:
            return 2.0
        lag = 2 + int(alike[2 : count // 4].argmax())
        # A cycle is seldom a whole number of bins, and its multiples show the fraction.
        trials = lag + np.linspace(-0.5, 0.5, 41)[:, None]
        lags = trials * np.arange(1, min(max(_CYCLES), len(alike) // (lag + 1)) + 1)
        return float(trials[np.interp(lags, np.arange(len(alike)), alike).sum(1).argmax(), 0])

    def candidates(self, now: int) -> Pairs:
        """Pairs that have been linked, then those that have the most neighbours in common."""
        ever = adjacency(self._pairs[self._first <= now], len(self.nodes))
        either = ever + ever.T
        near = sparse.coo_array(either @ either + len(self.nodes) * (either + 8 * ever))
        order = np.argsort(-near.data, kind="stable")[: ever.nnz + _MOST_STRANGERS]
        pairs = np.column_stack([near.row, near.col])[order].astype(np.int64)
        distinct: Pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        return distinct

    def linked(self, now: int, pairs: Pairs) -> NDArray[np.bool_]:
        return np.asarray(self._up[now, self._column(pairs)], np.bool_)

    def changed(self, now: int, pairs: Pairs) -> NDArray[np.bool_]:
        """Whether each pair dropped or appeared within the horizon: the answer to be learnt."""
        changes = self._drops[now] + self._appearances[now]
        return np.asarray(changes[self._column(pairs)], np.bool_)

    def frequency(self, now: int, pairs: Pairs) -> Floats:
        """How often each pair has left the state that it is in."""
        known = np.ones((1, max(0, now + 1 - self.horizon)), np.float32)
        return np.asarray(self._leaving(now, known)[0, self._column(pairs)], np.float64)

    def describe(
        self, now: int, pairs: Pairs, cycle: float
    ) -> tuple[sparse.csr_array, Floats, Floats]:
        """The recent links, the features of the vertices, and those of the pairs."""
        fading = np.exp(-np.arange(now, -1, -1) / np.array(_MEMORIES)[:, None]).astype(np.float32)
        fading = (fading + 1e-12) / fading.sum(1, keepdims=True)
        known = max(0, now + 1 - self.horizon)  # bins whose horizon has passed
        alike = np.vstack([self._analogues(now, known), self._seasons(now, known, cycle)])
        state = np.vstack(
            [self._up[[now, max(0, now - 1), max(0, now - 2)]], fading @ self._up[: now + 1]]
        )
        followed = alike @ self._up_soon[:known]
        own = np.vstack(
            [
                state,
                fading @ self._flips[: now + 1],
                followed,
                alike @ self._down_soon[:known],
                self._leaving(now, fading[2:, :known] * np.minimum(_MEMORIES[2:], now)[:, None]),
            ]
        )
        columns, count = self._column(pairs), len(self.nodes)
        features = [_spread(own[:, columns]), _spread(state[:, self._column(pairs[:, ::-1])][::2])]
        for weights in state[[0, 4, 6, 7], 1:]:
            graph = adjacency(self._pairs, count, weights)
            features.append(np.log1p(20 * at(graph @ graph, pairs))[None] / 3)
        summed = np.vstack([state, followed])[:, 1:]
        degrees = np.hstack(
            [sparse.eye_array(count, format="csc")[:, end] @ summed.T for end in self._pairs.T]
        )
        recent = adjacency(self._pairs[state[:3, 1:].any(0)], count)
        return recent, np.log1p(4 * degrees) / 2 - 0.5, np.vstack(features).T

    def _column(self, pairs: Pairs) -> Pairs:
        return at(self._columns, pairs).astype(np.int64)

    def _leaving(self, now: int, weights: Weights) -> Weights:
        """[feature, column]: of the weighted bins in its present state, the share it soon left."""
        weights, known = weights.astype(np.float32), weights.shape[1]
        up = weights @ self._up[:known]
        down = np.maximum(weights.sum(1, keepdims=True) - up, 0)
        drops, appearances = weights @ self._drops[:known], weights @ self._appearances[:known]
        linked = self._up[now] > 0
        prior = np.where(linked, 0.25, 0.01).astype(np.float32)
        left, stayed_or_left = np.where(linked, drops, appearances), np.where(linked, up, down)
        return np.asarray((left + prior) / (stayed_or_left + 1), np.float32)

    def _analogues(self, now: int, known: int) -> Weights:
        """Equal weights on the earlier bins at which the network looked most as it does now."""
        up = self._up[: now + 1]
        distance = up @ (1 - 2 * up[now]) + up[now].sum()
        before = up @ (1 - 2 * up[max(0, now - 1)]) + up[max(0, now - 1)].sum()
        distance[1:] += before[:-1] / 2
        distance[0] += before[0] / 2
        rank = np.argsort(np.argsort(distance[:known] - np.arange(known) / (known + 1)))
        return np.array([(rank < count) / count for count in _ANALOGUES], np.float32)

    def _seasons(self, now: int, known: int, cycle: float) -> Weights:
        """Weights on the bins that lie whole cycles back, and around this time on earlier days."""
        lags = now - np.arange(known)
        rows = []
        for period, width, count in [
            *((cycle, 1, n) for n in _CYCLES),
            (self._day, self._day / 24 + 1, 7),
        ]:
            turns = np.round(lags / period)
            near = np.maximum(1 - np.abs(lags - turns * period) / width, 0)
            row = near * (turns >= 1) * (turns < count + np.ceil(self.horizon / period))
            rows.append(row / (row.sum() + 1e-6))
        return np.array(rows, np.float32)


def _spread(shares: Weights) -> Floats:
    """Shares on a scale that keeps the rare and the nearly certain apart."""
    shares = shares.clip(0, 1)
    scaled: Floats = np.log((shares + 0.005) / (1.005 - shares)) / 4
    return scaled
