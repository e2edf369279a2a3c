"""How long pages and API routes take: python -m bench.console_speed [LINKS...]"""

import multiprocessing
import sys
import time
from contextlib import contextmanager
from statistics import median

import httpx
import networkx as nx

from bench.scale_network import filled_store
from graphstore import facts
from linkcast import logs
from linkcast.connect import connect
from linkcast.jobs.forecast import ForecastLoads
from linkcast.jobs.run import Run
from linkcast.reader import Reader
from tests.support.console import chromium, serving

REPEATS = 5
DRAWN = "canvas[data-links]"


def serve(settings, now, pipe):
    """In a process of its own, as the api role is, and with a stored forecast."""
    logs.configure(30)
    with connect(settings) as store:
        with Reader(store, settings, lambda: now).moment() as moment:
            run = Run(moment, {}, {})
            ForecastLoads(settings).run(run)
        with store.engine.begin() as connection:
            for write in run.writes:
                write(connection)
        del run, moment
        pipe.send(time.time())
        with serving(Reader(store, settings, lambda: now)) as url:
            pipe.send(url)
            pipe.recv()


@contextmanager
def server(settings, now):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(settings, now, theirs))
    process.start()
    theirs.close()
    try:
        began, url = ours.recv(), ours.recv()
        httpx.get(f"{url}v1/status", timeout=600).raise_for_status()
        yield url, time.time() - began
    finally:
        ours.send(None)
        process.join()


def page_load(browser, url, ready):
    """Seconds from navigation, with an empty cache, to the frame in which `ready` is painted."""
    script = """ready => new Promise(done => {
        const look = () => requestAnimationFrame(() => document.querySelector(ready)
            ? setTimeout(() => done(performance.now())) : look());
        look();
    })"""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.goto(url, wait_until="commit")
        return page.evaluate(script, ready) / 1000


def call(url):
    began = time.perf_counter()
    with httpx.Client(verify=False, timeout=600) as client:  # plain HTTP needs no certificates
        client.get(url).raise_for_status()
    return time.perf_counter() - began


def locate(store, topology, now):
    graph = nx.Graph((link.src, link.dst) for link in topology.links)
    places = nx.spectral_layout(graph).items()
    said = [
        facts.Fact("node", name, now - 60, now, {"lon": 30 * float(x), "lat": 20 * float(y)})
        for name, (x, y) in places
    ]
    with store.engine.begin() as connection:
        facts.append(connection, said)


def measure(links, browser):
    rows = {}

    def note(name, once):
        first, *again = (once() for _ in range(1 + REPEATS))
        rows[name] = f"{first:.3f}", f"{median(again):.3f}"
        print(f"{links} links, {name}: {rows[name]}", file=sys.stderr, flush=True)

    now = time.time() // 300 * 300 + 60
    print(f"{links} links: filling the store", file=sys.stderr, flush=True)
    with (
        filled_store(links, end=now, api={"port": 0}) as (store, settings, network),
        server(settings, now) as (url, start),
    ):
        link = network.topology.links[0].name
        rows["From listening to the first answer"] = f"{start:.3f}", ""
        note("Weathermap page, no coordinates", lambda: page_load(browser, url, DRAWN))
        note(
            "Link page, to its chart",
            lambda: page_load(browser, f"{url}#/link?name={link}", ".chart svg"),
        )
        note("Links page", lambda: page_load(browser, f"{url}#/links", "tbody"))
        for route in (
            *("status", "map", "map?at=-7d", "map?at=%2B3h", "peaks?span=14d", "links"),
            *("link?span=14d&link=", "link/probes?span=14d&link=", "link/demands?link="),
            *(
                "capacity",
                "capacity.csv",
                "data-health",
                "alerts",
                "maintenance",
                "scores",
                "models",
            ),
        ):
            address = f"{url}v1/{route}{link if route.endswith('=') else ''}"
            note(f"`{route.removesuffix('link=').rstrip('?&')}`", lambda a=address: call(a))
        locate(store, network.topology, now)
        note("Weathermap page, with coordinates", lambda: page_load(browser, url, DRAWN))
    return rows


def main():
    sizes = [int(size) for size in sys.argv[1:]] or [200, 2000]
    with chromium() as browser:
        results = [measure(size, browser) for size in sizes]
    header = [f"{size:,} links, {which} (s)" for size in sizes for which in ("first", "again")]
    print("| |", " | ".join(header), "|\n|---|" + "---:|" * len(header))
    for name in sorted(results[0], key=lambda name: not name.startswith("Weathermap")):
        print(f"| {name} |", " | ".join(cell for rows in results for cell in rows[name]), "|")


if __name__ == "__main__":
    main()
