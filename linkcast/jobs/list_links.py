"""Tells the SQL views which links there are, and which series measure each."""

from functools import partial

from graphstore import links
from linkcast.jobs.run import Run
from linkcast.settings import Settings
from netmodel.limits import capacities

_FIELDS = ("src", "dst", "interface", "circuit", "role", "up")


class ListLinks:
    name = "list_links"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.step
        self._limits = settings.congestion
        self._listed: object = None

    def run(self, run: Run) -> None:
        view = run.moment.view
        join, topology = view.load_join, view.topology
        if join is self._listed:  # the view makes a new one when the topology or the series change
            return
        sizes = capacities(topology, join.keys).tolist()
        limits = self._limits.thresholds(topology, join.keys).tolist()
        rows = [
            {field: getattr(topology.link_of_series.get(name), field, None) for field in _FIELDS}
            | {"link": name, "capacity_bps": size, "limit_bps": limit}
            for name, size, limit in zip(join.keys, sizes, limits, strict=True)
        ]
        feeds = [
            (join.keys[target], view.window.grids[layer.measure].names[source])
            for layer in join.layers
            for source, target in zip(layer.sources, layer.targets, strict=True)
        ]
        run.writes.append(partial(links.replace, links=rows, feeds=feeds))
        run.afterwards.append(partial(setattr, self, "_listed", join))
