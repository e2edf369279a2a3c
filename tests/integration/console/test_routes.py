import csv
import io

import numpy as np
import pytest

from linkcast.api.routes.maintenance import bookings
from linkcast.api.shapes import Paging
from linkcast.reader import Reader
from linkcast.settings import Settings
from linkcast.text import rfc3339
from netmodel.settings import HOUR
from tests.support.console import BOOKED, CUT, END, LOSSY, MARKUP, NOW, PORT, STEP
from tests.support.records import T0, ingest, native, replay


def get(api, route, **parameters):
    response = api.get(route, params=parameters)
    assert response.status_code == 200, response.text
    return response.json()


def links_at(api, time):
    return {link["link"]: link for link in get(api, "map", at=rfc3339(time))["links"]}


def cut_links(network):
    simulation = network.simulation
    return [link.name for link in simulation.topology.links if link.circuit == simulation.cut]


def test_the_map_of_a_past_time_has_its_loads_and_its_topology(api, network):
    simulation, before = network.simulation, CUT - STEP
    then = links_at(api, before)
    for link, bps in zip(
        simulation.topology.links, simulation.offered((before - T0) // STEP), strict=True
    ):
        shown = then[link.name.replace("Rzeszow", MARKUP)]
        assert shown["utilization"] == pytest.approx(bps / link.capacity_bps, abs=1e-4)
        assert shown["state"] == "up"
    down = [name for name, link in links_at(api, CUT).items() if link["state"] == "down"]
    assert down == cut_links(network)


def test_the_map_of_a_future_time_is_the_published_forecast(api, network):
    published = {m["link"]: m for m in network.streams["forecasts"] if m["start"] == rfc3339(END)}
    ahead = links_at(api, END + 3 * STEP)
    assert len(published) > 30
    for name in published.keys() & ahead.keys():
        assert ahead[name]["bps"] == pytest.approx(published[name]["bps"][3], abs=1)
    assert get(api, "map", at="+1h")["kind"] == "forecast"


def test_the_map_marks_an_alert_only_while_it_fired(api, network):
    marked = []
    for time in (T0, LOSSY.end - STEP, END - 3 * STEP):
        told = (a for a in network.streams["alerts"] if a["issued_at"] <= rfc3339(time + STEP))
        states = {(a["alert"], a["labels"].get("link")): a["state"] for a in told}
        marked.append({name for name, link in links_at(api, time).items() if link["alerting"]})
        assert marked[-1] == {k for (_, k), state in states.items() if k and state == "firing"}
    assert network.simulation.lossy in marked[1] - marked[0]


def test_peaks_follow_the_fullest_link_into_the_forecast(api):
    peaks = get(api, "peaks", span="2h")
    assert peaks["start"] == rfc3339(END - 2 * HOUR)
    for bin_ in (0, 5):
        links = links_at(api, END - 2 * HOUR + bin_ * STEP).values()
        fullest = max(link["utilization"] or 0 for link in links)
        assert peaks["utilization"][bin_] == pytest.approx(fullest, abs=1e-3)


def test_past_forecasts_of_a_link_are_those_published_that_long_before(api, network):
    link = network.simulation.lossy
    published = {m["start"]: m["bps"] for m in network.streams["forecasts"] if m["link"] == link}
    detail = get(api, "link", link=link, span="3h", lead="1h")
    expected = [published[rfc3339(t - HOUR)][2] for t in range(END - 3 * HOUR, END, STEP)]
    assert detail["history"]["forecast_bps"] == pytest.approx(expected, abs=1)
    assert detail["forecast"]["bps"] == pytest.approx(published[rfc3339(END)], abs=1)
    assert detail["opposite"] == [">".join(link.split(">")[::-1])]


def test_the_demands_on_a_link_add_up_to_its_load(api):
    link = get(api, "links")["items"][12]
    demands = get(api, "link/demands", link=link["link"], limit=1000)
    assert sum(d["bps"] for d in demands["items"]) == pytest.approx(link["bps"], rel=0.2)
    assert not demands["estimated"]


def test_every_probe_over_a_lossy_link_shows_its_loss(api, network):
    probes = get(api, "link/probes", link=network.simulation.lossy, span="2d")
    least, times = np.array(probes["least_loss"], float), np.arange(T0, END, STEP)
    assert (least[(times >= LOSSY.start) & (times < LOSSY.end)] > 0.01).all()
    assert (least[times < LOSSY.start] < 0.01).all()
    assert all(route["bad_rounds"] >= 4 for route in probes["items"])


def test_every_link_answers_on_every_route_whatever_its_name_or_kind(api, network):
    for link in (PORT, f"{PORT}:in", f"{MARKUP}:stray0", cut_links(network)[0]):
        assert get(api, "link", link=link)["now"]["link"] == link
        for route in ("link/demands", "link/probes", "alerts"):
            get(api, route, link=link)


@pytest.mark.parametrize("route", ["alerts", "links", "capacity"])
def test_pages_add_up_to_the_whole_list(api, route):
    whole, items, offset = get(api, route, limit=10_000), [], 0
    while offset is not None:
        page = get(api, route, limit=7, offset=offset)
        items, offset = items + page["items"], page["next_offset"]
    assert items == whole["items"]
    assert len(items) == whole["total"] > 7


def test_alerts_are_those_published_and_can_be_filtered(api, network):
    published = [a for a in network.streams["alerts"] if a["state"] == "firing"]
    assert get(api, "alerts")["total"] == len(published)
    found = get(api, "alerts", state="resolved", alert="telemetry_stale")["items"]
    assert [(a["alert"], a["state"]) for a in found] == [("telemetry_stale", "resolved")]


def test_the_capacity_csv_has_the_percentiles_and_no_formula(api, network):
    rows = {row["link"]: row for row in csv.DictReader(io.StringIO(api.get("capacity.csv").text))}
    assert float(rows[f"'{PORT}"]["p95_utilization"]) == pytest.approx(0.421)
    link = network.simulation.lossy
    history = get(api, "link", link=link, span="3d")["history"]["bps"]
    assert float(rows[link]["p95_bps"]) == pytest.approx(
        np.nanquantile(np.array(history, float), 0.95)
    )
    assert (rows[link]["trend"], rows[link]["runs_out"]) == ("too little history", "")
    assert any(float(row["failure_utilization"] or 0) > 1 for row in rows.values())


def test_a_booking_drains_the_future_map_until_it_is_cancelled(api):
    work = {"id": "chg/1?", "start": "+1h", "end": "+3h", "links": ["Gdansk>Warsaw"]}
    assert api.post("maintenance", json=work).json()["start"] == rfc3339(NOW + HOUR)
    try:
        assert links_at(api, END + 2 * HOUR)["Warsaw>Gdansk"]["state"] == "down"
        assert api.post("maintenance", json=work).status_code == 409
        moved = api.post("maintenance?replace=true", json=work | {"end": "+90m"})
        assert moved.json()["end"] == rfc3339(NOW + 1.5 * HOUR)
    finally:
        assert api.delete("maintenance", params={"id": work["id"]}).status_code == 204
    assert links_at(api, END + HOUR)["Warsaw>Gdansk"]["state"] == "up"
    (left,) = get(api, "maintenance")["items"]
    assert (left["start"], left["verdict"]["maintenance"]) == (rfc3339(BOOKED.start), left["id"])


def test_a_verdict_is_not_shown_for_a_booking_that_has_changed_since(store):
    def verdict():
        reader = Reader(store, Settings(), lambda: T0 + HOUR)
        return bookings(reader, Paging()).items[0].verdict

    work = {"id": "x", "start": T0 + 2 * HOUR, "end": T0 + 3 * HOUR, "links": ["a>b"]}
    replay(
        store,
        [native("topology", T0, link="a>b", src="a", dst="b"), native("maintenance", T0, **work)],
    )
    ingest(store, [native("maintenance", T0 + 1000, **work)])
    assert verdict()["maintenance"] == "x"
    ingest(store, [native("maintenance", T0 + 2000, **work, nodes=["a"])])
    assert verdict() is None


WORK = {"id": "x", "start": "+1h", "end": "+2h", "nodes": ["Gdansk"]}


@pytest.mark.parametrize(
    ("route", "body", "status", "field"),
    [
        ("map?at=yesterday", None, 422, "at"),
        ("map?at=-30d", None, 422, "at"),
        ("map?at=%2B2d", None, 422, "at"),
        ("map?at=%2B99999999999999d", None, 422, "at"),
        ("links?limit=0", None, 422, "limit"),
        ("alerts?state=angry", None, 422, "state"),
        ("alerts?link=%00", None, 422, "link"),
        ("link", None, 422, "link"),
        ("link?link=nowhere", None, 404, "link"),
        ("link?link=Gdansk>Warsaw&span=soon", None, 422, "span"),
        ("nothing", None, 404, None),
        ("maintenance", WORK | {"nodes": ["Atlantis"]}, 422, "nodes"),
        ("maintenance", WORK | {"nodes": []}, 422, "links"),
        ("maintenance", WORK | {"node": "Gdansk"}, 422, "node"),
        ("maintenance", WORK | {"end": "+30m"}, 422, "end"),
        ("maintenance", WORK | {"id": "a\0b"}, 422, "id"),
        ("maintenance", WORK | {"metrics": {"Gdansk>Warsaw": -1}}, 422, "metrics"),
        ("whatif", {"nodes": ["Gdansk"], "growth": "lots"}, 422, "growth"),
    ],
)
def test_a_bad_request_names_the_field_and_books_nothing(api, route, body, status, field):
    response = api.post(route, json=body) if body else api.get(route)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (status, field)
    assert get(api, "maintenance")["total"] == 1


def test_the_manual_lists_every_route_of_the_openapi_document(api, network, pytestconfig):
    paths = api.get(f"{network.url}openapi.json").json()["paths"]
    manual = (pytestconfig.rootpath / "docs/api.md").read_text()
    routes = [f"`{method.upper()} {path}`" for path in paths for method in paths[path]]
    assert len(routes) > 10
    assert [route for route in routes if route not in manual] == []
