"""The store as jobs read it: the network and its measurements over a rolling window."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from graphstore import facts, joins
from graphstore.database import Store, sql
from graphstore.identity import Identity, identity_of
from graphstore.inventory import Inventory
from graphstore.joins import Join, Layer, Names
from graphstore.series import counters, days
from graphstore.series.catalog import SeriesName
from graphstore.series.measures import MEASURES
from graphstore.series.window import Window
from graphstore.topology import NetworkHistory
from netmodel.change import Booking
from netmodel.history import ProbeHistory, Route, TrafficHistory
from netmodel.series import Key, Series
from netmodel.settings import DAY, HOUR
from netmodel.timeline import Timeline
from netmodel.topology import Pair, Topology

_SPARE_BINS = 288  # the window is read again each time the clock has used these up
_FLOWS_COMPLETE = 0.95  # a bin counts once this share of its bytes has usually arrived

_NEEDS = {"flow_bytes": "flow_exits", "out_octets32": "polls32", "in_octets32": "polls32"}

Joiner = Callable[[Topology, Names, Inventory], Join[Key]]


class View:
    """The `span` seconds up to the time of the last `refresh`, held in memory.

    Reads return copies, in bins that start in [start, end), cut to that span. If `measures` are
    given, no others are loaded.
    """

    def __init__(self, store: Store, span: int, measures: Collection[str] | None = None) -> None:
        self._measures = measures and {*measures, *(_NEEDS.get(m, m) for m in measures)}
        self.store, self.span = store, -(-span // store.step) * store.step
        self.now = 0.0
        self.present = 0.0  # set it to read the past by today's names, with all its flows in
        self._window: Window | None = None
        self._network = NetworkHistory(0, store.probe_round)
        self._last_fact = 0
        self._joins: dict[tuple[str, ...], tuple[object, Join[Any]]] = {}

    def refresh(self, now: float, known_at: float = float("inf")) -> "View":
        """Move to `now` and take in what was stored since, bar facts learnt after `known_at`."""
        with self.store.snapshot() as connection:
            settled, revision, last_fact = sql(
                connection,
                """select settled_revision, (select coalesce(max(revision), 0) from bins),
                       (select coalesce(max(id), 0) from facts) from store""",
            ).one()
            # Taken out while it changes, so that a failure halfway leaves nothing half applied.
            window, self._window, self.now = self._window, None, now
            if not window or settled > window.revision or not self._fits(window):
                window, self._joins = None, {}
                end = self._boundary + _SPARE_BINS * self.store.step
                window = Window(
                    connection, self.store, self._boundary - self.span, end, self._measures
                )
                self._last_fact = 0
            window.catch_up(connection, max(revision, settled))
            if last_fact > self._last_fact:
                self._read_facts(connection, window.start, known_at)
                self._last_fact = last_fact
            self._window = window
        return self

    @property
    def timeline(self) -> Timeline:
        return self._network.timeline

    @property
    def topology(self) -> Topology:
        return self.timeline.at(max(self.now, self.present))

    @property
    def inventory(self) -> Inventory:
        return self._network.state.inventory

    @property
    def identity(self) -> Identity:
        return identity_of(self.topology, self.inventory)

    @property
    def bookings(self) -> list[Booking]:
        """All that are not cancelled, past ones too, by start."""
        return sorted(self._network.state.bookings.values(), key=lambda b: (b.start, b.id))

    def first_time(self, measures: Sequence[str]) -> int:
        """When the span's values of these measures begin; past `now` if there are none."""
        first = min(self.window.grids[measure].first for measure in measures)
        return max(first, self._boundary - self.span)

    @property
    def window(self) -> Window:
        assert self._window, "refresh the view before reading it"
        return self._window

    def loads(self, start: int, end: int) -> Series[str]:
        """Bit/s on every link, and on each measured port that the topology does not name."""
        return self._gather(self.load_join, start, end, self.store.step, add=False)

    @property
    def load_join(self) -> Join[str]:
        return self._join(joins.join_ports, *joins.LOAD_MEASURES)

    def was_retired(self, port: SeriesName) -> bool:
        """Whether this port belonged to a link that has been removed from the topology."""
        device, interface = port.key
        place = self.identity.place(device, interface) if device else port.key
        return place in self._network.state.retired

    def demands(self, start: int, end: int) -> Series[Pair]:
        """Bit/s between nodes. A bin is a gap for a node whose flows are absent or still due."""
        step = self.store.step
        live = self._between_nodes(start, end, "flow_bytes", "flow_exits")
        if live.values.size:
            live.values[:] *= np.float32(8 / step)
            live.values[live.times + step + self.flow_lag() > max(self.now, self.present)] = np.nan
        if not self.window.grids["imported_demand"].names:
            return live
        imported = self._between_nodes(start, end, "imported_demand")
        keys = sorted({*live.keys, *imported.keys})
        live, imported = (_silent_as_zero(part.select(keys)) for part in (live, imported))
        np.copyto(live.values, imported.values, where=np.isnan(live.values))
        return live

    def _between_nodes(self, start: int, end: int, *measures: str) -> Series[Pair]:
        join = self._join(joins.join_flows, *measures)
        return _silent_as_zero(self._gather(join, start, end, self.store.step))

    def probe_results(self, measure: str, start: int, end: int) -> Series[Route]:
        join = self._join(joins.join_probes, measure)
        return self._gather(join, start, end, self.store.probe_round, add=measure != "rtt_ms")

    def traffic(self, start: int, end: int) -> TrafficHistory:
        return TrafficHistory(self.loads(start, end), self.demands(start, end), self.timeline)

    def probes(self, start: int, end: int) -> ProbeHistory:
        step = self.store.step
        sent = self.probe_results("sent", start, end)
        received = self.probe_results("received", start, end).select(sent.keys)
        bins = start // step * step, -(-end // step) * step
        discards, errors = (
            self._gather(self._join(joins.join_ports, *measures), *bins, step, add=False)
            for measures in (("discards",), ("in_errors", "errors"))
        )
        return ProbeHistory(sent, received, self.timeline, self.loads(*bins), discards, errors)

    @property
    def _boundary(self) -> int:
        return int(self.now // self.store.step * self.store.step)

    def _fits(self, window: Window) -> bool:
        return window.start + self.span <= self._boundary < window.end - self.store.step

    def _read_facts(self, connection: Connection, since: int, known_at: float) -> None:
        new = facts.read(connection, self._last_fact, known_at)
        if self._last_fact and new and not self._network.follows(new[0]):
            self._last_fact, new = 0, facts.read(connection, 0, known_at)
        if not self._last_fact:
            self._network = NetworkHistory(since, self.store.probe_round)
        self._network.extend(new)

    def _join(self, joiner: Joiner[Key], *measures: str) -> Join[Key]:
        names = {measure: self.window.grids[measure].names for measure in measures}
        inventory = self.inventory
        version = (
            self.topology,
            inventory,
            inventory.version,
            [len(series) for series in names.values()],
        )
        if measures not in self._joins or self._joins[measures][0] != version:
            self._joins[measures] = version, joiner(self.topology, names, inventory)
        return self._joins[measures][1]

    def _gather(
        self, join: Join[Key], start: int, end: int, step: int, add: bool = True
    ) -> Series[Key]:
        """Where several series feed one key they are added, or else the first with a value wins."""
        start = -(-max(start, self._boundary - self.span) // step) * step
        end = max(start, -(-min(end, self._boundary + self.store.step) // step) * step)
        values = np.full(((end - start) // step, len(join.keys)), np.nan, np.float32)
        for depth, layer in enumerate(join.layers):
            measure, sources, targets = layer[:3]
            found = self.window.grids[measure].between(start, end)
            if depth == 0 and len(targets) == len(join.keys) and layer.is_plain:
                np.take(found, sources[np.argsort(targets)], 1, values, "clip")
                self._to_bps(measure, values, join.keys, start)
                continue
            new, old = found.take(sources, 1), values.take(targets, 1)
            self._to_bps(measure, new, [join.keys[target] for target in targets], start)
            if not layer.is_plain:
                self._confine(layer, new, join.keys, start)
            values[:, targets] = np.where(np.isnan(old), new, old + np.nan_to_num(new) * add)
        for aggregate in join.aggregates:
            aggregate.fill(values)
        return Series(start, step, join.keys, values)

    def _confine(
        self, layer: Layer, values: NDArray[np.float32], keys: Sequence[Any], start: int
    ) -> None:
        """Scale a layer's values, and blank those that it has no say in."""
        step, since, until = self.store.step, layer.since, layer.until
        if MEASURES[layer.measure].reduction == "rate":
            # The readings on either side of a renumbering are of two different ports.
            since, until = since + step / 2, until - 1.5 * step
        middles = start + step * (np.arange(len(values)) + 0.5)
        values[(middles < since) | (middles >= until)] = np.nan
        values *= np.float32(layer.scale)
        if MEASURES[layer.measure].wraps:
            values[:, self.wraps_too_fast(layer, keys)] = np.nan

    def wraps_too_fast(self, layer: Layer, keys: Sequence[str]) -> NDArray[np.bool_]:
        """Which 32-bit counters of a layer a full link would take right round between two polls."""
        grid, names = self.window.grids["polls32"], self.window.grids[layer.measure].names
        polls = grid.between(self.window.start, self.window.end)
        column = {name.key: place for place, name in enumerate(grid.names)}
        verdicts = []
        for source, target in zip(layer.sources, layer.targets, strict=True):
            link, own = (
                self.topology.link_of_series.get(keys[target]),
                column.get(names[source].key),
            )
            seconds = 0.0 if own is None else counters.poll_interval(polls[:, own], grid.step)
            verdicts.append(seconds * ((link and link.capacity_bps) or 0) >= 8 * counters.WRAP)
        return np.array(verdicts, np.bool_)

    def _to_bps(
        self, measure: str, values: NDArray[np.float32], links: Sequence[Any], start: int
    ) -> None:
        if "_octets" in measure:
            values *= 8
        elif measure == "utilization":
            latest = self.topology.link_of_series
            for bins, topology in self.timeline.spans(start, self.store.step, len(values)):
                then = topology.link_of_series
                known = ((then.get(name), latest.get(name)) for name in links)
                values[bins] *= [
                    next((k.capacity_bps for k in pair if k and k.capacity_bps), np.nan)
                    for pair in known
                ]

    def flow_lag(self) -> float:
        """Seconds after a bin's end by which exporters have lately reported nearly all of it."""
        grid, step = self.window.grids["flow_lag"], self.store.step
        since = self._boundary - min(self.span, -(-6 * HOUR // step) * step)
        lags = np.array([float(name.key[0]) for name in grid.names])
        volume = np.nansum(grid.between(since, self._boundary), 0)[np.argsort(lags)].cumsum()
        if not volume.any():
            return 0.0
        return float(np.sort(lags)[np.searchsorted(volume, _FLOWS_COMPLETE * volume[-1])])


def _silent_as_zero(demands: Series[Pair]) -> Series[Pair]:
    """In place. Where a node was heard from, its pairs with no value sent nothing."""
    if demands.values.size:
        _, first = np.unique([src for src, _ in demands.keys], return_index=True)
        for columns in map(slice, first, [*first[1:], None]):
            block = demands.values[:, columns]
            absent = np.isnan(block)
            block[absent & ~absent.all(1, keepdims=True)] = 0
    return demands


def stored_views(
    store: Store,
    since: float = 0,
    until: float = float("inf"),
    measures: Collection[str] | None = None,
) -> Iterator[tuple[View, int, int]]:
    """All history, a few days at a time: a view, and the start and end of what to read from it."""
    with store.engine.connect() as connection:
        first, last = days.extent(connection) or (0, 0)
    span = DAY * max(1, store.step // 100)
    for start in range(max(first, int(since // DAY * DAY)), int(min(last, until)), span):
        end = int(min(start + span, until))
        view = View(store, span, measures).refresh(start + span)
        view.present = time.time()
        yield view, int(max(start, since)), end
