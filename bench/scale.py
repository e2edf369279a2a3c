"""Time, memory and disk on simulated networks with 14 days of history: `python -m bench.scale`."""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from bench import scale_interfaces, scale_service
from bench.gic_scenarios import markdown
from bench.scale_network import filled_store
from graphstore import database
from graphstore.database import Store, sql
from ingest.clients import KafkaSettings
from linkcast.text import rfc3339
from tests.support.broker import running_broker

PARTS = ("training", "workers", "latency", "commands", "slow-commands", "api")
_DEFAULT = ("training", "latency", "commands", "api")
_RUNS = 5  # forecasts, at least


def bytes_a_sample(store: Store) -> float:
    """Of settled days, with the table's index. A gap takes as much room as a sample."""
    with store.engine.connect() as connection:
        size = sql(connection, "select pg_total_relation_size('days')").scalar_one()
        return size / sql(connection, "select sum(cardinality(vals)) from days").scalar_one()


def measure(
    links: int, brokers: str, folder: Path, options: argparse.Namespace
) -> Iterator[tuple[str, float]]:
    """Rows of the table. Without the training part, baselines answer."""
    kafka, parts = KafkaSettings(brokers=brokers, prefix=f"links{links}"), options.parts
    end = int(time.time()) // 300 * 300 - 300 * (_RUNS + 1)
    with filled_store(links, options.days, end, kafka=kafka) as (store, settings, network):
        config = scale_service.write_config(folder, settings)
        yield "Settled history, bytes a sample", bytes_a_sample(store)
        with store.engine.connect() as connection:
            yield "Database, GB", database.size(connection) / 1e9
        for workers in (1, 2) if "workers" in parts else ():
            cost = scale_service.training(store, config, rfc3339(end), workers)
            yield f"Training under torchrun, {workers} of one thread, s", cost.seconds
        if "training" in parts:
            cost = scale_service.training(store, config, rfc3339(end))
            yield "Training both models, loading included, s", cost.seconds
            yield "Training, peak GB", cost.gigabytes
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
            cost, first = apart.submit(scale_service.forecast_runs, settings, links, end).result()
        yield "Forecast run, from the store to Kafka, s", cost.seconds
        yield "The first run after a start, s", first
        yield "Forecasting, peak GB", cost.gigabytes
        if "api" in parts:
            for route, first, usual in scale_interfaces.routes(network, config):
                yield f"`{route}`, first, ms", 1000 * first
                yield f"`{route}`, again, ms", 1000 * usual
        if {"commands", "slow-commands"} & set(parts):
            for line, took in scale_interfaces.commands(network, config, "slow-commands" in parts):
                yield f"`linkcast {line}`, s", took
        if "latency" in parts and links == max(options.links):
            own = KafkaSettings(brokers=brokers, prefix=f"rounds{links}")
            found = scale_service.alert_latency(store, own, links, options.rounds, folder)
            for name, level in (("median", 0.5), ("p99", 0.99)):
                row = f"Closed probe round to alert, {name} of {options.rounds}, s"
                yield row, float(np.quantile(found.seconds, level, method="higher"))
            yield "Share of those alerts raised during a training", found.while_training


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=_DEFAULT)
    parser.add_argument("--days", type=float, default=14)
    parser.add_argument("--rounds", type=int, default=30, help="probe rounds to time")
    options, table = parser.parse_args(), defaultdict(dict)
    with running_broker() as broker, tempfile.TemporaryDirectory() as scratch:
        for links in options.links:
            (folder := Path(scratch, str(links))).mkdir()
            print(f"{links:,} links: filling the store", file=sys.stderr, flush=True)
            for row, value in measure(links, broker.address, folder, options):
                print(f"{links:,} links: {row}: {_figure(value)}", file=sys.stderr, flush=True)
                table[row][links] = value
    first, last = options.links[0], options.links[-1]
    header = ("Simulated", *(f"{links:,} links" for links in options.links), "Last ÷ first")
    rows = [
        (
            row,
            *(_figure(values.get(links)) for links in options.links),
            _figure(values[last] / values[first] if values.get(first) and last in values else None),
        )
        for row, values in table.items()
    ]
    print(markdown(header, rows))


if __name__ == "__main__":
    main()
