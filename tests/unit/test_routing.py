from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from pytest import approx

from bench.drain_sweep import Peer
from netmodel.change import Booking, Change
from netmodel.failures import isolated, single_failures, sweep
from netmodel.hops import working_capacity
from netmodel.plan import Plan
from netmodel.routing import route
from netmodel.settings import HOUR
from netmodel.timeline import Timeline
from netmodel.topology import MAX_METRIC, Node, Topology
from tests.support.networks import NOW, G, circuit, outage, triangle


def random_network(seed, awkward=False):
    """A tree with chords and parallel links. Small metrics, one a direction, make many ties."""
    rng, names = np.random.default_rng(seed), list("abcdefg")
    ends = [(names[rng.integers(index)], names[index]) for index in range(1, len(names))]
    ends += [rng.choice(names, 2, replace=False).tolist() for _ in range(6)]
    links = []
    for number, (a, b) in enumerate(ends):
        more = {"srlgs": (f"duct{number % 4}",), "bundle": "ae0" if number % 3 else None}
        made = circuit(a, b, str(number), metric=2, **more if awkward else {})
        links += [replace(k, metric=k.metric if k.bundle else rng.integers(1, 4)) for k in made]
    nodes = [Node(name, overload=awkward and rng.random() < 0.2) for name in names]
    pairs = list(permutations(names, 2))
    return Topology.of(links, nodes), pairs, rng.uniform(1e8, 1e9, len(pairs))


def without(topology, failure):
    names = tuple(topology.links[index].name for index in failure.links)
    return Change(links=names, one_way=True).apply(topology)


def shares(topology, pair):
    row = route(topology, [pair]).toarray()[0]
    return {link.name: share for link, share in zip(topology.links, row, strict=True) if share}


@pytest.mark.parametrize("seed", range(8))
def test_loads_match_pyntm_on_random_networks_through_failures(seed):
    topology, pairs, demands = random_network(seed)
    peer, usual = Peer(topology, pairs, demands), demands @ route(topology, pairs)
    assert usual == approx(peer.loads(), rel=1e-3)  # pyNTM rounds its shares
    failures = single_failures(topology)[::3]
    for failure, change in zip(
        failures, sweep(topology, pairs, demands, failures).change, strict=True
    ):
        assert usual + change == approx(peer.loads(failure.links), rel=1e-3, abs=1)


@pytest.mark.parametrize("seed", range(12))
def test_the_sweep_equals_routing_anew_with_bundles_srlgs_and_overload_bits(seed):
    topology, pairs, demands = random_network(seed, awkward=True)
    failures, before = single_failures(topology), route(topology, pairs)
    result = sweep(topology, pairs, demands, failures)
    utilization = result.utilization(demands @ before, topology.capacity)
    for row, failure in enumerate(failures):
        after = route(without(topology, failure), pairs)
        assert utilization[row] == approx(demands @ after / topology.capacity, abs=1e-9)
        lost = (before.sum(1) > 0) & (after.sum(1) == 0)
        assert result.cut_off[row] == approx(demands[lost].sum())


def test_a_bundle_is_one_next_hop_and_loses_capacity_with_a_member():
    members = [k for n in "12" for k in circuit("a", "b", n, bundle="ae0", capacity_bps=5 * G)]
    topology = triangle(*members, ab={"interface": "ae0", "metric": 20})
    expected = {"a>b": 0.5, "a>b1": 0.25, "a>b2": 0.25, "a>c": 0.5, "c>b": 0.5}
    assert shares(topology, ("a", "b")) == expected
    after = Change(links=("a>b1",)).apply(topology)
    assert shares(after, ("a", "b")) == {"a>b": 0.5, "a>b2": 0.5, "a>c": 0.5, "c>b": 0.5}
    assert working_capacity(after)[after.link_index["a>b"]] == 5 * G


def test_the_overload_bit_stops_transit_but_not_a_nodes_own_traffic():
    topology = triangle(nodes=[Node("c", overload=True)], ab={"metric": 99})
    assert shares(topology, ("a", "b")) == {"a>b": 1}
    assert shares(topology, ("a", "c")) == {"a>c": 1}
    assert shares(topology, ("a", "d")) == {}


def test_a_change_takes_both_directions_unless_one_way():
    topology = triangle(nodes=[Node("d", site="edge")], ab={"srlgs": ("duct",)})
    assert Change(links=("a>b",), one_way=True).links_out(topology) == {"a>b"}
    assert Change(links=("a>b",)).links_out(topology) == {"a>b", "b>a"}
    assert Change(srlgs=("duct",)).links_out(topology) == {"a>b", "b>a"}
    assert Change(sites=("edge",)).links_out(topology) == {"c>d", "d>c"}


def test_a_node_that_can_only_receive_is_isolated():
    topology = triangle()
    assert isolated(topology, Change(links=("d>c",), one_way=True).apply(topology)) == ["d"]


DRAIN = Change(circuits=("a-b",))
BOOKED = Booking("x", NOW - HOUR, NOW + HOUR, DRAIN)


def carries(plan, time):
    return "a>b" in shares(plan.at(time), ("a", "b"))


@pytest.mark.parametrize("seen", [DRAIN, Change(metrics={"a-b": MAX_METRIC})])
def test_a_drained_link_returns_when_its_window_ends_unless_the_work_overruns(seen):
    timeline = outage(triangle(), seen, BOOKED.start)
    during = Plan.of(timeline, [BOOKED], NOW)
    assert (carries(during, NOW), carries(during, BOOKED.end)) == (False, True)
    assert not carries(Plan.of(timeline, [BOOKED], BOOKED.end + 60), NOW + 9 * HOUR)


def test_work_that_was_seen_to_end_early_is_over():
    timeline = outage(triangle(), DRAIN, BOOKED.start, NOW - 60)
    assert carries(Plan.of(timeline, [BOOKED], NOW), NOW)


def test_work_that_has_not_begun_an_hour_into_its_window_is_not_forecast():
    plan = Plan.of(Timeline.constant(triangle()), [BOOKED], NOW)
    assert (carries(plan, NOW), carries(plan.without_unbegun(600), NOW)) == (False, True)
