"""What training and one forecast cost, on Abilene and on a large simulated network.

    python -m bench.forecast_speed [--links 2000] [--chronos]

Times cover the model alone, with the history already in memory.
"""

import argparse
import resource
import sys
import time

import numpy as np
import torch

from bench.forecast_cases import CONFIRMATION, Case
from bench.gic_scenarios import markdown
from bench.scale_network import Network
from forecaster import rgcn
from forecaster.steady import SteadyTraffic
from netmodel.routing import route
from netmodel.series import Series
from netmodel.settings import DAY, HOUR

STEP = 300


def large(links: int) -> Case:
    network, day = Network(links), DAY // STEP
    shares = route(network.topology, network.pairs)
    loads, flows = (np.empty((14 * day, size), np.float32) for size in shares.shape[::-1])
    for first in range(0, len(loads), day):
        made = network.traffic(first * STEP, (first + day) * STEP, STEP)
        loads[first : first + day] = made["bps"]
        flows[first : first + day] = made["flow_bytes"] * 8 / STEP
    traffic = SteadyTraffic(
        Series(0, STEP, tuple(network.topology.link_index), loads),
        Series(0, STEP, tuple(network.pairs), flows),
        shares,
        network.topology,
    )
    return Case(traffic, len(loads), 6 * HOUR // STEP)


def timed(work, repeats=1):
    """Its last result, and the median CPU and wall seconds."""
    spent = []
    for _ in range(repeats):
        began = np.array([time.process_time(), time.perf_counter()])
        result = work()
        spent.append([time.process_time(), time.perf_counter()] - began)
    return result, *np.median(spent, 0)


def measure(name: str, case: Case, repeats: int) -> tuple[str, ...]:
    print(f"{name}: training and forecasting", file=sys.stderr)
    past = case.between(0, case.window)
    model, training, waited = timed(case.train)
    costs = [
        timed(lambda m=m: rgcn.forecast(m, past, case.horizon), repeats)[1] for m in (model, None)
    ]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    forecasts = (f"{1000 * cost:,.0f} ms" for cost in costs)
    return name, f"{training:.1f} s", f"{waited:.1f} s", *forecasts, f"{peak:.1f} GB"


def chronos_seconds(case: Case) -> float:
    from chronos import BaseChronosPipeline

    model = BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    context = case.traffic.loads.values[case.window - 2048 : case.window].T / 1e6
    return timed(lambda: model.predict_quantiles([context], case.horizon), 2)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=2000)
    parser.add_argument("--chronos", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    abilene = Case.named(CONFIRMATION[0])
    rows = [
        measure("Abilene, 14 days", abilene, 20),
        measure("Abilene, 2 days", abilene.with_history(2), 20),
        measure(f"{arguments.links:,} links, 14 days", large(arguments.links), 3),
    ]
    header = "Network", "Training, CPU", "Training, wall", "Forecast, CPU", "Baseline, CPU"
    print(markdown((*header, "Peak memory"), rows))
    if arguments.chronos:
        print(f"\nOne Chronos-2 forecast on Abilene: {chronos_seconds(abilene):.1f} CPU seconds")


if __name__ == "__main__":
    main()
