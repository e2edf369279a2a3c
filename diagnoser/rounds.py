"""Probe rounds as arrays over one set of routes, with what the counters showed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from diagnoser.coverage import Coverage, Flags, Floats, Indices, cover
from netmodel.history import ProbeHistory
from netmodel.series import Series
from netmodel.topology import Topology

BAD_LOSS = 0.01  # a route or a link that loses this share of its packets is bad
BUSY_FROM, QUIET_BELOW = 0.85, 0.3  # utilization; between them bursts may or may not fill a queue
_CHUNK_PROBES = 60_000
_MOST_CONTEXT, _CONTEXT_PROBES = 5, 15_000
_PACKET_BITS = 8000
_NOTABLE = 1e-3  # the share of a link's packets that its discards or errors must reach


class Reading(IntEnum):
    """What a link's counters showed during a round. Where several hold, the last one counts."""

    UNKNOWN = 0
    QUIET = 1
    MODERATE = 2
    BUSY = 3
    DISCARDS = 4
    ERRORS = 5


@dataclass(frozen=True, eq=False)
class Rounds:
    """Consecutive rounds. `sent` is zero where a route was not probed."""

    coverage: Coverage
    times: Indices
    sent: Floats  # [round, route]
    lost: Floats  # [round, route]
    readings: NDArray[np.int8]  # [round, place]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, part: slice | Indices) -> Rounds:
        return Rounds(
            self.coverage, self.times[part], self.sent[part], self.lost[part], self.readings[part]
        )

    def chunks(self) -> Iterator[slice]:
        """Runs of rounds small enough to be worked on at once."""
        size = min(256, max(8, _CHUNK_PROBES // len(self.coverage.routes)))
        return (slice(first, first + size) for first in range(0, len(self), size))

    def without(self, hidden: Flags) -> Rounds:
        """As if these probes had not been sent."""
        return replace(self, sent=self.sent * ~hidden, lost=self.lost * ~hidden)

    @cached_property
    def loss(self) -> Floats:
        """[round, route]: minus the log of the share received, which adds up along a route."""
        return -np.log1p(-self.lost / (self.sent + 0.5))

    @cached_property
    def bad(self) -> Flags:
        return (self.lost >= BAD_LOSS * self.sent) & (self.sent > 0)


def split_rounds(history: ProbeHistory, start: int) -> Iterator[Rounds]:
    """The rounds from `start` on, in runs that share a topology and hold a usable probe."""
    sent = history.sent.between(start, history.sent.end)
    received = history.received.between(start, history.sent.end).select(sent.keys)
    for span, topology in history.timeline.spans(sent.start, sent.step, len(sent.values)):
        coverage, times = cover(topology, sent.keys), sent.times[span]
        carried = np.diff(coverage.shares.indptr) > 0
        probed = carried & (sent.values[span] > 0) & np.isfinite(received.values[span])
        if not probed.any():
            continue
        out = np.where(probed, sent.values[span], 0).astype(np.float64)
        lost = np.where(probed, out - received.values[span], 0).clip(0, out)
        yield Rounds(coverage, times, out, lost, _readings(history, topology, coverage, times))


def with_context(
    history: ProbeHistory, since: int, persistence: float
) -> Iterator[tuple[Rounds, Flags]]:
    """The rounds from `since` on in chunks, each led by earlier rounds, and which are new."""
    # Each round of context costs as much as the round itself, so a large network gets fewer.
    affordable = _CONTEXT_PROBES // (len(history.sent.keys) + 1)
    context = min(_MOST_CONTEXT, max(1, affordable)) if persistence else 0
    for span in split_rounds(history, since - context * history.sent.step):
        old = int((span.times < since).sum())
        for part in span[old:].chunks():
            rounds = span[max(0, old + part.start - context) : old + part.stop]
            yield rounds, rounds.times >= span.times[old + part.start]


def _readings(
    history: ProbeHistory, topology: Topology, coverage: Coverage, times: Indices
) -> NDArray[np.int8]:
    readings = np.zeros((len(times), coverage.places), np.int8)
    counters = history.loads, history.discards, history.errors
    if not any(series.keys for series in counters):
        return readings
    middles = times + history.sent.step // 2
    load, discards, errors = (_at(series, middles, coverage.links) for series in counters)
    utilization = load / topology.capacity[[topology.link_index[k] for k in coverage.links]]
    notable = np.fmax(_NOTABLE * load / _PACKET_BITS, 1.0)
    signs = {
        Reading.QUIET: utilization < QUIET_BELOW,
        Reading.MODERATE: utilization >= QUIET_BELOW,
        Reading.BUSY: utilization >= BUSY_FROM,
        Reading.DISCARDS: discards >= notable,
        Reading.ERRORS: errors >= np.fmax(notable, discards),
    }
    for reading, shown in signs.items():
        readings[:, : len(coverage.links)][shown] = reading
    return readings


def _at(series: Series[str], times: Indices, links: tuple[str, ...]) -> Floats:
    """[time, link]: the value of the bin that holds each time."""
    series = series.between(int(times[0]) - series.step + 1, int(times[-1]) + 1).select(links)
    bins = (times - series.start) // series.step
    inside = (bins >= 0) & (bins < len(series.values))
    values = np.full((len(times), len(links)), np.nan)
    values[inside] = series.values[bins[inside]]
    return values
