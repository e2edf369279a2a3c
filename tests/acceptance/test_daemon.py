import json
import os
import signal
import socket
import time
from pathlib import Path

import httpx
import psycopg

from tests.support import live
from tests.support.broker import free_port
from tests.support.processes import Daemon, Subscriber, linkcast
from tests.support.waiting import wait_for


def assert_stops_in_time(daemon):
    began = time.monotonic()
    assert daemon.stop() == 0
    assert time.monotonic() - began < 10


def test_all_roles_forecast_and_alert_while_a_training_is_frozen_then_stop(write_config, kafka):
    config = write_config(live.SETTINGS, kafka)
    with live.feeding(kafka, past=80) as hot, Daemon(config) as daemon:
        trainer = daemon.wait_for("training_started")["pid"]
        os.kill(trainer, signal.SIGSTOP)
        assert os.getpriority(os.PRIO_PROCESS, trainer) == min(19, os.nice(0) + 10)
        with Subscriber(kafka, "forecasts") as forecasts, Subscriber(kafka, "alerts") as alerts:
            hot.set()
            alert = alerts.wait_for(alert="congestion_measured", state="firing")
            assert alert["labels"]["link"] == "a>b"
            alerts.wait_for(alert="congestion_diagnosed", state="firing")
            forecast = forecasts.wait_for(link="a>b", where=lambda m: m["seq"] > alert["seq"])
            assert len(forecast["bps"]) == 6

            os.kill(trainer, signal.SIGKILL)
            assert "SIGKILL" in alerts.wait_for(alert="training_failed")["summary"]

        daemon.wait_until_ready()
        assert daemon.metric("linkcast_leader") == 1
        assert daemon.metric("linkcast_records_total") > 80 * 24
        assert daemon.metric("linkcast_published_messages_total", stream="alerts") >= 2
        assert httpx.get(
            daemon.wait_for("listening")["url"] + "openapi.json", timeout=60
        ).is_success
        assert_stops_in_time(daemon)

    events = [json.loads(line) for line in daemon.log.splitlines()]
    assert [event for event in events if event["level"] == "error"] == []
    assert events[-1] | {"event": "stopped", "unfinished": []} == events[-1]
    with kafka.admin() as admin:
        assert admin.describe_groups([kafka.group])[kafka.group]["members"] == []


def test_ingest_alone_is_ready_without_torch_and_feeds_the_watchdog_only_while_it_turns(
    write_config, kafka, database_url, tmp_path
):
    config = write_config('[health]\nstall_after = "3s"', kafka)
    name = f"linkcast-test-{os.getpid()}"
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind(f"\0{name}")
    manager.settimeout(120)
    env = {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "1000000"}

    def hear(wanted):
        wait_for(lambda: wanted(manager.recv(4096).decode().split("\n")), 120, pause=0)

    with manager, live.feeding(kafka), Daemon(config, "ingest", env=env) as daemon:
        hear(lambda states: "READY=1" in states)
        hear(lambda states: states == ["STATUS=ready", "WATCHDOG=1"])
        assert daemon.get("/healthz").json() == {"ok": True, "problems": {}}
        assert daemon.metric("linkcast_records_total") > 0
        libraries = Path(f"/proc/{daemon.process.pid}/maps").read_text()
        assert "numpy" in libraries
        assert "torch" not in libraries

        with psycopg.connect(database_url) as blocker:
            blocker.execute("lock table inbox")
            hear(lambda states: "ingest: has not come round" in states[0] and len(states) == 1)
            assert daemon.get("/healthz").status_code == 503
        hear(lambda states: states == ["STATUS=ready", "WATCHDOG=1"])

        daemon.process.terminate()
        hear(lambda states: "STOPPING=1" in states)
        assert daemon.process.wait(10) == 0


def test_without_its_servers_the_daemon_is_alive_not_ready_and_says_which(
    write_config, database_url
):
    config = write_config(f'[kafka]\nbrokers = "127.0.0.1:{free_port()}"')
    no_postgres = {"LINKCAST_DATABASE__URL": f"postgresql://u@127.0.0.1:{free_port()}/x"}
    with Daemon(config, "ingest") as no_kafka, Daemon(config, env=no_postgres) as no_database:
        for daemon, event, word in (
            (no_database, "database_unavailable", "Postgres"),
            (no_kafka, "kafka_unavailable", "Kafka"),
        ):
            daemon.wait_for(event)
            assert daemon.get("/healthz").is_success
            assert (answer := daemon.get("/readyz")).status_code == 503
            assert word in answer.text
            assert_stops_in_time(daemon)


def test_a_health_port_that_is_set_and_taken_is_a_clear_error(write_config):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = write_config(f"[health]\nport = {taken.getsockname()[1]}")
        done = linkcast("run", "--role=ingest", "--config", config, timeout=60)
    assert done.returncode == 3
    assert "[health]" in done.stderr
    assert "Traceback" not in done.stderr
