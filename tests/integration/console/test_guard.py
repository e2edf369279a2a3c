"""Who may use the API. These call the application directly, on an empty store."""

import asyncio
from dataclasses import replace

import httpx
import pytest
from pydantic import ValidationError

from graphstore.database import create_engine
from linkcast.api.app import create_app
from linkcast.api.guard import LARGEST_BODY
from linkcast.api.server import ApiServer
from linkcast.errors import UsageError
from linkcast.reader import Reader
from linkcast.settings import Settings

TOKEN = "correct-horse-battery"
JSON = {"content-type": "application/json"}


@pytest.fixture
def call(store):
    def request(path="/v1/status", headers=None, content=None, api=None, on=store):
        app = create_app(Reader(on, Settings(api=api or {})))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        method = "GET" if content is None else "POST"
        return asyncio.run(client.request(method, path, headers=headers, content=content))

    return request


def refusal(response):
    return response.status_code, response.json()["errors"][0]["field"]


def test_it_refuses_to_listen_beyond_loopback_without_a_token(store):
    with pytest.raises(UsageError, match=r"set api\.token"):
        ApiServer(Reader(store, Settings(api={"host": "0.0.0.0", "port": 0})))
    with pytest.raises(ValidationError, match="16 or more"):
        Settings(api={"token": "admin"})


def test_a_name_that_was_pointed_at_loopback_is_refused_unless_it_is_the_proxy(call):
    for host in ("other.example", "localhost.other.example", "[", ""):
        assert refusal(call(headers={"host": host})) == (403, "Host")
    assert call(headers={"host": "[::1]:8780"}).status_code == 200
    proxied = {"host": "noc.example", "origin": "https://noc.example"}
    assert call(headers=proxied, api={"hosts": ["noc.example"]}).status_code == 200


def test_another_page_can_neither_read_nor_book(call):
    for origin in ("https://other.example", "http://localhost:3000", "null"):
        assert refusal(call("/v1/maintenance", JSON | {"origin": origin}, b"{}")) == (403, "Origin")
    assert refusal(call(headers={"sec-fetch-site": "cross-site"})) == (403, "Origin")
    form = {"content-type": "text/plain"}
    assert refusal(call("/v1/maintenance", form, b"{}")) == (415, "Content-Type")
    console = call("/", {"sec-fetch-site": "cross-site"})  # as from a link in a chat
    assert console.status_code == 200
    assert "frame-ancestors 'none'" in console.headers["content-security-policy"]


def test_with_a_token_data_needs_it_and_the_console_does_not(call):
    api = {"token": f"{TOKEN}\n"}
    for given in ("", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
        assert refusal(call(headers={"authorization": given}, api=api)) == (401, "Authorization")
    headers = {"authorization": f"Bearer {TOKEN}", "host": "linkcast.internal"}
    assert call(headers=headers, api=api).status_code == 200
    assert call("/static/main.js", api=api).status_code == 200


def test_a_body_past_the_limit_is_refused_even_with_no_stated_length(call):
    async def endless():
        while True:
            yield b" " * 100_000

    assert call("/v1/whatif", JSON, b" " * (LARGEST_BODY + 1)).status_code == 413
    assert call("/v1/whatif", JSON, endless()).status_code == 413


def test_a_body_that_is_not_json_is_the_callers_fault(call):
    for body in (b"{", b"[" * 100_000, b"\xff", b'{"growth": NaN}', rb'{"\ud800": 1}'):
        assert call("/v1/whatif", JSON, body).is_client_error


def test_a_database_outage_is_a_503_that_says_so(call, store, tmp_path):
    gone = replace(store, engine=create_engine(f"postgresql://u:secret@/x?host={tmp_path}"))
    response = call(on=gone)
    assert response.status_code == 503
    assert "Postgres" in response.text
    assert "secret" not in response.text
