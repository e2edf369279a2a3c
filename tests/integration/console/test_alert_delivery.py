"""Alerts in a real Alertmanager, in a terminal and in the example consumer."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import httpx
import pytest
import structlog

from graphstore import alerts
from graphstore.alerts import Alert
from ingest.playback import play
from ingest.recording import Message
from linkcast.alerting import message
from linkcast.alertmanager import Notifier
from linkcast.api.settings import AlertmanagerSettings
from tests.conftest import require
from tests.support.processes import Daemon, linkcast
from tests.support.waiting import wait_for

LABELS = {"link": 'a>b "é"', "device": "a"}


def congested(started_at):
    evidence = {"utilization": 0.92}
    return Alert("k", started_at, "congestion_measured", "critical", LABELS, "full", evidence)


class Alertmanager:
    def __init__(self, folder):
        self._program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
        require(self._program, "Alertmanager: run scripts/install-test-tools.sh")
        (folder / "am.yml").write_text("route: {receiver: none}\nreceivers: [{name: none}]\n")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._folder, self.address = folder, f"127.0.0.1:{free.getsockname()[1]}"

    @contextmanager
    def running(self):
        flags = "--config.file=am.yml", "--storage.path=.", "--cluster.listen-address="
        command = [self._program, *flags, f"--web.listen-address={self.address}"]
        with subprocess.Popen(command, cwd=self._folder) as process:
            try:
                wait_for(lambda: self.active() is not None)
                yield
            finally:
                process.kill()

    def active(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{self.address}/api/v2/alerts").json()


@contextmanager
def notifying(store, url, leading=lambda: True, **settings):
    stop, notifier = (
        threading.Event(),
        Notifier(store, AlertmanagerSettings(**settings), url, leading),
    )
    thread = threading.Thread(target=notifier.run, args=(stop,))
    thread.start()
    try:
        yield notifier
    finally:
        stop.set()
        thread.join()


def save(store, *changed):
    with store.engine.begin() as connection:
        alerts.save(connection, changed)


def test_an_alert_fires_resolves_at_once_and_fires_again_under_the_same_labels(store, tmp_path):
    target, first = Alertmanager(tmp_path), congested(time.time() - 600)
    url = f"http://{target.address}"
    settings = {"resend": "1h", "labels": {"team": "noc"}, "console_url": "https://noc.example"}
    with target.running():
        with notifying(store, url, **settings):
            save(store, first)
            (firing,) = wait_for(target.active)
            own = {"alertname": "congestion_measured", "severity": "critical", **LABELS}
            assert firing["labels"] == own | {"service": "linkcast", "team": "noc"}
            assert firing["annotations"] == {"summary": "full", "utilization": "0.92"}
            assert firing["generatorURL"] == "https://noc.example/#/alerts?filter=full"
            # Its lifetime is hours, so only an explicit resolve can end it.
            save(store, replace(first, resolved_at=time.time() - 5))
            wait_for(lambda: target.active() == [])
        save(store, congested(time.time() - 2))
        with notifying(store, url, **settings):  # a new leader, which sees both
            (again,) = wait_for(target.active)
        assert again["fingerprint"] == firing["fingerprint"]


def test_alerts_return_to_an_alertmanager_that_restarted_and_no_password_is_logged(store, tmp_path):
    target = Alertmanager(tmp_path)
    save(store, congested(time.time()))
    url = f"http://noc:hunter2@{target.address}/"
    with structlog.testing.capture_logs() as logs, notifying(store, url, resend="1s"):
        with target.running():
            wait_for(target.active)
        wait_for(lambda: any(log["event"] == "alertmanager_failed" for log in logs))
        with target.running():
            wait_for(target.active)
    assert "hunter2" not in str(logs)


def test_the_daemon_tells_the_alertmanager_that_its_settings_name(store, kafka, write_config):
    target = Alertmanager(write_config().parent)
    config = write_config(f'[alertmanager]\nurls = ["http://{target.address}"]', kafka)
    save(store, congested(time.time()))
    with target.running(), Daemon(config, "scheduler"):
        (firing,) = wait_for(target.active, 180)
    assert firing["labels"]["link"] == LABELS["link"]


def test_a_standby_sends_nothing(store, tmp_path):
    target, asked = Alertmanager(tmp_path), []
    save(store, congested(time.time()))
    with target.running(), notifying(store, f"http://{target.address}", lambda: asked.append(1)):
        wait_for(lambda: len(asked) > 1)
        assert target.active() == []


@pytest.fixture
def alerts_topic(kafka):
    """One alert that fires, is delivered twice, and resolves."""
    now, topic = time.time(), kafka.topic("alerts")
    firing = replace(congested(now), summary="full \x1b[2J")
    bodies = [
        message(alert) | {"id": str(seq), "seq": seq, "issued_at": "2026-01-01T00:00:00Z"}
        for seq, alert in ((1, firing), (1, firing), (2, replace(firing, resolved_at=now)))
    ]
    play(kafka, [Message(topic, int(1000 * now), b"k", json.dumps(b).encode()) for b in bodies])
    return topic


@pytest.mark.usefixtures("alerts_topic")
def test_tail_prints_each_alert_once_with_no_escape_codes(kafka, write_config):
    tail = linkcast("tail", "alerts", "--no-follow", "--config", write_config("", kafka))
    assert tail.stdout.splitlines() == [
        "2026-01-01T00:00:00Z  CRITICAL  congestion_measured   full ?[2J",
        "2026-01-01T00:00:00Z  resolved  congestion_measured   full ?[2J",
    ], tail.stderr


def test_the_example_consumer_prints_each_alert_once(kafka, alerts_topic, pytestconfig):
    example = pytestconfig.rootpath / "examples/alert_consumer.py"
    command = [sys.executable, example, kafka.brokers, alerts_topic]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as consumer:
        try:
            states = [consumer.stdout.readline().split()[0] for _ in range(2)]
        finally:
            consumer.kill()
    assert states == ["firing", "resolved"]
