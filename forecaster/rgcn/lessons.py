"""What training draws its batches from: a history, and variations on it.

Two weeks of a few dozen links are soon learnt by heart. So the network also sees the history
backwards, and with its demands resized and sent along one another's paths, as after a reroute.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from forecaster.rgcn.graph import Graph, ends_of, graph_of
from forecaster.rgcn.inputs import Inputs
from forecaster.rgcn.loss import loss
from forecaster.rgcn.network import Network
from forecaster.rgcn.past import Floats, Indices, Past, mean, zeroed
from forecaster.steady import SteadyTraffic
from gnn.training import Progress, Schedule, fit
from netmodel.settings import HOUR

_MOST_SERIES, _MOST_DEMANDS = 128, 256  # in one lesson: a large network is taught in parts
_KEPT = 20_000  # series times origins in a lesson
_MOST_BINS = 40_000_000  # in all lessons, which bounds the memory at a very short step
_ROUND = 6  # of so many lessons, two are not remixed
_EXAMPLES = 480  # series times origins in a batch
_LEADS = 6  # drawn for each of them


@dataclass(frozen=True, eq=False)
class Lesson:
    graph: Graph
    inputs: Inputs
    block: int
    idle: float

    @classmethod
    def of(
        cls,
        traffic: SteadyTraffic,
        block: int,
        idle: float,
        examples: int,
        rng: np.random.Generator,
        ring: bool = True,
    ) -> Lesson:
        """With about `examples` pairs of a series and an origin."""
        past = Past.of(traffic.loads.values, traffic.loads.step).with_shared()
        flows = Past.of(traffic.demands.values, past.step)
        if ring:
            past, flows = past.as_ring(), flows.as_ring()
        bins, end = len(traffic.loads.values), len(past.logs)
        # A forecast begins where a slot ends, but a short history has too few such places.
        stride = past.width if len(past.slots) > 24 else 1
        first = end - bins + max(1, min(past.bins_in(6 * HOUR), bins // 8))
        origins = np.arange(end - stride, min(first, end - stride) - 1, -stride)
        origins = rng.permutation(origins)[: max(1, examples // len(traffic.loads.keys))]
        return cls(
            graph_of(traffic), Inputs.of(past, flows, np.sort(origins), block, idle), block, idle
        )

    def draw(self, network: Network, rng: np.random.Generator) -> torch.Tensor:
        """The loss on a batch."""
        past, origins = self.inputs.past, self.inputs.origins
        chosen = rng.integers(len(origins), size=max(4, _EXAMPLES // len(past.floor)))
        count = min(_LEADS, self.block)
        places = (np.arange(count) + rng.random((len(chosen), count))) / count
        leads = (places**1.25 * self.block).astype(np.int64)  # things change fastest early on
        actual = past.bins_at(origins[chosen, None] + leads)[..., :-1]
        batch, idle = self.inputs.batch(chosen, leads), np.log(past.floor + self.idle)
        return loss(
            network(self.graph, batch),
            torch.from_numpy(actual).permute(2, 0, 1),
            batch.spread,
            torch.from_numpy(idle)[:, None, None],
        )


def teach(
    network: Network,
    lessons: Sequence[Lesson],
    schedule: Schedule,
    seed: int,
    progress: Progress | None = None,
) -> float:
    def batch_loss(rng: np.random.Generator) -> torch.Tensor:
        return lessons[int(rng.integers(len(lessons)))].draw(network, rng)

    return fit(network, batch_loss, schedule, seed, progress)


def lessons_from(
    traffic: SteadyTraffic, block: int, idle: float, count: int, rng: np.random.Generator
) -> list[Lesson]:
    bins, series = traffic.loads.values.shape
    lessons = []
    for index in range(min(count, max(2, _MOST_BINS // (bins * min(series, _MOST_SERIES))))):
        part = traffic.narrowed(_neighbourhood(traffic, rng), _MOST_DEMANDS)
        if index % _ROUND >= 2:
            part = _remixed(part, rng)
        # Each ends at another bin, so that its slots and origins are new.
        stop = len(part.loads.values) - min(index // 2, len(part.loads.values) // 50)
        rows = slice(stop - 1, None, -1) if index % 2 else slice(stop)
        part = _with(part, part.loads.values[rows], part.demands.values[rows])
        lessons.append(Lesson.of(part, block, idle, _KEPT, rng))
    return lessons


def _neighbourhood(traffic: SteadyTraffic, rng: np.random.Generator) -> Indices:
    """Every column of a small network; of a large one, those around some of its nodes."""
    keys = traffic.loads.keys
    if len(keys) <= _MOST_SERIES:
        return np.arange(len(keys))
    turn = dict(
        zip(traffic.topology.node_index, rng.random(len(traffic.topology.nodes)), strict=True)
    )
    turns = [
        min((turn[node] for node in ends_of(traffic.topology, key) if node), default=rng.random())
        for key in keys
    ]
    return np.sort(np.lexsort((rng.random(len(keys)), np.array(turns)))[:_MOST_SERIES])


def _remixed(traffic: SteadyTraffic, rng: np.random.Generator) -> SteadyTraffic:
    flows = traffic.demands.values
    if flows.shape[1] < 8 or np.isfinite(flows).mean() < 0.8:
        return traffic
    # Sizes are evened out a little, or the largest demand would be all that most links show.
    size = zeroed(mean(flows, 0)) + 1e-9
    scale = (size / size.mean()) ** -0.3 * rng.lognormal(0, 0.7, len(size))
    flows = (flows * np.asarray(scale, np.float32))[:, rng.permutation(len(size))]
    routed = np.asarray(flows @ traffic.shares.astype(np.float32))
    return _with(traffic, np.where(traffic.shares.sum(0) > 0, routed, traffic.loads.values), flows)


def _with(traffic: SteadyTraffic, loads: Floats, flows: Floats) -> SteadyTraffic:
    return replace(
        traffic,
        loads=replace(traffic.loads, values=loads),
        demands=replace(traffic.demands, values=flows),
    )
