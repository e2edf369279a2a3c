"""How long GIC takes to diagnose and to train, and `linkcast predict-links` to answer.

python -m bench.gic_speed
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import networkx as nx
import numpy as np
import polars as pl

from bench.datasets import DATA
from bench.gic_peers import clink
from bench.gic_scenarios import STEP, Drawn, Scenario, draw, markdown, uniform
from diagnoser import gic
from diagnoser.settings import GicSettings

TRAINING, TIMED = 300, 20
clock = time.perf_counter


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = clock()
    work(*arguments)
    return clock() - began


def large_network() -> Drawn:
    """10,100 routes between 101 of the nodes of a grid, which cross over 2,000 links."""
    rng, graph = np.random.default_rng(0), nx.Graph()
    for a, b in nx.grid_2d_graph(25, 25).edges:
        graph.add_edge("{}-{}".format(*a), "{}-{}".format(*b), metric=int(rng.integers(100, 140)))
    rates = {"link_rates": uniform(0, 0.01), "node_rates": uniform(0, 0.002)}
    return draw(
        Scenario(monitors=101, lasting=4, **rates), TRAINING + TIMED, 0, graph.to_directed()
    )


def time_network(name: str, drawn: Drawn) -> list[tuple[str, str]]:
    print(f"timing {name}", file=sys.stderr)
    history, (routes, links) = drawn.history, drawn.crosses.shape
    rounds = range(len(drawn.congested) - TIMED, len(drawn.congested))
    began = clock()
    model = gic.train(history.between(0, rounds[0] * STEP), GicSettings(), seed=0)
    training = clock() - began
    bad = history.received.values <= 0.99 * history.sent.values
    crosses, priors = drawn.crosses, np.full(links, 0.01)

    def diagnose(model: gic.GicModel, row: int) -> None:
        gic.diagnose(model, history.between(0, (row + 1) * STEP), row * STEP)

    ours = median(seconds(diagnose, model, row) for row in rounds)
    peer = median(seconds(clink, crosses, priors, ~bad[[row]], bad[[row]]) for row in rounds)
    size = f"{name}, {routes:,} routes over {links:,} links"
    return [
        (f"Training: {size}", f"{training:.1f} s"),
        (f"One round: {size}", f"{1000 * ours:.1f} ms"),
        ("The same round with CLINK (dense NumPy, priors given)", f"{1000 * peer:.1f} ms"),
    ]


def time_command() -> tuple[str, str]:
    print("timing predict-links", file=sys.stderr)
    edges = DATA / "gnutella05" / "edges.csv"
    with tempfile.TemporaryDirectory() as folder:
        pairs, out = Path(folder, "pairs.csv"), Path(folder, "out.csv")
        pl.read_csv(edges).head(12_000).with_columns(pl.col("dst").shuffle(0)).write_csv(pairs)
        command = Path(sys.executable).with_name("linkcast"), "predict-links", edges
        taken = seconds(subprocess.check_call, [*command, "--pairs", pairs, "--out", out])
    return "`linkcast predict-links`: Gnutella, 31,839 edges, 12,000 pairs", f"{taken:.0f} s"


def main() -> None:
    rows = time_network("germany50", draw(Scenario(), 2000 + TIMED, 0))
    rows += time_network("a grid", large_network())
    print(markdown(("Work", "Time"), [*rows, time_command()]))


if __name__ == "__main__":
    main()
