import json
import tracemalloc

import polars as pl
import pytest

from ingest.errors import BadFileError
from ingest.playback import shifted
from ingest.recording import Message, Recording, write


def test_a_recording_gives_back_every_byte(tmp_path):
    messages = [Message("t", 1, b"\xff", b"\x00\x01", 2, 3), Message("u", 2, None, None)]
    assert write(tmp_path / "r.parquet", messages) == 2
    assert list(Recording(tmp_path / "r.parquet")) == messages


def test_an_interrupted_recording_keeps_what_it_had(tmp_path):
    def interrupted():
        yield Message("t", 1, None, b"x")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "r.parquet", interrupted())
    assert Recording(tmp_path / "r.parquet").count() == 1


def test_a_recording_is_never_held_in_memory(tmp_path):
    write(tmp_path / "r.parquet", (Message("t", n, None, bytes(1000)) for n in range(150_000)))
    tracemalloc.start()
    total = sum(len(message.value) for message in Recording(tmp_path / "r.parquet"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == 150e6
    assert peak < total / 3


def test_kcat_lines_are_a_recording_and_a_bad_one_is_named(tmp_path):
    line = {"topic": "t", "partition": 0, "offset": 7, "tstype": "create", "ts": 5, "key": None}
    path = tmp_path / "r.jsonl"
    path.write_text("\ufeff" + json.dumps(line | {"payload": "{}"}) + "\r\n\r\nrubbish\r\n")
    messages = iter(Recording(path))
    assert next(messages) == Message("t", 5, None, b"{}", 0, 7)
    with pytest.raises(BadFileError, match="line 3"):
        next(messages)


def test_a_parquet_file_that_is_no_recording_says_what_it_lacks(tmp_path):
    pl.DataFrame({"topic": ["t"], "value": [b""]}).write_parquet(tmp_path / "r.parquet")
    with pytest.raises(BadFileError, match="lacks the column timestamp"):
        list(Recording(tmp_path / "r.parquet"))


def test_a_shift_moves_every_time_and_keeps_its_spelling():
    record = {"time": "2026-01-01T00:00:00Z", "start": 1_767_225_600, "id": "w"}
    moved = shifted(Message("t", 0, None, json.dumps(record).encode()), 3600)
    assert moved.timestamp == 3_600_000
    assert json.loads(moved.value) == {
        "time": "2026-01-01T01:00:00Z",
        "start": 1_767_229_200,
        "id": "w",
    }
    assert shifted(Message("t", 0, None, b"not JSON"), 3600).value == b"not JSON"
