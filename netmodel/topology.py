"""Links and nodes at one moment."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Pair = tuple[str, str]
Role = Literal["core", "customer", "peer", "transit"]

# The largest metrics of OSPF and of IS-IS, which operators set to steer traffic off a link.
_OSPF_MAX_METRIC, MAX_METRIC = 65_535, 16_777_214


@dataclass(frozen=True, slots=True)
class Link:
    """One direction of a core link, or an edge port, which carries traffic both ways."""

    name: str
    src: str
    dst: str | None = None
    up: bool = True
    capacity_bps: float | None = None
    metric: float | None = None
    delay_ms: float | None = None
    interface: str | None = None
    circuit: str | None = None
    bundle: str | None = None
    srlgs: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    role: Role = "core"
    failover_group: str | None = None

    @property
    def is_core(self) -> bool:
        return self.role == "core" and self.dst is not None

    @property
    def costed_out(self) -> bool:
        return self.metric == _OSPF_MAX_METRIC or (self.metric or 0) >= MAX_METRIC

    @property
    def series(self) -> tuple[str, ...]:
        """The names of its load series: outbound, then inbound for an edge port."""
        return (self.name,) if self.role == "core" else (self.name, f"{self.name}:in")


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    aliases: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    site: str | None = None
    lat: float | None = None
    lon: float | None = None
    overload: bool = False


@dataclass(frozen=True)
class Topology:
    """An immutable snapshot. Arrays follow the order of `links` and `nodes`."""

    links: tuple[Link, ...] = ()
    nodes: tuple[Node, ...] = ()

    @classmethod
    def of(cls, links: Iterable[Link], nodes: Iterable[Node] = ()) -> Topology:
        """Sorted by name, with a bare node for every link end that `nodes` lacks."""
        ordered = tuple(sorted(links, key=lambda link: link.name))
        known = {node.name: node for node in nodes}
        ends = {end for link in ordered for end in (link.src, link.dst) if end is not None}
        return cls(ordered, tuple(known.get(n) or Node(n) for n in sorted(ends | known.keys())))

    @cached_property
    def link_index(self) -> dict[str, int]:
        return {link.name: index for index, link in enumerate(self.links)}

    @cached_property
    def node_index(self) -> dict[str, int]:
        return {node.name: index for index, node in enumerate(self.nodes)}

    @cached_property
    def link_of_series(self) -> dict[str, Link]:
        return {name: link for link in self.links for name in link.series}

    @cached_property
    def src(self) -> NDArray[np.int64]:
        return np.array([self.node_index[link.src] for link in self.links], np.int64)

    @cached_property
    def dst(self) -> NDArray[np.int64]:
        """-1 for a link that is not part of the core."""
        ends = [self.node_index[k.dst] if k.dst and k.is_core else -1 for k in self.links]
        return np.array(ends, np.int64)

    @cached_property
    def up(self) -> NDArray[np.bool_]:
        return np.array([link.up for link in self.links], np.bool_)

    @cached_property
    def metric(self) -> NDArray[np.float64]:
        """A link with no metric routes as 1."""
        return np.array([link.metric or 1.0 for link in self.links], np.float64)

    @cached_property
    def capacity(self) -> NDArray[np.float64]:
        """In bit/s; NaN where it is unknown."""
        return np.array([link.capacity_bps or np.nan for link in self.links], np.float64)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Snapshots are cache keys, and hashing thousands of links on each look-up is slow.
        return hash((self.links, self.nodes))
