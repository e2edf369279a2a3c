"""What must hold once the faults are over. Each check returns what it counted."""

import json
import math
import time
from collections import defaultdict
from itertools import cycle

import numpy as np

from graphstore.database import open_store
from graphstore.series import catalog, days, inbox
from ingest.playback import read_topics
from linkcast.publisher import STREAMS
from netmodel.settings import DAY
from tests.support import live

_STORED = "select coalesce(sum(next_offset), 0) from offsets"


def no_alert_is_stuck(cluster):
    """With the network calm and training working, all resolve; the schedulers then stop."""
    cluster.load.calm.set()
    cluster.wait_until_working()
    firing = "select identity from alerts where resolved_at is null"
    try:
        cluster.wait_for(lambda: not cluster.query(firing), "every alert to resolve")
    except AssertionError as error:
        raise AssertionError(f"{error}: {cluster.query(firing)}") from None
    kinds = dict(cluster.query("select alert, count(*) from alerts group by 1 order by 1"))
    assert "congestion_measured" in kinds, kinds
    return f"{sum(kinds.values())} alerts, all resolved ({', '.join(kinds)})"


def every_message_arrived(cluster):
    """All that was ever committed to the outbox, bar what is still on its way."""
    ((last,),) = cluster.query("select max(seq) from published")
    cluster.wait_for(lambda: not cluster.query("select from outbox where seq <= %s", last), "Kafka")
    for scheduler in cluster.having("scheduler"):
        assert scheduler.stop() == 0
        cluster.daemons.remove(scheduler)
    topics = [cluster.kafka.topic(stream) for stream in STREAMS]
    arrived = list(read_topics(cluster.kafka, topics, 0, time.time()))
    committed = [body for (body,) in cluster.query("select body from published")]
    waiting = {body for (body,) in cluster.query("select body from outbox")}

    assert len({json.loads(body)["id"] for body in committed}) == len(committed), "an id was reused"
    distinct = {message.value: message for message in reversed(arrived)}
    assert not set(committed) - waiting - set(distinct), "messages were lost"
    # Since each id has one body, this also shows that duplicates are identical.
    assert not set(distinct) - set(committed), "messages arrived that were never committed"

    by_key = defaultdict(list)
    for message in sorted(distinct.values(), key=lambda message: message.offset):
        by_key[message.topic, message.key].append(json.loads(message.value))
    for (topic, key), messages in by_key.items():
        order = [message["seq"] for message in messages]
        assert order == sorted(order), f"{key} on {topic} first arrived out of order"
        if topic == cluster.kafka.topic("alerts"):
            turns = zip(messages, cycle(("firing", "resolved")), strict=False)
            assert all(m["state"] == state for m, state in turns), f"{key} fired or resolved twice"
    return f"{len(distinct):,} messages, and {len(arrived) - len(distinct):,} identical duplicates"


def series_equal_an_undisturbed_run(cluster):
    """That of one consumer, which reads the same topics into an empty database."""
    cluster.load.stop()
    assert cluster.load.sent, "the load did not reach Kafka"
    cluster.query("create database undisturbed")
    urls = cluster.postgres.url, cluster.postgres.url.replace("/postgres?", "/undisturbed?")
    cluster.start(cluster.configure("undisturbed", urls[1]), "ingest").wait_for("started")
    for url in urls:
        cluster.wait_for(
            lambda url=url: cluster.query(_STORED, url=url) == [(cluster.load.sent,)],
            f"all {cluster.load.sent} records to be stored",
        )
    for statement in (
        'select topic, partition, "offset", reason, value from rejected order by 1, 2, 3',
        "select kind, name, time, fields from facts order by 1, 2, 3",
    ):
        rows = cluster.query(statement, url=urls[0])
        assert rows
        assert rows == cluster.query(statement, url=urls[1])
    shaken, undisturbed = map(_settled, urls)
    assert shaken.keys() == undisturbed.keys()
    for name, values in undisturbed.items():
        np.testing.assert_array_equal(shaken[name], values, str(name))
    count = sum(np.isfinite(values).sum() for values in undisturbed.values())
    return f"{cluster.load.sent:,} records, {count:,} stored values, all equal"


def nothing_crashed(cluster):
    crashes = [event for event in cluster.events() if "exception" in event]
    assert not crashes, crashes[0]["exception"]
    for daemon in cluster.started:
        assert "Traceback" not in daemon.log, daemon.log
    return f"no traceback in the logs of {len(cluster.started)} processes"


def _settled(url):
    found = {}
    with open_store(url, live.STEP, live.STEP) as store:
        inbox.fold(store, time.time())
        days.settle(store, math.ceil(time.time() / DAY + 1) * DAY)
        with store.engine.connect() as connection:
            names = catalog.names(connection)
            for day in range(*days.extent(connection), DAY):
                ids, values = days.read(connection, day, list(names))
                found |= {(day, names[id_]): v for id_, v in zip(ids, values.T, strict=True)}
    return found


ALL = (no_alert_is_stuck, every_message_arrived, series_equal_an_undisturbed_run, nothing_crashed)
