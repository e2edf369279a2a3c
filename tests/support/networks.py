"""Small networks with known traffic, for the tests of drains."""

from dataclasses import asdict, replace

import numpy as np

from forecaster import pipeline
from forecaster.whatif.question import Question, Situation
from forecaster.whatif.verdict import judge
from netmodel.change import Booking, Change
from netmodel.history import TrafficHistory
from netmodel.routing import route
from netmodel.series import Series
from netmodel.settings import DAY, HOUR
from netmodel.timeline import Timeline
from netmodel.topology import Link, Topology
from tests.support.records import T0, native

G = 1e9
STEP = 900
NOW = T0 + 3 * DAY  # midnight, when traffic is lowest
NIGHT, NOON = NOW + HOUR, NOW + 11 * HOUR
# At their noon peak. Without a-b, its 7G join the 3G on a>c.
DEMANDS = {("a", "b"): 7 * G, ("a", "c"): 3 * G, ("c", "b"): G, ("b", "a"): G, ("d", "a"): G / 2}


def circuit(a, b, number="", **fields):
    fields = {"capacity_bps": 10 * G, "metric": 10, "circuit": f"{a}-{b}{number}", **fields}
    return [Link(f"{s}>{d}{number}", s, d, **fields) for s, d in ((a, b), (b, a))]


def triangle(*more, nodes=(), **changed):
    """With d on a spur from c. `ab={...}` gives fields of that circuit, and None omits it."""
    ends = [pair for pair in ("ab", "ac", "cb", "cd") if changed.get(pair, {}) is not None]
    links = [k for pair in ends for k in circuit(*pair, **{"delay_ms": 5} | changed.get(pair, {}))]
    return Topology.of([*links, *more], nodes)


def outage(topology, change, start, end=None):
    times, states = (0, start, end), (topology, change.apply(topology), topology)
    return Timeline(times[: 3 if end else 2], states[: 3 if end else 2])


def cycle(times):
    """1 at noon and 0.4 at midnight."""
    return 0.7 - 0.3 * np.cos(2 * np.pi * np.asarray(times) / DAY)


def measured(network, demands=DEMANDS, ports=None, days=3, end=NOW, routed_on=None):
    """What a topology or a timeline reports. `ports` gives the peaks of edge series."""
    timeline = network if isinstance(network, Timeline) else Timeline.constant(network)
    times, rng = np.arange(end - int(days * DAY), end, STEP), np.random.default_rng(0)
    keys, pairs = tuple(timeline.topologies[-1].link_of_series), tuple(demands)
    flows = np.outer(cycle(times), list(demands.values()))
    flows *= rng.lognormal(0, 0.02, flows.shape)
    loads = np.outer(cycle(times), [(ports or {}).get(key, 0.0) for key in keys])
    for rows, topology in timeline.spans(times[0], STEP, len(times)):
        carried = flows[rows] @ route(routed_on or topology, pairs)
        for link, bps in zip(topology.links, carried.T, strict=True):
            loads[rows, keys.index(link.name)] += np.fmin(bps, link.capacity_bps or np.nan)
    series = (
        Series(int(times[0]), STEP, names, values.astype(np.float32))
        for names, values in ((keys, loads), (pairs, flows))
    )
    return TrafficHistory(*series, timeline)


def without_flows(history):
    return replace(history, demands=history.demands.select(()))


def situation(history, bookings=(), model=None, **more):
    return Situation(pipeline.outlook(model, history, bookings, 24), **more)


def question(start=NIGHT, hours=2, growth=1.0, matrix=None, name="", **change):
    return Question(Booking(name, start, start + hours * HOUR, Change(**change)), growth, matrix)


def answer(history, start=NIGHT, bookings=(), **asked):
    return judge(situation(history, bookings), question(start, **asked))


def as_messages(history):
    """The first topology and all the measurements, as native messages."""
    loads, flows = history.loads, history.demands
    messages = []
    for link in history.timeline.topologies[0].links:
        fields = {name: value for name, value in asdict(link).items() if value and name != "name"}
        messages.append(native("topology", loads.start, link=link.name, **fields))
    for row, time in enumerate(loads.times.tolist()):
        for name, bps in zip(loads.keys, loads.values[row].tolist(), strict=True):
            messages.append(native("interfaces", time, time + STEP, link=name, bps=bps))
        for (src, dst), bps in zip(flows.keys, flows.values[row].tolist(), strict=True):
            fields = {"src": src, "dst": dst, "bytes": round(bps * STEP / 8), "seconds": STEP}
            messages.append(native("flows", time, time + STEP, **fields))
    return messages
