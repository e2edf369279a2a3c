"""A simulated network on a real topology, with scripted incidents, as native messages."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import permutations
from typing import Any, NamedTuple

import msgspec
import numpy as np
import topohub
from numpy.typing import NDArray

from ingest.recording import Message
from linkcast.errors import UsageError
from netmodel.change import Change
from netmodel.routing import route
from netmodel.simulated import demands_over_time, gravity
from netmodel.topology import Link, Node, Topology

BOOKING = "splice-repair"
_TOTAL_BPS = 900e9
_PORT_BPS = 10e9
_USUAL_PEAK = 0.6  # the utilization that capacities are chosen for
_CUT_PEAK = 1.15  # the cut is the one that takes another link closest to this
_MONITORS, _PACKETS, _LOSS = 8, 500, 0.04
_KM_PER_MS = 200


class Span(NamedTuple):
    start: int
    end: int

    def holds(self, time: int) -> bool:
        return self.start <= time < self.end


@dataclass(frozen=True)
class Script:
    """When things happen, in epoch seconds that are multiples of `step`."""

    whole: Span
    step: int
    peak: int  # any one of the daily peaks
    cut: Span
    lossy: Span
    silent: Span
    # Each time that the drain of the cut circuit is booked anew: for a window, or cancelled.
    bookings: tuple[tuple[int, Span | None], ...] = ()


def real_topology(name: str) -> tuple[list[Node], list[tuple[str, str, float]]]:
    """The nodes of a topohub network, and its circuits as (one end, the other, km)."""
    try:
        data = topohub.get(name)
    except (KeyError, OSError) as error:
        raise UsageError(f"topohub has no {name!r}; try sndlib/polska") from error
    nodes = {
        node["id"]: Node(str(node["name"]), site=str(node["name"]), lon=lon, lat=lat)
        for node in data["nodes"]
        for lon, lat in [node["pos"]]
    }
    ends = [(nodes[e["source"]].name, nodes[e["target"]].name, e["dist"]) for e in data["edges"]]
    return list(nodes.values()), ends


class Simulation:
    def __init__(self, script: Script, topology: str = "sndlib/polska", seed: int = 1) -> None:
        self.script, self._rng = script, np.random.default_rng(seed)
        nodes, circuits = real_topology(topology)
        self._pairs = list(permutations([node.name for node in nodes], 2))
        matrix = gravity(len(nodes), self._rng)
        peak = _TOTAL_BPS * matrix[~np.eye(len(nodes), dtype=bool)]
        self.topology = provision(nodes, circuits, self._pairs, peak)
        self.cut = self._choose_cut(peak)
        broken = Change(circuits=(self.cut,)).apply(self.topology)
        self._shares = [route(state, self._pairs) for state in (self.topology, broken)]
        self.times = np.arange(*script.whole, script.step)
        self._demands = demands_over_time(peak, self.times - script.peak, script.step, self._rng)

        monitors = set(self._rng.permutation([node.name for node in nodes])[:_MONITORS])
        self._probed = [index for index, pair in enumerate(self._pairs) if monitors >= set(pair)]
        self._routes = [shares[self._probed] for shares in self._shares]
        # The lossy link is the busiest probed one that the cut leaves alone.
        steady = np.minimum(*(routes.sum(0) for routes in self._routes))
        self.lossy = self.topology.links[int(steady.argmax())].name
        # Likewise, the device that falls silent is the one whose links the cut changes least.
        moved = np.abs(peak @ (self._shares[1] - self._shares[0]))
        self.silent = self.topology.nodes[np.bincount(self.topology.src, moved).argmin()].name

    def offered(self, index: int) -> NDArray[np.float64]:
        """The true load on each link in this bin, which can be more than it carries."""
        is_cut = self.script.cut.holds(int(self.times[index]))
        return np.asarray(self._demands[index] @ self._shares[is_cut])

    def __iter__(self) -> Iterator[Message]:
        start = self.script.whole.start
        for node in self.topology.nodes:
            yield _message("topology", start, start, node=node.name, **_fields(node))
        for link in self.topology.links:
            yield _message("topology", start, start, link=link.name, **_fields(link))
        for index, time in enumerate(self.times.tolist()):
            yield from self._announcements(time)
            yield from self._telemetry(index, time)

    def _announcements(self, time: int) -> Iterator[Message]:
        if time in self.script.cut:
            for link in self.topology.links:
                if link.circuit == self.cut:
                    up = time == self.script.cut.end
                    yield _message("topology", time, time, link=link.name, up=up)
        for booked_at, window in self.script.bookings:
            if time == booked_at:
                when = window._asdict() if window else {"cancelled": True}
                yield _message("maintenance", time, time, id=BOOKING, circuits=[self.cut], **when)

    def _telemetry(self, index: int, time: int) -> Iterator[Message]:
        script, topology = self.script, self.topology
        arrival, offered = time + script.step, self.offered(index)
        for link, bps in zip(topology.links, np.minimum(offered, topology.capacity), strict=True):
            if not (link.src == self.silent and script.silent.holds(time)):
                port = {"device": link.src, "interface": link.interface}
                yield _message("interfaces", time, arrival, **port, bps=round(bps))

        sampled = self._demands[index] * self._rng.lognormal(0, 0.05, len(self._pairs))
        for (src, dst), bps in zip(self._pairs, sampled, strict=True):
            size = round(bps * script.step / 8)
            yield _message(
                "flows", time, arrival, src=src, dst=dst, bytes=size, seconds=script.step
            )

        loss = 1e-4 + (1 - topology.capacity / np.maximum(offered, topology.capacity))
        loss[topology.link_index[self.lossy]] += _LOSS * script.lossy.holds(time)
        delivered = np.exp(self._routes[script.cut.holds(time)] @ np.log1p(-loss))
        for pair, count in zip(self._probed, self._rng.binomial(_PACKETS, delivered), strict=True):
            src, dst = self._pairs[pair]
            yield _message(
                "probes", time, arrival, src=src, dst=dst, sent=_PACKETS, received=int(count)
            )

    def _choose_cut(self, peak: NDArray[np.float64]) -> str:
        def miss(circuit: str) -> float:
            shares = route(Change(circuits=(circuit,)).apply(self.topology), self._pairs)
            isolates = (shares.sum(1) == 0).any()
            return float(abs((peak @ shares / self.topology.capacity).max() - _CUT_PEAK) + isolates)

        return min(sorted({link.circuit or "" for link in self.topology.links}), key=miss)


def provision(
    nodes: list[Node],
    circuits: list[tuple[str, str, float]],
    pairs: list[tuple[str, str]],
    peak: NDArray[np.float64],
) -> Topology:
    """Metrics follow distance, and each circuit gets the ports that its daily peak needs."""

    def build(capacities: dict[str, float]) -> Topology:
        links = [
            Link(
                f"{src}>{dst}",
                src,
                dst,
                capacity_bps=capacities.get(f"{a}-{b}"),
                metric=round(km) + 1,
                delay_ms=round(km / _KM_PER_MS, 2),
                interface=f"ae{number}",
                circuit=f"{a}-{b}",
            )
            for number, (a, b, km) in enumerate(circuits)
            for src, dst in ((a, b), (b, a))
        ]
        return Topology.of(links, nodes)

    bare = build({})
    loads = peak @ route(bare, pairs)
    ports = np.ceil(np.maximum(loads, np.median(loads)) / _USUAL_PEAK / _PORT_BPS)
    # Sorted by need, so that the busier direction of each circuit decides.
    needs = sorted(zip(ports.tolist(), (link.circuit or "" for link in bare.links), strict=True))
    return build({circuit: count * _PORT_BPS for count, circuit in needs})


def _fields(entity: Link | Node) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(entity).items() if value and name != "name"}
    return fields | {"tags": ["simulated"]} if isinstance(entity, Link) else fields


def _message(topic: str, time: int, arrival: int, **fields: Any) -> Message:
    value = msgspec.json.encode({"time": time, **fields})
    return Message(f"linkcast.{topic}", 1000 * arrival, None, value)
