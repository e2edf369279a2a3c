"""A six-hour what-if through the API, on simulated networks: `python -m bench.drain_whatif`."""

import argparse
import sys
import time

import httpx
import numpy as np

from bench.gic_scenarios import markdown
from bench.scale_network import filled_store
from forecaster import pipeline
from forecaster.settings import RgcnSettings
from graphstore import models
from graphstore.view import View
from linkcast.reader import Reader
from netmodel.settings import DAY
from tests.support.console import serving

_ASKED = 10


def any_model(store, end):
    """Barely trained: a forecast's cost does not depend on the weights, which fit any size."""
    history = View(store, DAY).refresh(end).traffic(end - DAY, end)
    return pipeline.train(history, 72, RgcnSettings(effort=0.01), 0).to_bytes()


def measure(store, settings, network, end):
    """Seconds. Every request names another circuit, so that none is answered from a cache."""
    circuits = iter(network.rng.permutation(sorted({k.circuit for k in network.topology.links})))
    clock = [end + 60]
    with serving(Reader(store, settings, lambda: clock[0])) as url, httpx.Client() as client:

        def ask(**more):
            request = {"circuits": [str(next(circuits))], "duration": "6h", **more}
            began = time.perf_counter()
            client.post(f"{url}v1/whatif", json=request, timeout=600).raise_for_status()
            return time.perf_counter() - began

        started = ask()
        usual = [ask() for _ in range(_ASKED)]
        search = ask(duration="2h", until="+3d")
        clock[0] += settings.step
        return np.median(usual), max(usual), ask(), started, search


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, nargs="+", default=[200, 2000])
    rows, weights, end = [], None, int(time.time()) // 300 * 300
    for links in parser.parse_args().links:
        print(f"{links:,} links: filling the store", file=sys.stderr, flush=True)
        with filled_store(links, 14, end, api={"port": 0}) as (store, settings, network):
            weights = weights or any_model(store, end)
            with store.engine.begin() as connection:
                version = models.begin(connection, "rgcn", end, "first", DAY).version
                models.finish(connection, "rgcn", version, "promoted", {}, (weights, end))
            print(f"{links:,} links: asking", file=sys.stderr, flush=True)
            seconds = measure(store, settings, network, end)
        rows.append((f"{links:,}", f"{len(network.pairs):,}", *(f"{s:.2f}" for s in seconds)))
    header = "Links", "Demands", "Median, s", f"Slowest of {_ASKED}, s", "First of a step, s"
    print(markdown((*header, "First after a start, s", "Ranking 3 days of windows, s"), rows))


if __name__ == "__main__":
    main()
