"""Records a second from the broker to committed rows, beside a bare poll loop and Kafka Connect.

All read the same lz4-compressed topic, one record a message, and Postgres has its default
durability. Each is timed once it is warm: from a quarter of the way in until its last full batch.
"""

import argparse
import gc
import random
import secrets
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import psycopg
from kafka import TopicPartition

from bench.ingest_connect import running_connect
from bench.ingest_messages import CASES, COUNTERS, FLOWS, topology
from graphstore import rejected
from graphstore.database import open_store, sql
from graphstore.private import throwaway_server
from graphstore.series import inbox
from ingest.clients import KafkaSettings
from ingest.consumer import Ingester
from ingest.formats import decoders
from ingest.settings import IngestSettings, Source
from linkcast import logs
from linkcast.terminal import counted
from tests.support.broker import free_port, running_broker
from tests.support.processes import Daemon
from tests.support.records import ingest
from tests.support.waiting import wait_for

_DISTINCT = 40_000  # messages, which a topic repeats


@contextmanager
def postgres():
    """Its URL, and a login over loopback, since JDBC cannot use a Unix socket."""
    login = {"host": "127.0.0.1", "port": free_port(), "user": "bench", "dbname": "bench"}
    login["password"] = secrets.token_hex()
    with tempfile.NamedTemporaryFile("w") as rules:
        Path(rules.name).write_text(
            "local all all trust\nhost all bench 127.0.0.1/32 scram-sha-256"
        )
        Path(rules.name).chmod(0o644)
        options = "listen_addresses=127.0.0.1", f"port={login['port']}", f"hba_file={rules.name}"
        with throwaway_server(options) as server:
            with psycopg.connect(server.url, port=login["port"], autocommit=True) as admin:
                admin.execute(f"create user bench password '{login['password']}'")
                admin.execute("create database bench owner bench")
            yield "postgresql://{user}:{password}@{host}:{port}/{dbname}".format(**login), login


def fill(kafka, topic, case, count):
    now, rng = int(time.time()) // 60 * 60, random.Random(1)
    values = [case.make(n, now, rng) for n in range(min(count, _DISTINCT))]
    with kafka.admin() as admin:
        admin.create_topics([topic])
    with kafka.producer() as producer:
        for sent, value in enumerate(counted(islice(cycle(values), count), "produced", count)):
            producer.send(topic, value, partition=0, timestamp_ms=1000 * now)
            if sent % 50_000 == 49_999:
                producer.flush()
    return sum(map(len, values)) // len(values)


def mark(records):
    return time.monotonic(), time.process_time(), records


def bare(kafka, topic, count):
    samples = [mark(0)]
    with kafka.consumer(auto_offset_reset="earliest") as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        while samples[-1][2] < count:
            samples.append(mark(samples[-1][2] + sum(map(len, consumer.poll(1000).values()))))
    return samples


def linkcast(store, kafka, source, count):
    samples, stop = [mark(0)], threading.Event()

    class Timed(Ingester):
        def _commit(self, consumer):
            records = self._batch.records
            super()._commit(consumer)
            samples.append(mark(samples[-1][2] + records))
            if samples[-1][2] >= count:
                stop.set()

    with store.engine.begin() as connection:
        sql(connection, "truncate offsets, inbox, bins, facts, series cascade")
    ingest(store, topology(time.time() - 3600))
    Timed(store, kafka, IngestSettings(), decoders([source])).run(stop)
    with store.engine.connect() as connection:
        assert not rejected.counts(connection), rejected.counts(connection)
    return samples


def rates(samples, count):
    """Records a second, and a second of the process's CPU time."""
    first = next(sample for sample in samples if sample[2] >= count / 4)
    last = next(sample for sample in reversed(samples) if sample[2] < count)
    if last[2] <= first[2]:  # too quick for that
        first, last = [sample for sample in samples if sample[2] < first[2]][-1], samples[-1]
    return [(last[2] - first[2]) / (last[clock] - first[clock]) for clock in (0, 1)]


def medians(runs):
    return [median(column) for column in zip(*runs, strict=True)]


def compare(kafka, url, login, names, arguments):
    print(
        "| Format | Kind | Bytes | linkcast /s | Bare poll /s | Share | Share by CPU | Binning /s |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    results = {}
    with open_store(url, 300, 300) as store:
        for name in names:
            case, topic = CASES[name], f"bench{len(results)}"
            count, source = (
                int(arguments.records * case.share),
                Source(topic=topic, format=case.format),
            )
            size, floor, ours = fill(kafka, topic, case, count), [], []
            for _ in range(arguments.repeats):
                floor.append(rates(bare(kafka, topic, count), count))
                ours.append(rates(linkcast(store, kafka, source, count), count))
            began = time.monotonic()
            inbox.fold(store, time.time())
            binned = count / (time.monotonic() - began)
            own, limit = medians(ours), medians(floor)
            results[name] = topic, count, own
            shares = f"{own[0] / limit[0]:.0%} | {own[1] / limit[1]:.0%}"
            figures = f"{own[0]:,.0f} | {limit[0]:,.0f} | {shares}"
            print(f"| {name} | {case.kind} | {size} | {figures} | {binned:,.0f} |", flush=True)
    if arguments.no_connect or not (shared := [n for n in (FLOWS, COUNTERS) if n in results]):
        return
    print("\n| Format | linkcast /s | Kafka Connect /s | Its best inserts | Ratio | Ratio by CPU |")
    print("|---|--:|--:|---|--:|--:|")
    with running_connect(kafka.brokers, login) as connect:
        for name in shared:
            (topic, count, own), tried = results[name], {}
            for how, unnest in (("multi-row", False), ("unnest", True), ("multi-row, warm", False)):
                print(f"Kafka Connect: {name}, {how}", file=sys.stderr)
                tried[how] = rates(connect.progress(topic, CASES[name].kind, count, unnest), count)
            how = max(tried, key=tried.get)
            peer, peer_cpu = tried[how][0], max(cpu for _, cpu in tried.values())
            ratios = f"{own[0] / peer:.1f} | {own[1] / peer_cpu:.1f}"
            print(f"| {name} | {own[0]:,.0f} | {peer:,.0f} | {how} | {ratios} |", flush=True)


def backlog(kafka, url, count):
    """The resident memory of `linkcast run --role ingest` as it works a backlog off."""
    fill(kafka, "backlog", CASES[FLOWS], count)
    with open_store(url, 300, 300) as store, tempfile.TemporaryDirectory() as folder:
        ingest(store, topology(time.time() - 3600))
        config = Path(folder) / "linkcast.toml"
        config.write_text(
            f'[database]\nurl = "{url}"\n[kafka]\nbrokers = "{kafka.brokers}"\n'
            '[[sources]]\ntopic = "backlog"\nformat = "goflow2"\n'
        )

        def stored():
            with store.engine.connect() as connection:
                return sql(connection, "select sum(next_offset) from offsets").scalar() or 0

        print("| Records stored | Resident MB | Peak MB |\n|--:|--:|--:|")
        with Daemon(config, "ingest") as daemon:
            for goal in (count * tenth // 10 for tenth in (1, 2, 4, 6, 8, 10)):
                wait_for(lambda goal=goal: stored() >= goal, 1800, f"{goal} records")
                lines = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
                peak, now = (
                    int(x.split()[1]) // 1024 for x in lines if x[:5] in ("VmHWM", "VmRSS")
                )
                print(f"| {goal:,} | {now} | {peak} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help="parts of their names; default: all")
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--no-connect", action="store_true")
    parser.add_argument("--backlog", type=int, nargs="?", const=10_000_000, help="measure memory")
    arguments = parser.parse_args()
    names = [name for name in CASES if any(part in name for part in arguments.formats or [""])]
    logs.configure(40)
    gc.freeze()  # or the bare loop's garbage collections would pay for our imports
    with running_broker() as broker, postgres() as (url, login):
        kafka = KafkaSettings(brokers=broker.address)
        if arguments.backlog:
            backlog(kafka, url, arguments.backlog)
        else:
            compare(kafka, url, login, names, arguments)


if __name__ == "__main__":
    main()
