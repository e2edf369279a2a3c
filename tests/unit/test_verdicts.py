from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from forecaster.inference.knowledge import Knowledge
from forecaster.inference.metrics import LearntMetrics
from forecaster.model import ForecastModel
from forecaster.whatif.failures import worst_failures
from forecaster.whatif.question import Demand, QuestionError
from forecaster.whatif.traffic import crossing
from forecaster.whatif.verdict import judge
from forecaster.whatif.windows import safest
from netmodel.change import Booking, Change
from netmodel.limits import CongestionSettings, Override
from netmodel.settings import DAY, HOUR
from netmodel.topology import Link, Node, Topology
from tests.support.networks import (
    DEMANDS,
    NIGHT,
    NOON,
    NOW,
    G,
    answer,
    circuit,
    measured,
    outage,
    question,
    situation,
    triangle,
    without_flows,
)

AB = {"circuits": ("a-b",)}


def names(loads):
    return [load.link for load in loads]


@pytest.fixture(scope="module")
def history():
    return measured(triangle())


def test_a_drain_is_safe_at_night_and_unsafe_at_the_peak(history):
    night, noon = answer(history, NIGHT, **AB), answer(history, NOON, **AB)
    assert (night.verdict, night.congested, night.at_risk_bps) == ("safe", [], 0)
    assert night.hot[0].link == "a>c"
    assert night.hot[0].peak_utilization == approx(0.55, abs=0.08)
    assert (noon.verdict, noon.causes) == ("unsafe", ["congestion"])
    assert noon.congested[0].link == "a>c"
    assert noon.time_to_congestion_s == 0


def test_a_burst_that_has_just_ended_counts_against_the_next_hours_only():
    history = measured(triangle())
    history.loads.values[-5:-3, history.loads.index["a>c"]] += 6 * G
    history.demands.values[-5:-3, history.demands.index["a", "c"]] += 6 * G
    assert answer(history, NIGHT, **AB).verdict == "unsafe"
    assert answer(history, NIGHT + DAY, **AB).verdict == "safe"


def test_the_daily_peak_is_no_burst():
    history = measured(triangle())
    for day in range(3):  # a backup, every night until 23:30
        rows = slice(96 * day + 90, 96 * day + 94)
        history.loads.values[rows, history.loads.index["a>c"]] += 6 * G
        history.demands.values[rows, history.demands.index["a", "c"]] += 6 * G
    surges = situation(history).outlook.scenarios.on(triangle(), 12).surges
    assert surges[:, history.loads.index["a>c"]].max() < 1.6 * G


def test_congestion_is_timed_within_the_window(history):
    found = answer(history, NOW + 4 * HOUR, hours=8, **AB)
    # The mean reaches the limit at 8:47, and the upper quantile before that.
    assert 2.5 * HOUR <= found.time_to_congestion_s <= 4.75 * HOUR
    assert found.congested[0].first_at.timestamp() == NOW + 4 * HOUR + found.time_to_congestion_s


def test_moved_demands_come_with_their_latency_and_the_next_failure(history):
    found = answer(history, **AB)
    assert [(d.src, d.dst, d.added_latency_ms) for d in found.moved] == [
        ("a", "b", 5),
        ("b", "a", 5),
    ]
    assert found.worst_failure.failure == "a-c"
    assert found.worst_failure.cut_off_bps == approx(11.5 * G * 0.55, rel=0.2)


def test_traffic_dropped_on_two_links_of_one_path_counts_once(history):
    found = answer(history, matrix=(Demand("a", "b", 13 * G),), **AB)
    assert sorted(names(found.congested)) == ["a>c", "c>b"]
    assert found.at_risk_bps == approx(3 * G)


def test_cutting_off_a_node_is_unsafe_however_quiet(history):
    found = answer(history, links=("c>d",))
    assert (found.verdict, found.isolated) == ("unsafe", ["d"])
    assert found.at_risk_bps == approx(0.27 * G, rel=0.25)


def test_a_link_congested_anyway_is_listed_and_does_not_decide():
    found = answer(measured(triangle(cd={"capacity_bps": 0.22 * G}), days=2.5), **AB)
    assert (found.verdict, names(found.existing)) == ("safe", ["d>c"])


def test_adding_to_a_link_that_is_already_congested_is_unsafe():
    found = answer(measured(triangle(ac={"capacity_bps": 3.2 * G})), NOON, **AB)
    assert (found.verdict, found.congested[0].link) == ("unsafe", "a>c")


def test_an_overlapping_booking_counts_and_one_just_before_does_not(history):
    other = Change(circuits=("c-b",))
    during = answer(history, bookings=[Booking("x", NIGHT + HOUR, NOON, other)], **AB)
    assert (during.verdict, during.isolated, during.overlapping) == ("unsafe", ["b"], ["x"])
    before = [Booking("x", NOW, NIGHT + 400, other)]
    assert answer(history, NIGHT + 400, before, **AB).verdict == "safe"


def test_work_that_overruns_is_still_out_for_the_next_window():
    other = Change(circuits=("c-b",))
    history = measured(outage(triangle(), other, NOW - 2 * HOUR))
    on_time, late = (Booking("x", NOW - 2 * HOUR, NOW + h * HOUR, other) for h in (0.5, -0.5))
    assert answer(history, bookings=[on_time], **AB).verdict == "safe"
    assert answer(history, bookings=[late], **AB).isolated == ["b"]


def test_a_drain_under_way_is_judged_against_the_network_without_it():
    booking = Booking("x", NOW - HOUR, NOON, Change(**AB))
    history = measured(outage(triangle(), booking.change, booking.start))
    found = answer(history, booking.start, [booking], hours=12, name="x", **AB)
    assert (found.verdict, found.congested[0].link) == ("unsafe", "a>c")


def test_a_link_that_is_out_already_is_not_safe_to_keep_out_through_the_peak():
    history = measured(outage(triangle(), Change(**AB), NOW - 3 * HOUR))
    assert answer(history, NOON, **AB).verdict == "unsafe"
    assert answer(history, NIGHT, **AB).verdict == "safe"


def test_growth_can_turn_a_verdict_or_be_judged_alone(history):
    assert answer(history, growth=2, **AB).verdict == "unsafe"
    assert answer(history, NOON, growth=1.05).verdict == "safe"
    assert names(answer(history, NOON, growth=1.5).congested) == ["a>b"]


def test_a_metric_or_a_capacity_is_judged_like_a_drain(history):
    assert answer(history, NOON, metrics={"a>b": 30}).congested[0].link == "a>c"
    assert answer(history, NOON, metrics={"a>b": 15}).verdict == "safe"
    assert names(answer(history, NOON, capacities={"a-b": 5 * G}).congested) == ["a>b"]


def test_a_link_whose_limit_is_switched_off_does_not_decide(history):
    off = [Override(link=name, enabled=False) for name in ("a>c", "c>b")]
    limits = CongestionSettings(overrides=off)
    assert judge(situation(history, limits=limits), question(NOON, **AB)).verdict == "safe"


@pytest.mark.parametrize("counted", ["members", "aggregate"])
def test_losing_a_bundle_member_keeps_the_route_and_halves_the_capacity(counted):
    members = [k for n in "12" for k in circuit("a", "b", n, bundle="ae0", capacity_bps=5 * G)]
    history = measured(triangle(*members, ab={"interface": "ae0"}))
    hidden = [key.endswith(("1", "2")) for key in history.loads.keys]
    if counted == "members":
        hidden = [key in ("a>b", "b>a") for key in history.loads.keys]
    history.loads.values[:, hidden] = np.nan
    found = answer(history, NOON, circuits=("a-b1",))
    assert found.verdict == "unsafe"
    assert found.congested[0].peak_utilization == approx(1.55, abs=0.2)
    assert "a>c" not in names(found.changed)
    assert answer(history, NIGHT, hours=1, circuits=("a-b1",)).verdict == "safe"


def test_a_site_demand_moves_to_the_sites_other_node():
    nodes = [Node("a", site="west"), Node("c", site="west")]
    history = measured(triangle(nodes=nodes, cd=None), {("a", "b"): G}, days=0.1)
    matrix = (Demand("west", "b", 12 * G),)
    assert answer(history, matrix=matrix).hot[0].peak_utilization == approx(0.6)
    found = answer(history, matrix=matrix, nodes=("a",))
    assert (found.verdict, names(found.congested), found.displaced_bps) == ("unsafe", ["c>b"], 0)


def ports(group):
    exits = [Link(f"x{n}", n, None, True, 10 * G, role="peer", failover_group=group) for n in "bc"]
    peaks = {"xb": 7 * G, "xb:in": G, "xc": 3 * G, "xc:in": G}
    return measured(triangle(*exits), ports=peaks)


@pytest.mark.parametrize("change", [{"links": ("xb",)}, {"nodes": ("b",)}])
def test_an_exits_traffic_crosses_the_core_to_the_rest_of_its_failover_group(change):
    history = ports("peers")
    assert answer(history, **change).verdict == "safe"
    found = answer(history, NOON, **change)
    assert {"xc", "a>c"} <= set(names(found.congested))
    assert (found.verdict, found.displaced_bps) == ("unsafe", 0)


def test_an_exit_with_no_failover_group_is_unknown_and_states_its_traffic():
    found = answer(ports(None), NOON, links=("xb",))
    assert (found.verdict, found.causes) == ("unknown", ["displaced"])
    assert found.displaced_bps == approx(8.8 * G, rel=0.12)


def test_a_node_is_safe_to_drain_only_if_it_has_no_traffic_of_its_own():
    square = Topology.of(k for pair in ("ab", "bc", "cd", "da") for k in circuit(*pair))
    history = measured(square, {("a", "c"): 6 * G, ("c", "a"): 2 * G})
    for known in (history, without_flows(history)):
        found = answer(known, nodes=("b",))
        assert found.verdict == "safe"
        assert found.hot[0].peak_utilization == approx(0.33, abs=0.06)
        assert answer(known, nodes=("a",)).causes == ["displaced"]


def silenced(history, series, key, bins):
    values = getattr(history, series).values.copy()
    values[bins, slice(None) if key is None else history.loads.index[key]] = np.nan
    return replace(history, **{series: replace(getattr(history, series), values=values)})


def engineered(_):
    """A tunnel takes a's traffic for b round by c, which the metrics do not say."""
    return measured(triangle(), routed_on=Change(metrics={"a>b": 99}).apply(triangle()))


def no_metrics(_, spur=G):
    bare = {"metric": None}
    small = bare | {"capacity_bps": spur}
    return without_flows(measured(triangle(ab=bare, ac=bare, cb=bare, cd=small)))


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("stale", lambda h: silenced(h, "loads", "a>b", slice(-4, None))),
        ("stale", lambda h: silenced(h, "loads", "a>c", slice(-4, None))),
        ("stale", lambda h: silenced(h, "loads", "a>c", slice(None))),
        ("stale", lambda h: silenced(h, "demands", None, slice(-8, None))),
        ("short_history", lambda h: h.between(NOW - 12 * HOUR, NOW)),
        ("short_history", lambda h: silenced(h, "loads", "a>c", slice(-20))),
        ("unknown_capacity", lambda _: measured(triangle(ac={"capacity_bps": None}))),
        ("unexplained", engineered),
        ("unknown_routing", no_metrics),
    ],
)
def test_a_doubtful_input_makes_a_safe_drain_unknown(history, cause, spoil):
    found = answer(spoil(history), **AB)
    assert (found.verdict, found.causes) == ("unknown", [cause])


def test_with_no_metrics_a_drain_is_safe_if_its_load_would_fit_on_any_link():
    assert answer(no_metrics(None, spur=10 * G), **AB).verdict == "safe"


def test_learnt_metrics_that_allow_a_congested_routing_make_it_unknown():
    bare = {"metric": None}
    detour = [*circuit("a", "e", **bare), *circuit("e", "b", capacity_bps=G, **bare)]
    topology = triangle(*detour, ab=bare, ac=bare, cb=bare, cd=bare)
    keys = tuple(topology.link_index)
    by_c, by_e = ([metric if "e" in key else 10.0 for key in keys] for metric in (12.0, 8.0))

    def verdict(*guesses):
        learnt = LearntMetrics(keys, np.full(len(keys), np.nan), np.array(guesses))
        model = ForecastModel(None, Knowledge(learnt))
        history = measured(topology, {("a", "b"): 7 * G})
        return judge(situation(history, model=model), question(**AB))

    assert verdict(by_c, by_c, by_c).verdict == "safe"
    assert verdict(by_c, by_c, by_e).causes == ["unknown_routing"]


def test_a_matrix_is_judged_on_a_topology_with_no_history(history):
    nothing = without_flows(silenced(history, "loads", None, slice(None))).between(NOW - 900, NOW)
    assert answer(nothing, matrix=(Demand("a", "b", 8 * G),), **AB).verdict == "safe"
    assert answer(nothing, matrix=(Demand("a", "b", 9.5 * G),), **AB).verdict == "unsafe"
    assert answer(nothing, **AB).verdict == "unknown"
    assert answer(nothing, nodes=("a",)).verdict == "unknown"
    assert safest(situation(nothing), question(**AB), NOON, 2).verdict == "unknown"


def test_a_doubt_about_a_link_that_the_drain_leaves_alone_does_not_count():
    history = measured(triangle(cd={"capacity_bps": None}))
    assert answer(silenced(history, "loads", "d>c", slice(None)), **AB).verdict == "safe"


def test_a_doubt_elsewhere_does_not_hide_congestion():
    found = answer(measured(triangle(cb={"capacity_bps": None})), NOON, **AB)
    assert (found.verdict, found.causes) == ("unsafe", ["congestion", "unknown_capacity"])


@pytest.mark.parametrize("start", [NIGHT, NOON])
def test_lagging_ingest_makes_any_verdict_unknown(history, start):
    found = judge(situation(history, lagging=True), question(start, **AB))
    assert (found.verdict, found.causes[0]) == ("unknown", "lagging")


def test_a_window_further_ahead_than_the_history_is_long_is_unknown(history):
    assert answer(history, NIGHT + 2 * DAY, **AB).verdict == "safe"
    assert answer(history, NIGHT + 13 * DAY, **AB).causes == ["short_history"]


def test_flows_that_cover_part_of_the_traffic_do_not_make_an_overload_safe(history):
    thinned = replace(history.demands, values=history.demands.values / 3)
    for flows in (thinned, history.demands.select(list(DEMANDS)[1:]), history.demands.select(())):
        assert answer(replace(history, demands=flows), NOON, **AB).verdict == "unsafe"
        assert answer(replace(history, demands=flows), NIGHT, **AB).verdict == "safe"


def test_the_safest_windows_are_at_night_and_do_not_overlap(history):
    found = safest(situation(history), question(NOW + 6 * HOUR, **AB), NOW + 36 * HOUR, 3)
    starts = sorted(window.start.timestamp() for window in found.windows)
    assert (found.verdict, found.start) == ("safe", found.windows[0].start)
    assert found.start.timestamp() == approx(NOW + 23 * HOUR, abs=HOUR)
    assert len(starts) == 3
    assert np.diff(starts).min() >= 2 * HOUR


def test_the_search_avoids_another_booking(history):
    busy = Booking("x", NOW + 20 * HOUR, NOW + 27 * HOUR, Change(circuits=("c-b",)))
    found = safest(situation(history, [busy]), question(NOON, **AB), NOW + 36 * HOUR, 2)
    assert [window.verdict for window in found.windows] == ["safe", "safe"]
    assert found.overlapping == []


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"links": ("a>z",)}, "no link a>z"),
        ({"start": NOW + 14 * DAY, **AB}, "within 14d"),
        ({"start": NOW - DAY, **AB}, "after now"),
        ({"matrix": (Demand("a", "z", G),)}, "no node or site z"),
        ({"matrix": (Demand("a", "b", G),) * 2}, "given twice"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(history, asked, message):
    with pytest.raises(QuestionError, match=message):
        answer(history, **asked)


def test_each_links_worst_failure_is_the_one_that_fills_it_most(history):
    risks = {risk.link: risk for risk in worst_failures(situation(history).outlook)}
    assert risks["a>c"].failure == "a-b"
    assert risks["a>c"].failure_utilization == approx(1.0, abs=0.03)
    assert risks["d>c"].failure is None


def test_the_demands_on_a_link_add_up_to_its_counter(history):
    found = crossing(situation(history).outlook, "c>a")
    assert found == [("d", "a", approx(0.2 * G, rel=0.05))]
