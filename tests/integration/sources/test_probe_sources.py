import json

from graphstore import rejected
from linkcast.datahealth import assess
from tests.support import collectors as sent
from tests.support.collectors import A, B, C, aliases, measured, on, seen_after, settings_for
from tests.support.records import STEP, T0

THERE_AND_BACK = "a", "c", (), True
VIA_B = "a", "c", ("b", "c"), True


def results(store, topic, values):
    """By route and round: packets sent and received, and the delay. One round for each value."""
    messages = [on(topic, T0 + n * STEP, value) for n, value in enumerate(values)]
    view = seen_after(store, aliases() + messages * 2)  # producers repeat themselves
    with store.engine.connect() as connection:
        assert not rejected.counts(connection)
    out, back, delay = (
        measured(view.probe_results(measure, T0, T0 + 3600))
        for measure in ("sent", "received", "rtt_ms")
    )
    return {
        route: {n: (out[route][n], back[route][n], delay.get(route, {}).get(n)) for n in rounds}
        for route, rounds in out.items()
    }


def test_a_ping_that_failed_is_no_loss_and_one_with_no_reply_has_no_delay(store):
    def counts(out, back, **more):
        return {"packets_transmitted": out, "packets_received": back, **more}

    cases = [
        counts(4, 3, average_response_ms=8.1, percent_packet_loss=25.0, result_code=0),
        {"result_code": 2},
        counts(4, 0, percent_packet_loss=100.0, result_code=1),
        counts(1, 4, average_response_ms=2.0, percent_packet_loss=-300.0),
        counts(0, 0, result_code=0),
    ]
    tags = {"host": "a", "url": C}
    values = [sent.line("ping", tags, T0 + n * STEP, **fields) for n, fields in enumerate(cases)]
    expected = {0: (4, 3, 8.1), 2: (4, 0, None), 3: (1, 1, 2)}
    assert results(store, "telegraf", values) == {THERE_AND_BACK: expected}


def test_mtr_counts_only_loss_that_reaches_the_target(store):
    rationed = sent.mtr(("???", 100, 0), (B, 40, 3), (f"c.example.net ({C})", 0, 8.1))
    lossy = sent.mtr((B, 20, 3), (C, 20, 9))
    cut = sent.mtr((B, 0, 3), ("???", 100, 0))
    short = sent.mtr((B, 60, 3))
    assert results(store, "mtr", [rationed, lossy, cut, short]) == {
        VIA_B: {0: (10, 10, 8.1), 1: (10, 8, 9)},
        THERE_AND_BACK: {2: (10, 0, None)},
    }


def test_atlas_replies_that_are_extra_late_or_rationed_are_no_evidence(store):
    lost, good = {"x": "*"}, {"from": C, "rtt": 8.0}
    hops = [[lost, lost, {"from": B, "rtt": 1}], [good, good | {"dup": True}, lost, good]]
    hops[1].append({"from": C, "late": 2})
    trace = [{"hop": 1, "error": "no route"}, *({"hop": 2, "result": hop} for hop in hops)]
    values = [
        b"[%b]" % sent.atlas(T0, sent=2, rcvd=1, avg=8.1, result=[{"rtt": 8.1}, lost]),
        sent.atlas(T0 + STEP, sent=2, rcvd=0, avg=-1, result=[lost, lost]),
        sent.atlas(T0 + 2 * STEP, sent=1, rcvd=0, avg=-1, result=[{"error": "sendto failed"}]),
        sent.atlas(T0 + 3 * STEP, "traceroute", result=trace),
    ]
    assert results(store, "atlas", values) == {
        THERE_AND_BACK: {0: (2, 1, 8.1), 1: (2, 0, None)},
        VIA_B: {3: (3, 2, 8)},
    }


def test_a_negative_one_way_delay_flags_the_clocks_and_keeps_the_loss(store):
    def latency(n, histogram, succeeded=True):
        result = {"succeeded": succeeded, "packets-sent": 600, "packets-lost": 6}
        return sent.pscheduler(T0 + n * STEP, "latency", result | {"histogram-latency": histogram})

    values = [
        latency(0, {"4.0": 297, "6.0": 297}),
        latency(1, {"-2.5": 594}),
        latency(2, {}, False),
    ]
    expected = {0: (600, 594, 5), 1: (600, 594, None)}
    assert results(store, "pscheduler", values) == {("a", "c", (), False): expected}
    (notice,) = assess(seen_after(store, [], bins=-9), settings_for()).notices
    assert (notice.subject, "clocks" in notice.fix) == (f"{A} to {C}", True)


def test_pschedulers_own_results_give_their_counts_and_paths(store, shared):
    rtt, trace = (
        json.loads((shared / f"samples/pscheduler/{kind}-result.json").read_text())["result"]
        for kind in ("rtt", "trace")
    )
    values = [sent.pscheduler(T0, "rtt", rtt)]
    values += [sent.pscheduler(T0 + STEP, "trace", trace, dest="163.253.16.5")]
    assert results(store, "pscheduler", values) == {
        THERE_AND_BACK: {0: (5, 5, 0.01)},
        ("a", "163.253.16.5", (), True): {1: (1, 1, 36.3)},
    }
