"""The traffic forecaster on another kind of graph: the cargo that waits at each airport.

    python examples/air_cargo.py

Everything is simulated. Cargo is spread evenly over the shortest paths, and waits where the flights
are full. The model is told neither the demands nor the paths: it sees the map, what each flight
carried, and each airport's backlog, which is a series that sits on a node.
"""

import numpy as np
from scipy.sparse.csgraph import shortest_path

from forecaster import rgcn
from forecaster.settings import RgcnSettings
from forecaster.steady import SteadyTraffic
from netmodel.series import Series
from netmodel.settings import HOUR
from netmodel.simulated import demands_over_time, gravity
from netmodel.topology import Link, Topology

ROUTES = (
    "ANC-HKG ANC-NRT ANC-ORD ANC-LAX NRT-HKG HKG-SIN HKG-DXB SIN-DXB "
    "DXB-FRA FRA-JFK FRA-ORD JFK-ORD JFK-MIA ORD-LAX LAX-MIA"
)
FLIGHT_HOURS, HORIZON = 4, 6
TRAINING_HOURS, HOURS = 35 * 24, 42 * 24
SPARE = 1.15  # a flight's capacity over its mean load


def simulate(network: Topology, rng: np.random.Generator) -> Series[str]:
    """Tonnes in each hour: flown on each flight, then waiting at each airport."""
    count, src, dst = len(network.nodes), network.src, network.dst
    leaves, enters = np.eye(count)[src], np.eye(count)[dst]  # [flight, airport]
    legs = shortest_path(leaves.T @ enters)
    onward = (legs[dst] < legs[src]).astype(float)  # [flight, destination]
    onward /= np.maximum(leaves @ leaves.T @ onward, 1)
    booked = demands_over_time(
        200 * gravity(count, rng).ravel(), np.arange(HOURS) * HOUR, HOUR, rng
    )
    booked = booked.reshape(HOURS, count, count)
    booked *= rng.lognormal(0, 0.6, (HOURS, count, 1))  # consignments come in lumps

    def fly(capacity: np.ndarray) -> np.ndarray:
        queued = np.zeros_like(onward)
        flown = np.zeros((HOURS, *onward.shape))
        waiting = np.zeros((HOURS, count))
        for hour in range(HOURS):
            landed = enters.T @ flown[hour - FLIGHT_HOURS]
            queued += onward * (booked[hour] + landed)[src]
            waiting[hour] = queued.sum(1) @ leaves
            flown[hour] = queued * np.minimum(capacity / queued.sum(1), 1)[:, None]
            queued -= flown[hour]
        return np.hstack([flown.sum(2), waiting]).astype(np.float32)

    unlimited = fly(np.full(len(src), np.inf))[:, : len(src)]
    keys = (*network.link_index, *network.node_index)
    return Series(0, HOUR, keys, fly(SPARE * unlimited.mean(0)))


def main(effort: float = 1.0) -> dict[str, float]:
    pairs = [route.split("-") for route in ROUTES.split()]
    network = Topology.of(Link(f"{a}>{b}", a, b) for pair in pairs for a, b in (pair, pair[::-1]))
    cargo = simulate(network, np.random.default_rng(0))
    airports = np.array([key in network.node_index for key in cargo.keys])
    origins = np.arange(TRAINING_HOURS, HOURS - HORIZON, 5)
    backlog, ahead = cargo.values[:, airports], origins[:, None] + np.arange(HORIZON)

    def medians(topology: Topology) -> np.ndarray:
        def known(hours: int) -> SteadyTraffic:
            return SteadyTraffic.without_flows(cargo.between(0, hours * HOUR), topology)

        print("Training", "on the map" if topology.links else "with no map", flush=True)
        model = rgcn.train(
            known(TRAINING_HOURS), HORIZON, RgcnSettings(effort=effort, idle_bps=0), seed=0
        )
        made = [rgcn.forecast(model, known(origin), HORIZON, airports) for origin in origins]
        return np.stack([one.quantile(0.5) for one in made])

    forecasts = {
        "RGCN": medians(network),
        "RGCN with no map": medians(Topology()),
        "The same hour yesterday": backlog[ahead - 24],
        "The latest backlog": backlog[origins - 1, None],
    }
    errors = {name: float(abs(made - backlog[ahead]).mean()) for name, made in forecasts.items()}
    print(f"Mean backlog {backlog[ahead].mean():.1f} t. Mean error 1 to {HORIZON} hours ahead:")
    for name, error in errors.items():
        print(f"  {name:24} {error:5.1f} t")
    return errors


if __name__ == "__main__":
    main()
