"""Native messages for tests, and short ways through the real pipeline."""

import json
from collections import defaultdict

from graphstore.series import inbox
from graphstore.view import View
from ingest.batch import Batch
from ingest.formats import decoders
from ingest.recording import Message
from linkcast.replay import Replay
from linkcast.settings import Settings

T0 = 1_767_225_600  # 2026-01-01T00:00:00Z
STEP = 300


def native(topic, time, arrival=None, **fields):
    value = json.dumps({"time": time, **fields}).encode()
    return Message(f"linkcast.{topic}", round(1000 * (arrival or time)), None, value)


def link(name, time=T0, arrival=None, **fields):
    """A 10 Gbit/s link, whose name such as `a>b` gives its ends."""
    src, dst = name.split(">")
    fields = {"src": src, "dst": dst, "up": True, "capacity_bps": 1e10, **fields}
    return native("topology", time, arrival, link=name, **fields)


def load(name, bin_, bps):
    """A gauge for this bin since T0, which arrives as the bin ends."""
    return native("interfaces", T0 + bin_ * STEP, T0 + (bin_ + 1) * STEP, link=name, bps=bps)


def ingest(store, messages, settings=None):
    """Decode and commit the messages as one batch, then fold them into bins."""
    settings = settings or Settings()
    batch, decode = Batch(store, settings.ingest), decoders(settings.all_sources)
    for message in messages:
        batch.read(decode[message.topic], message.topic, message.partition, [message])
    batch.commit()
    inbox.fold(store, batch.arrival)


def view_at(store, now, span=86_400):
    return View(store, span).refresh(now)


def replay(store, messages, is_recording=False, **settings):
    """The published messages of each stream. A recording is already in its order."""
    streams = defaultdict(list)

    def collect(published):
        for message in published:
            streams[message.stream].append(json.loads(message.body))

    in_order = messages if is_recording else sorted(messages, key=lambda m: m.timestamp)
    Replay(store, Settings(**settings), collect).run(in_order)
    return streams
