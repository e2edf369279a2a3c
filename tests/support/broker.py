"""A real Apache Kafka broker: one KRaft node on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.waiting import wait_for

JARS = Path(sys.prefix) / "share/kafka"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def java(main, *arguments, jars=JARS, options=()):
    program = shutil.which("java", path=f"{sys.prefix}/bin{os.pathsep}{os.environ['PATH']}")
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return [
        program,
        "-Xmx768m",
        "-XX:+UseSerialGC",
        quiet,
        *options,
        "-cp",
        f"{jars}/*",
        main,
        *arguments,
    ]


class Broker:
    """`listeners` maps further listeners' names to protocols; `ports` tells where they are."""

    def __init__(self, folder, properties=None, listeners=None):
        protocols = {"PLAINTEXT": "PLAINTEXT", **(listeners or {}), "CONTROLLER": "PLAINTEXT"}
        self.ports = {name: free_port() for name in protocols}
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self.process = None
        self._config, self._log = folder / "server.properties", folder / "broker.log"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{n}://127.0.0.1:{port}" for n, port in self.ports.items()),
            "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, p in protocols.items()),
            "log.dirs": folder / "data",
            "log.retention.ms": -1,  # recordings carry old timestamps
            "log.cleaner.dedupe.buffer.size": 4_000_000,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            **(properties or {}),
        }
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def format(self, *arguments):
        cluster = ["--cluster-id", "bGlua2Nhc3QtdGVzdHMtMQ", "--config", self._config]
        command = java("kafka.tools.StorageTool", "format", *cluster, *arguments)
        subprocess.run(command, check=True, capture_output=True)

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                java("kafka.Kafka", self._config), stdout=log, stderr=log, start_new_session=True
            )

        def is_up():
            assert self.process.poll() is None, self._log.read_text()
            return is_listening(self.ports["PLAINTEXT"])

        wait_for(is_up, 120, "the broker to listen")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@contextmanager
def running_broker(properties=None, listeners=None, format_arguments=()):
    with tempfile.TemporaryDirectory(prefix="linkcast-kafka-") as folder:
        broker = Broker(Path(folder), properties, listeners)
        try:
            broker.format(*format_arguments)
            broker.start()
            yield broker
        finally:
            broker.kill()
