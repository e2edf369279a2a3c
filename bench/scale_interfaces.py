"""Every command and API route that reads the store, timed on one network."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np

from bench.scale_network import Network
from bench.scale_service import cost_of
from linkcast.text import rfc3339
from netmodel.settings import HOUR
from tests.support.processes import Daemon

_REQUESTS = 3


def commands(network: Network, config: Path, slow: bool) -> Iterator[tuple[str, float]]:
    """Seconds from start to exit. `slow` adds those that train or go through all history."""
    yield "--help", min(cost_of("linkcast", "--help").seconds for _ in range(3))
    link = network.topology.links[0]
    lines = [
        "migrate",
        "models",
        "schemas",
        "rejected",
        "status",
        "check",
        "tail --no-follow",
        "whatif --circuit CIRCUIT",
        "whatif --node NODE --until +1d",
        "export topology --out topology.csv",
        "export forecasts --out forecasts.parquet",
        "export loads --since -1d --out day.parquet",
        "import day.parquet --dry-run",
    ]
    if slow:
        lines += [
            "export loads --out loads.parquet",
            "record state.parquet --from -1h --with-state",
            "backtest --origins 4",
        ]
    options = {"cwd": config.parent, "env": os.environ | {"LINKCAST_CONFIG": str(config)}}
    for line in lines:
        words = line.replace("CIRCUIT", link.circuit).replace("NODE", link.src).split()
        # 1 and 2 are answers, such as an unsafe drain.
        yield line, cost_of("linkcast", *words, answers=(0, 1, 2), **options).seconds


def routes(network: Network, config: Path) -> Iterator[tuple[str, float, float]]:
    """The first and the median request to each route that the API describes."""
    link, now = network.topology.links[0], time.time()
    drain = {"circuits": [link.circuit]}
    booking = {"id": "bench", "start": rfc3339(now + HOUR), "end": rfc3339(now + 2 * HOUR)}
    bodies = {"/v1/whatif": drain, "/v1/maintenance": booking | drain}
    known = {"link": link.name, "id": "bench", "replace": True}
    with Daemon(config, "api") as daemon:
        url = daemon.wait_for("listening", 600)["url"]
        with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
            client.get("/v1/status").raise_for_status()  # waits for the history to be read
            for path, methods in client.get("/openapi.json").json()["paths"].items():
                for method, described in methods.items():
                    names = {parameter["name"] for parameter in described.get("parameters", ())}
                    given = {name: known[name] for name in names & known.keys()}
                    body, took = bodies[path] if method == "post" else None, []
                    for _ in range(1 if method == "delete" else 1 + _REQUESTS):
                        began = time.perf_counter()
                        client.request(method, path, params=given, json=body).raise_for_status()
                        took.append(time.perf_counter() - began)
                    yield f"{method.upper()} {path}", took[0], float(np.median(took[-_REQUESTS:]))
