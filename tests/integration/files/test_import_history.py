"""History from files: the right bins, nothing doubled, nobody paged, and the same back out."""

import numpy as np
import polars as pl
import pytest

from graphstore.series import backfill
from ingest.errors import BadFileError
from ingest.files.contents import Hints
from ingest.files.writing import write_table
from linkcast import exporting
from linkcast.errors import UsageError
from linkcast.text import rfc3339
from netmodel.settings import DAY, HOUR
from tests.support.records import STEP, T0, ingest, link, load, native, replay, view_at

NOW = T0 + HOUR
LINKS = "src,dst,capacity,metric\na,b,10G,1\nb,c,10G,1\n"


def table(header, *rows):
    """Each row starts with its bin since T0."""
    lines = [",".join([rfc3339(T0 + row[0] * STEP), *map(str, row[1:])]) for row in rows]
    return "\n".join([header, *lines, ""])


def stored(store, what="loads", bins=3):
    series = getattr(view_at(store, NOW), what)(T0, T0 + bins * STEP)
    columns = zip(series.keys, series.values.T.tolist(), strict=True)
    return {
        key: [None if np.isnan(value) else value for value in values]
        for key, values in columns
        if not np.isnan(values).all()
    }


@pytest.mark.parametrize(
    "text",
    [
        table(
            "time,link,bps,seconds", (0, "a>b", 2e9, 300), (2, "a>b", 4e9, 300), (0, "b>a", 0, 300)
        ),
        table("TIME,A>B (GBIT/S),B>A,REMARKS", (0, 2, 0, "ok"), (1, "", "n/a", ""), (2, 4, "", "")),
        table("time,src,dst,load_mbps", (2, "a", "b", 4000), (0, "b", "a", 0), (0, "a", "b", 2000)),
        table("time,link,Utilization (%)", (0, "a>b", 20), (2, "a>b", 40), (0, "b>a", 0)),
        table(
            "time,link,bps", (0, "a>b", "1G"), (0.5, "a>b", "3G"), (2, "a>b", "4G"), (0, "b>a", 0)
        ),
        "Date,Time,a>b,b>a\n1 Jan 2026,00:00,2e9,0\n1 Jan 2026,00:05,,\n1 Jan 2026,00:10,4e9,\n",
    ],
)
def test_every_layout_gives_the_same_bins_and_a_gap_stays_a_gap(store, importer, text):
    importer({"history.csv": text, "links.csv": LINKS}, NOW)
    assert stored(store) == {"a>b": [2e9, None, 4e9], "b>a": [0, None, None]}


def test_a_port_that_is_named_later_joins_up_both_ways(store, importer):
    said = importer(table("time,device,interface,in_bps,out_bps", (0, "a", "e1", 5, 7)), NOW)
    assert "the topology does not name a:e1" in said
    importer("src,dst,interface\na,b,e1\n", NOW)
    assert stored(store, bins=1) == {"a>b": [7], "b>a": [5]}


def test_hourly_means_fill_their_hour_across_midnight_but_not_a_missing_one(store, importer):
    hours = [(6 + 12 * hour, "x", bps) for hour, bps in [(-4, 1), (-3, 2), (-1, 3), (0, 4)]]
    importer(table("time,link,bps", *hours), NOW)
    values = view_at(store, NOW).loads(T0 - 4 * HOUR, NOW).values[:, 0]
    expected = np.repeat([np.nan, 1, 2, np.nan, 3, 4], [6, 12, 12, 12, 12, 6])
    np.testing.assert_array_equal(values, expected)


def test_repeating_changes_nothing_and_a_corrected_file_replaces_its_bins(store, importer):
    first = table("time,src,dst,bps", (0, "a", "c", 100), (1, "a", "c", 200))
    for text in (first, first, table("time,src,dst,bps", (1, "a", "c", 250), (2, "a", "c", 300))):
        importer({"demands.csv": text, "links.csv": LINKS}, NOW)
    assert stored(store, "demands") == {("a", "c"): [100, 250, 300]}
    path, idle = [100, 250, 300], [0, 0, 0]
    assert stored(store) == {"a>b": path, "b>c": path, "b>a": idle, "c>b": idle}
    importer(table("time,link,bps", (0, "a>b", 90)), NOW)
    assert stored(store) == {"a>b": [90, None, None]}, "measured loads put an end to routed ones"
    importer(table("time,link,bps", (1, "a>b", 80)), NOW, replace=True)
    assert (stored(store), stored(store, "demands")) == ({"a>b": [None, 80, None]}, {})


@pytest.mark.parametrize("live_first", [True, False])
def test_live_telemetry_wins_where_it_overlaps_whichever_came_first(store, importer, live_first):
    flow = native("flows", T0 + STEP, T0 + 2 * STEP, src="a", dst="c", bytes=7 * STEP)
    files = {
        "links.csv": LINKS,
        "loads.csv": table("time,a>b", (0, 1), (1, 2), (2, 3)),
        "demands.csv": table("time,a>c", (0, 10), (1, 20), (2, 30)),
    }
    steps = [lambda: ingest(store, [load("a>b", 1, 99), flow]), lambda: importer(files, NOW)]
    for step in steps[:: 1 if live_first else -1]:
        step()
    assert stored(store) == {"a>b": [1, 99, 3]}
    assert stored(store, "demands") == {("a", "c"): [10, pytest.approx(56), 30]}


def test_an_import_cut_short_is_finished_by_repeating_it(store, importer, monkeypatch):
    text = table("time,link,bps,seconds", *[(-288 * day, "x", day + 1, 300) for day in range(3)])
    write_day, written = backfill.write_day, []

    def fails_on_the_second(*arguments):
        if written:
            raise KeyboardInterrupt
        written.append(write_day(*arguments))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(backfill, "write_day", fails_on_the_second)
        importer(text, NOW)
    assert pl.concat(exporting.loads(store))["bps"].to_list() == [1]
    importer(text, NOW)
    assert pl.concat(exporting.loads(store))["bps"].to_list() == [3, 2, 1]


def test_a_view_that_is_already_open_notices_imported_history(store, importer):
    ingest(store, [load("x", 2, 3)])
    view = view_at(store, NOW)
    importer(table("time,x", (0, 1), (1, 2)), NOW)
    assert view.refresh(NOW).loads(T0, T0 + 3 * STEP).values[:, 0].tolist() == [1, 2, 3]


def test_a_full_link_that_only_an_import_knows_is_forecast_but_pages_nobody(store, importer):
    full = table("time,a>b", *[(bin_, 9.7e9) for bin_ in range(-40, 1)])
    importer({"links.csv": LINKS, "loads.csv": full}, T0)
    live = [link("x>y"), *(load("x>y", bin_, 1e9) for bin_ in range(8))]
    streams = replay(store, live, forecast={"horizon": "30m"})
    first = next(message for message in streams["forecasts"] if message["link"] == "a>b")
    assert first["bps"] == pytest.approx([9.7e9] * 6, rel=0.02)
    assert streams["alerts"] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("time,link,bps", (0, "x", 1), (1, "x", -1)), "line 3: bps '-1' is negative"),
        (table("time,x,y", (0, 1, 1), (1, 1, "1e16")), "line 3: y '1e16' is impossibly large"),
        (table("time,link,bps", (0, "x", 1), (0, "x", 2)), "line 3: .* differs from an earlier"),
        (table("time,link,utilization", (0, "a>b", 45)), "line 2: .* put % in the header"),
        (table("time,link,utilization", (0, "x", 0.4)), "line 2: .* no known capacity"),
        (table("time,src,dst,bps", (0, "a", "b", 1)), "give --as loads or --as demands"),
        (table("time,src,dst,volume", (0, "a", "c", 1)), "no column named bps"),
        (table("time,x,x", (0, 1, 2)), "two columns named 'x'"),
        (table("time,x", (0, 1), (100, 1)), "in the future: .* --timezone"),
        (table("time,x", (0, 1), (-288 * 4000, 1)), "limit of ten years"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_of_the_import_is_stored(store, importer, text, message):
    with pytest.raises((BadFileError, UsageError), match=message):
        importer({"links.csv": LINKS, "good.csv": table("time,b>c", (0, 1)), "z.csv": text}, NOW)
    assert view_at(store, NOW).topology.links == () and stored(store) == {}


def test_a_dry_run_tells_what_would_be_stored_and_stores_nothing(store, importer):
    said = importer({"links.csv": LINKS, "x.csv": table("time,a>b", (0, 5))}, NOW, dry_run=True)
    assert "4 added" in said and "Loads: 1 series, 1 values" in said
    assert view_at(store, NOW).topology.links == () and stored(store) == {}


def test_shifted_history_reaches_the_present_at_its_own_hour_of_the_day(store, importer):
    old = [(bin_, bin_ % 288) for bin_ in range(-288 * 404, -288 * 400)]
    importer(table("time,x", *old), NOW, shift_to_now=True)
    history = pl.concat(exporting.loads(store))
    assert history["time"].max().timestamp() == NOW
    assert (history["time"].dt.epoch("s") % DAY // STEP == history["bps"]).all()


def test_sndlib_matrices_in_either_syntax_become_one_series_of_demands(store, importer):
    native_ = (
        "?SNDlib native format; type: network; version: 1.0\nMETA (\n granularity = 10min\n"
        " time = 20260101-0000\n unit = MBITPERSEC\n)\nNODES (\n a ( 1 2 )\n c\n)\nLINKS (\n)\n"
        "DEMANDS (\n a_c ( a c ) 1 2.5 UNLIMITED # a comment\n)\n"
    )
    xml = (
        '<network xmlns="http://sndlib.zib.de/network"><meta><granularity>5min</granularity>'
        "<time>20260101-0010</time><unit>GBITPERSEC</unit></meta><demands><demand id='d'>"
        "<source>a</source><target>c</target><demandValue> 1.0 </demandValue></demand></demands>"
        "</network>"
    )
    importer({"links.csv": LINKS, "1.txt": native_, "2.xml": xml}, NOW)
    assert stored(store, "demands") == {("a", "c"): [2.5e6, 2.5e6, 1e9]}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_export_imports_again_to_the_same_data(store, other_store, importer, tmp_path, suffix):
    lists = {"srlgs": ["duct 1", "a;b"], "tags": ["=x"], "bundle": "-ae0", "metric": 0.1}
    messages = [
        native("topology", T0, node="a", aliases=["192.0.2.1"], prefixes=["10.0.0.0/8"], lat=1.5),
        link("a>=b", capacity_bps=64_000, up=False, **lists),
        native("topology", T0, link="@edge", src="a", role="peer", interface="e 1"),
    ]
    for bin_ in (0, 2, 4, 287, 290, 861, 862, 863, 864):
        time = T0 + bin_ * STEP
        messages += [load(name, bin_, 1e9 / (bin_ + 3)) for name in ("a>=b", "@edge:in", "+x")]
        messages += [native("flows", time, time + 2 * STEP, src="a", dst="=b", bytes=1e9 + bin_)]
    ingest(store, messages)

    def export(source):
        topology = view_at(source, T0 + 4 * DAY).topology
        history = [pl.concat(read(source)) for read in (exporting.loads, exporting.demands)]
        return [exporting.links(topology), exporting.nodes(topology), *history]

    names = [f"{name}.{suffix}" for name in ("topology", "nodes", "loads", "demands")]
    for name, frame in zip(names, first := export(store), strict=True):
        write_table(tmp_path / name, frame)
    assert [len(frame) for frame in first] == [2, 2, 27, 9]
    importer([tmp_path / name for name in names], T0 + 4 * DAY, into=other_store)
    assert [frame.rows() for frame in export(other_store)] == [frame.rows() for frame in first]


def test_contacts_become_links_that_come_and_go_once_however_often_imported(store, importer):
    text = table(
        "t,src,dst", (0, 1, 2), (0.1, 1, 2), (0.2, 1, 2), (1, 1, 2), (1.1, 1, 2), (5, 2, 3)
    )
    said = [importer(text, NOW, hints=Hints("contacts")) for _ in range(2)]
    assert "6 times, 6 new" in said[0] and "6 times, 0 new" in said[1]
    timeline = view_at(store, NOW).timeline
    up = [[k.name for k in timeline.at(T0 + b * STEP).links if k.up] for b in (1, 2, 5)]
    assert up == [["1>2", "2>1"], [], ["2>3", "3>2"]]


@pytest.mark.parametrize(
    ("folder", "kind", "outcome"),
    [
        ("esnet", None, "Links: 108 added Loads: 96 series"),
        ("isp-link", None, "Loads: 1 series, 14,772 values"),
        ("cisco-clos", None, "Links: 326 added Loads: 326 series"),
        ("grenoble-mesh", "contacts", "Contacts: 477 links"),
    ],
)
def test_public_data_imports_as_it_is_published(importer, shared, folder, kind, outcome):
    assert outcome in importer([shared / "data" / folder], NOW, hints=Hints(kind), dry_run=True)
