"""Alerts as a consumer of the topic sees them, through the whole pipeline."""

import pytest

from graphstore import lease
from tests.support.records import STEP, T0, link, load, native, replay

CALM, NEAR, FULL = 3e9, 8.5e9, 9.5e9
RARE_FORECASTS = {"forecast": {"every": "1d"}}


def story(store, messages, kind):
    alerts = replay(store, messages, **RARE_FORECASTS)["alerts"]
    return [(a["state"], a["labels"]) for a in alerts if a["alert"] == kind]


def states(store, levels, first=0):
    loads = [load("a>b", first + n, bps) for n, bps in enumerate(levels) if bps is not None]
    others = [load("b>a", first + n, CALM) for n in range(len(levels))]
    topology = [] if first else [link("a>b"), link("b>a")]
    return [state for state, _ in story(store, topology + loads + others, "congestion_measured")]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        pytest.param([CALM] * 3 + [FULL] * 2 + [CALM] * 5, [], id="a short burst"),
        pytest.param([FULL] * 9 + [CALM] * 5, ["firing", "resolved"], id="lasting congestion"),
        pytest.param([FULL] * 3 + [NEAR] * 6 + [FULL] * 3, ["firing"], id="near the limit"),
        pytest.param([FULL] * 3 + [CALM] + [FULL] * 4, ["firing"], id="one calm bin"),
        pytest.param([FULL] * 3 + [None] * 12, ["firing"], id="silence is not health"),
    ],
)
def test_congestion_fires_once_and_resolves_once(store, levels, expected):
    assert states(store, levels) == expected


def test_a_restart_neither_repeats_nor_forgets_an_alert(store):
    assert states(store, [FULL] * 5) == ["firing"]
    with store.engine.begin() as connection:
        lease.release(connection, "replay")
    assert states(store, [FULL] * 5 + [CALM] * 5, first=5) == ["resolved"]


def mesh(silent, bins=range(6, 14)):
    names = [f"{a}>{b}" for a in "abcd" for b in "abcd" if a != b]
    loads = [
        load(name, n, CALM) for name in names for n in range(20) if not (n in bins and silent(name))
    ]
    return [*map(link, names), *loads]


@pytest.mark.parametrize(
    ("silent", "labels"),
    [
        (lambda name: name == "a>b", {"link": "a>b", "device": "a", "role": "core"}),
        (lambda name: name.startswith("c"), {"device": "c"}),
        (lambda name: True, {"source": "linkcast.interfaces"}),
    ],
    ids=["link", "device", "source"],
)
def test_what_falls_silent_together_is_one_alert(store, silent, labels):
    found = story(store, mesh(silent), "telemetry_stale")
    assert found == [("firing", labels), ("resolved", labels)]


def test_one_missed_poll_is_not_stale(store):
    assert story(store, mesh(lambda name: name == "a>b", [7]), "telemetry_stale") == []


def test_a_link_that_is_down_may_be_silent(store):
    down = native("topology", T0 + 6 * STEP, link="a>b", up=False)
    messages = [*mesh(lambda name: name == "a>b", range(6, 20)), down]
    assert story(store, messages, "telemetry_stale") == []


def test_a_silent_link_is_never_forecast_as_zero(store):
    forecasts = replay(store, mesh(lambda name: name == "a>b"))["forecasts"]
    points = [bps for message in forecasts if message["link"] == "a>b" for bps in message["bps"]]
    assert min(points) > CALM / 2


def test_a_limit_can_be_switched_off_by_tag(store):
    messages = [link("a>b", tags=["bulk"]), link("b>a")]
    messages += [load(name, n, FULL) for name in ("a>b", "b>a") for n in range(5)]
    off = {"overrides": [{"tag": "bulk", "enabled": False}]}
    alerts = replay(store, messages, congestion=off, **RARE_FORECASTS)["alerts"]
    assert [alert["labels"]["link"] for alert in alerts] == ["b>a"]
