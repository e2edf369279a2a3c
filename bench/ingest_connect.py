"""The peer: Kafka Connect with Debezium's JDBC sink, tuned for batches."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psycopg

from tests.support.broker import free_port, java
from tests.support.waiting import wait_for

JARS = Path(sys.prefix) / "share/kafka-connect"
_BATCH = 5000


def _struct(**fields):
    typed = [{"field": name, "optional": True} | kind for name, kind in fields.items()]
    return {"type": "struct", "fields": typed}


_TEXT, _LONG = {"type": "string"}, {"type": "int64"}
_FLOW_NUMBERS = (
    "time_received_ns time_flow_start_ns time_flow_end_ns sampling_rate bytes in_if out_if"
)
_PORT_NUMBERS = "ifHCInOctets ifHCOutOctets ifInErrors ifOutDiscards ifHighSpeed ifOperStatus"
# Only the fields that linkcast uses.
SCHEMAS = {
    "flows": _struct(
        **dict.fromkeys(_FLOW_NUMBERS.split(), _LONG),
        **dict.fromkeys(("sampler_address", "dst_addr", "bgp_next_hop"), _TEXT),
    ),
    "counters": _struct(
        timestamp=_LONG,
        tags=_struct(**dict.fromkeys(("agent_host", "ifName", "ifIndex"), _TEXT)),
        fields=_struct(**dict.fromkeys(_PORT_NUMBERS.split(), _LONG)),
    ),
}


def fetch_jars():
    if not JARS.is_dir():
        pom = Path(__file__).with_name("kafka-connect") / "pom.xml"
        maven = shutil.which("mvn") or Path(sys.prefix) / "bin/mvn"
        goal = "dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={JARS}"
        subprocess.run([maven, "--quiet", "--batch-mode", "--file", pom, *goal], check=True)


class Connect:
    def __init__(self, process, api, login):
        self._process, self._api, self._login = process, api, login

    def progress(self, topic, kind, count, unnest):
        """(seconds, CPU seconds, rows committed) until the topic is in a table with no index."""
        name, login = f"sink{time.monotonic_ns()}", self._login
        config = {
            "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
            "topics": topic,
            "connection.url": "jdbc:postgresql://{host}:{port}/{dbname}".format(**login)
            + "?reWriteBatchedInserts=true",
            "connection.username": login["user"],
            "connection.password": login["password"],
            "collection.name.format": name,
            "schema.evolution": "basic",
            "batch.size": _BATCH,
            "dialect.postgres.unnest.insert.enabled": unnest,
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter.schema.content": json.dumps(SCHEMAS[kind]),
            "transforms": "flat",
            "transforms.flat.type": "org.apache.kafka.connect.transforms.Flatten$Value",
            "transforms.flat.delimiter": "_",
        }
        if kind == "flows":  # which are flat already
            config = {key: value for key, value in config.items() if "transforms" not in key}
        answer = self._api.put(f"/connectors/{name}/config", json=config)
        assert answer.is_success, answer.text
        samples = []
        with psycopg.connect(**login, autocommit=True) as database:
            while not samples or samples[-1][2] < count:
                time.sleep(0.5)
                status = self._api.get(f"/connectors/{name}/status").text
                assert "FAILED" not in status, status[:3000]
                if database.execute("select to_regclass(%s)", (name,)).fetchone()[0]:
                    now = time.monotonic(), self._cpu_seconds()
                    samples.append(
                        (*now, *database.execute(f"select count(*) from {name}").fetchone())
                    )
            self._api.delete(f"/connectors/{name}")
            database.execute(f"drop table {name}")
        return samples

    def _cpu_seconds(self):
        user, system = Path(f"/proc/{self._process.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / 100


@contextmanager
def running_connect(brokers, login):
    fetch_jars()
    with tempfile.TemporaryDirectory() as folder:
        url = f"http://127.0.0.1:{free_port()}"
        settings = {
            "bootstrap.servers": brokers,
            "listeners": url,
            "offset.storage.file.filename": f"{folder}/offsets",
            "key.converter": "org.apache.kafka.connect.storage.StringConverter",
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
            "plugin.discovery": "service_load",
            "consumer.max.poll.records": _BATCH,
        }
        worker = Path(folder) / "worker.properties"
        worker.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        command = java(main, worker, jars=JARS, options=["-Xms1500m", "-Xmx1500m"])
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as api:

                def is_up():
                    assert process.poll() is None, "Kafka Connect exited"
                    try:
                        return api.get("/connectors").is_success
                    except httpx.TransportError:
                        return False

                wait_for(is_up, 240, "Kafka Connect")
                yield Connect(process, api, login)
        finally:
            process.kill()
            process.wait()
