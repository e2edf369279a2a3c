"""What other tools read: SQL views and JSON Schemas."""

import json

import numpy as np
import pytest
from jsonschema import Draft202012Validator

from graphstore.database import sql
from linkcast.jobs.mirror import Mirror
from linkcast.jobs.run import Run
from linkcast.publisher import STREAMS
from linkcast.reader import Reader
from linkcast.schemas import schemas
from linkcast.settings import NATIVE_TOPICS, Settings
from tests.support.console import END
from tests.support.processes import linkcast
from tests.support.records import STEP, T0, ingest, link, load, native, replay


def mirror(reader, job=None):
    with reader.moment() as moment, reader.store.engine.begin() as connection:
        run = Run(moment, {}, {})
        (job or Mirror(reader.settings)).run(run)
        for write in run.writes:
            write(connection)
    for action in run.afterwards:
        action()


def query(store, statement):
    with store.engine.connect() as connection:
        return sql(connection, statement).all()


def test_the_loads_view_follows_late_samples_new_links_and_the_end_of_its_history(store):
    settings, clock = Settings(views={"history": "15m"}), [T0 + 2.5 * STEP]
    reader, job = Reader(store, settings, lambda: clock[0]), Mirror(settings)
    counters = [
        native("interfaces", T0 + k * STEP, link="b>c", out_octets=k * 3e10) for k in (0, 1)
    ]
    ingest(store, [link("b>c"), *counters])

    def loads():
        mirror(reader, job)
        rows = query(store, "select time, link, utilization from report_loads order by 1, 2")
        return [((t.timestamp() - T0) // STEP, name, round(full, 4)) for t, name, full in rows]

    assert loads() == [(0, "b>c", 0.08)]
    ingest(store, [load("b>c", 1, 5e9)])
    assert loads() == [(0, "b>c", 0.08), (1, "b>c", 0.5)]
    ingest(store, [link("a>b"), load("a>b", 1, 2e9)])
    assert loads() == [(0, "b>c", 0.08), (1, "a>b", 0.2), (1, "b>c", 0.5)]
    clock[0] += 2 * STEP
    assert loads() == [(1, "a>b", 0.2), (1, "b>c", 0.5)]


def test_the_forecast_view_holds_what_was_published(network):
    published = {m["link"]: m for m in network.streams["forecasts"]}
    rows = query(
        network.reader.store,
        """select link, array_agg(array[bps, q10_bps, q90_bps, q99_bps] order by time), min(time)
           from report_forecast where bps is not null group by link""",
    )
    assert {row.link for row in rows} == published.keys()
    for name, values, start in rows:
        expected = [published[name]["bps"], *published[name]["quantiles"].values()]
        np.testing.assert_allclose(np.transpose(values), expected, atol=1)
        assert start.timestamp() == END


def test_every_view_has_rows_and_is_in_the_manual_with_its_columns(network, pytestconfig):
    mirror(network.reader)
    store, manual = network.reader.store, pytestconfig.rootpath / "docs/integrations.md"
    lines = manual.read_text().splitlines()
    views = query(store, "select viewname from pg_views where schemaname = 'public'")
    assert len(views) >= 8
    for (view,) in views:
        (row,) = query(store, f"select * from {view} limit 1")
        (line,) = (line for line in lines if line.startswith(f"| `{view}`"))
        assert [name for name in row._fields if f"`{name}`" not in line] == []


def test_the_manuals_grafana_query_runs(network, pytestconfig):
    mirror(network.reader)
    manual = (pytestconfig.rootpath / "docs/integrations.md").read_text()
    (example,) = (block for block in manual.split("```") if "$__timeFilter" in block)
    example = example.removeprefix("sql").replace("$__timeFilter(time)", "true")
    rows = query(network.reader.store, example.replace("${link:sqlstring}", "'Gdansk>Warsaw'"))
    assert {row.metric for row in rows} == {"measured", "forecast"}


def closed(schema):
    """So that a field that is sent but not described fails too."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | extra


def mesh_predictions(store):
    flaps = [link("a>b", T0 + k * STEP, up=k % 2 == 0) for k in range(8)]
    return replay(store, [link("b>a"), *flaps], link_prediction={"enabled": True})[
        "link-predictions"
    ]


@pytest.mark.parametrize("topic", [*NATIVE_TOPICS, *STREAMS])
def test_real_messages_fit_their_schema_and_one_without_its_time_does_not(network, topic, request):
    schema = closed(schemas()[topic])
    Draft202012Validator.check_schema(schema)
    sent = (m.value for m in network.inputs if m.topic == f"linkcast.{topic}")
    messages = network.streams[topic] or list(map(json.loads, sent))
    if topic == "link-predictions":
        messages = mesh_predictions(request.getfixturevalue("store"))
    validator = Draft202012Validator(schema)
    assert messages
    for message in messages[:: 1 + len(messages) // 100]:
        validator.validate(message)
    timeless = {k: v for k, v in messages[0].items() if k not in ("time", "issued_at")}
    assert not validator.is_valid(timeless)


def test_schemas_are_written_one_to_a_file(tmp_path):
    assert linkcast("schemas", "--out", tmp_path).returncode == 0
    assert json.loads((tmp_path / "alerts.schema.json").read_text()) == schemas()["alerts"]
