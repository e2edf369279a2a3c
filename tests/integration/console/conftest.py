"""One replayed network for all tests of the API and the console. They leave it as they find it."""

import shutil
from types import SimpleNamespace

import httpx
import pytest

from graphstore.database import open_store
from linkcast.reader import Reader
from linkcast.settings import Settings
from tests.conftest import require
from tests.support import console
from tests.support.records import replay


@pytest.fixture(scope="session")
def network(new_database):
    settings = Settings(**console.SETTINGS)
    with open_store(new_database(), console.STEP, console.STEP) as store:
        simulation, messages = console.story()
        streams = replay(store, messages, **console.SETTINGS)
        reader = Reader(store, settings, lambda: console.NOW)
        with console.serving(reader) as url:
            yield SimpleNamespace(
                reader=reader, url=url, simulation=simulation, inputs=messages, streams=streams
            )


@pytest.fixture
def api(network):
    with httpx.Client(base_url=f"{network.url}v1/", timeout=120) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium on the PATH")
    with console.chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A script error, a breach of the CSP or a request to another host fails the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    opened, faults = context.new_page(), []

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def requested(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:", "blob:")):
            faults.append(request.url)

    opened.set_default_timeout(60_000)
    opened.on("pageerror", faults.append)
    opened.on("console", logged)
    opened.on("request", requested)
    yield opened
    context.close()
    assert faults == []
