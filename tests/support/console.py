"""A short story for the console to show, a server for it, and a browser."""

import json
import shutil
import threading
from contextlib import contextmanager

from linkcast.api.server import ApiServer
from linkcast.simulation import Script, Simulation, Span
from netmodel.settings import DAY, HOUR
from tests.support.records import T0, native

STEP = 1800
END = T0 + DAY + 20 * HOUR
NOW = END + STEP / 5
CUT = T0 + DAY + 9 * HOUR
LOSSY = Span(T0 + DAY + 2 * HOUR, T0 + DAY + 4 * HOUR)
BOOKED = Span(END + 7 * HOUR, END + 9 * HOUR)
SETTINGS = {
    "step": STEP,
    "training": {"window": "3d"},
    "rgcn": {"effort": 0.01},
    "gic": {"effort": 0.01},
    "api": {"port": 0},
}
MARKUP, FORMULA = '<img src=x onerror="document.title=1">', "=SUM(1;2)/é#?"
PORT = f"{FORMULA}-peering"


def story():
    """The demo's incidents in few bins, on a network with awkward names and an edge port."""
    silent = Span(T0 + DAY + 5 * HOUR, T0 + DAY + 8 * HOUR)
    whole, cut = Span(T0, END), Span(CUT, END + DAY)
    script = Script(whole, STEP, T0 + 20 * HOUR, cut, LOSSY, silent, ((CUT - HOUR, BOOKED),))
    simulation = Simulation(script)
    markup = json.dumps(MARKUP)[1:-1].encode()
    messages = [m._replace(value=m.value.replace(b"Rzeszow", markup)) for m in simulation]
    port = {"link": PORT, "src": "Gdansk", "role": "peer", "capacity_bps": 1e10}
    messages.append(native("topology", T0, **port))
    for time in range(T0, END, STEP):
        messages.append(native("interfaces", time, time + STEP, link=PORT, bps=4.21e9))
        stray = {"device": MARKUP, "interface": "stray0", "bps": 1e6}
        messages.append(native("interfaces", time, time + STEP, **stray))
    messages.append(native("interfaces", END - STEP, link=PORT, bps=-1))
    return simulation, messages


@contextmanager
def serving(reader):
    server, stop = ApiServer(reader), threading.Event()
    thread = threading.Thread(target=server.run, args=(stop,))
    thread.start()
    try:
        yield server.url
    finally:
        stop.set()
        thread.join()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
