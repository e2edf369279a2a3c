"""Telegraf's `netflow` input, whose records are flows, counters, drop notices or options."""

from typing import Any

from ingest.formats.ports import add_port
from ingest.settings import Source
from ingest.sink import Sink

Fields = dict[str, Any]
_NTP_EPOCH = 2_208_988_800
_ALL_ONES = 2**32 - 1
_V5_RATE = 0x3FFF  # the bits above it are the mode
_FLOW_KEY = ("src", "dst", "src_port", "dst_port", "protocol", "in_snmp", "direction")
_MOST_FLOWS = 200_000


class Netflow:
    def __init__(self, source: Source) -> None:
        self._source = source
        # For each flow and total reported: the bytes gained, since when and until when.
        self._totals: dict[tuple[Any, ...], dict[int, tuple[int, float, float]]] = {}

    def add(self, name: str, tags: dict[str, str], fields: Fields, time: float, sink: Sink) -> None:
        get, version = fields.get, tags["version"]
        exporter = get("agent_ip") or tags.get("source", "")
        if name.endswith("_options"):
            return _add_options(exporter, fields, time, sink)
        if version == "sFlowV5":
            if "sampling_interval" not in fields:
                return _add_counters(exporter, fields, time, sink)
            size, start, end = get("l2_bytes") or get("ip_total_len"), time, time
        else:
            start, end = _times(fields, time)
            size = get("in_bytes") or get("out_bytes")
            if size is None and "in_total_bytes" in fields:
                size, start = self._since_last_report(exporter, fields, start, end)
        if not size:
            return None
        rate = _rate(fields) & _V5_RATE if version == "NetFlowV5" else _rate(fields)
        # On v5 the metric's time is the exporter's own, so it is no check on the flow's.
        collected = 0 if version == "NetFlowV5" else time
        return sink.exports.add(
            self._source, exporter, get("in_snmp", 0), get("out_snmp", 0),
            get("direction") == "egress", rate or _sampler(fields),
            get("bgp_next_hop", ""), get("dst", ""), start, end, collected, size,
        )  # fmt: skip

    def _since_last_report(
        self, exporter: str, fields: Fields, start: float, end: float
    ) -> tuple[int, float]:
        """The bytes that a running total has gained, and since when. Reading again is harmless."""
        if len(self._totals) > _MOST_FLOWS:
            self._totals = dict(list(self._totals.items())[_MOST_FLOWS // 2 :])
        key, total = (exporter, start, *map(fields.get, _FLOW_KEY)), fields["in_total_bytes"]
        reports = self._totals[key] = self._totals.pop(key, {})
        if total not in reports:
            # One that a later total has overtaken was counted with that.
            before = max(reports, default=0)
            since = reports[before][2] if reports else start
            reports[total] = max(total - before, 0), since, end
        return reports[total][:2]


def _rate(fields: Fields) -> int:
    if interval := fields.get("sampling_packet_interval"):
        return round(1 + float(fields.get("sampling_packet_space", 0) / interval))
    return int(fields.get("sampling_interval") or fields.get("flow_sampler_interval") or 0)


def _sampler(fields: Fields) -> str:
    return str(fields.get("flow_sampler_id", fields.get("selector_id", "")))


def _times(fields: Fields, time: float) -> tuple[float, float]:
    """0 where the record does not say."""
    get = fields.get
    if end := get("flow_end_ms") or get("flow_end"):
        return get("flow_start_ms") or get("flow_start", 0), end
    if end := get("flow_end_us") or get("flow_end_ns"):
        start = get("flow_start_us") or get("flow_start_ns") or end
        return start / 2**32 - _NTP_EPOCH, end / 2**32 - _NTP_EPOCH
    if (last := get("last_switched")) is None:
        return 0, 0
    # Milliseconds since boot, which go round every 49.7 days.
    seconds = (last - get("first_switched", last)) % 2**32 / 1000
    if "sys_uptime" in fields:
        time -= ((fields["sys_uptime"] - last + 2**31) % 2**32 - 2**31) / 1000
    elif "system_init_ms" in fields:
        time = (fields["system_init_ms"] + last) / 1000
    return time - seconds, time


def _add_options(exporter: str, fields: Fields, time: float, sink: Sink) -> None:
    if rate := _rate(fields):
        sink.exports.sampler(exporter, _sampler(fields), rate)
    name, index = fields.get("interface"), fields.get("in_snmp") or fields.get("out_snmp")
    if name and index:
        add_port(sink, exporter, str(name), time, {}, int(index))


def _add_counters(exporter: str, fields: Fields, time: float, sink: Sink) -> None:
    if "interface" not in fields or "speed" not in fields:  # such as a drop notice
        return
    names = {
        "ifHCInOctets": "in_bytes",
        "ifHCOutOctets": "out_bytes",
        "ifInErrors": "in_errors",
        "ifOutDiscards": "out_dropped_packets",
        "ifOperStatus": "status",
        "speed_bps": "speed",
    }
    values = {ours: fields.get(its) for ours, its in names.items() if fields.get(its) != _ALL_ONES}
    add_port(
        sink, exporter, str(fields.get("port_name", "")), time, values, int(fields["interface"])
    )
