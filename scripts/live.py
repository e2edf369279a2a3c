"""Local Kafka and Postgres, the daemon, and simulated telemetry in real time, until Ctrl-C."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx

from graphstore.private import throwaway_server
from ingest.playback import play
from linkcast import settings
from linkcast.simulation import Script, Simulation, Span
from tests.support.broker import free_port, running_broker
from tests.support.waiting import wait_for

STEP, PAST, ROUND = 5, 600, 900  # seconds: a bin, the history it starts with, a round of incidents
FOLDER = Path("out/live")
SETTINGS = """\
step = "{step}s"
[forecast]
horizon = "5m"
[training]
window = "10m"
every = "30m"
cooldown = "10m"
[congestion]
lasting = "15s"
[scores]
every = "30s"
window = "10m"
[rgcn]
effort = 0.2
[database]
url = "{database}"
[kafka]
brokers = "{brokers}"
[api]
port = {api}
[health]
port = {health}
"""


def telemetry(now):
    """Without end. Each round has a lossy link, a silent device, a cut and a booking."""
    for start in count(now, ROUND):

        def span(first, last, start=start):
            return Span(start + first, start + last)

        script = Script(
            whole=span(-PAST if start == now else 0, ROUND),
            step=STEP,
            peak=start,
            lossy=span(5, 45),
            silent=span(15, 60),
            cut=span(60, 180),
            bookings=((start + 240, span(600, 660)), (start + 420, None)),
        )
        yield from Simulation(script)


@contextmanager
def linkcast(*arguments, **options):
    command = [sys.executable, "-m", "linkcast", *arguments]
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def main():
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    FOLDER.mkdir(parents=True, exist_ok=True)
    config, log = FOLDER / "linkcast.toml", FOLDER / "daemon.log"
    print("Starting Kafka, Postgres and linkcast...", flush=True)
    with running_broker() as broker, throwaway_server() as postgres, log.open("wb") as output:
        ports = {"api": free_port(), "health": free_port()}
        config.write_text(
            SETTINGS.format(step=STEP, database=postgres.url, brokers=broker.address, **ports)
        )
        with linkcast("run", "--config", config, stdout=output, stderr=output) as daemon:
            console = f"http://127.0.0.1:{ports['api']}"

            def is_up():
                if daemon.poll() is not None:
                    sys.exit(f"linkcast stopped: see {log}")
                with suppress(httpx.TransportError):
                    return httpx.get(console, trust_env=False).is_success

            wait_for(is_up, 120, "linkcast to start")
            print(
                f"All telemetry is SIMULATED, in steps of {STEP} s. Ctrl-C stops everything.\n"
                f"  Console:  {console}\n"
                f"  Kafka:    {broker.address}\n"
                f"  Commands: .venv/bin/linkcast status --config {config}\n"
                "Alerts, as a consumer of linkcast.alerts reads them:",
                flush=True,
            )
            with linkcast("tail", "alerts", "--config", config):
                play(settings.load(config).kafka, telemetry(int(time.time()) // STEP * STEP))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
