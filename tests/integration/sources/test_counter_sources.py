import pytest

from linkcast.datahealth import assess
from tests.support import collectors as sent
from tests.support.collectors import A, B, aliases, chain, measured, on, seen_after, settings_for
from tests.support.records import STEP, T0, link, native

TIMES = range(T0, T0 + 2 * STEP + 1, 60)
STEADY = {0: 8e6, 1: 8e6}


def count(time, rate=10**6):
    return 2**60 + (time - T0) * rate


def poll(time, *port, **fields):
    return on("telegraf", time, sent.snmp(time, *port, **fields))


def loads(store, messages, network=None):
    view = seen_after(store, [*(aliases() + chain() if network is None else network), *messages])
    return measured(view.loads(T0, T0 + 86_400))


def notices(store):
    return assess(seen_after(store, [], bins=-8), settings_for()).notices


def sflow(time, index, octets):
    fields = {"interface": index, "speed": 10**10, "out_bytes": octets, "in_bytes": 2**32 - 1}
    return on("telegraf", time, sent.netflow(time, "sFlowV5", **fields))


def test_every_format_gives_the_same_rate(store):
    def each_format(t):
        gnmi = {"source": A, "name": "p2", "path": "/interfaces/interface/state/counters"}
        counters = {"sf_cnt_type": "sflow_cnt_generic", "peer_ip_src": A, "ifIndex": 7}
        counters |= {"timestamp": sent.stamp(t + 7200, "%Y-%m-%d %H:%M:%S"), "ifInOctets": 5}
        yield "telegraf", sent.snmp(t, "p0", 10, ifHCOutOctets=count(t))
        yield "telegraf", sent.snmp(t, "p1", 11, form=sent.telegraf_json, ifHCOutOctets=count(t))
        yield "telegraf", sent.line("c", gnmi, t, **{"state/counters/out_octets": count(t)})
        # A leaf that is quoted at times, and a device that counts in milliseconds.
        yield "gnmic", sent.gnmic(t, "p3", out_octets=str(count(t)) if t % 120 else count(t))
        yield "gnmic", sent.gnmic(t, "p4", unit=1000, out_octets=count(t))
        yield "prometheus", sent.prometheus(t, "ifHCOutOctets", count(t), ifName="p5", ifIndex="15")
        yield "prometheus", sent.prometheus(t + 5, "ifHCOutOctets", "NaN", ifName="p5")
        node = "node_network_transmit_bytes_total"
        yield (
            "prometheus",
            sent.prometheus(t, node, f"{1 + (t - T0) * 1e6:.9e}", f"{A}:9100", device="p6"),
        )
        yield "prometheus", sent.prometheus(t, "node_load1", "+Inf")
        yield "pmacct", sent.compact(counters | {"ifOutOctets": count(t)})

    network = [link(f"a>n{n}", interface=f"p{n}") for n in range(9)] + aliases()
    named = [poll(T0, f"p{n}", n, ifOperStatus=1) for n in (7, 8)]
    messages = [on(topic, t, value) for t in TIMES for topic, value in each_format(t)]
    messages += [sflow(t, 8, count(t)) for t in TIMES]
    assert loads(store, messages + named, network) == {f"a>n{n}": STEADY for n in range(9)}


def test_spellings_of_a_device_and_an_interface_are_one_link(store):
    tags = {"agent_host": "10.0.0.1", "sysName": "Alder.example.net", "ifName": "Gi1/0/4"}
    polls = [on("telegraf", t, sent.line("if", tags, t, ifHCOutOctets=count(t))) for t in TIMES]
    others = [poll(t, "aa:bb:cc:00:00:01", 3, "10.0.0.1", ifHCOutOctets=count(t)) for t in TIMES]
    found = loads(store, polls + others, [link("alder>b", interface="GigabitEthernet1/0/4")])
    assert found == {"alder>b": STEADY, "10.0.0.1:aa:bb:cc:00:00:01": STEADY}
    (entry,) = assess(seen_after(store, [], bins=-8), settings_for()).unmatched
    assert (entry.kind, entry.name) == ("interface", "alder: aa:bb:cc:00:00:01")


def test_counters_that_came_before_their_alias_join_up(store):
    polls = [poll(t, "et-0/0/2", 2, B, ifHCInOctets=count(t)) for t in TIMES]
    assert loads(store, polls, chain()) == {f"{B}:et-0/0/2:in": STEADY}
    health = assess(seen_after(store, [], bins=-9), settings_for())
    assert [(entry.kind, entry.name) for entry in health.unmatched] == [("device", B)]
    assert len(health.silent) == 4
    assert loads(store, [], aliases(T0 + 3 * STEP)) == {"a>b": STEADY}


def test_renumbering_never_subtracts_the_counters_of_two_ports(store):
    moved, times = T0 + 3 * STEP + 60, range(T0, T0 + 6 * STEP + 1, 60)
    names = [poll(T0, "et-0/0/1", 29, ifSpeed=0), poll(moved, "et-0/0/1", 1313, ifSpeed=0)]
    names += [poll(moved, "xe-0/0/9", 29, ifSpeed=0)]
    counters = [sflow(t, 29 if t < moved else 1313, count(t)) for t in times]
    counters += [sflow(t, 29, count(t, 2 * 10**6) + 10**11) for t in times if t >= moved]
    found = loads(store, names + counters)
    assert found["a>b"] == dict.fromkeys((0, 1, 3, 4, 5), 8e6)
    assert found[f"{A}:xe-0/0/9"] == dict.fromkeys((4, 5), 16e6)


def test_a_32_bit_counter_is_used_only_where_it_cannot_wrap_twice_between_polls(store):
    def narrow(t, device, port, **wide):
        return poll(t, f"et-0/0/{port}", port, device, ifOutOctets=count(t, 10**7) % 2**32, **wide)

    slow = [native("topology", T0, link="a>b", capacity_bps=1e8)]
    polls = [narrow(t, device, 1) for t in TIMES for device in (A, B)]
    polls += [narrow(t, B, 2, ifHCOutOctets=count(t, 10**9)) for t in TIMES]
    assert loads(store, slow + polls) == {"a>b": {0: 8e7, 1: 8e7}, "b>a": {0: 8e9, 1: 8e9}}
    assert [(n.subject, n.fix[:9]) for n in notices(store)] == [("b>c", "poll ifHC")]


def test_an_idle_counter_that_repeats_its_old_time_is_zero_and_alive(store):
    repeats = [on("gnmic", t, sent.gnmic(T0 - 7200, out_octets=5)) for t in TIMES[:-1]]
    assert loads(store, repeats) == {"a>b": {0: 0, 1: 0}}


def test_a_producer_that_repeats_itself_changes_no_rate(store):
    stuck = [on("gnmic", t, sent.gnmic(T0, out_octets=count(T0))) for t in TIMES[:-1]]
    backlog = [on("gnmic", TIMES[-1], sent.gnmic(t, out_octets=count(t))) for t in TIMES]
    assert loads(store, stuck + backlog[1:] + backlog[:-1]) == {"a>b": STEADY}


@pytest.mark.parametrize("listed", [True, False])
def test_a_bundle_is_its_working_members_and_never_counts_with_them(store, listed):
    network = [*aliases(), link("a>b", interface="ae0", capacity_bps=2e10)]
    for name in ("m1", "m2"):
        said = sent.gnmic(
            T0, name, aggregate_id="ae0", port_speed="openconfig-if-ethernet:SPEED_10GB"
        )
        member = {"link": name, "src": "a", "dst": "b", "interface": name, "bundle": "ae0"}
        network += [native("topology", T0, **member)] if listed else []
        network += [on("gnmic", T0, said)]
    members = [poll(t, "m1", 5, ifHCOutOctets=count(t)) for t in TIMES]
    members += [poll(t, "m2", 6, ifHCOutOctets=count(t)) for t in TIMES[:6]]
    down = [poll(T0 + STEP, "m2", 6, ifOperStatus=2), poll(T0 + STEP, "ae0", 7, ifHighSpeed=20_000)]
    expected = {0: 16e6, 1: 8e6}
    assert loads(store, members + down, network)["a>b"] == expected
    own = [poll(t, "ae0", 7, ifHCOutOctets=count(t, 2 * 10**6)) for t in TIMES[:6]]
    assert loads(store, own, [])["a>b"] == expected
    timeline = seen_after(store, []).timeline
    assert [timeline.at(T0 + t).links[0].capacity_bps for t in (0, STEP)] == [2e10, 1e10]


def test_speed_is_the_override_then_ifhighspeed_then_a_sound_ifspeed(store):
    cases = [
        ({"ifSpeed": 4294967295}, None, None),
        ({"ifSpeed": 1410065408}, None, None),
        ({"ifSpeed": 1000}, None, None),
        ({"ifSpeed": 0, "ifHighSpeed": 0}, None, None),
        ({"ifSpeed": 10**9}, None, 1e9),
        ({"ifSpeed": 10**9, "ifHighSpeed": 10_000}, None, 1e10),
        ({"ifHighSpeed": 10_000}, 2e9, 2e9),
    ]
    messages = aliases()
    for n, (fields, stated, _) in enumerate(cases):
        messages += [link(f"a>n{n}", interface=f"p{n}", capacity_bps=stated)]
        messages += [poll(T0, f"p{n}", n + 1, **fields)]
    links = seen_after(store, messages).topology.links
    assert [k.capacity_bps for k in links] == [expected for *_, expected in cases]


def test_traffic_over_capacity_is_kept_and_casts_doubt_on_the_capacity(store):
    polls = [poll(t, ifHCOutOctets=count(t)) for t in range(T0, T0 + 3 * STEP + 1, 60)]
    assert loads(store, polls, aliases() + chain(capacity_bps=1e6))["a>b"][2] == 8e6
    assert [(n.subject, n.problem[:16]) for n in notices(store)] == [("a>b", "suspect capacity")]
