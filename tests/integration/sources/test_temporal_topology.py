from graphstore import facts
from graphstore.topology import topology_at
from ingest.batch import Batch
from ingest.formats import decoders
from tests.support import collectors as sent
from tests.support.collectors import A, B, aliases, chain, measured, on, seen_after, settings_for
from tests.support.records import STEP, T0, ingest, link, load, native, view_at

HOUR = 3600


def links_at(store, time, field="up", known_at=float("inf")):
    with store.engine.connect() as connection:
        return {k.name: getattr(k, field) for k in topology_at(connection, time, known_at).links}


def status(time, up, device=A, port="et-0/0/1", **fields):
    return on("telegraf", time, sent.snmp(time, port, 1, device, ifOperStatus=2 - up, **fields))


def test_a_late_record_corrects_the_past_but_not_what_was_known_then(store):
    ingest(
        store, [link("a>b", metric=10), native("topology", T0 + 3 * HOUR, link="a>b", metric=30)]
    )
    view = view_at(store, T0 + 3 * HOUR)
    ingest(store, [native("topology", T0 + HOUR, T0 + 4 * HOUR, link="a>b", metric=20)])
    times = [T0 + hours * HOUR for hours in (0, 2, 3)]
    assert links_at(store, T0 - 1) == {}
    assert [links_at(store, time, "metric")["a>b"] for time in times] == [10, 20, 30]
    assert [links_at(store, time, "metric", T0 + 3 * HOUR)["a>b"] for time in times] == [10, 10, 30]
    timeline = view.refresh(T0 + 4 * HOUR).timeline
    assert [timeline.at(time).links[0].metric for time in times] == [10, 20, 30]


def test_a_removed_link_stays_in_the_past_and_returns_with_its_fields(store):
    removal = native("topology", T0 + HOUR, link="a>b", removed=True)
    back = native("topology", T0 + 2 * HOUR, link="a>b", src="a", dst="b")
    ingest(store, [back, removal, link("a>b", metric=7)])
    found = [links_at(store, T0 + hours * HOUR, "metric") for hours in range(3)]
    assert found == [{"a>b": 7}, {}, {"a>b": 7}]


def test_telemetry_that_came_before_the_topology_joins_up(store):
    port = native("interfaces", T0, device="b", interface="et-0/0/1", utilization=0.5)
    ingest(store, [load("a>b", 0, 5e6), port, native("flows", T0, src="a", dst="c", bytes=300)])
    view = view_at(store, T0 + HOUR)
    assert measured(view.demands(T0, T0 + STEP)) == {}
    ingest(store, chain(time=T0 + HOUR))
    view.refresh(T0 + HOUR + STEP)
    assert measured(view.loads(T0, T0 + STEP)) == {"a>b": {0: 5e6}, "b>c": {0: 5e9}}
    assert measured(view.demands(T0, T0 + STEP)) == {("a", "c"): {0: 8}}


def test_ports_take_links_down_and_up_and_upgrade_them_and_only_changes_are_stored(store):
    polls = [
        status(T0 + n * 60, not 10 <= n < 20, ifHighSpeed=10**4 * (1 + 9 * (n >= 20)))
        for n in range(30)
    ]
    for part in (polls[:15], aliases() + chain(), polls[15:]):
        ingest(store, part, settings_for())
    down = {name for name, up in links_at(store, T0 + 15 * 60).items() if not up}
    assert down == {"a>b", "b>a"}
    assert all(links_at(store, T0 + 9 * 60).values()) and all(
        links_at(store, T0 + 20 * 60).values()
    )
    assert [links_at(store, T0 + n * 60, "capacity_bps")["a>b"] for n in (5, 25)] == [1e10, 1e11]
    with store.engine.connect() as connection:
        assert sum(fact.kind == "port" for fact in facts.read(connection)) == 3


def test_a_long_running_ingester_sees_each_change_among_polls_that_repeat(store):
    ingest(store, aliases() + chain())
    settings = settings_for()
    batch, decode = Batch(store, settings.ingest), decoders(settings.sources)["telegraf"]
    states = [True, True, True, False, True, True, False, False, True, True, True]
    for n, up in enumerate(states):
        count = {"ifHCOutOctets": "NaN" if n == 2 else 10**9 + n * 60_000}
        poll = status(T0 + n * 60, up, form=sent.telegraf_json, **count)
        batch.read(decode, "telegraf", 0, [poll])
        if n % 2 == 0:
            batch.commit()
    assert [links_at(store, T0 + n * 60)["a>b"] for n in range(11)] == states
    assert measured(seen_after(store, []).loads(T0, T0 + HOUR)) == {"a>b": {0: 8000, 1: 8000}}


def test_importing_a_link_again_does_not_raise_a_port_that_is_down(store):
    ingest(
        store,
        [*aliases(), *chain(), status(T0 + 60, False), *chain(time=T0 + HOUR)],
        settings_for(),
    )
    assert not links_at(store, T0 + 2 * HOUR)["a>b"]


def test_replicas_that_each_see_half_of_a_flap_leave_the_link_up(store):
    ingest(store, aliases() + chain())
    settings = settings_for()
    decode = decoders(settings.sources)["telegraf"]
    one, other = Batch(store, settings.ingest), Batch(store, settings.ingest)
    unrelated = status(T0 + 240, True, B)
    steps = [
        (one, status(T0, True)),
        (one, status(T0 + 120, True)),
        (other, status(T0 + 60, False)),
    ]
    for batch, message in [*steps, (one, unrelated)]:
        batch.read(decode, "telegraf", 0, [message])
        batch.commit()
    assert [links_at(store, T0 + t)["a>b"] for t in (30, 90, 150)] == [True, False, True]


def test_a_change_in_a_batch_that_was_dropped_is_stored_when_it_is_read_again(store):
    ingest(store, aliases() + chain())
    settings = settings_for()
    batch, decode = Batch(store, settings.ingest), decoders(settings.sources)["telegraf"]
    for finish in (lambda: (batch.knowledge.news(batch.reports), batch.clear()), batch.commit):
        batch.read(decode, "telegraf", 0, [status(T0 + 60, False)])
        finish()
    assert not links_at(store, T0 + 90)["a>b"]


def test_bgp_ls_gives_one_named_link_for_each_wire_in_partition_order(store):
    wire = {"igp_metric": 10, "max_link_bw_kbps": 10**8, "local_link_id": 7}
    dump = [
        sent.gobmp(1, 2, unidir_link_delay=2**31 + 1500, **wire),
        sent.gobmp(1, 2, router_ip=B, **wire),
        sent.gobmp(1, 2, protocol_id=1, unidir_link_delay=1500, **wire),
        sent.gobmp(1, 2, mt_id_tlv={"mt_id": 2}, local_link_ip="2001:db8::1"),
        sent.gobmp(1, 2, local_link_ip="10.9.9.1", max_link_bw=1_410_065_408),
        sent.gobmp(2, 1),
        sent.gobmp(1, name="alder", router_id=A),
        sent.gobmp(2, name="birch", node_flags={"o_flag": True}),
    ]
    # Kafka's timestamps need not rise along a partition.
    flap = [(T0 + HOUR, "del"), (T0 + 2 * HOUR, "add"), (T0 + 2 * HOUR - 1, "del")]
    messages = [on("gobmp", T0, value) for value in dump]
    messages += [on("gobmp", time, sent.gobmp(2, 1, action)) for time, action in flap]
    for t in range(T0, T0 + STEP + 1, 60):
        messages += [on("telegraf", t, sent.snmp(t, "Hu0/0/0/1", 7, ifHCOutOctets=t * 10**6))]
    view = seen_after(store, messages, bins=24)
    assert {k.name: (k.capacity_bps, k.metric, k.delay_ms, k.up) for k in view.topology.links} == {
        "alder>birch@10.1.2.1": (1e11, 10, 1.5, True),
        "alder>birch@10.9.9.1": (None, None, None, True),
        "birch>alder@10.2.1.1": (None, None, None, False),
    }
    assert [(n.name, n.overload) for n in view.topology.nodes] == [
        ("alder", False),
        ("birch", True),
    ]
    assert links_at(store, T0 + HOUR - 1)["birch>alder@10.2.1.1"]
    assert measured(view.loads(T0, T0 + STEP)) == {"alder>birch@10.1.2.1": {0: 8e6}}


def test_a_link_that_a_snapshot_leaves_out_is_removed_until_one_lists_it_again(store):
    whole = sent.netjson(("a", "b", 1), ("a", "b", 2), ("b", "c", 1), ("c", "b", 5))
    snapshots = enumerate([whole, sent.netjson(("a", "b", 1.5)), whole])
    own = native("topology", T0, node="a", aliases=[A])
    view = seen_after(
        store, [own, *(on("netjson", T0 + n * HOUR, value) for n, value in snapshots)]
    )
    full = {"a>b": 1, "b>a": 1, "a>b#2": 2, "b>a#2": 2, "b>c": 1, "c>b": 5}
    found = [links_at(store, T0 + n * HOUR, "metric") for n in range(3)]
    assert found == [full, {"a>b": 1.5, "b>a": 1.5}, full]
    assert view.identity.device(A) == "a"
