"""linkcast as users run it: real processes, and a consumer of what they publish."""

import json
import subprocess
import sys
from pathlib import Path

from kafka import TopicPartition

from tests.support.waiting import wait_for

LINKCAST = Path(sys.executable).with_name("linkcast")


def linkcast(*arguments, **options):
    command = [LINKCAST, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


class Daemon:
    def __init__(self, config, *roles, env=None):
        self._log = config.with_name(f"daemon-{id(self)}.log")
        command = [LINKCAST, "run", "--config", config, *(f"--role={role}" for role in roles)]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=env)

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        """Its exit code."""
        self.process.terminate()
        return self.process.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        self.process.kill()
        self.process.wait()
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
