"""pScheduler's Kafka archiver: runs of `rtt`, `latency` and `trace` tests."""

from datetime import timedelta
from typing import Any

from msgspec import Struct, convert
from msgspec.json import Decoder as Json

from graphstore.prefixes import pack
from ingest.errors import BadRecordError
from ingest.formats.times import Time, epoch
from ingest.sink import Sink


class _Spec(Struct, rename="kebab"):
    dest: str = ""
    source: str = ""
    bucket_width: float = 0.001  # seconds


class _Test(Struct):
    type: str
    spec: _Spec


class _Schedule(Struct):
    start: Time


class _Hop(Struct, gc=False):
    ip: str = ""
    hostname: str = ""
    rtt: timedelta | None = None


class _Result(Struct, rename="kebab"):
    succeeded: bool = False
    sent: int = 0
    received: int = 0
    mean: timedelta | None = None
    packets_sent: int = 0
    packets_lost: int = 0
    histogram_latency: dict[float, int] = {}
    paths: list[list[_Hop]] = []


class _Run(Struct):
    test: _Test
    schedule: _Schedule
    result: Any = None  # its shape is the test's
    participants: list[str | None] = []


_RUN = Json(_Run)
_TESTS = ("rtt", "latency", "latencybg", "trace")


def decode(value: bytes, sink: Sink) -> None:
    run = _RUN.decode(value)
    if run.test.type not in _TESTS:
        return
    result, spec = convert(run.result or {}, _Result, str_keys=True), run.test.spec
    if not result.succeeded:
        return
    if not (src := spec.source or next(iter(run.participants), None)) or not spec.dest:
        raise BadRecordError("a test needs `source` or `participants`, and `dest`")
    ends, time = (src, spec.dest), epoch(run.schedule.start)
    if run.test.type == "rtt":
        received = min(result.received, result.sent)
        sink.probe(ends, time, result.sent, received, _ms(result.mean), round_trip=True)
    elif run.test.type == "trace":
        for path in result.paths:
            _add_trace(ends, time, path, sink)
    else:
        _add_latency(ends, time, result, spec.bucket_width, sink)


def _ms(duration: timedelta | None) -> float | None:
    return None if duration is None else 1000 * duration.total_seconds()


def _add_latency(
    ends: tuple[str, str], time: float, result: _Result, width: float, sink: Sink
) -> None:
    counts, delay = result.histogram_latency, None
    if counts and min(counts) < 0:  # the two clocks differ, which leaves the loss as it is
        sink.repair("negative delay", " to ".join(ends))
    elif total := sum(counts.values()):
        delay = 1000 * width * sum(bucket * count for bucket, count in counts.items()) / total
    sink.probe(ends, time, result.packets_sent, result.packets_sent - result.packets_lost, delay)


def _add_trace(ends: tuple[str, str], time: float, path: list[_Hop], sink: Sink) -> None:
    """A trace counts no losses. It shows one packet that got through, and by which way."""
    if path and path[-1].ip and pack(ends[1]) in (b"", pack(path[-1].ip)):
        hops = [hop.ip for hop in path if hop.ip]
        sink.probe(ends, time, 1, 1, _ms(path[-1].rtt), hops, round_trip=True)
