"""linkcast as users run it: real processes, and a consumer of what they publish."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import httpx
from kafka import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import wait_for

LINKCAST = Path(sys.executable).with_name("linkcast")


def linkcast(*arguments, **options):
    command = [LINKCAST, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


class Daemon:
    """`linkcast run`, with its listeners on free ports. `env` adds to the environment."""

    def __init__(self, config, *roles, env=None):
        self.roles = roles
        self._log = config.with_name(f"daemon-{uuid.uuid4().hex[:8]}.log")
        command = [LINKCAST, "run", "--config", config, *(f"--role={role}" for role in roles)]
        ports = {"LINKCAST_HEALTH__PORT": "0", "LINKCAST_API__PORT": "0"}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | ports | (env or {})
            )

    @property
    def log(self):
        return self._log.read_text()

    def events(self, name=None):
        lines = [line for line in self.log.split("\n")[:-1] if line.startswith("{")]
        return [event for event in map(json.loads, lines) if name in (None, event["event"])]

    def wait_for(self, name, seconds=120, **fields):
        """The first event in the log with this name and these fields."""

        def found():
            code = self.process.poll()
            event = next((e for e in self.events(name) if fields.items() <= e.items()), None)
            assert event or code is None, f"it exited with {code}:\n{self.log}"
            return event

        return wait_for(found, seconds, f"{name} {fields} in the log")

    def get(self, path):
        """From the listener of /healthz, /readyz and /metrics."""
        port = self.wait_for("starting")["health_port"]
        return httpx.get(f"http://127.0.0.1:{port}{path}", timeout=30, trust_env=False)

    def metric(self, name, **labels):
        for family in text_string_to_metric_families(self.get("/metrics").text):
            for sample in family.samples:
                if (sample.name, sample.labels) == (name, labels):
                    return sample.value
        return None

    def wait_until_ready(self, seconds=120):
        self.wait_for("started", seconds)
        wait_for(lambda: self.get("/readyz").is_success, seconds, "/readyz to pass")
        return self

    def stop(self):
        """Its exit code."""
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        self.kill()
        if error:
            print(self.log)


class Subscriber:
    """All that one output stream has carried so far."""

    def __init__(self, kafka, stream):
        self.messages = []
        self._consumer, topic = kafka.consumer(auto_offset_reset="earliest"), kafka.topic(stream)
        wait_for(lambda: topic in self._consumer.topics(), 120, f"the topic {topic}")
        numbers = self._consumer.partitions_for_topic(topic)
        self._consumer.assign([TopicPartition(topic, number) for number in numbers])

    def read(self):
        for records in self._consumer.poll(200).values():
            self.messages += [json.loads(record.value) for record in records]
        return self.messages

    def wait_for(self, seconds=90, where=lambda _: True, **fields):
        """The first message with these fields."""

        def found():
            return next((m for m in self.read() if fields.items() <= m.items() and where(m)), None)

        return wait_for(found, seconds, f"a message with {fields}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()
