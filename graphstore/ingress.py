"""Which flow series count, so that each flow counts once: where it enters the network."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from math import inf
from typing import Literal, NamedTuple

from graphstore.identity import Identity
from graphstore.inventory import Port, spans
from graphstore.series.catalog import SeriesName
from netmodel.topology import Link

LOCAL = "local"  # the port of what a router sends itself
Side = Literal["edge", "core", "unknown"]


class Sighting(NamedTuple):
    """What one flow series meant from `since` to `until`."""

    src: str | None
    dst: str | None
    since: float = -inf
    until: float = inf
    interface: str = ""  # by which it came in
    side: Side = "edge"  # that this interface faces; one that is unknown counts as an edge
    repeated: bool = False  # sampled on its way out, and also on its way in
    rate: float | None = 1.0  # still to multiply by; None if nobody has said

    @property
    def enters(self) -> bool:
        return self.side != "core" and not self.repeated


def sightings(
    identity: Identity, flows: Sequence[SeriesName], exits: Sequence[SeriesName]
) -> list[list[Sighting]]:
    """For each of the series of `flow_bytes`, in order of time."""
    device, node = cache(identity.device), cache(identity.node)
    egress = cache(lambda name: node(name) if "/" in name else identity.hop(name))
    # A port by which a router sends traffic on to another node is a core port both ways.
    onward = {
        (device(exporter), port)
        for exporter, to, port in (name.key for name in exits)
        if egress(to) not in (None, device(exporter))
    }
    ports = _Ports(identity, onward)
    sampled_in = {(device(k[0]), k[2]) for _, k, _ in flows if len(k) > 2 and k[3] == "in"}
    entries = cache(lambda exporter, port, scaling: list(ports.entries(exporter, port, scaling)))
    found = []
    for name in flows:
        if len(name.key) == 2:
            found.append([Sighting(*map(node, name.key))])  # type: ignore[arg-type]
            continue
        exporter, to, port, direction, scaling = name.key
        src, dst = device(exporter), egress(to)
        repeated = direction == "out" and (src, port) in sampled_in
        parts = entries(exporter, port, scaling)
        found.append([Sighting(src, dst, *part[:4], repeated, part[4]) for part in parts])
    return found


class _Ports:
    def __init__(self, identity: Identity, onward: set[tuple[str | None, str]]) -> None:
        self._identity, self._onward = identity, onward
        core = [link for link in identity.topology.links if link.is_core]
        self._bundles = {identity.place(k.src, k.bundle): k for k in core if k.bundle}
        self._unplaced = {link.src for link in core if not self._has_index(link)}
        self._rates: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(dict)
        for (exporter, sampler), changes in identity.inventory.rates.items():
            self._rates[exporter][sampler] = changes

    def entries(
        self, exporter: str, port: str, scaling: str
    ) -> Iterator[tuple[float, float, str, Side, float | None]]:
        for since, until, interface in self._identity.interfaces(exporter, port):
            side = self._side(exporter, port, interface)
            for first, last, rate in self._rate(exporter, port, scaling):
                if max(since, first) < min(until, last):
                    yield max(since, first), min(until, last), interface, side, rate

    def _rate(
        self, exporter: str, port: str, scaling: str
    ) -> Sequence[tuple[float, float, float | None]]:
        """The last rate known for the flow's sampler, or else its port, or else its exporter."""
        if not scaling:
            return [(-inf, inf, 1.0)]
        known = self._rates.get(exporter)
        if not known:
            return [(-inf, inf, None)]
        own = known.get(scaling) or known.get(port) or known.get("?") or known[min(known)]
        return list(spans(own))

    def _side(self, exporter: str, port: str, interface: str) -> Side:
        identity = self._identity
        node, name = identity.place(exporter, interface)
        for candidate in self._with_parents((node, name)):
            if link := identity.link(*candidate) or self._bundles.get(candidate):
                return "core" if link.is_core else "edge"
        if port == LOCAL or (port and node not in self._unplaced):
            return "edge"
        return "core" if (node, port) in self._onward else "unknown"

    def _with_parents(self, place: Port) -> Iterator[Port]:
        """A port, the one that it is a subinterface of, and their bundles."""
        node, name = place
        for own in (place, (node, name.partition(".")[0])):
            yield own
            for state in self._identity.states.get(own, ()):
                if state.bundle:
                    yield self._identity.place(node, state.bundle)

    def _has_index(self, link: Link) -> bool:
        name = link.interface or ""
        return (
            name.startswith("#") or self._identity.place(link.src, name) in self._identity.index_of
        )
