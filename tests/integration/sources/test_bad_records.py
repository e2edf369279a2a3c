from graphstore import rejected
from graphstore.series import catalog
from ingest.formats import decoders
from ingest.retry import retry
from tests.support import collectors as sent
from tests.support.collectors import A, chain, measured, on, seen_after, settings_for
from tests.support.records import STEP, T0, load, native

YEAR = 365 * 86_400


def refused(store):
    with store.engine.connect() as connection:
        return rejected.latest(connection, None, "", 100, 10**6)[::-1]


def test_each_bad_record_is_stored_with_its_reason_and_the_rest_of_the_batch_is_kept(store):
    flow = {"src": "a", "dst": "c", "bytes": 300}
    bad = {
        "malformed": on("linkcast.flows", T0, b"not json"),
        "missing required field `time`": on("linkcast.flows", T0, sent.compact(flow)),
        "bytes is negative": native("flows", T0, **flow | {"bytes": -1}),
        "15m after its arrival": native("flows", T0 + 3 * YEAR, T0, **flow),
        "365d before its arrival": native("flows", 5, T0, **flow),
        "from 0 to 86400": native("flows", T0, seconds=YEAR, **flow),
        "more packets received": native("probes", T0, src="a", dst="c", sent=5, received=6),
        "out_octets is negative": native("interfaces", T0, link="b>c", bps=1, out_octets=-1),
        "over 512 characters": native("interfaces", T0, link="x" * 513, bps=1),
        "control characters": on("gobmp", T0, sent.gobmp(1, name="nul\0")),
        "nested too deeply": on("linkcast.flows", T0, b'{"x":' + b"[" * 50_000),
        "ingest.max_message_bytes": on("linkcast.flows", T0, b" " * 100_001),
        "neither JSON nor a goflow2": on("goflow2", T0, b"\xff" * 40),
        "neither JSON nor line protocol": on("telegraf", T0, b"interface"),
    }
    messages = [*chain(), native("flows", T0, **flow), *bad.values(), load("a>b", 0, 5e6)]
    view = seen_after(store, messages, limits={"max_message_bytes": 100_000})
    for (reason, message), stored in zip(bad.items(), refused(store), strict=True):
        assert (reason in stored.reason, stored.value) == (True, message.value), stored.reason
    assert measured(view.loads(T0, T0 + STEP)) == {"a>b": {0: 5e6}}
    assert measured(view.demands(T0, T0 + STEP)) == {("a", "c"): {0: 8}}


def test_a_record_with_too_many_series_takes_none_and_is_stored_once_when_tried_again(store):
    def poll(time):
        lines = (sent.snmp(time, f"p{n}", n + 1, ifHCOutOctets=time * 1000) for n in range(50))
        return on("telegraf", time, b"".join(lines))

    messages = [poll(T0), poll(T0 + STEP), on("telegraf", T0, b"?"), load("a>b", 0, 5e6)]
    seen_after(store, messages, limits={"max_series": 20})
    with store.engine.connect() as connection:
        assert len(catalog.names(connection)) == 1
    assert ["ingest.max_series (20)" in record.reason for record in refused(store)] == [1, 1, 0]
    settings = settings_for()
    assert list(retry(store, settings.ingest, decoders(settings.sources))) == [(3, 1)]
    assert list(retry(store, settings.ingest, decoders(settings.sources))) == [(1, 1)]
    assert [(record.value, record.arrived_at) for record in refused(store)] == [(b"?", T0)]
    found = measured(seen_after(store, []).loads(T0, T0 + STEP))
    assert (len(found), found[f"{A}:p49"]) == (51, {0: 8000})
