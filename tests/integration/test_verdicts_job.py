from dataclasses import replace

import numpy as np
import pytest

from graphstore import runs
from graphstore.database import open_store
from linkcast.text import rfc3339
from netmodel.settings import DAY, HOUR
from tests.support.networks import NOW, STEP, as_messages, measured, triangle
from tests.support.records import native, replay

SETTINGS = {"step": STEP, "forecast": {"every": "2h"}, "rgcn": {"effort": 0.01}}
NOON, TOMORROW = NOW + 11 * HOUR, NOW + DAY + HOUR
TRIPLED_FROM = NOW + 8 * HOUR


def book(name, time, start, **fields):
    fields = {"id": name, "circuits": ["a-b"], "start": start, "end": start + 2 * HOUR, **fields}
    return native("maintenance", time, **fields)


STORY = [
    book("splice", NOW + HOUR, NOON),
    book("splice", NOW + 7 * HOUR, TOMORROW),
    book("spur", NOW + HOUR, NOW + 9 * HOUR, circuits=["c-d"]),
    native("maintenance", NOW + 6 * HOUR, id="spur", cancelled=True),
    book("card", NOW + HOUR, NOW + 3.5 * HOUR, circuits=["c-b"]),
    book("typo", NOW + HOUR, NOW + 20 * HOUR, circuits=["a-z"]),
    book("distant", NOW + HOUR, NOW + 30 * DAY),
]


def played(url, later=1):
    history = measured(triangle(), days=1.6, end=NOW + 13 * HOUR)
    factor = np.where(history.loads.times[:, None] < TRIPLED_FROM, 1, later)
    loads, flows = (replace(s, values=s.values * factor) for s in (history.loads, history.demands))
    with open_store(url, STEP, STEP) as store:
        messages = as_messages(replace(history, loads=loads, demands=flows))
        streams = replay(store, [*messages, *STORY], **SETTINGS)
        with store.engine.connect() as connection:
            return streams, runs.states(connection)["verdicts"]["latest"]


@pytest.fixture(scope="module")
def outcome(new_database):
    return played(new_database())


def about(outcome, name):
    return [verdict for verdict in outcome[0]["verdicts"] if verdict["maintenance"] == name]


def alerts(outcome, name):
    found = (a for a in outcome[0]["alerts"] if a["labels"].get("maintenance") == name)
    return [(alert["alert"], alert["state"], alert["issued_at"][11:13]) for alert in found]


def test_an_unsafe_booking_alerts_at_once_and_resolves_when_it_is_moved(outcome):
    verdicts = about(outcome, "splice")
    assert (verdicts[0]["verdict"], verdicts[0]["congested"][0]["link"]) == ("unsafe", "a>c")
    assert (verdicts[-1]["verdict"], verdicts[-1]["start"]) == ("safe", rfc3339(TOMORROW))
    assert alerts(outcome, "splice") == [
        ("maintenance_unsafe", "firing", "01"),
        ("maintenance_unsafe", "resolved", "07"),
    ]


def test_a_cancelled_booking_resolves_and_is_forgotten(outcome):
    assert about(outcome, "spur")[0]["isolated"] == ["d"]
    assert [alert[1:] for alert in alerts(outcome, "spur")] == [
        ("firing", "01"),
        ("resolved", "06"),
    ]
    assert sorted(outcome[1]) == ["distant", "splice", "typo"]


def test_a_near_window_is_rechecked_at_each_forecast_and_just_before_it_opens(outcome):
    assert [v["issued_at"][11:15] for v in about(outcome, "card")] == [
        "01:0",
        "02:0",
        "03:0",
        "04:0",
    ]
    assert [v["issued_at"][11:13] for v in about(outcome, "distant")] == ["01", "06", "12"]


def test_a_booking_that_cannot_be_judged_is_unknown_with_the_reason(outcome):
    for name, reason in (("typo", "no circuit a-z"), ("distant", "too far ahead")):
        assert about(outcome, name)[0]["verdict"] == "unknown"
        assert reason in about(outcome, name)[0]["reasons"][0]


def test_verdicts_do_not_change_when_the_future_does(outcome, new_database):
    one, other = outcome[0]["verdicts"], played(new_database(), later=3)[0]["verdicts"]
    count = sum(verdict["issued_at"] < rfc3339(TRIPLED_FROM + STEP) for verdict in one)
    assert count > 10
    assert one[:count] == other[:count]
    assert [v["verdict"] for v in other if v["maintenance"] == "splice"][-1] != "unknown"
    assert [v["hot"] for v in one[count:]] != [v["hot"] for v in other[count:]]
