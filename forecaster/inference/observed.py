"""What state the network was really in, bin by bin, and which measurements that disturbed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from forecaster.inference.arrays import Flags, Indices, spread
from forecaster.inference.router import columns_of, fingerprint, has_metrics, routing_key
from forecaster.rgcn.past import quantiles
from netmodel.change import Change, opposite_links
from netmodel.failures import isolated
from netmodel.history import TrafficHistory
from netmodel.plan import drained_links
from netmodel.series import Series
from netmodel.settings import DAY
from netmodel.timeline import Timeline
from netmodel.topology import Topology

BUSY_BPS = 1e6  # a link that usually carries less may fall silent by chance
SILENT = 1e-3  # of its usual load: keep-alives still cross a drained link
# A counter this near its capacity is saturated. Far above it, the capacity is wrong.
SATURATED = 0.98, 1.05
_MOST_SILENCES = 32


@dataclass(frozen=True, eq=False)
class Epoch:
    """All the bins that were routed in one way."""

    topology: Topology
    rows: Indices


def epochs_of(timeline: Timeline, loads: Series[str]) -> list[Epoch]:
    """The longest first. A bin within which the routing changed belongs to none."""
    count = len(loads.values)
    whole = np.ones(count, np.bool_)
    changes = zip(timeline.times[1:], timeline.topologies, timeline.topologies[1:], strict=False)
    for time, before, after in changes:
        row, offset = divmod(time - loads.start, loads.step)
        inside = 0 <= row < count and 0.05 < offset / loads.step < 0.95
        if inside and routing_key(before) != routing_key(after):
            whole[int(row)] = False
    topologies = {}
    masks: dict[int, Flags] = {}
    for rows, topology in timeline.spans(loads.start, loads.step, count):
        key = routing_key(topology)
        topologies[key] = topology
        masks.setdefault(key, np.zeros(count, np.bool_))[rows] = True
    epochs = [Epoch(topologies[key], np.flatnonzero(mask & whole)) for key, mask in masks.items()]
    return sorted((e for e in epochs if len(e.rows)), key=lambda epoch: -len(epoch.rows))


def saturated(timeline: Timeline, loads: Series[str]) -> Flags:
    """[bin, column]: where the counter is only a lower bound on the load offered."""
    marks = np.zeros(loads.values.shape, np.bool_)
    for rows, topology in timeline.spans(loads.start, loads.step, len(marks)):
        capacity, values = columns_of(topology, loads.keys).capacity, loads.values[rows]
        low, high = (np.float32(share) * capacity.astype(np.float32) for share in SATURATED)
        marks[rows] = (values >= low) & (values <= high)
    return marks


def observed_timeline(history: TrafficHistory) -> Timeline:
    """The timeline, put right where the counters contradict it."""
    timeline = _backdated(history.timeline, history.loads)
    if history.demands.keys or has_metrics(timeline.topologies[-1]):
        return _with_silences(timeline, history.loads)
    return timeline


def _backdated(timeline: Timeline, loads: Series[str]) -> Timeline:
    """A link that carried traffic before the topology named it was there all along."""
    topologies = list(timeline.topologies)
    for index in reversed(range(len(topologies) - 1)):
        then, after = (columns_of(t, loads.keys) for t in topologies[index : index + 2])
        if (late := after.routed & (then.link < 0)).any():
            start = int(timeline.times[index]) if index else loads.start
            before = loads.between(start, int(timeline.times[index + 1]) - loads.step)
            if (before.values[:, late] > BUSY_BPS).any():
                topologies[index] = topologies[index + 1]
    return Timeline(timeline.times, tuple(topologies))


def _with_silences(timeline: Timeline, loads: Series[str]) -> Timeline:
    """A busy circuit that falls silent both ways was drained, though no record says so."""
    latest, values = timeline.topologies[-1], loads.values
    if len(values) < 2 or not latest.links:
        return timeline
    usual = quantiles(values[spread(np.arange(len(values)), 48)].T, [0.75])[0]
    busy = columns_of(latest, loads.keys).core & (usual >= BUSY_BPS)
    silent = values <= np.where(busy, SILENT * usual, -1).astype(np.float32)
    for rows, topology in timeline.spans(loads.start, loads.step, len(values)):
        silent[rows] &= _expected_busy(topology, loads.keys)
    # When most links read zero together, the fault is the collector's.
    silent[silent.sum(1) > max(2, busy.sum() / 2)] = False
    if not silent.any():
        return timeline
    runs, opposite = {}, opposite_links(latest)
    for row in np.flatnonzero(silent.any(1)):
        names = {loads.keys[column] for column in np.flatnonzero(silent[row])}
        runs[int(row)] = tuple(sorted(n for n in names if names.intersection(opposite[n])))
    kept = dict(Counter(filter(None, runs.values())).most_common(_MOST_SILENCES))
    edges = {loads.start + int(row + after) * loads.step for row in runs for after in (0, 1)}
    times: list[float] = []
    topologies: list[Topology] = []
    for time in sorted({*timeline.times, loads.start - loads.step, *edges}):
        place = min(int((time - loads.start) // loads.step), len(values) - 1)
        topology, out = timeline.at(time), runs.get(place, ())
        topology = _without(topology, out) if out in kept else topology
        if not topologies or topology is not topologies[-1]:
            times.append(time)
            topologies.append(topology)
    return Timeline(tuple(times), tuple(topologies))


@lru_cache(maxsize=256)
def _expected_busy(topology: Topology, keys: tuple[str, ...]) -> Flags:
    """Columns whose silence the topology does not already account for."""
    columns = columns_of(topology, keys)
    drained = drained_links(topology)
    used = fingerprint(topology, keys) > 0 if has_metrics(topology) else columns.routed
    return np.asarray(used & np.array([key not in drained for key in keys], np.bool_))


@lru_cache(maxsize=256)
def _without(topology: Topology, links: tuple[str, ...]) -> Topology:
    """Unless that cuts the network: a spur falls silent whenever its node has nothing to send."""
    drained = Change(links=links, one_way=True).apply(topology)
    return topology if isolated(topology, drained) else drained


def usual_topology(timeline: Timeline, time: float) -> Topology:
    """The one whose routing held longest in the two days before `time`."""
    held: Counter[int] = Counter()
    topologies = {}
    starts, ends = (-np.inf, *timeline.times[1:]), (*timeline.times[1:], np.inf)
    for start, end, topology in zip(starts, ends, timeline.topologies, strict=True):
        if (overlap := min(end, time) - max(start, time - 2 * DAY)) > 0:
            held[routing_key(topology)] += round(overlap)
            topologies[routing_key(topology)] = topology
    return topologies[held.most_common(1)[0][0]]


def columns_moved(before: Topology, after: Topology, keys: tuple[str, ...]) -> Flags:
    """The columns whose load a change of topology can move."""
    if routing_key(before) == routing_key(after):
        return np.zeros(len(keys), np.bool_)
    old, new = columns_of(before, keys), columns_of(after, keys)
    switched = old.down != new.down
    if (switched & ~new.core).any() or not has_metrics(after):
        return np.asarray(switched | new.core | (switched & ~new.core).any())
    same = np.isclose(fingerprint(before, keys), fingerprint(after, keys), rtol=1e-9)
    return np.asarray(switched | ~same)


def disturbed(history: TrafficHistory) -> Flags:
    """[bin, column]: loads that are saturated, or that a drain or a failure has moved.

    A change that has lasted a day is the new normal.
    """
    loads, timeline = history.loads, observed_timeline(history)
    marks = saturated(timeline, loads)
    starts, ends = (-np.inf, *timeline.times[1:]), (*timeline.times[1:], np.inf)
    for start, end, topology in zip(starts, ends, timeline.topologies, strict=True):
        until = min(end, start + DAY)
        touched = (loads.times < until) & (loads.times + loads.step > start)
        if touched.any():
            marks[touched] |= columns_moved(usual_topology(timeline, start), topology, loads.keys)
    for rows, topology in timeline.spans(loads.start, loads.step, len(marks)):
        marks[rows] |= columns_of(topology, loads.keys).down
    return marks
