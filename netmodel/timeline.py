"""A topology that changes over time."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from netmodel.topology import Topology


@dataclass(frozen=True)
class Timeline:
    """`topologies[i]` holds from `times[i]` (epoch seconds, rising) until the next.

    The first also stands for all earlier times, so telemetry that predates it joins up.
    """

    times: tuple[float, ...] = (0.0,)
    topologies: tuple[Topology, ...] = (Topology(),)

    @classmethod
    def constant(cls, topology: Topology) -> "Timeline":
        return cls((0.0,), (topology,))

    def at(self, time: float) -> Topology:
        return self.topologies[max(0, bisect_right(self.times, time) - 1)]

    def spans(self, start: int, step: int, count: int) -> Iterator[tuple[slice, Topology]]:
        """Runs of bins with one topology: the one that holds at each bin's middle."""
        first = 0
        for topology, until in zip(self.topologies, (*self.times[1:], None), strict=True):
            stop = count if until is None else min(count, -int((start + step / 2 - until) // step))
            if stop > first:
                yield slice(first, stop), topology
                first = stop
