"""A small network on the wall clock, for tests of the running daemon."""

import math
import threading
import time
from contextlib import contextmanager

from ingest.playback import play
from tests.support.records import link, native

STEP = 3  # any shorter, and on a busy machine ingest would never count as caught up
SETTINGS = """
step = "3s"
[forecast]
horizon = "18s"
[training]
window = "72s"
[rgcn]
effort = 0.01
[gic]
effort = 0.01
[congestion]
lasting = "3s"
[scores]
every = "9s"
window = "60s"
"""
NODES = "abcd"
LINKS = [f"{a}>{b}" for x, y in zip(NODES, "bcda", strict=True) for a, b in ((x, y), (y, x))]


def topology(start):
    return [link(name, start, circuit="-".join(sorted(name[::2]))) for name in LINKS]


def telemetry(second, hot=False):
    """One second of a ring of four routers. When `hot`, a>b is full and drops probes."""
    messages = []
    for number, name in enumerate(LINKS):
        is_full, (src, dst) = hot and name == "a>b", name.split(">")
        bps = 9.8e9 if is_full else round(3e9 + 1e9 * math.sin(second / 7 + number))
        probe = {"sent": 1000, "received": 900 if is_full else 1000}
        messages += [
            native("interfaces", second, link=name, bps=bps),
            native("flows", second, src=src, dst=dst, bytes=bps // 8),
            native("probes", second, src=src, dst=dst, **probe),
        ]
    return messages


def history(start, end):
    return topology(start) + [m for second in range(start, end) for m in telemetry(second)]


def on_topics_of(kafka, messages):
    return (m._replace(topic=kafka.topic(m.topic.partition(".")[2])) for m in messages)


@contextmanager
def feeding(kafka, past=5):
    """Sends `past` seconds of history, then keeps up with the clock. Yields the `hot` switch."""
    hot, stop, start = threading.Event(), threading.Event(), int(time.time())

    def messages():
        second = start
        while not stop.wait(max(0, second - time.time())):
            yield from telemetry(second, hot.is_set())
            second += 1

    play(kafka, on_topics_of(kafka, history(start - past, start)))
    thread = threading.Thread(target=play, args=(kafka, on_topics_of(kafka, messages())))
    thread.start()
    try:
        yield hot
    finally:
        stop.set()
        thread.join()
