from linkcast.expectations import Expectations


def fired(kind, link, at="2026-01-01T01:00:00Z"):
    labels = {"link": link, "device": "a"}
    return {"alert": kind, "labels": labels, "state": "firing", "started_at": at, "summary": "text"}


def expecting(*links, **fields):
    return [{"alert": "congestion_measured", "labels": {"link": k}, **fields} for k in links]


def test_what_is_missing_late_or_unlisted_is_each_named():
    expected = Expectations(
        alerts=expecting("a>b", "a>c", "a>d", before="2026-01-01T02:00:00Z"),
        ignore=["congestion_forecast"],
        at_most={"p90_ape": 0.2},
        at_least={"coverage": 0.8},
    )
    alerts = [
        fired("congestion_measured", "a>b"),
        fired("congestion_measured", "a>c", "2026-01-01T03:00:00Z"),
        fired("congestion_forecast", "a>b"),
        fired("telemetry_stale", "a>e"),
    ]
    assert list(expected.differences(alerts, {"p90_ape": 0.25, "coverage": 0.9})) == [
        "~ congestion_measured link=a>c fired at 2026-01-01T03:00:00Z, which is too late",
        "- congestion_measured link=a>d did not fire",
        "+ telemetry_stale fired at 2026-01-01T01:00:00Z: text",
        "~ p90_ape is 0.25, and should be at most 0.2",
    ]


def test_an_alert_that_flaps_is_not_what_was_expected_once():
    twice = [fired("congestion_measured", "a>b", f"2026-01-01T0{hour}:00:00Z") for hour in (1, 2)]
    found = list(Expectations(alerts=expecting("a>b")).differences(twice, {}))
    assert found == ["+ congestion_measured fired at 2026-01-01T02:00:00Z: text"]


def test_a_limit_on_a_score_that_never_came_is_not_met():
    found = list(Expectations(at_most={"p90_ape": 1}).differences([], {}))
    assert found == ["- p90_ape was never scored"]
