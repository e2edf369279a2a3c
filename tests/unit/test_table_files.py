"""Tables as people save them give the clean file's values, or a message with the line and cause."""

from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from ingest.errors import BadFileError
from ingest.files import delimited
from ingest.files.table import Column, Spelling, read_table
from ingest.files.writing import csv_bytes, write_table

COLUMNS = [Column("time", "time"), Column("link"), Column("bps", "rate", ("load",), gaps=True)]
NOON = datetime(2026, 1, 31, 12, tzinfo=UTC).timestamp()
CLEAN = "time,link,bps\n2026-01-31T12:00:00Z,a>b,1250.5\n2026-01-31T12:05:00Z,b>a,\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **spelling):
        path = tmp_path / "loads [1].csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, COLUMNS, Spelling(**spelling)).rows()

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("a>b", '"a>b"'),
        CLEAN.replace(",", ";").replace("1250.5", "1.250,5"),
        CLEAN.replace("1250.5", '"1,250.5"'),
        CLEAN.replace("1250.5", "1.2505 kbit/s"),
        CLEAN.replace("bps", "Load (kbit/s)").replace("1250.5", "1.2505"),
        CLEAN.replace("time,link,bps", "TIME ,Link,BPS"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("b>a,", "b>a,n/a"),
        CLEAN.replace("\n2026", "\n\n  \n,,\n# checked\n2026") + ",,\n\n",
        f"```csv\n{CLEAN}```\n",
        "sep=,\nLink report,,\n\n# Exported: today\n" + CLEAN,
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_values(read, text):
    assert read(text) == [(NOON, "a>b", pytest.approx(1250.5)), (NOON + 300, "b>a", None)]


@pytest.mark.parametrize(
    "time",
    [
        "2026-01-31 12:00",
        "2026-01-31T17:30:00+05:30",
        "2026-01-31 07:00:00.000 -0500",
        "2026/1/31 12:00:00 UTC",
        "31/01/2026 12:00",
        "1/31/2026 12:00:00 PM",
        "31.01.2026 12:00",
        "31 Jan 2026 12:00",
        "31-Jan-26 12:00",
        '"January 31, 2026 12:00"',
        "1769860800",
        "1769860800000",
        "1769860800000000000",
    ],
)
def test_each_spelling_of_a_time_gives_the_same_instant(read, time):
    assert read(f"time,link,bps\n{time},a,1\n")[0][0] == NOON


@pytest.mark.parametrize("rate", ["10G", "10 Gbit/s", "10Gbps", "10GE", "10000 Mb/s", "1e10"])
def test_each_spelling_of_a_rate_gives_bits_a_second(read, rate):
    assert read(f"time,link,bps\n2026-01-31,a,{rate}\n")[0][2] == 1e10


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("01/02/2026,a,1", "line 2: time '01/02/2026' may have the day or the month first"),
        ("31/01/2026,a,1\n01/31/2026,a,1", "line 3: .* is not day-first"),
        ("1/31/26,a,1", "line 2: .* two-digit year"),
        ("2026-02-30,a,1", "line 2: .* is not a time"),
        ("46053.5,a,1", "line 2: .* spreadsheet's day number"),
        ("9999-01-01,a,1", "line 2: .* from 1990 to 2100"),
        ("2026-01-31,a,1\n\nTotal,,1", "line 4: time 'Total' is not a time"),
        ('2026-01-31,a,"1,234"', "line 2: bps '1,234' may have a decimal or a thousands mark"),
        ('2026-01-31,a,"1,5"\n2026-01-31,a,2.5', "line 3: .* does not fit the decimal comma"),
        ("2026-01-31,a,1,5", "line 2: more cells than the header"),
        ("2026-01-31,a,#DIV/0!", "line 2: .* is not a number"),
        ("2026-01-31,a,inf", "line 2: .* is not a number"),
        ("2026-01-31,a,10 GB", "line 2: .* bytes or bits"),
        ("2026-01-31,,1", "line 2: link needs a value"),
        ('2026-01-31,"a\nb",1', "line 2: .* control character"),
        ('2026-01-31,a,"1\n"\nsoon,a,1', "line 4: time 'soon'"),
    ],
)
def test_an_ambiguous_or_bad_cell_is_refused_with_its_line_and_cause(read, rows, message):
    with pytest.raises(BadFileError, match=message):
        read(f"time,link,bps\n{rows}\n")


def test_what_the_user_says_settles_an_ambiguous_file(read):
    text = "time;link;bps\n01/02/2026 13:00;a;1.234\n"
    rows = read(text, dates="day-first", zone="Europe/Berlin", decimal="comma")
    assert rows == [(NOON + 86_400, "a", 1234)]
    with pytest.raises(BadFileError, match="thousands mark"):
        read(text, dates="day-first")
    with pytest.raises(BadFileError, match="change of the clocks"):
        read("time,link,bps\n2025-10-26 02:30,a,1\n", zone="Europe/Berlin")


def test_an_unusable_file_is_refused_with_the_cause(read, monkeypatch):
    monkeypatch.setattr(delimited, "_HEAD", 500)
    for text, message in [
        ("", "is empty"),
        (CLEAN.encode("utf-16"), "line 1: not text in UTF-8"),
        (CLEAN.replace("link", "port"), "no column named link; it has 'time', 'port', 'bps'"),
        (CLEAN.replace("bps", "bps,Mbps"), "both give bps"),
        (CLEAN.replace("b>a", '"b>a'), "line 3: a quote is not closed"),
        (CLEAN.encode() + b"\n" * 900 + b"2026-01-31,\xe9,1", "line 904: not text"),
        (b"PAR1 and no more", "cannot be read"),
    ]:
        with pytest.raises(BadFileError, match=message):
            read(text)
    assert read("time,link,bps\n") == []
    monkeypatch.setattr(delimited, "MOST_CELLS", 5)
    with pytest.raises(BadFileError, match="the limit is 5 cells"):
        read(CLEAN)


def test_formulas_are_written_as_text_and_negative_numbers_as_numbers():
    frame = pl.DataFrame({"=name": ["=1+1", "+x", "@y", "-2+3", "-1", "a=b"], "n": -1})
    lines = csv_bytes(frame).decode().split()
    assert lines == ["'=name,n", "'=1+1,-1", "'+x,-1", "'@y,-1", "'-2+3,-1", "-1,-1", "a=b,-1"]


@hypothesis_settings(max_examples=40)
@given(st.lists(st.text("='+-@\",;# a1é", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_any_name_that_is_written_reads_back_the_same(tmp_path, names):
    for name in ("names.csv", "names.parquet"):
        write_table(tmp_path / name, pl.DataFrame({"link": names, "bps": 1}))
        assert read_table(tmp_path / name, COLUMNS[1:])["link"].to_list() == names


def test_a_write_that_fails_leaves_the_earlier_file(tmp_path):
    def frames():
        yield pl.DataFrame({"link": ["new"]})
        raise OSError

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(OSError):
        write_table(path, frames())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
