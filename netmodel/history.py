"""What was measured on a network over a window: the input of the models."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from netmodel.series import Series
from netmodel.timeline import Timeline
from netmodel.topology import Pair


@dataclass(frozen=True, eq=False)
class TrafficHistory:
    """Loads and demands in bit/s, over the same bins.

    `loads` has a column for every series of the latest topology, and for measured interfaces
    that no topology names. `demands` is zero where flows were collected and a pair had none, and
    NaN where a bin is not covered. With no flows it has no columns.
    """

    loads: Series[str]
    demands: Series[Pair]
    timeline: Timeline

    def between(self, start: int, end: int) -> TrafficHistory:
        return replace(
            self, loads=self.loads.between(start, end), demands=self.demands.between(start, end)
        )


class Route(NamedTuple):
    """What a probe measures. With no `path` (of nodes) it follows the routing of its time."""

    src: str
    dst: str
    path: tuple[str, ...] = ()
    round_trip: bool = False


@dataclass(frozen=True, eq=False)
class ProbeHistory:
    """Packet counts by round and route; NaN where a route was not probed.

    The link series are further evidence, in bins of their own: `loads` in bit/s, `discards` and
    `errors` in packets a second. They have no columns where there are no counters.
    """

    sent: Series[Route]
    received: Series[Route]
    timeline: Timeline
    loads: Series[str]
    discards: Series[str]
    errors: Series[str]

    def between(self, start: int, end: int) -> ProbeHistory:
        series = ("sent", "received", "loads", "discards", "errors")
        return replace(self, **{name: getattr(self, name).between(start, end) for name in series})
