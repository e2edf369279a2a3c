"""pmacct's nfacctd and sfacctd: aggregates of flows, and sFlow's interface counters."""

from datetime import UTC, datetime
from functools import lru_cache

from msgspec import Struct
from msgspec.json import Decoder as Json

from ingest.errors import BadRecordError
from ingest.formats.ports import add_port
from ingest.settings import Source
from ingest.sink import Decoder, Sink
from netmodel.settings import HOUR, MINUTE

_ZONE_STEP, _FARTHEST_ZONE = 15 * MINUTE, 14 * HOUR
_LONGEST_BIN = 2 * HOUR
_OPER_UP = 2  # the bit of sFlow's ifStatus


class _Record(Struct, gc=False):
    """Only the keys of the operator's `aggregate` line are there."""

    event_type: str = "purge"
    peer_ip_src: str = ""
    peer_ip_dst: str = ""
    iface_in: int = 0
    iface_out: int = 0
    ip_src: str = ""
    net_src: str = ""
    ip_dst: str = ""
    net_dst: str = ""
    iface_name_in: str = ""
    sampling_rate: int = 0
    sampling_direction: str = ""
    timestamp_start: str = ""
    timestamp_end: str = ""
    timestamp_arrival: str = ""
    stamp_inserted: str = ""
    stamp_updated: str = ""
    bytes: int | None = None
    sf_cnt_type: str = ""


class _Counters(Struct, rename="camel"):
    if_index: int
    if_in_octets: int
    if_out_octets: int
    if_speed: int | None = None
    if_status: int | None = None
    if_in_errors: int | None = None
    if_out_discards: int | None = None
    timestamp: str = ""


_RECORD, _COUNTERS = Json(_Record), Json(_Counters)


def decoder(source: Source) -> Decoder:
    @lru_cache(maxsize=4096)
    def read_time(text: str) -> tuple[float, bool]:
        """Epoch seconds (0 if unset), and whether its zone had to be assumed."""
        if not text or text.startswith("0000"):
            return 0, False
        if "-" not in text:
            return float(text), False
        time = datetime.fromisoformat(text.partition("[")[0])
        zone = time.tzinfo or source.timezone
        seconds = time.replace(tzinfo=zone or UTC).timestamp()
        return (seconds, zone is None) if seconds > 24 * HOUR else (0, False)

    def zone_offset(written: str, sink: Sink) -> float:
        """A record is written within minutes of reaching Kafka, which gives its zone away."""
        time, assumed = read_time(written)
        offset = round((time - sink.arrival) / _ZONE_STEP) * _ZONE_STEP if assumed else 0
        return offset if abs(offset) <= _FARTHEST_ZONE else 0

    def add_flow(r: _Record, size: int, sink: Sink) -> None:
        written = r.stamp_updated or r.timestamp_arrival
        offset = zone_offset(written or r.timestamp_end or r.timestamp_start, sink)
        if start := read_time(r.timestamp_start)[0]:
            start, end = start - offset, read_time(r.timestamp_end)[0]
            end, collected = end - offset if end else start, read_time(written)[0]
            collected = collected - offset if collected else 0
        else:
            collected = read_time(written)[0]
            collected = collected - offset if collected else sink.arrival
            start, end = bin_of(r, offset, collected, sink)
            collected = min(collected, end)
        dst = r.ip_dst or r.net_dst
        if not r.peer_ip_src:
            if not (src := r.ip_src or r.net_src):
                raise BadRecordError("needs peer_src_ip in pmacct's `aggregate`")
            rate = r.sampling_rate or source.sampling_rate or 1
            return sink.flow(src, dst or r.peer_ip_dst, start, max(end - start, 0), size * rate)
        if r.iface_name_in and r.iface_in:
            add_port(sink, r.peer_ip_src, r.iface_name_in, sink.arrival, {}, r.iface_in)
        return sink.exports.add(
            source, r.peer_ip_src, r.iface_in or r.iface_name_in, r.iface_out,
            r.sampling_direction == "e", r.sampling_rate, r.peer_ip_dst, dst,
            start, end, collected, size,
        )  # fmt: skip

    def bin_of(r: _Record, offset: float, written: float, sink: Sink) -> tuple[float, float]:
        """The width of a bin is not in the message: its bytes were seen by the time of writing."""
        start = read_time(r.stamp_inserted)[0] - offset
        if r.stamp_inserted and -MINUTE <= written - start <= _LONGEST_BIN + (source.history or 0):
            seen = max(written - start, 0)
            return start, start + min(seen // MINUTE * MINUTE or seen, source.history or seen)
        if r.stamp_inserted:
            sink.repair("flow times", r.peer_ip_src)
        return written - (source.history or MINUTE), written

    def add_counters(exporter: str, line: bytes, sink: Sink) -> None:
        c = _COUNTERS.decode(line)
        time = read_time(c.timestamp)[0] - zone_offset(c.timestamp, sink) or sink.arrival
        values = {
            "ifHCInOctets": c.if_in_octets,
            "ifHCOutOctets": c.if_out_octets,
            "ifInErrors": c.if_in_errors,
            "ifOutDiscards": c.if_out_discards,
            "speed_bps": c.if_speed,
            "ifOperStatus": None if c.if_status is None else 1 if c.if_status & _OPER_UP else 2,
        }
        add_port(sink, exporter, "", time, values, c.if_index)

    def decode(value: bytes, sink: Sink) -> None:
        for line in value.splitlines() if b"}\n{" in value else (value,):
            r = _RECORD.decode(line)
            if r.bytes is not None and r.event_type == "purge":
                add_flow(r, r.bytes, sink)
            elif r.sf_cnt_type == "sflow_cnt_generic":
                add_counters(r.peer_ip_src, line, sink)
            elif r.event_type == "purge" and not r.sf_cnt_type:
                raise BadRecordError("not a pmacct record: it has no `bytes`")

    return decode
