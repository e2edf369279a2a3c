"""RIPE Atlas ping and traceroute results, one or an array of them."""

from statistics import fmean
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder as Json

from ingest.sink import Sink


class _Reply(Struct, gc=False):
    address: str = field(default="", name="from")
    rtt: float | None = None
    x: str | None = None  # no answer came
    dup: Any = None
    late: Any = None  # an answer to an earlier packet
    err: Any = None  # an ICMP error


class _Hop(_Reply, gc=False):
    """Of a traceroute. For a ping it is a reply."""

    result: list[_Reply] | None = None


class _Result(Struct):
    type: str
    prb_id: int
    timestamp: float
    address: str = field(default="", name="from")
    dst_addr: str = ""
    sent: int = 0
    rcvd: int = 0
    avg: float = -1
    result: list[_Hop] | dict[str, Any] = []


_RESULTS = Json(list[_Result] | _Result)


def decode(value: bytes, sink: Sink) -> None:
    results = _RESULTS.decode(value)
    for result in results if isinstance(results, list) else (results,):
        if not result.dst_addr or not isinstance(result.result, list):  # such as a failed look-up
            continue
        ends = f"atlas-{result.prb_id}", result.dst_addr
        if result.address:
            sink.report("device", ends[0], result.timestamp, {"name": result.address})
        if result.type == "ping":
            _add_ping(ends, result, result.result, sink)
        elif result.type == "traceroute":
            _add_traceroute(ends, result.timestamp, result.result, sink)


def _add_ping(ends: tuple[str, str], ping: _Result, replies: list[_Hop], sink: Sink) -> None:
    if replies and not any(reply.x or reply.rtt is not None for reply in replies):
        return  # only errors: the probe could not send
    delay = ping.avg if ping.avg >= 0 else None
    sink.probe(ends, ping.timestamp, ping.sent, min(ping.rcvd, ping.sent), delay, round_trip=True)


def _add_traceroute(ends: tuple[str, str], time: float, hops: list[_Hop], sink: Sink) -> None:
    """Routers ration their answers, so only those of the target count."""
    answers = [[r for r in hop.result or () if not (r.dup or r.late)] for hop in hops]
    if not answers or not (last := answers[-1]):
        return
    arrived = [reply for reply in last if reply.address == ends[1] and reply.err is None]
    if arrived:
        path = [next((r.address for r in hop if r.address), "") for hop in answers]
        delays = [reply.rtt for reply in arrived if reply.rtt is not None]
        delay = fmean(delays) if delays else None
        sink.probe(ends, time, len(last), len(arrived), delay, filter(None, path), round_trip=True)
    elif all(reply.x for reply in last):
        sink.probe(ends, time, len(last), 0, round_trip=True)
