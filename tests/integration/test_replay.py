import json

import pytest

from graphstore.database import open_store
from linkcast import state
from linkcast.settings import Settings
from linkcast.simulation import Script, Simulation, Span
from netmodel.settings import HOUR
from tests.support.records import STEP, T0, link, load, replay

SETTINGS = {
    "forecast": {"every": "30m", "horizon": "1h"},
    "training": {"window": "4h"},
    "rgcn": {"effort": 0.02},
    "gic": {"effort": 0.02},
}
INCIDENT = T0 + 5 * HOUR


@pytest.fixture(scope="module")
def messages():
    def span(start, end):
        return Span(T0 + int(start * HOUR), T0 + int(end * HOUR))

    script = Script(span(0, 7), STEP, T0 + 6 * HOUR, span(6, 7), span(4.5, 5.5), span(5.25, 6))
    return list(Simulation(script))


@pytest.fixture
def replay_afresh(new_database):
    def run(recording):
        with open_store(new_database(), STEP, STEP) as store:
            return replay(store, recording, is_recording=True, **SETTINGS)

    return run


@pytest.fixture(scope="module")
def first_run(new_database, messages):
    with open_store(new_database(), STEP, STEP) as store:
        yield store, replay(store, messages, **SETTINGS)


def test_two_replays_publish_the_same_messages(first_run, messages, replay_afresh):
    _, published = first_run
    assert {"alerts", "forecasts", "diagnoses", "scores"} <= published.keys()
    assert json.dumps(replay_afresh(messages)) == json.dumps(published)


def test_ids_are_unique_and_sequence_numbers_rise(first_run):
    for stream in first_run[1].values():
        assert len({message["id"] for message in stream}) == len(stream)
        assert [m["seq"] for m in stream] == sorted({m["seq"] for m in stream})


def test_a_cut_with_its_state_gives_the_alerts_of_the_whole(first_run, messages, replay_afresh):
    (store, whole), settings = first_run, Settings(**SETTINGS)
    records = [m for m in messages if m.timestamp >= 1000 * state.lead_in(settings, INCIDENT)]
    part = replay_afresh(list(state.with_state(store, settings, INCIDENT, records)))

    def since_the_cut(streams, stream, *fields):
        later = [m for m in streams[stream] if m["issued_at"] >= "2026-01-01T05:00:00Z"]
        return [[message[field] for field in fields] for message in later]

    for stream, *fields in (
        ("alerts", "alert", "state", "labels", "started_at"),
        ("forecasts", "link", "start", "model", "bps"),
    ):
        expected = since_the_cut(whole, stream, *fields)
        assert len(expected) > 3
        assert since_the_cut(part, stream, *fields) == expected


def test_a_long_silence_is_not_stepped_through(store):
    year = 365 * 288
    messages = [link("a>b"), *(load("a>b", n, 1e9) for n in (0, 1, year, year + 1))]
    forecasts = replay(store, messages)["forecasts"]
    assert len(forecasts) < 400
    assert forecasts[-1]["start"].startswith("2027-01-01")
