"""Collectors' own test files, mangled messages, and the limits on input."""

import json
import subprocess
import sys
import tracemalloc
from ipaddress import ip_address, ip_network

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphstore.prefixes import PrefixTable
from graphstore.topology import NetworkState
from ingest import flows, formats
from ingest.errors import UnknownFormatError
from ingest.settings import IngestSettings, Source
from ingest.sink import Sink
from tests.support import collectors as sent
from tests.support.collectors import A, B, C, on
from tests.support.records import T0, link, native

ANSWER = {"from": C, "rtt": 1.5}
PORT = {"ifHCOutOctets": 5, "ifInOctets": 6, "ifOperStatus": 1, "ifHighSpeed": 100}
LATENCY = {"succeeded": True, "packets-sent": 9, "histogram-latency": {"1.5": 9}}
GOOD = {
    "native-topology": [
        link("a>b").value,
        native("topology", T0, node="a", prefixes=["::/0"]).value,
    ],
    "native-interfaces": [native("interfaces", T0, link="a>b", bps=1, out_octets=2).value],
    "native-flows": [native("flows", T0, src="a", dst=B, bytes=5, seconds=9).value],
    "native-probes": [native("probes", T0, src="a", dst="b", sent=2, received=1, path=["a"]).value],
    "native-maintenance": [
        native("maintenance", T0, id="m", start=T0, end=T0 + 9, links=["x"]).value
    ],
    "goflow2": [sent.goflow2(T0), sent.framed(sent.goflow2_protobuf(T0))],
    "pmacct": [sent.pmacct(T0 - 60, iface_name_in="p", timestamp_start=f"{T0}.0")],
    "telegraf": [
        sent.snmp(T0, **PORT),
        sent.snmp(T0, form=sent.telegraf_json, **PORT),
        sent.telegraf_json(
            "ping",
            {"host": "a", "url": B},
            T0,
            packets_transmitted=2,
            packets_received=1,
            average_response_ms=1.5,
        ),
        sent.telegraf_json(
            "netflow",
            {"source": A, "version": "IPFIX"},
            T0,
            in_bytes=5,
            in_snmp=1,
            out_snmp=2,
            dst=B,
            bgp_next_hop=C,
            sampling_interval=9,
            flow_start=T0 - 9,
            flow_end=T0,
        ),
    ],
    "gnmic": [sent.gnmic(T0, out_octets="5", oper_status="UP", aggregate_id="ae0", lag_speed=10)],
    "prometheus": [sent.prometheus(T0, "ifHighSpeed", 5, ifName="p", ifIndex="1")],
    "atlas": [
        sent.atlas(T0, sent=1, rcvd=1, avg=1.5, result=[ANSWER]),
        sent.atlas(T0, "traceroute", result=[{"hop": 1, "result": [ANSWER]}]),
    ],
    "mtr": [sent.mtr((B, 0, 1), (C, 10, 2))],
    "pscheduler": [sent.pscheduler(T0, "latency", LATENCY)],
    "gobmp": [sent.gobmp(1, name="a", router_id=A), sent.gobmp(1, 2, igp_metric=5, srlg=[1])],
    "netjson": [sent.netjson(("a", "b", 1))],
}
ODD = [
    None,
    True,
    -1,
    0,
    2**32,
    2**64,
    10**400,
    -1e308,
    1.5,
    "",
    "NaN",
    "-5",
    "\0",
    "a\tb",
    "x" * 600,
]
ODD += ["9999-12-31T23:59:59Z", "10.0.0.0/99", "١٢", [], [[]], [None], ["\0"], {}, {"\0": 1}]


def read(format_, values, arrival=T0):
    sink, decode = Sink(IngestSettings()), formats.decoder(Source(topic="t", format=format_))
    sink.read(decode, "t", 0, [on("t", arrival, value) for value in values])
    return sink


def assert_storable(sink):
    """Each record was refused in words, or gave what the rest of the path can take."""
    for rejection in sink.rejections:
        assert "Error(" not in rejection.reason, rejection
    rows = np.fromiter(sink.exports.rows, np.float64).reshape(-1, 6)
    rows = np.r_[flows.retime(rows, sink.settings)[0], np.reshape(sink.flows, (-1, 5))]
    if len(rows):
        sums, _ = flows.spread(rows, 300)
        assert np.isfinite(sums.values).all() and (abs(sums.bins * 300 - T0) < 367 * 86_400).all()
    assert np.isfinite(np.array(sink.gauges, np.float64)).all()
    state = NetworkState()
    for fact in sink.facts + sink.knowledge.news(sink.reports):
        stored = msgspec.json.encode(fact)
        assert b"\\u0000" not in stored and b"null" not in stored
        state.apply(fact._replace(fields=json.loads(stored)[-1]))
    state.topology()


def variants(value):
    """With each part in turn left out, or replaced by each odd value."""
    yield from ODD
    if isinstance(value, dict):
        for key, part in value.items():
            yield {k: v for k, v in value.items() if k != key}
            yield from (value | {key: changed} for changed in variants(part))
    elif isinstance(value, list):
        for place, part in enumerate(value):
            yield from (
                [*value[:place], changed, *value[place + 1 :]] for changed in variants(part)
            )


def test_every_built_in_format_has_a_message_that_it_accepts():
    assert list(GOOD) == formats.names()
    for format_, values in GOOD.items():
        assert not read(format_, values).rejections


@pytest.mark.parametrize("format_", GOOD)
def test_an_odd_value_anywhere_is_refused_in_words_or_can_be_stored(format_):
    documents = [json.loads(value) for value in GOOD[format_] if value[:1] in b"[{"]
    assert_storable(
        read(format_, [sent.compact(v) for whole in documents for v in variants(whole)])
    )


@pytest.mark.parametrize("format_", GOOD)
@settings(max_examples=20)
@given(st.randoms(use_true_random=True))
def test_mangled_bytes_are_refused_in_words_or_can_be_stored(format_, random):
    def mangled():
        value = bytearray(random.choice(GOOD[format_]))
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(value) + 1)
            noise = random.choice([random.randbytes(1), b"", b"9" * 12, b"-", b'"', b"\n", b"\\"])
            value[at : at + random.choice([0, 1, 1, 5, 500])] = noise
        return bytes(value)

    assert_storable(read(format_, [mangled() for _ in range(50)]))


@given(st.lists(st.tuples(st.integers(0, 255), st.integers(0, 8), st.sampled_from("abc"))))
def test_the_prefix_table_agrees_with_trying_every_prefix(given_):
    owners = {ip_network((first << 24, length), False): node for first, length, node in given_}
    table = PrefixTable((str(network), node) for network, node in owners.items())
    for address in map(ip_address, range(2**24 - 1, 2**32, 5 * 2**24)):
        best = max((n for n in owners if address in n), key=lambda n: n.prefixlen, default=None)
        assert table.route(address.packed, address.packed) == owners.get(best)


def sample(shared, name, arrival, format_="telegraf"):
    sink = read(format_, (shared / "samples" / name).read_bytes().strip().splitlines(), arrival)
    assert not sink.rejections
    readings = zip(sink.counters[::3], sink.counters[2::3], strict=True)
    counters = {sink.index.names[number][:2]: value for number, value in readings}
    return sum(sink.exports.rows[4::6]), counters, {f.name: f.fields for f in sink.reports}


def test_telegrafs_flow_files_give_their_bytes_and_its_other_records_give_none(shared):
    for name in ("netflow_v5_example", "netflow_v9_example"):
        text = (shared / f"samples/telegraf/{name}.lp").read_text()
        total = sum(int(part.split("u")[0]) for part in text.split(",in_bytes=")[1:])
        assert sample(shared, f"telegraf/{name}.lp", 1666350500)[:2] == (total, {})
    assert sample(shared, "telegraf/sflow_issue_15375.lp", T0) == (0, {}, {})
    size, counters, said = sample(shared, "telegraf/netflow_v9_options.lp", 1713379380)
    assert (size, counters, said["127.0.0.1\tTe0/0/1"]) == (0, {}, {"index": 2})


def test_telegrafs_counter_files_give_their_ports(shared):
    size, counters, said = sample(shared, "telegraf/sflow_issue_18876.lp", 1778580812)
    assert (size, counters["out_octets", ("172.16.254.196", "#1258293248")]) == (0, 89572325677612)
    assert said == {"172.16.254.196\t#1258293248": {"up": True, "speed": 1e10}}
    _, counters, _ = sample(shared, "telegraf/sflow_v5_example.lp", 1778580870)
    assert counters["in_octets", ("192.168.119.184", "eno1")] == 3910
    _, counters, _ = sample(shared, "telegraf/gnmi_issue_16476.lp", 1739206587)
    assert counters["out_octets", ("127.0.0.1", "1")] == 885293268981054
    _, counters, _ = sample(shared, "telegraf/gnmi_issue_14530.lp", 1704442117)
    assert counters["in_octets", ("127.0.0.1", "Ethernet35")] == 0
    said = {"127.0.0.1\tet-0/0/0": {"index": 513}}
    assert sample(shared, "telegraf/gnmi_issue_17154.lp", 1749595672) == (0, {}, said)
    assert sample(shared, "telegraf/gnmi_canonical_field_names.lp", 1673608605) == (0, {}, {})


@pytest.mark.parametrize("name", ["100-timestamps-ipv4", "112-options-map"])
def test_pmaccts_files_give_their_bytes(shared, name):
    lines = (shared / f"samples/pmacct/{name}.jsonl").read_text().splitlines()
    total = sum(json.loads(line)["bytes"] for line in lines)
    assert sample(shared, f"pmacct/{name}.jsonl", 1677577621, "pmacct")[0] == total


def test_netdiffs_snapshot_gives_links_both_ways_between_labelled_nodes(shared):
    nodes, links = formats.netjson.records(
        (shared / "samples/netjson/netjson-2-links.json").read_bytes()
    )
    assert nodes["nodeA"] == {"aliases": ["10.150.0.3", "192.168.1.3"]}
    costs = {"nodeA>nodeB": 28334, "nodeB>nodeA": 28334, "nodeA>10.150.0.4": 1024}
    assert {name: k["metric"] for name, k in links.items()} == costs | {"10.150.0.4>nodeA": 1024}


def test_a_batch_of_day_long_flows_is_binned_in_bounded_memory():
    rows = np.tile([1.0, T0, 86_400, 288_000, T0 + 86_400], (5000, 1))
    tracemalloc.start()
    sums, _ = flows.spread(rows, 300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (set(sums.values), len(sums.values), peak < 50e6) == ({5e6}, 288, True)


def test_the_largest_messages_are_refused_under_a_memory_and_cpu_cap():
    script = """
import resource
from ingest import formats, settings, sink
from ingest.recording import Message
decoders = formats.decoders(settings.Source(topic=n, format=n) for n in formats.names())
used = resource.getpagesize() * int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (used + 400_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
n = 7_900_000
for name, decode in decoders.items():
    for value in (
        b"[" * n, b'{"x":' * (n // 5), b"x" * (n + 200_000), b"m" + b",t=1" * (n // 4) + b" f=1",
        b'{"fields":{"x":[' + b"{}," * (n // 3) + b"]", b'a="\\n' * (n // 4),
    ):
        into = sink.Sink(settings.IngestSettings())
        into.read(decode, "t", 0, [Message("t", 1, None, value)])
        (refusal,) = into.rejections
        assert "Error" not in refusal.reason, (name, refusal.reason)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_another_package_adds_a_format_through_an_entry_point(tmp_path, monkeypatch):
    with pytest.raises(UnknownFormatError, match="no format 'plain'; there are atlas, "):
        read("plain", [])
    (tmp_path / "plain_format.py").write_text(
        "def make(source):\n"
        "    return lambda value, sink: sink.gauge('bps', ('', 'x'), sink.arrival, float(value))"
    )
    (info := tmp_path / "plain-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plain\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[linkcast.formats]\nplain = plain_format:make\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert read("plain", [b"42"]).gauges.tolist() == [0, T0, 42]
