"""Every single failure, against pyNTM on the same networks: `python -m bench.drain_sweep`."""

import io
import sys
import time
from contextlib import redirect_stdout
from itertools import permutations

import numpy as np
import pyNTM

from bench.gic_scenarios import markdown
from linkcast.simulation import provision, real_topology
from netmodel.failures import single_failures, sweep
from netmodel.routing import route

_NETWORKS = "abilene", "nobel-germany", "geant"


class Peer:
    """A topology in pyNTM. Each link needs a `circuit` that it shares with its opposite."""

    def __init__(self, topology, pairs, demands):
        nodes = {node.name: pyNTM.Node(node.name) for node in topology.nodes}
        self._interfaces = [
            pyNTM.Interface(k.name, int(k.metric), 1e12, nodes[k.src], nodes[k.dst], k.circuit)
            for k in topology.links
        ]
        wanted = {
            pyNTM.Demand(nodes[src], nodes[dst], float(bps))
            for (src, dst), bps in zip(pairs, demands, strict=True)
        }
        self._model = pyNTM.Model(set(self._interfaces), set(nodes.values()), wanted, set())

    def loads(self, failed=()):
        """By link, with the links of these indices down."""
        for index, interface in enumerate(self._interfaces):
            interface.failed = index in failed
        with redirect_stdout(io.StringIO()):
            self._model.update_simulation()
        return np.array([0 if i.failed else i.traffic for i in self._interfaces], np.float64)


def compare(name):
    nodes, circuits = real_topology(f"sndlib/{name}")
    pairs = list(permutations([node.name for node in nodes], 2))
    demands = np.random.default_rng(0).lognormal(20, 1, len(pairs))
    topology = provision(nodes, circuits, pairs, demands)
    peer, began = Peer(topology, pairs, demands), time.perf_counter()
    failures = single_failures(topology)
    ours = demands @ route(topology, pairs) + sweep(topology, pairs, demands, failures).change
    between = time.perf_counter()
    theirs = np.array([peer.loads(failure.links) for failure in failures])
    own, other = between - began, time.perf_counter() - between
    apart = abs(ours - theirs).max() / theirs.max()
    sizes = len(topology.links), len(pairs), len(failures)
    return (
        name,
        *sizes,
        f"{1000 * own:.1f}",
        f"{1000 * other:,.0f}",
        f"{other / own:,.0f}",
        f"{apart:.0e}",
    )


def main():
    rows = []
    compare("polska")  # so that neither side pays for first calls
    for name in _NETWORKS:
        print(name, file=sys.stderr, flush=True)
        rows.append(compare(name))
    header = "Network", "Links", "Demands", "Failures", "linkcast, ms", "pyNTM, ms", "Ratio"
    print(markdown((*header, "Largest difference"), rows))


if __name__ == "__main__":
    main()
