"""The console in Chromium."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import networkx as nx
import plotly.graph_objects as go
import pytest
from playwright.sync_api import expect

from linkcast.console.page import Table, write_page
from linkcast.console.report import write_report
from linkcast.reader import Reader
from linkcast.settings import Settings
from linkcast.text import rfc3339
from netmodel.settings import HOUR
from tests.support.console import CUT, END, MARKUP, PORT, serving
from tests.support.records import STEP, T0, ingest, link, load

expect.set_options(timeout=60_000)
TABS = {
    "Weathermap": "Fullest links",
    "Links": "4.21 Gbit/s",
    "Alerts": "Congestion measured",
    "Capacity": "too little history",
    "Model health": "By lead time",
    "Data health": "bps is negative",
    "Drain planner": "splice-repair",
}


def visit(page, url, name, **parameters):
    page.goto(f"{url}#/{name}?{urlencode(parameters)}")


def tab(page, name):
    page.locator("nav").get_by_role("link", name=name).click()


def settled(page):
    expect(page.locator(".loading")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)


def middle_of_map(page):
    box = page.locator("canvas").first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_every_page_shows_its_data_and_names_stay_text(page, network):
    page.goto(network.url)
    for name, text in TABS.items():
        tab(page, name)
        expect(page.locator("main")).to_contain_text(text)
        settled(page)
        assert page.locator("img").count() == 0
    visit(page, network.url, "links", filter="onerror krakow")
    page.get_by_role("link", name=f"{MARKUP}>Krakow").click()
    expect(page.locator("h1")).to_have_text(f"{MARKUP}>Krakow")
    expect(page.locator(".chart").first).to_contain_text("Forecast 1h earlier")
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    assert page.locator("img").count() == 0


def test_the_time_control_goes_back_before_a_cut_and_on_into_the_forecast(page, network):
    page.goto(network.url)
    out = page.locator(".stat", has_text="Out of service").locator("b")
    expect(out).to_have_text("2")
    page.get_by_label("Time", exact=True).fill(str(CUT - HOUR))
    expect(out).to_have_text("0")
    expect(page.locator("output")).to_have_text("2026-01-02 08:00 UTC")
    page.reload()
    expect(out).to_have_text("0")
    page.get_by_label("Time", exact=True).fill(str(END + HOUR))
    expect(page.locator(".time")).to_contain_text("Forecast, in 1h 30m")
    page.get_by_role("button", name="Now").click()
    expect(page.locator(".time")).to_contain_text("Latest")


def test_an_alert_leads_to_its_link_and_the_probes_behind_it(page, network):
    visit(page, network.url, "alerts", filter=f"diagnosed resolved {network.simulation.lossy}")
    first = page.locator("details").last
    if first.get_attribute("open") is None:
        first.locator("summary").click()
    expect(first).to_contain_text("Probability")
    first.get_by_role("link", name="Open the link").click()
    expect(page.locator("h1")).to_have_text(network.simulation.lossy)
    expect(page.locator(".chart.short")).to_contain_text("Loss on every route")


def test_a_drain_is_refused_at_the_peak_moved_booked_and_cancelled(page, network, api):
    visit(page, network.url, "drains")
    page.get_by_role("combobox").fill("gdansk>kolobrzeg")
    page.keyboard.press("Enter")
    page.get_by_label("Start (UTC)").fill(rfc3339(END + 23 * HOUR)[:16])
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".notice h2")).to_contain_text("Unsafe")
    expect(page.locator("canvas[data-links]")).to_have_count(3)
    page.get_by_role("button", name="Use").first.click()
    expect(page.locator(".notice h2")).to_have_text("✓ Safe")

    page.get_by_label("Name").fill("CHG 7")
    page.get_by_role("button", name="Book", exact=True).click()
    row = page.get_by_role("row").filter(has_text="CHG 7")
    expect(row).to_contain_text("link Gdansk>Kolobrzeg")
    page.get_by_label("Duration").fill("20h")
    expect(page.locator(".notice h2")).to_have_count(0)  # it answered another question
    page.on("dialog", lambda dialog: dialog.accept())
    row.get_by_role("button", name="Cancel").click()
    settled(page)
    assert [booking["id"] for booking in api.get("maintenance").json()["items"]] == [
        "splice-repair"
    ]


def test_the_capacity_report_downloads_as_csv(page, network, api):
    visit(page, network.url, "capacity")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.path().read_bytes() == api.get("capacity.csv").content


def test_a_failed_request_says_what_to_do_and_can_be_tried_again(page, network):
    page.route("**/v1/links*", lambda route: route.abort(), times=1)
    visit(page, network.url, "links")
    expect(page.get_by_role("alert")).to_contain_text("Check that it runs with the api role")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("link", name=PORT, exact=True)).to_be_visible()


def test_a_new_installation_asks_for_its_token_and_says_what_to_do_next(page, store):
    token = "correct-horse-battery"
    with serving(Reader(store, Settings(api={"port": 0, "token": token}))) as url:
        page.goto(url)
        page.get_by_label("api.token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        page.get_by_label("api.token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("linkcast import")
        for name in list(TABS)[1:]:
            tab(page, name)
            expect(page.locator("h1")).to_have_text(name)
            settled(page)
            expect(page.locator(".state").first).to_be_visible()


def test_an_open_page_follows_the_clock_unless_someone_is_working_in_it(page, store):
    ingest(store, [link("a>b"), *(load("a>b", k, (k + 1) * 1e9) for k in range(3))])
    now = [T0 + 1.5 * STEP]

    def a_step_later():
        now[0] += STEP
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    with serving(Reader(store, Settings(api={"port": 0}), lambda: now[0])) as url:
        visit(page, url, "links")
        expect(page.locator("tbody")).to_contain_text("1 Gbit/s")
        a_step_later()
        expect(page.locator("tbody")).to_contain_text("2 Gbit/s")
        page.get_by_role("button", name="Load").click()
        a_step_later()
        page.get_by_role("button", name="Show newer data").click()
        expect(page.locator("tbody")).to_contain_text("3 Gbit/s")


def test_among_2000_links_one_is_found_read_and_opened(page, store):
    pairs = nx.DiGraph(nx.connected_watts_strogatz_graph(500, 4, 0.02, seed=1)).edges
    names = [f"r{a}>r{b}" for a, b in pairs]
    loads = [load(name, 0, 9.5e9 if name == "r7>r8" else 2e9) for name in names]
    ingest(store, [*map(link, names), *loads])
    with serving(Reader(store, Settings(api={"port": 0}), lambda: T0 + 1.5 * STEP)) as url:
        page.goto(url)
        expect(page.locator("canvas")).to_have_attribute("data-links", "2000")
        expect(page.locator(".listed").first).to_have_text("r7>r895%")
        page.get_by_role("combobox").fill("r7>r8")
        page.keyboard.press("Enter")
        page.evaluate("new Promise(requestAnimationFrame)")
        page.mouse.move(*middle_of_map(page))
        expect(page.locator(".tooltip")).to_contain_text("9.5 Gbit/s of 10 Gbit/s (95%)")
        page.mouse.click(*middle_of_map(page))
        expect(page.locator("h1")).to_have_text("r7>r8")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_load_colours_can_be_ordered_by_lightness_alone(page, network, scheme):
    def lightness(colour):
        channels = [(int(part) / 255) ** 2.2 for part in colour[4:-1].split(",")]
        return 116 * sum(map(float.__mul__, channels, (0.2126, 0.7152, 0.0722))) ** (1 / 3) - 16

    page.emulate_media(color_scheme=scheme)
    page.goto(network.url)
    keys = page.locator(".legend i[style]")
    expect(keys).to_have_count(6)
    levels = list(map(lightness, keys.evaluate_all("a => a.map(i => getComputedStyle(i).color)")))
    levels = levels if scheme == "dark" else levels[::-1]
    assert min(map(float.__sub__, levels[1:], levels)) > 6


def test_a_report_works_from_a_file_with_no_server(page, network, tmp_path):
    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
        pool.submit(write_report, network.reader, tmp_path / "report.html").result()
    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_label("Time", exact=True).fill(str(CUT - HOUR))
    expect(page.locator(".stat", has_text="Out of service").locator("b")).to_have_text("0")
    page.locator("a.listed").first.click()
    expect(page.locator(".chart").first).to_contain_text("Measured")
    for name, text in list(TABS.items())[:-1]:
        tab(page, name)
        expect(page.locator("main")).to_contain_text(text)
        settled(page)


def test_a_page_of_tables_and_charts_keeps_its_text(page, tmp_path):
    parts = [Table("Links", ["Name"], [[MARKUP]]), go.Figure(go.Scatter(y=[1, 2]))]
    write_page(tmp_path / "page.html", MARKUP, parts)
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.get_by_role("cell")).to_have_text(MARKUP)
    expect(page.locator(".scatterlayer .point")).to_have_count(2)
