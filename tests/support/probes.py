"""Small networks whose probes lose exactly what a test says."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from bench.gic_scenarios import STEP, as_history
from diagnoser import gic
from netmodel.history import Route
from netmodel.series import Series
from netmodel.topology import Link, Topology


def network(paths, **changes):
    """Both directions of each hop of paths such as "abc". `ab={"up": False}` changes a>b."""
    hops = {hop for path in paths for way in (path, path[::-1]) for hop in pairwise(way)}
    return Topology.of(
        Link(f"{a}>{b}", a, b, capacity_bps=1e10, **changes.get(a + b, {})) for a, b in hops
    )


def received(path, loss, packets=1000):
    """`loss` is by link, or by the node that answers."""
    places = [*map(">".join, pairwise(path)), path[-1]]
    return round(packets * np.prod([1 - loss.get(place, 0) for place in places]))


def probed(paths, *rounds, packets=1000, topology=None, routes=None, **counters):
    """One round for each table of losses. Counters are `loads`, `discards` or `errors`, by link."""
    got = np.array([[received(path, loss, packets) for path in paths] for loss in rounds])
    routes = routes or [Route(path[0], path[-1], tuple(path)) for path in paths]
    history = as_history(topology or network(paths), routes, np.full_like(got, packets), got)
    series = {
        name: Series(0, STEP, tuple(values), np.float32([list(values.values())] * len(rounds)))
        for name, values in counters.items()
    }
    return replace(history, **series)


def latest(history, model=None):
    (diagnosis,) = gic.diagnose(model, history, history.sent.end - STEP)
    return diagnosis


def blamed(diagnosis):
    return {link for link, probability in diagnosis.links.items() if probability >= 0.5}
