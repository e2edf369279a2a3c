"""The RGCN forecaster on simulated and awkward histories."""

from dataclasses import replace

import numpy as np
import pytest

from bench.forecast_cases import Case
from forecaster.forecast import LEVELS
from forecaster.rgcn import RgcnModel, forecast, train
from forecaster.rgcn.inputs import Inputs
from forecaster.rgcn.past import Past
from forecaster.rgcn.pretraining import pretrain
from forecaster.settings import RgcnSettings
from forecaster.steady import SteadyTraffic
from gnn.training import Schedule
from gnn.weights import CorruptModelError, pack
from netmodel.routing import route
from netmodel.series import Series
from netmodel.settings import DAY, HOUR
from netmodel.simulated import demands_over_time
from netmodel.topology import Link, Topology

BRIEF = RgcnSettings(effort=0.02)
STEP, HORIZON = 900, 24


def ring(bins, step=STEP):
    nodes = "abcde"
    hops = [(a, nodes[(i + turn) % 5]) for i, a in enumerate(nodes) for turn in (1, -1)]
    topology = Topology.of(Link(a + b, a, b) for a, b in hops)
    pairs = tuple((a, b) for a in nodes for b in nodes if a != b)
    rng = np.random.default_rng(0)
    peaks = rng.lognormal(19, 0.5, len(pairs))
    demands = demands_over_time(peaks, np.arange(bins) * step, step, rng).astype(np.float32)
    shares = route(topology, pairs)
    loads = Series(0, step, tuple(topology.link_index), (demands @ shares).astype(np.float32))
    return SteadyTraffic(loads, Series(0, step, pairs, demands), shares, topology)


def until(traffic, bins):
    end = bins * traffic.loads.step
    return replace(
        traffic, loads=traffic.loads.between(0, end), demands=traffic.demands.between(0, end)
    )


def with_loads(traffic, values):
    return replace(traffic, loads=replace(traffic.loads, values=values))


def alone(values, step=STEP):
    """Interfaces with no topology and no flows."""
    keys = tuple(f"port{column}" for column in range(values.shape[1]))
    return SteadyTraffic.without_flows(Series(0, step, keys, values.astype(np.float32)), Topology())


def after(traffic, origins):
    return np.stack([traffic.loads.values[origin : origin + HORIZON] for origin in origins])


def p90_ape(model, traffic, origins):
    points = [forecast(model, until(traffic, origin), HORIZON).point for origin in origins]
    return np.quantile(abs(points / after(traffic, origins) - 1), 0.9)


def assert_sound(made):
    assert np.isfinite(made.quantiles).all()
    assert (made.quantiles >= 0).all()
    assert (np.diff(made.quantiles, axis=0) >= 0).all()
    assert (made.quantiles[0] <= made.point).all()
    assert (made.point <= made.quantiles[LEVELS.index(0.9)]).all()


@pytest.fixture(scope="module")
def whole():
    return ring(17 * DAY // STEP)


@pytest.fixture(scope="module")
def traffic(whole):
    return until(whole, 14 * DAY // STEP)


@pytest.fixture(scope="module")
def model(traffic):
    return train(traffic, HORIZON, RgcnSettings(effort=0.2), seed=1)


def test_on_unseen_days_it_beats_the_baseline_and_its_upper_quantile_covers(whole, traffic, model):
    origins = range(len(traffic.loads.values), len(whole.loads.values) - HORIZON, 11)
    upper = [forecast(model, until(whole, origin), HORIZON).quantile(0.9) for origin in origins]
    assert p90_ape(model, whole, origins) < p90_ape(None, whole, origins)
    assert 0.85 < (after(whole, origins) <= upper).mean() < 0.95


def test_a_first_day_teaches_enough_to_beat_the_baseline_on_the_second_and_third(whole):
    day = DAY // STEP
    first = train(until(whole, day * 7 // 8), HORIZON, RgcnSettings(), 0)
    origins = range(day, 3 * day, 7)
    assert p90_ape(first, whole, origins) < p90_ape(None, whole, origins)


@pytest.mark.parametrize(
    ("name", "effort"),
    [("abilene:2004-05-15", 0.1), ("esnet:2018-06-01", 0.1), ("isp-link:2005-06-08", 1)],
)
def test_on_real_traffic_it_beats_the_baseline(shared, name, effort):
    case = Case.named(name)
    case = replace(case, traffic=case.between(0, case.window + 3 * DAY // case.traffic.loads.step))
    learnt, plain = (
        case.scores([made.point for made in case.forecasts(model)]).p90_ape
        for model in (case.train(RgcnSettings(effort=effort)), None)
    )
    assert learnt < 0.9 * plain


def test_a_network_too_large_for_one_lesson_is_taught_in_parts(traffic):
    loads = np.tile(traffic.loads.values[-200:], 30) * np.arange(1, 301)
    large, wanted = alone(loads), np.arange(300) > 296
    made = forecast(train(large, HORIZON, BRIEF, 0), large, HORIZON, wanted)
    assert made.keys == ("port297", "port298", "port299")
    np.testing.assert_allclose(made.point[0], loads[-1, wanted], rtol=0.3)


def test_pretraining_runs_on_its_made_up_networks(traffic):
    model = pretrain(4, Schedule(4))
    assert_sound(forecast(replace(model, step=STEP, horizon=6, block=6), traffic, 6))


def test_a_seed_gives_the_same_model_and_another_seed_another(traffic):
    short = until(traffic, 200)
    first, again, other = (train(short, HORIZON, BRIEF, seed).to_bytes() for seed in (3, 3, 4))
    assert first == again != other


def test_a_stored_model_forecasts_the_same(traffic, model):
    loaded = RgcnModel.from_bytes(model.to_bytes())
    one, other = (forecast(m, traffic, HORIZON) for m in (model, loaded))
    np.testing.assert_array_equal(one.quantiles, other.quantiles)


@pytest.mark.parametrize("blob", [b"", b"not a model", pack({}, {"format": 1})])
def test_bytes_that_are_no_model_are_refused(blob):
    with pytest.raises(CorruptModelError):
        RgcnModel.from_bytes(blob)


@pytest.mark.parametrize(("step", "block"), [(300, 72), (300, 288), (3600, 24), (3600, 6)])
def test_training_inputs_hold_nothing_of_the_block_that_they_forecast(step, block):
    bins = 14 * DAY // step
    traffic, origins = ring(bins, step), np.array([bins // 14, bins // 2, bins - block])
    past = Past.of(traffic.loads.values, step).with_shared().as_ring()
    flows = Past.of(traffic.demands.values, step).as_ring()

    def blinded(past, origin):
        logs, slots = past.logs.copy(), past.slots.copy()
        logs[origin : origin + block] += 0.05
        slots[origin // past.width : (origin + block) // past.width] += 0.05
        return replace(past, logs=logs, slots=slots)

    for index, origin in enumerate(origins):
        seen, changed = (
            Inputs.of(*pasts, origins, block, 1e6).batch(np.array([index]), np.arange(block)[None])
            for pasts in ((past, flows), (blinded(past, origin), blinded(flows, origin)))
        )
        for one, other in zip(seen, changed, strict=True):
            np.testing.assert_allclose(one, other, atol=2e-3, rtol=1e-3)


def test_gaps_in_loads_and_flows_do_not_read_as_dips(traffic, model):
    loads, flows = traffic.loads.values.copy(), traffic.demands.values.copy()
    loads[np.random.default_rng(0).random(loads.shape) < 0.2] = np.nan
    loads[-2:] = loads[-300:-200] = flows[-8:] = np.nan
    gappy = replace(with_loads(traffic, loads), demands=replace(traffic.demands, values=flows))
    made = forecast(model, gappy, HORIZON)
    assert_sound(made)
    assert np.median(abs(made.point / forecast(model, traffic, HORIZON).point - 1)) < 0.04


@pytest.mark.parametrize("trained", [True, False])
def test_idle_new_and_unmeasured_links_each_get_their_due(traffic, model, trained):
    loads = traffic.loads.values.copy()
    loads[:, 0], loads[:-4, 1], loads[:, 2], loads[-200:, 3] = 0, np.nan, np.nan, 0
    odd = with_loads(traffic, loads)
    point = forecast(train(odd, HORIZON, BRIEF, 0, model) if trained else None, odd, HORIZON).point
    assert point[:, 0].max() < 1
    np.testing.assert_allclose(point[0, 1], loads[-4:, 1].mean(), rtol=0.3)
    assert np.isnan(point[:, 2]).all()
    assert point[0, 3] < 0.05 * loads[:-200, 3].mean()
    assert np.isfinite(np.delete(point, 2, 1)).all()


@pytest.mark.parametrize("row", [-1, -2, -96])
@pytest.mark.parametrize("spike", [1e15, np.inf])
def test_an_impossible_spike_moves_no_forecast(traffic, model, row, spike):
    loads = traffic.loads.values.copy()
    loads[row, 0] = spike
    made, clean = (forecast(model, t, HORIZON) for t in (with_loads(traffic, loads), traffic))
    np.testing.assert_allclose(made.quantiles[:3], clean.quantiles[:3], rtol=0.2)


def test_a_model_serves_a_network_that_it_never_saw(traffic, model):
    made = forecast(model, alone(traffic.loads.values[:, :1] / 1000), HORIZON)
    usual = forecast(model, traffic, HORIZON).point[:, :1] / 1000
    np.testing.assert_allclose(made.point, usual, rtol=0.2)


@pytest.mark.parametrize(
    ("step", "bins", "horizon"),
    [(2, 2, 5), (2, 40, 10), (7, 600, 30), (60, 1500, 360), (HOUR, 20, 6), (HOUR, 400, 72)],
)
def test_any_step_and_a_short_history_train_and_forecast(step, bins, horizon):
    for traffic in (ring(bins, step), alone(ring(bins, step).loads.values[:, :1], step)):
        made = forecast(train(traffic, horizon, BRIEF, 0), traffic, horizon)
        assert_sound(made)
        np.testing.assert_allclose(made.point[0], traffic.loads.values[-1], rtol=0.6)


def test_a_history_with_nothing_measured_is_refused(model):
    nothing = alone(np.full((50, 2), np.nan))
    with pytest.raises(ValueError, match="at least two bins"):
        train(nothing, HORIZON, BRIEF, 0)
    assert np.isnan(forecast(model, until(nothing, 0), HORIZON).point).all()


def test_a_longer_forecast_begins_with_the_shorter_one(traffic, model):
    short, long = (forecast(model, traffic, steps) for steps in (5, 14 * DAY // STEP))
    assert_sound(long)
    np.testing.assert_array_equal(long.quantiles[:, :5], short.quantiles)


def test_some_columns_get_what_they_get_among_all(traffic, model):
    columns = np.arange(10) % 4 == 1
    part = forecast(model, traffic, HORIZON, columns)
    assert part.keys == traffic.loads.keys[1::4]
    np.testing.assert_array_equal(part.point, forecast(model, traffic, HORIZON).point[:, columns])


def test_blocks_of_one_step_slide_over_their_own_output(whole, traffic, model):
    stepwise = train(traffic, 8, RgcnSettings(effort=0.05, block=STEP), 0, model)
    made, actual = forecast(stepwise, traffic, 8), whole.loads.values[len(traffic.loads.values) :]
    assert stepwise.block == 1
    assert_sound(made)
    assert np.median(abs(made.point / actual[:8] - 1)) < 0.15


def test_a_model_trained_at_another_step_leaves_it_to_the_baseline(model):
    hourly = ring(100, HOUR)
    np.testing.assert_array_equal(forecast(model, hourly, 6).point, forecast(None, hourly, 6).point)
