from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from pytest import approx

from forecaster import outages, pipeline
from forecaster.inference.survey import Survey
from forecaster.settings import RgcnSettings
from netmodel.change import Booking, Change
from netmodel.routing import route
from netmodel.settings import DAY, HOUR
from netmodel.timeline import Timeline
from netmodel.topology import Link, Topology
from tests.support.networks import (
    NOW,
    STEP,
    G,
    answer,
    circuit,
    cycle,
    measured,
    outage,
    triangle,
    without_flows,
)

DRAIN = Change(circuits=("a-b",))
AHEAD = cycle(NOW + STEP * np.arange(24))


def forecast(history, link, bookings=()):
    loads = pipeline.outlook(None, history, bookings, 24).loads
    return loads.point[:, loads.keys.index(link)]


@pytest.mark.parametrize("given", [lambda history: history, without_flows])
def test_booked_traffic_moves_at_the_right_steps(given):
    history, booking = given(measured(triangle())), Booking("x", NOW + HOUR, NOW + 3 * HOUR, DRAIN)
    out = (np.arange(24) >= 4) & (np.arange(24) < 12)
    assert forecast(history, "a>b", [booking]) == approx(7 * G * AHEAD * ~out, rel=0.08)
    assert forecast(history, "a>c", [booking]) == approx((3 + 7 * out) * G * AHEAD, rel=0.08)


def test_a_link_that_has_just_failed_stays_out():
    history = measured(outage(triangle(), DRAIN, NOW - 60))
    assert not forecast(history, "a>b").any()
    assert forecast(history, "a>c") == approx(10 * G * AHEAD, rel=0.08)


def nightly_drains():
    """Each night of the history but the last hours, so that a daily profile would learn them."""
    edges = [NOW - day * DAY + hours * HOUR for day in (3, 2, 1) for hours in (1, 5)]
    return Timeline((0, *edges), (triangle(), *(DRAIN.apply(triangle()), triangle()) * 3))


@pytest.mark.parametrize("announced", [True, False])
def test_drained_hours_do_not_mislead_later_forecasts(announced):
    history = measured(nightly_drains())
    if not announced:
        history = replace(history, timeline=Timeline.constant(triangle()))
    assert forecast(history, "a>b") == approx(7 * G * AHEAD, rel=0.08)
    assert forecast(history, "a>c") == approx(3 * G * AHEAD, rel=0.08)
    marks, index = pipeline.disturbed(history), history.loads.index
    assert marks[:, index["a>c"]].sum() == 3 * 16
    assert not marks[:, index["d>c"]].any()


def test_a_full_counter_is_only_a_lower_bound():
    history = measured(triangle(ab={"capacity_bps": 5 * G}), end=NOW + 9 * HOUR)
    assert forecast(history, "a>b").max() == approx(7 * G, rel=0.08)


def test_counters_overrule_flows_that_are_scaled_wrongly():
    history = measured(triangle())
    history = replace(history, demands=replace(history.demands, values=history.demands.values * 9))
    booking = Booking("x", NOW, NOW + DAY, DRAIN)
    assert forecast(history, "a>c", [booking]) == approx(10 * G * AHEAD, rel=0.08)


def test_a_port_with_no_core_network_is_forecast_and_judged():
    exits = [Link(n, "a", None, True, 10 * G, role="transit", failover_group="up") for n in "xy"]
    history = without_flows(measured(Topology.of(exits), ports={"x": 6 * G, "y": 5 * G}))
    booking = Booking("x", NOW, NOW + DAY, Change(links=("x",)))
    assert forecast(history, "y", [booking]) == approx(11 * G * AHEAD, rel=0.08)
    assert answer(history, NOW + 11 * HOUR, links=("x",)).verdict == "unsafe"


def ladder(metrics):
    ends = ("ab", "bc", "de", "ef", "ad", "be", "cf")
    return Topology.of(k for e, m in zip(ends, metrics, strict=True) for k in circuit(*e, metric=m))


@pytest.mark.parametrize("stated", [[None] * 7, [10, 10, 10, 10, 10, 10, 11]])
def test_missing_or_wrong_metrics_are_learnt_and_stored(stated):
    true, pairs = ladder([10, 45, 12, 11, 14, 9, 13]), list(permutations("abcdef", 2))
    sizes = np.random.default_rng(1).uniform(0.1 * G, 0.6 * G, len(pairs))
    history = measured(ladder(stated), dict(zip(pairs, sizes, strict=True)), routed_on=true)
    model = pipeline.train(history, 8, RgcnSettings(effort=0.01), 0)
    survey = Survey(history, pipeline.ForecastModel.from_bytes(model.to_bytes()).knowledge)
    learnt = survey.paths.likeliest(survey.current)
    assert route(learnt, pairs).toarray() == approx(route(true, pairs).toarray())


def test_a_past_outage_is_listed_with_predicted_and_actual_loads():
    start = NOW - 22 * HOUR
    (found,) = outages.review(None, measured(outage(triangle(), DRAIN, start, start + 2 * HOUR)))
    assert (found.start, found.end, found.links) == (start, start + 2 * HOUR, ("a>b", "b>a"))
    moved = {link.link: link for link in found.moved}
    assert sorted(moved) == ["a>c", "b>c", "c>a", "c>b"]
    assert moved["a>c"].actual_bps == approx(moved["a>c"].before_bps * 10 / 3, rel=0.08)
    assert found.p90_ape < 0.1


def test_the_review_does_not_see_the_outage_that_it_predicts():
    start = NOW - 22 * HOUR
    history = measured(outage(triangle(), DRAIN, start, start + 2 * HOUR))
    (first,) = outages.review(None, history)
    for series in (history.loads, history.demands):
        series.between(start, NOW).values[:] *= 1.5
    (second,) = outages.review(None, history)
    assert {k.link: k.predicted_bps for k in first.moved}.items() <= {
        k.link: k.predicted_bps for k in second.moved
    }.items()
    assert second.p90_ape > 0.25
