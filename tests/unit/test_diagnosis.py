"""What one round of probes is taken to mean."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from diagnoser import gic
from diagnoser.advice import advise
from diagnoser.gic import Cause
from netmodel.history import Route
from netmodel.timeline import Timeline
from tests.support.probes import blamed, latest, network, probed

STAR = [f"{a}x{b}" for a, b in permutations("abcd", 2)]
# d answers probes over three different links, and forwards others.
WHEEL = ["ad", "bd", "cd", "ade", "bde", "cde"]


def test_a_healthy_round_is_diagnosed_and_blames_nothing():
    diagnosis = latest(probed(STAR, {}))
    assert (diagnosis.links, diagnosis.nodes, diagnosis.incidents) == ({}, {}, ())


def test_a_lossy_link_comes_with_its_loss_and_the_probes_that_show_it():
    (incident,) = latest(probed(STAR, {"a>x": 0.05})).incidents
    assert (incident.links, incident.node, incident.cause) == (("a>x",), None, Cause.CONGESTION)
    assert incident.probability > 0.95
    assert incident.loss == pytest.approx(0.05, abs=0.005)
    shown = {(p.route.src, p.route.dst, p.sent, p.received) for p in incident.evidence}
    assert shown == {("a", dst, 1000, 950) for dst in "bcd"}


def test_counts_reveal_a_second_lossy_link_on_routes_that_are_bad_anyway():
    paths = ["axb", "axc", "exd"]
    assert blamed(latest(probed(paths, {"a>x": 0.03, "x>b": 0.15}))) == {"a>x", "x>b"}


def test_equal_loss_lies_before_a_node_and_unequal_loss_at_it():
    paths = ["axb", "axc", "axd", "ae"]
    assert blamed(latest(probed(paths, {"a>x": 0.06}))) == {"a>x"}
    uneven = latest(probed(STAR, {"x>a": 0.03, "x>b": 0.06, "x>c": 0.1, "x>d": 0.15}))
    (incident,) = uneven.incidents
    assert (incident.node, set(incident.links)) == ("x", {f"x>{end}" for end in "abcd"})
    assert blamed(uneven) == set(incident.links)


def test_links_that_the_same_probes_cross_are_one_incident():
    diagnosis = latest(probed(["axyb", "axyc", "dxyb", "dxyc", "ax", "apqrc"], {"p>q": 0.08}))
    assert diagnosis.groups == (("a>p", "p>q", "q>r", "r>c"),)
    (incident,) = diagnosis.incidents
    assert incident.links == diagnosis.groups[0]
    assert incident.probability > 0.9 > 0.5 > max(diagnosis.links.values())


def test_probes_with_no_path_follow_the_routing_of_their_time():
    paths, routes = ["acb", "ac", "cd"], [Route("a", "b"), Route("a", "c"), Route("c", "d")]
    before, after = (network([*paths, "ab"], ab={"up": up}) for up in (True, False))
    history = probed(paths, {"c>b": 0.1}, {"c>b": 0.1}, routes=routes)
    history = replace(history, timeline=Timeline((0, 300), (before, after)))
    assert list(map(blamed, gic.diagnose(None, history, 0))) == [{"a>b"}, {"c>b"}]


def test_a_reported_path_beats_the_routing_and_may_hold_unknown_hops():
    paths = ["acb", "ac"]
    routes = [Route("a", "b", ("a", "10.9.9.9", "c", "b")), Route("a", "c")]
    history = probed(paths, {"c>b": 0.1}, topology=network([*paths, "ab"]), routes=routes)
    assert blamed(latest(history)) == {"c>b"}


def test_a_clean_probe_does_not_clear_an_equal_cost_path_that_it_may_have_missed():
    paths = ["sbt", "sa", "at", "sb", "bt"]
    routes = [Route(path[0], path[-1]) for path in paths]
    assert blamed(latest(probed(paths, {"a>t": 0.1}, routes=routes))) == {"a>t"}


def test_loss_on_the_way_back_of_a_round_trip_is_not_blamed_on_the_way_out():
    routes = [Route("a", "c", round_trip=True), Route("a", "c"), Route("b", "a")]
    assert blamed(latest(probed(["abcba", "abc", "ba"], {"c>b": 0.1}, routes=routes))) == {"c>b"}


def test_five_packets_find_heavy_loss_and_one_lost_packet_proves_little():
    assert blamed(latest(probed(STAR, {"a>x": 0.4}, packets=5))) == {"a>x"}
    history = probed(STAR, {}, packets=5)
    history.received.values[0, 0] = 4
    assert all(incident.probability < 0.9 for incident in latest(history).incidents)


def test_a_route_that_was_not_probed_is_not_lost():
    history = probed(STAR, {})
    history.sent.values[0, :3] = history.received.values[0, :3] = np.nan
    diagnosis = latest(history)
    assert not diagnosis.incidents
    assert "a>x" not in diagnosis.covered


def test_probes_between_unknown_nodes_give_no_diagnosis():
    assert gic.diagnose(None, probed(["pq"], {"p>q": 0.5}, topology=network(STAR)), 0) == []


def test_counters_choose_among_links_that_probes_cannot_tell_apart():
    loads = {"a>b": 1e9, "b>c": 9.8e9, "c>d": 1e9}
    diagnosis = latest(probed(["abcd"], {"b>c": 0.05}, loads=loads))
    assert blamed(diagnosis) == {"b>c"}


@pytest.mark.parametrize(
    ("loss", "counters", "cause"),
    [
        (0.05, {"loads": {"a>x": 9.8e9}, "discards": {"a>x": 5e4}}, Cause.CONGESTION),
        (0.05, {"loads": {"a>x": 5e9}, "errors": {"a>x": 5e4}}, Cause.FAULTY_LINK),
        (0.05, {"loads": {"a>x": 1e8}}, Cause.FAULTY_LINK),
        (1.0, {}, Cause.FAULTY_LINK),
    ],
)
def test_counters_and_the_size_of_the_loss_name_the_cause(loss, counters, cause):
    (incident,) = latest(probed(STAR, {"a>x": loss}, **counters)).incidents
    assert (incident.links, incident.cause) == (("a>x",), cause)


def test_loss_that_ends_at_a_router_and_spares_its_transit_is_policing():
    diagnosis = latest(probed(WHEEL, {"d": 0.3}))
    (incident,) = diagnosis.incidents
    assert (incident.node, incident.cause) == ("d", Cause.ICMP_POLICING)
    assert not blamed(diagnosis)


def test_following_the_advice_covers_every_link_and_splits_every_group():
    paths = ["abcd"]
    advice = advise(probed(paths, {}), most=10)
    assert set(advice.uncovered) == {"b>a", "c>b", "d>c"}
    assert advice.groups == (("a>b", "b>c", "c>d"),)
    routes = [Route("a", "d"), *(Route(probe.src, probe.dst) for probe in advice.probes)]
    better = advise(probed(paths * len(routes), {}, routes=routes))
    assert (better.uncovered, better.groups, better.probes) == ((), (), ())
