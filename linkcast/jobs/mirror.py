"""Copies links and their recent loads to where the SQL views read them.

Telemetry is stored under its own names and joined to links in Python, which SQL cannot repeat.
"""

from functools import partial
from weakref import ref

from graphstore import mirror
from linkcast.jobs.run import Run
from linkcast.settings import Settings
from netmodel.limits import capacities

_FIELDS = ("src", "dst", "interface", "circuit", "role", "up")
_LATE_BINS = 12  # written again each time; what comes later still waits until its day settles


class Mirror:
    name = "mirror"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.step
        self._settings = settings
        self._topology: object = None
        self._basis: object = None
        self._until = 0

    def run(self, run: Run) -> None:
        view, boundary = run.moment.view, run.moment.boundary
        keys, topology = view.load_join.keys, view.topology
        # Places change with the keys, and the view has a new window when old values change.
        basis, oldest = (keys, ref(view.window)), boundary - self._settings.views.history
        start = self._until - _LATE_BINS * self.period if basis == self._basis else oldest
        if (basis, topology) != (self._basis, self._topology):
            sizes = capacities(topology, keys).tolist()
            limits = self._settings.congestion.thresholds(topology, keys).tolist()
            links = [
                {name: getattr(topology.link_of_series.get(key), name, None) for name in _FIELDS}
                | {"place": k + 1, "link": key, "capacity_bps": sizes[k], "limit_bps": limits[k]}
                for k, key in enumerate(keys)
            ]
            run.writes.append(partial(mirror.replace_links, links=links))
        loads = view.loads(max(start, oldest), boundary)
        oldest = oldest if basis == self._basis else loads.start
        run.writes.append(partial(mirror.replace_loads, loads=loads, oldest=oldest))

        def remember() -> None:
            self._basis, self._topology, self._until = basis, topology, boundary

        run.afterwards.append(remember)
