"""Real Kafka, Postgres and daemons under steady load, with a record of all that is published."""

import itertools
import random
import threading
import time
from contextlib import ExitStack, contextmanager

import psycopg

from graphstore.database import open_store
from graphstore.private import throwaway_server
from ingest.clients import KafkaSettings
from ingest.playback import play
from tests.support import live
from tests.support.broker import running_broker
from tests.support.processes import Daemon
from tests.support.records import native
from tests.support.waiting import wait_for

SESSION_TIMEOUT = 3
PATIENCE = 240  # for anything whose speed is not itself promised
ROLES = ("ingest", "ingest", "ingest", "scheduler", "scheduler", "api")
SETTINGS = live.SETTINGS.replace("[training]", '[training]\ncooldown = "1s"\nnice = 0')

_SMALL_FLOWS = 300  # a second
_AUDIT = """
create table published (like outbox);
create function keep_published() returns trigger language plpgsql
    as 'begin insert into published select new.*; return new; end';
create trigger keep_published after insert on outbox
    for each row execute function keep_published();
"""


class Load:
    """Gauges, counters, flows, probes and a bad record each second, spread over the partitions.

    Until it is calmed, one link congests and recovers over and over.
    """

    def __init__(self, kafka, seed):
        self.calm, self._stop = threading.Event(), threading.Event()
        self.sent = None
        self._random = random.Random(seed)
        self._thread = threading.Thread(target=self._send, args=(kafka,), daemon=True)
        self._thread.start()

    def stop(self):
        self._stop.set()
        self._thread.join(PATIENCE)

    def _send(self, kafka):
        self.sent = play(kafka, live.on_topics_of(kafka, self._messages()))

    def _messages(self):
        start, octets = int(time.time()), 0
        yield from live.history(start - 80, start)
        for second in itertools.count(start):
            if self._stop.is_set():
                return
            yield from live.telemetry(second, hot=second % 24 < 10 and not self.calm.is_set())
            octets += self._random.randrange(10**8)
            yield native("interfaces", second, device="a", interface="spare", out_octets=octets)
            yield native("flows", second, src="a", dst="b", bytes=-1)
            for number in range(_SMALL_FLOWS):
                src, dst = self._random.sample(live.NODES, 2)
                size, arrival = self._random.randrange(1000, 9000), second + number / _SMALL_FLOWS
                yield native("flows", second, arrival, src=src, dst=dst, bytes=size)


class Cluster:
    def __init__(self, stack, folder, seed, roles):
        self.random = random.Random(seed)
        self.folder, self._stack = folder, stack
        self.broker = stack.enter_context(running_broker())
        self.postgres = stack.enter_context(throwaway_server(options=()))
        self.kafka = KafkaSettings(brokers=self.broker.address)
        self.inputs = [self.kafka.topic(n) for n in ("topology", "interfaces", "flows", "probes")]
        with self.kafka.admin() as admin:
            admin.create_topics({topic: {"num_partitions": 3} for topic in self.inputs})
        with open_store(self.postgres.url, live.STEP, live.STEP):
            self.query(_AUDIT)
        self.started = []  # every daemon so far, for their logs
        config = self.configure("chaos", self.postgres.url)
        self._config, self.daemons = config, [self.start(config, role) for role in roles]
        self.load = Load(self.kafka, seed)
        stack.callback(self.load.stop)

    def configure(self, group, url):
        path = self.folder / f"{group}.toml"
        path.write_text(
            f'{SETTINGS}[database]\nurl = "{url}"\n[kafka]\nbrokers = "{self.broker.address}"\n'
            f'group = "{group}"\nsession_timeout = {SESSION_TIMEOUT}\n'
        )
        return path

    def start(self, config, role):
        self.started.append(daemon := Daemon(config, role))
        self._stack.callback(daemon.kill)
        return daemon

    def replace(self, daemon):
        """As a supervisor would, once it has ended."""
        new = self.daemons[self.daemons.index(daemon)] = self.start(self._config, *daemon.roles)
        return new

    def having(self, role):
        return [daemon for daemon in self.daemons if role in daemon.roles]

    def query(self, statement, *parameters, url=None):
        with psycopg.connect(url or self.postgres.url, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return None if cursor.description is None else cursor.fetchall()

    def leader(self):
        """The running daemon that holds the lease, if one does."""
        holders = self.query(
            "select split_part(holder, ':', 2) from lease where expires_at > now()"
        )
        return next((d for d in self.daemons if (str(d.process.pid),) in holders), None)

    def events(self, name=None):
        return [event for daemon in self.started for event in daemon.events(name)]

    def wait_for(self, condition, what):
        def met():
            for daemon in self.daemons:
                assert daemon.process.poll() is None, f"a daemon ended by itself:\n{daemon.log}"
            return condition()

        return wait_for(met, PATIENCE, what)

    def wait_until_working(self):
        """Ingest has caught up with this moment, and a forecast has followed."""
        now = time.time()
        done = """select min(caught_up_at) > to_timestamp(%s) and exists (
                      select from runs where job = 'forecast' and boundary > to_timestamp(%s)
                  ) from offsets"""
        self.wait_for(lambda: self.query(done, now, now)[0][0], "ingest and forecasts to go on")


@contextmanager
def running_cluster(folder, seed, roles=ROLES):
    with ExitStack() as stack:
        yield Cluster(stack, folder, seed, roles)
