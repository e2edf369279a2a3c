import json
import sys

import pytest
from fastapi.testclient import TestClient

from graphstore.database import open_store
from linkcast import cli, reader
from linkcast.api.app import create_app
from linkcast.reader import Reader
from linkcast.settings import Settings
from netmodel.settings import HOUR
from tests.support.networks import NOON, NOW, STEP, as_messages, measured, triangle
from tests.support.records import ingest, native

CLOCK = NOW + 400


@pytest.fixture(scope="module")
def url(new_database):
    url, window = new_database(), {"start": NOON, "end": NOON + 2 * HOUR}
    booking = native("maintenance", NOW - HOUR, id="splice", circuits=["a-b"], **window)
    with open_store(url, STEP, STEP) as store:
        ingest(store, [booking, *as_messages(measured(triangle(), days=2))], Settings(step=STEP))
    return url


@pytest.fixture(scope="module")
def post(url):
    with open_store(url, STEP, STEP) as store:
        app = create_app(Reader(store, Settings(step=STEP), lambda: CLOCK))
        client = TestClient(app, base_url="http://127.0.0.1")
        yield lambda **body: client.post("/v1/whatif", json=body)


def test_the_api_judges_a_drain_and_rechecks_or_moves_a_booking(post):
    found = post(links=["a>b"], start="+1h", duration="2h").json()
    assert (found["verdict"], found["out"]) == ("safe", ["a>b", "b>a"])
    assert len(found["curves"][0]["after"]) == 9
    assert post(maintenance="splice").json()["verdict"] == "unsafe"
    moved = post(maintenance="splice", until="+30h", windows=2).json()
    assert [window["verdict"] for window in moved["windows"]] == ["safe", "safe"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, None),
        ({"link": "a>b"}, "link"),
        ({"links": ["a>z"]}, "links"),
        ({"links": ["a>b"] * 1001}, "links"),
        ({"links": ["a>b"], "start": "+14d"}, "end"),
        ({"links": ["a>b"], "start": "+2h", "end": "+1h"}, "end"),
        ({"links": ["a>b"], "start": "-2h"}, "end"),
        ({"links": ["a>b"], "start": "tonight"}, "start"),
        ({"links": ["a>b"], "start": "+" + "9" * 60 + "d"}, "end"),
        ({"links": ["a>b"], "duration": "2"}, "duration"),
        ({"links": ["a>b"], "duration": "0s", "until": "+1d"}, "end"),
        ({"links": ["a>b"], "until": "+15d"}, "until"),
        ({"links": ["a>b"], "until": "+10m"}, "until"),
        ({"links": ["a>b"], "until": "+1d", "windows": 21}, "windows"),
        ({"metrics": {"a>b": 0}}, "metrics.a>b"),
        ({"growth": "nan"}, "growth"),
        ({"maintenance": "other"}, "maintenance"),
        ({"demands": [{"src": "a", "dst": "z", "bps": 1}]}, "demands"),
    ],
)
def test_a_bad_request_is_refused_by_field(post, body, field):
    response = post(**body)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)


@pytest.fixture
def whatif(url, monkeypatch, capsys):
    """The command as its entry point runs it, at the stored history's end."""
    monkeypatch.setenv("LINKCAST_DATABASE__URL", url)
    monkeypatch.setenv("LINKCAST_STEP", f"{STEP}s")
    monkeypatch.setattr(reader, "Reader", lambda *given: Reader(*given, lambda: CLOCK))
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    monkeypatch.setattr("linkcast.logs.configure", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["linkcast", "whatif", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        ("--circuit a-b", 0, "SAFE: "),
        ("--link a>b --until +1d", 0, "Safest windows"),
        ("--maintenance splice", 1, "a>c reaches"),
        ("--capacity a-b=2G", 1, "2 Gbit/s"),
        ("--node a", 2, "Displaced"),
        ("--lnk a>b", 3, "No such option"),
        ("--link", 3, "requires an argument"),
        ("--link a>z", 3, "no link a>z"),
        ("--metric a>b", 3, "not a name and a value"),
        ("--link a>b --growth -1", 3, "growth: "),
        ("--demands absent.csv", 3, "does not exist"),
        ("", 3, "name something"),
    ],
)
def test_the_exit_code_tells_verdicts_and_mistakes_apart(whatif, arguments, code, says):
    found, text = whatif(*arguments.split())
    assert found == code
    assert says in text


def test_a_matrix_from_a_spreadsheet_replaces_the_forecast(whatif, tmp_path):
    path = tmp_path / "matrix.csv"
    path.write_text("Source;Destination;Traffic (Gbit/s)\r\na;b;9,5\r\na;c;2,5\r\n", "utf-8-sig")
    code, text = whatif("--circuit", "a-b", "--demands", path, "--json")
    assert (code, json.loads(text)["at_risk_bps"]) == (1, pytest.approx(2e9))
    path.write_text("src,dst,bps\na,b,1G\na,c,-1G\n")
    code, text = whatif("--demands", path)
    assert (code, "line 3" in text) == (3, True)
