"""From probe records to the `diagnoses` stream and its alerts."""

from itertools import permutations

from graphstore.database import open_store
from linkcast import messages
from linkcast.text import rfc3339
from tests.support.probes import network, received
from tests.support.records import STEP, T0, link, native, replay

STAR = [f"{a}x{b}" for a, b in permutations("abcd", 2)]
CALM, LOSSY = {}, {"a>x": 0.08}
NODE = {"x>a": 0.03, "x>b": 0.06, "x>c": 0.1, "x>d": 0.15}


def run(store, *rounds, every=STEP, late=0, **settings):
    """A round is its losses, or its losses and the paths probed. Returns diagnoses and alerts."""
    rounds = [each if isinstance(each, tuple) else (each, STAR) for each in rounds]
    records = [link(k.name) for k in network({p for _, paths in rounds for p in paths}).links]
    for number, (loss, paths) in enumerate(rounds):
        time = T0 + number * every
        for path in paths:
            ends = {"src": path[0], "dst": path[-1], "path": list(path)}
            counts = {"sent": 1000, "received": received(path, loss)}
            records.append(native("probes", time, time + every + late, **ends, **counts))
    streams = replay(store, records, **settings)
    return streams["diagnoses"], [a for a in streams["alerts"] if "diagnosed" in a["alert"]]


def story(alerts):
    return [(a["state"], a["labels"].get("link") or a["labels"]["node"]) for a in alerts]


def test_loss_that_comes_and_goes_fires_once_with_its_evidence_and_resolves_once(store):
    diagnoses, alerts = run(store, CALM, LOSSY, CALM, LOSSY, LOSSY, *[CALM] * 4)
    assert [d["time"] for d in diagnoses] == [rfc3339(T0 + n * STEP) for n in range(9)]
    assert [len(messages.Diagnosis(**d).incidents) for d in diagnoses] == [
        0,
        1,
        0,
        1,
        1,
        0,
        0,
        0,
        0,
    ]
    assert story(alerts) == [("firing", "a>x"), ("resolved", "a>x")]
    evidence = alerts[0]["evidence"]
    assert (evidence["time"], evidence["cause"]) == (rfc3339(T0 + STEP), "congestion")
    assert {(p["src"], p["received"]) for p in evidence["probes"]} == {("a", 920)}


def test_a_congested_node_is_one_alert_even_while_its_links_recover_in_turn(store):
    _, alerts = run(store, NODE, NODE, {"x>d": 0.15}, NODE, *[CALM] * 4)
    assert story(alerts) == [("firing", "x"), ("resolved", "x")]


def test_an_alert_keeps_its_identity_when_more_probes_narrow_its_group(store):
    loss = {"q>r": 0.08}
    vague, exact = (loss, ["apqr", "ab"]), (loss, ["apqr", "apq", "ab"])
    diagnoses, alerts = run(store, vague, vague, *[exact] * 5)
    assert [diagnoses[n]["incidents"][0]["links"] for n in (0, -1)] == [
        ["a>p", "p>q", "q>r"],
        ["q>r"],
    ]
    assert story(alerts) == [("firing", "a>p")]


def test_missing_probes_are_no_recovery_but_a_link_that_probes_left_resolves(store):
    elsewhere = (CALM, [path for path in STAR if path[0] != "a"])
    _, alerts = run(store, LOSSY, *[elsewhere] * 16)
    assert story(alerts) == [("firing", "a>x"), ("resolved", "a>x")]
    assert alerts[1]["resolved_at"] > rfc3339(T0 + 12 * STEP)


def test_policing_and_links_that_are_switched_off_page_nobody(store):
    paths = ["ad", "bd", "cd", "ade", "bde", "cde", "fg"]
    off = {"overrides": [{"link": "f>g", "enabled": False}]}
    diagnoses, alerts = run(store, *[({"d": 0.3, "f>g": 0.1}, paths)] * 3, congestion=off)
    assert {i["cause"] for i in diagnoses[-1]["incidents"]} == {"icmp_policing", "congestion"}
    assert alerts == []


def test_probes_that_arrive_after_their_run_are_diagnosed_by_the_next(store):
    diagnoses, alerts = run(store, CALM, LOSSY, CALM, CALM, late=200)
    assert [d["time"] for d in diagnoses[:3]] == [rfc3339(T0 + n * STEP) for n in range(3)]
    assert story(alerts)[0] == ("firing", "a>x")


def test_rounds_shorter_than_the_step_alert_within_the_step(new_database):
    with open_store(new_database("template0"), STEP, 30) as store:
        diagnoses, alerts = run(store, CALM, CALM, LOSSY, CALM, every=30, probes={"round": "30s"})
    assert [d["time"] for d in diagnoses] == [rfc3339(T0 + n * 30) for n in range(4)]
    assert alerts[0]["started_at"] < rfc3339(T0 + 100)
