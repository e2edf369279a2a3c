"""The service at scale: a forecast run, training, and the time from a probe round to its alert."""

import itertools
import logging
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.scale_network import Network, filled_store
from graphstore import lease, models, outbox
from graphstore.database import Store, sql
from ingest.batch import Batch
from ingest.clients import KafkaSettings
from ingest.formats import decoders
from ingest.playback import play
from ingest.recording import Message
from linkcast import logs
from linkcast.connect import connect
from linkcast.jobs import schedule
from linkcast.jobs.runner import Runner
from linkcast.publisher import Publisher
from linkcast.settings import Settings
from linkcast.training.trainers import InlineTrainer
from netmodel.settings import DAY
from tests.support.broker import free_port
from tests.support.live import on_topics_of
from tests.support.processes import Daemon, Subscriber
from tests.support.waiting import running, wait_for

ROUND, _STEP = 2, 60  # seconds, while alerts are timed


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def memory(pid: int | str = "self", field: str = "VmHWM") -> float:
    """Gigabytes resident: at the peak, or now with `VmRSS`."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e9


def cost_of(*arguments: object, answers: tuple[int, ...] = (0,), **options: object) -> Cost:
    """Of `python -m ARGUMENTS`, which must exit with one of `answers`."""
    began, peak = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, "-m", *map(str, arguments)]
        with subprocess.Popen(command, stdout=output, stderr=output, **options) as process:
            while process.poll() is None:
                with suppress(OSError, IndexError):
                    peak = memory(process.pid)
                time.sleep(0.01)
        output.seek(0)
        assert process.returncode in answers, f"{command} failed:\n{output.read()}"
    return Cost(time.perf_counter() - began, peak)


def write_config(folder: Path, settings: Settings, text: str = "") -> Path:
    kafka, path = settings.kafka, folder / f"{settings.kafka.prefix}.toml"
    path.write_text(
        f'{text}\n[database]\nurl = "{settings.database.url.get_secret_value()}"\n[kafka]\n'
        f'brokers = "{kafka.brokers}"\nprefix = "{kafka.prefix}"\ngroup = "{kafka.prefix}"\n'
    )
    return path


def training(store: Store, config: Path, until: str, workers: int | None = None) -> Cost:
    """From nothing, through `linkcast train`; under torchrun, with one thread for each worker."""
    with store.engine.begin() as connection:
        sql(connection, "delete from models")
    train = "linkcast", "train", "--config", config, "--until", until
    if not workers:
        return cost_of(*train)
    torchrun = "torch.distributed.run", f"--nproc-per-node={workers}"
    meeting = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    return cost_of(*torchrun, *meeting, "-m", *train)


def forecast_runs(settings: Settings, links: int, start: int) -> tuple[Cost, float]:
    """The median run and the first, from `start` up to now. Call it in a fresh process.

    A run folds the new bin, runs every job that is due bar training and compaction, and ends when
    Kafka has acknowledged the last message.
    """
    logs.configure(logging.WARNING)
    network, step, took = Network(links), settings.step, []
    with connect(settings) as store:
        with store.engine.begin() as connection:
            epoch = lease.acquire(connection, "bench", DAY)
        every = schedule.jobs(settings, InlineTrainer())
        jobs = [job for job in every if job.name not in ("retrain", "tidy")]
        publisher = Publisher(store, settings.kafka, lambda: True)
        runner = Runner(store, settings, jobs, epoch, start + step, publisher.wake.set)

        def is_delivered() -> bool:
            with store.engine.connect() as connection:
                return not outbox.depth(connection)

        with running(publisher):
            while (now := start + step + settings.grace_for(step)) < time.time():
                arrived = [*network.messages(start, step), *network.probe_messages(start)]
                _store_unfolded(store, settings, arrived)
                began = time.perf_counter()
                runner.run_due(now)
                wait_for(is_delivered, 600, pause=0.02)
                took.append(time.perf_counter() - began)
                start += step
    with Subscriber(settings.kafka, "forecasts") as forecasts:
        wait_for(lambda: len(forecasts.read()) == links * len(took), 600, "every forecast")
    return Cost(float(np.median(took[1:])), memory()), took[0]


def _store_unfolded(store: Store, settings: Settings, messages: list[Message]) -> None:
    batch, decode = Batch(store, settings.ingest), decoders(settings.all_sources)
    for topic, own in itertools.groupby(on_topics_of(settings.kafka, messages), lambda m: m.topic):
        batch.read(decode[topic], topic, None, list(own))
    batch.commit()


class Latency(NamedTuple):
    seconds: list[float]
    while_training: float  # the share of those alerts


def alert_latency(
    trained: Store, kafka: KafkaSettings, links: int, rounds: int, folder: Path
) -> Latency:
    """Of the real daemon, with all roles and these models, while it trains over and over.

    A round closes when its grace has passed. In each, a different link loses packets.
    """
    text = f'step = {_STEP}\n[probes]\nround = {ROUND}\n[training]\nwindow = "1h"\nevery = 1'
    with filled_store(links, 1 / 24, kafka=kafka, **tomllib.loads(text)) as (store, settings, net):
        with trained.engine.connect() as source, store.engine.begin() as target:
            for model in models.versions(source):
                old = replace(model, boundary=0, trained_until=0, serving=True)
                models.restore(target, old, models.weights(source, model))
        stop = threading.Event()
        feeder = threading.Thread(target=play, args=(kafka, on_topics_of(kafka, _feed(net, stop))))
        feeder.start()
        try:
            with Daemon(write_config(folder, settings, text)) as daemon:
                daemon.wait_until_ready(600).wait_for("training_started", 600)
                with Subscriber(kafka, "alerts") as alerts:
                    return _time_alerts(daemon, alerts, settings, rounds)
        finally:
            stop.set()
            feeder.join()


def _feed(network: Network, stop: threading.Event):
    watched = network.rng.permutation(np.flatnonzero((network.routes > 0.99).sum(0) >= 4))
    starts = itertools.count(int(time.time()) // _STEP * _STEP, ROUND)
    for start, lossy in zip(starts, itertools.cycle(watched.tolist())):
        if stop.is_set():
            return
        yield from network.probe_messages(start, [lossy])
        if start % _STEP == 0:
            yield from network.messages(start, _STEP)


def _time_alerts(daemon: Daemon, alerts: Subscriber, settings: Settings, rounds: int) -> Latency:
    began, seen, seconds, busy = time.time(), 0, {}, []
    while len(seconds) < rounds:
        assert time.time() < began + 5 * rounds * ROUND + 60, f"too few alerts:\n{daemon.log}"
        new, now, seen = alerts.read()[seen:], time.time(), len(alerts.messages)
        for alert in new:
            if (alert["alert"], alert["state"]) == ("congestion_diagnosed", "firing"):
                start = datetime.fromisoformat(alert["evidence"]["time"]).timestamp()
                if start > began and start not in seconds:
                    seconds[start] = now - (start + ROUND + settings.grace_for(ROUND))
                    ended = len(daemon.events("training_ended"))
                    busy.append(len(daemon.events("training_started")) > ended)
    return Latency(list(seconds.values()), float(np.mean(busy)))
