import json

import pytest

from graphstore import rejected
from linkcast.datahealth import assess
from tests.support import collectors as sent
from tests.support.collectors import A, B, C, aliases, chain, measured, on, seen_after, settings_for
from tests.support.records import STEP, T0, link, native

END = T0 + 120
AC = "a", "c"
BPS = 1500 * 1000 * 8 / STEP  # of the default flow, in its bin


def flow(end=END, arrival=None, **fields):
    return on("goflow2", arrival or end + 2, sent.goflow2(end, **fields))


def index(device, port, number, time=T0):
    return on("telegraf", time, sent.snmp(time, port, number, device, ifOperStatus=1))


def demands(store, messages, network=None, **options):
    view = seen_after(store, [*(aliases() if network is None else network), *messages], **options)
    with store.engine.connect() as connection:
        assert not rejected.counts(connection)
    found = measured(view.demands(0, T0 + 86_400)).items()
    return {pair: busy for pair, bins in found if (busy := {b: v for b, v in bins.items() if v})}


def health(store, **options):
    view = seen_after(store, [], bins=-9, **options)
    return assess(view, settings_for(**options))


def test_every_format_and_framing_gives_the_same_demand(store):
    v1 = {"Type": "IPFIX", "TimeReceived": END, "SamplingRate": 1000, "SamplerAddress": A}
    v1 |= {"TimeFlowStart": END - 60, "TimeFlowEnd": END, "Bytes": 1500, "BgpNextHop": C}
    ipfix = {"in_bytes": 1500, "bgp_next_hop": C, "sampling_interval": 1000}
    binary = [sent.goflow2_protobuf(END, v1=old) for old in (True, False)]
    brace = binary[1] + b"\xca\x3e" + sent.framed(bytes(123 - len(binary[1]) - 3))
    long = binary[1] + b"\xca\x3e" + sent.framed(bytes(300))
    values = {
        "goflow2": [
            sent.goflow2(END),
            sent.goflow2(END, time_received_ns=sent.stamp(END)),
            json.dumps(v1, indent=1).encode(),
            *binary,
            *map(sent.framed, [*binary, brace, long]),
        ],
        "pmacct": [sent.pmacct(T0, 700) + b"\n" + sent.pmacct(T0, 800)],
        "telegraf": [
            sent.netflow(END, flow_start_ms=1000 * T0, flow_end_ms=1000 * END, **ipfix),
            sent.netflow(END, "NetFlowV5", **ipfix | {"sampling_interval": 0x4000 | 1000}),
            sent.netflow(END, "sFlowV5", l2_bytes=1500, **ipfix | {"in_bytes": 7}),
        ],
    }
    assert sent.framed(brace)[:1] == b"{"
    messages = [on(topic, END, value) for topic, own in values.items() for value in own]
    # Ten minutes on, which only a flow's own times can undo.
    late = [on("goflow2", END + 600, value) for value in values["goflow2"]]
    assert demands(store, messages + late) == {AC: {0: 22 * BPS}}


def test_a_rate_of_zero_takes_the_last_known_one_even_if_that_comes_later(store):
    messages = [flow(sampling_rate=0), flow(END + STEP), flow(END + 2 * STEP, sampling_rate=0)]
    assert demands(store, messages) == {AC: {0: BPS, 1: BPS, 2: BPS}}


def test_a_rate_that_nobody_states_is_one_with_a_warning_unless_it_is_configured(store):
    assert demands(store, [flow(sampling_rate=0)]) == {AC: {0: BPS / 1000}}
    assert any(n.subject == A and "sampling rate" in n.problem for n in health(store).notices)
    assert demands(store, [flow(END + STEP, sampling_rate=0)], sampling_rate=500)[AC][1] == BPS / 2


def test_options_records_scale_the_flows_of_their_own_sampler(store):
    def option(**fields):
        return on("telegraf", END, sent.netflow(END, name="netflow_options", in_bytes=9, **fields))

    def sampled(hop, **fields):
        return on("telegraf", END, sent.netflow(END, in_bytes=1500, bgp_next_hop=hop, **fields))

    messages = [sampled(B, flow_sampler_id=1), sampled(C, selector_id=2)]
    messages += [option(flow_sampler_id=1, flow_sampler_interval=2000)]
    messages += [option(selector_id=2, sampling_packet_interval=1, sampling_packet_space=999)]
    assert demands(store, messages) == {("a", "b"): {0: 2 * BPS}, AC: {0: BPS}}


def test_an_override_beats_a_wrong_rate_and_the_counter_shows_the_need_for_one(store):
    flows = [flow(END + n * STEP, size=150_000, sampling_rate=1) for n in range(2)]
    polls = [
        on("telegraf", t, sent.snmp(t, "xe-0/0/9", 9, ifHCInOctets=10**9 + (t - T0) * 500_000))
        for t in range(T0, T0 + 2 * STEP + 1, 60)
    ]
    demands(store, flows + polls)
    (check,) = health(store).flows
    assert (check.device, check.interface, check.ratio) == ("a", "xe-0/0/9", pytest.approx(0.001))
    later = [flow(END + 2 * STEP, sampling_rate=1, in_if=n, hop=to) for n, to in ((9, B), (8, C))]
    found = demands(store, later, sampling_rates={A: 1000, f"{A}#9": 4000})
    assert (found["a", "b"][2], found[AC][2]) == (4 * BPS, BPS)


def test_a_flow_seen_by_three_routers_and_both_ways_counts_once(store):
    ports = [index(A, "et-0/0/1", 1), index(B, "et-0/0/1", 1), index(B, "et-0/0/2.0", 2)]
    seen = [flow(), flow(flow_direction=1), flow(exporter=B, in_if=2), flow(exporter=C, in_if=2)]
    assert demands(store, ports + seen, aliases() + chain()) == {AC: {0: BPS}}
    assert health(store).mapped_share == 1


def test_with_no_ifindex_map_the_way_back_shows_which_ports_are_core(store):
    there = [flow(), flow(exporter=B, in_if=2, out_if=1)]
    back = [flow(exporter=C, hop=A, out_if=2), flow(exporter=B, hop=A, in_if=1, out_if=2)]
    assert demands(store, there + back, aliases() + chain()) == {AC: {0: BPS}, ("c", "a"): {0: BPS}}


def test_flows_follow_the_ifindex_map_of_their_own_time(store):
    before = [index(A, "et-0/0/1", 1313), index(A, "xe-0/0/9", 29)]
    after = [index(A, "et-0/0/1", 29, T0 + STEP), index(A, "xe-0/0/9", 30, T0 + STEP)]
    flows = [flow(in_if=29), flow(END + STEP, in_if=29), flow(END + STEP, in_if=30, size=3000)]
    found = demands(store, after + flows + before, aliases() + chain())
    assert found == {AC: {0: BPS, 1: 2 * BPS}}


def test_a_member_of_a_core_bundle_is_no_way_into_the_network(store):
    member = on("gnmic", T0, sent.gnmic(T0, "et-0/0/5", aggregate_id="ae0"))
    network = [*aliases(), link("a>b", interface="ae0"), member, index(A, "et-0/0/5", 5)]
    assert demands(store, [flow(in_if=5), flow(in_if=9)], network) == {AC: {0: BPS}}


def test_egress_is_the_next_hop_or_else_the_longest_prefix(store):
    table = {"b": ["10.0.0.0/8", "2001:db8::/32"], "c": ["10.1.0.0/16", "0.0.0.0/0"]}
    network = aliases() + [native("topology", T0, node=n, prefixes=p) for n, p in table.items()]
    to_b = [flow(hop="", dst=dst) for dst in ("10.2.0.1", "2001:db8::1")]
    to_b += [flow(hop=B, dst="10.1.0.1"), flow(hop="198.51.100.1", dst="10.2.0.1")]
    to_c = [flow(hop="0.0.0.0", dst=dst) for dst in ("10.1.255.255", "8.8.8.8", "11.0.0.0")]
    lost = [flow(hop="198.51.100.1", dst="8.8.8.8")]
    found = demands(store, to_b + to_c + lost, network)
    assert found == {("a", "b"): {0: 4 * BPS}, AC: {0: 3 * BPS}}
    assert health(store).mapped_share == 7 / 8


def test_what_cannot_be_matched_is_listed_and_joins_up_once_it_is_named(store):
    assert demands(store, [flow(), flow(hop="", dst="10.9.9.9")], chain()) == {}
    listed = {(entry.kind, entry.name) for entry in health(store).unmatched}
    assert listed == {("exporter", A), ("next hop", C), ("address", "10.9.9.9/32")}
    names = [*aliases(END + 60), native("topology", END + 60, node="c", prefixes=["10.9.0.0/16"])]
    assert demands(store, [], names) == {AC: {0: 2 * BPS}}
    assert not health(store).unmatched


def test_countless_unmatched_addresses_take_few_series_and_still_join_up(store):
    addresses = [f"10.{n % 2}.{n // 2 % 200}.{n // 400}" for n in range(20_000)]
    flows = [native("flows", END, src="a", dst=address, bytes=30) for address in addresses]
    view = seen_after(store, aliases() + flows)
    assert len(view.window.grids["flow_bytes"].names) <= 3400
    table = [
        native("topology", END, node=n, prefixes=[f"10.{i}.0.0/16"]) for i, n in enumerate("bc")
    ]
    assert demands(store, table) == {("a", "b"): {0: 8000}, AC: {0: 8000}}


def test_a_long_flow_is_spread_over_its_bins(store):
    long = flow(T0 + 1.5 * STEP, size=300_000, seconds=STEP)
    assert demands(store, [long]) == {AC: {0: 4e6, 1: 4e6}}


def test_a_running_total_counts_only_what_it_gained(store):
    def report(end, total):
        times = {"flow_start": T0, "flow_end": end, "sampling_interval": 1000}
        return on("telegraf", end, sent.netflow(end, in_total_bytes=total, bgp_next_hop=C, **times))

    reports = [report(T0 + STEP, 1500), report(T0 + 2 * STEP, 4500)]
    assert demands(store, reports) == {AC: {0: BPS, 1: 2 * BPS}}


def test_impossible_flow_times_keep_their_bytes_at_collection_and_are_counted(store):
    rollover, received = 2**32 * 10**6, {"time_received_ns": END * 10**9}
    faults = [
        flow(time_flow_start_ns=END * 10**9 - rollover),
        flow(END + rollover // 10**9, END, **received),
        flow(seconds=-30),
        flow(END - 5 * 3600, END, **received),
        flow(END + 10 * 365 * 86_400, END),
    ]
    assert demands(store, faults) == {AC: {0: 5 * BPS}}
    assert any(n.subject == A and n.problem.startswith("5 flows") for n in health(store).notices)


@pytest.mark.parametrize("options", [{}, {"timezone": "Asia/Kolkata"}])
def test_pmacct_local_times_land_in_the_right_bin(store, options):
    zone, form = 5.5 * 3600, "%Y-%m-%d %H:%M:%S.000000"
    start, end = (sent.stamp(T0 + zone + t, form) for t in (STEP - 30, STEP + 30))
    timed = sent.pmacct(T0 + STEP, 3000, zone=zone, timestamp_start=start, timestamp_end=end)
    stale = sent.pmacct(T0 + STEP, zone=zone, stamp_inserted="2025-12-31 14:30:00")
    messages = [on("pmacct", T0 + STEP + 1, sent.pmacct(T0 + STEP - 60, zone=zone))]
    messages += [on("pmacct", T0 + STEP + 61, value) for value in (timed, stale)]
    assert demands(store, messages, **options) == {AC: {0: 2 * BPS, 1: 2 * BPS}}


def test_special_ifindexes_invent_no_link_and_lose_no_bytes(store):
    sides = [(1073741823, 1), (9, 2147483648), (0, 0), (1258293248, 1073741823)]
    flows = [flow(in_if=way_in, out_if=way_out) for way_in, way_out in sides]
    assert demands(store, flows, aliases() + chain()) == {AC: {0: 4 * BPS}}
    assert len(seen_after(store, []).loads(T0, T0 + STEP).keys) == 4
