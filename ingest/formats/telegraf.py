"""Telegraf, as line protocol or JSON: its snmp, gnmi, ping and netflow inputs."""

import re
from datetime import datetime
from typing import Any

from line_protocol_parser import LineFormatError, parse_line
from msgspec import Raw, Struct
from msgspec.json import Decoder as Json

from ingest.errors import BadRecordError
from ingest.formats.ports import NextPoll, add_port, meaning, number
from ingest.formats.telegraf_netflow import Netflow
from ingest.formats.times import epoch
from ingest.settings import Source
from ingest.sink import Decoder, Sink

_LONGEST_LINE = 65_536
_NEWLINE, _ESCAPE = b"\n\\"
# A quoted field may hold a line break.
_LINE = re.compile(rb'(?:="(?:[^"\\]|\\.)*+"|[^\n])++', re.DOTALL)
_NOT_AN_INTERFACE = re.compile(r"components|lldp|qos|ipv[46]")

Fields = dict[str, Any]


class _Metric(Struct, gc=False):
    name: str = ""
    fields: Fields | None = None
    tags: Raw = Raw(b"{}")  # a port's are the same at every poll, so they are rarely parsed
    timestamp: int | float | datetime = 0
    metrics: "list[_Metric] | None" = None


_JSON, _TAGS = Json(_Metric), Json(dict[str, str])
_LONGEST_TAGS = 2000


def decoder(source: Source) -> Decoder:
    netflow = Netflow(source)
    stamps: dict[tuple[Any, ...], float] = {}

    def add(
        name: str, tags: dict[str, str], fields: Fields, time: float, sink: Sink, key: bytes
    ) -> None:
        """`key` spells the tags, or is empty."""
        if "version" in tags and (name.startswith("netflow") or "Flow" in tags["version"]):
            netflow.add(name, tags, fields, time, sink)
        elif "url" in tags:
            _add_ping(tags, fields, time, sink)
        elif "path" in tags or "name" in tags:
            _add_gnmi(tags, fields, time, sink, stamps)
        else:
            _add_snmp(tags, fields, time, sink, key)

    def decode(value: bytes, sink: Sink) -> None:
        if value[:1] == b"{":
            whole = _JSON.decode(value)
            for metric in whole.metrics or (whole,):
                if (fields := metric.fields) is None:
                    raise BadRecordError("not a Telegraf metric: it has no `fields`")
                time = epoch(metric.timestamp) if metric.timestamp else sink.arrival
                again = sink.memo.get(key := bytes(metric.tags))
                if not (again and again.add(sink, fields, time)):
                    add(metric.name, _TAGS.decode(key), fields, time, sink, key)
            return
        for line in _LINE.findall(value) if _NEWLINE in value[:-1] else (value,):
            if len(line) > _LONGEST_LINE or 0 in line:
                raise BadRecordError(f"a line is binary, or over {_LONGEST_LINE} bytes")
            try:
                point = parse_line(line)
            except LineFormatError as error:
                raise BadRecordError(f"neither JSON nor line protocol: {error}") from None
            if not point:  # a comment
                continue
            tags, fields, key = point["tags"], point["fields"], b""
            time = epoch(point["time"]) if point["time"] else sink.arrival
            if "ifName" in tags and _ESCAPE not in (head := line.partition(b" ")[0]):
                again = sink.memo.get(key := head)
                if again and again.add(sink, fields, time):
                    continue
            add(point["measurement"], tags, fields, time, sink, key)

    return decode


def _add_snmp(tags: dict[str, str], fields: Fields, time: float, sink: Sink, key: bytes) -> None:
    """The tag `host` is the collector, so it names the device only of Telegraf's own ports."""
    host_name = tags.get("sysName") or tags.get("hostname")
    device = tags.get("agent_host") or tags.get("source") or host_name
    name = (
        tags.get("ifName") or fields.get("ifName") or tags.get("ifDescr") or fields.get("ifDescr")
    )
    if not name and (name := tags.get("interface") or tags.get("interface_name")):
        device = device or tags.get("host")
    # Every table has an `index`, and only that of the interfaces is an ifIndex.
    of_interface = name or any(map(meaning, fields))
    index = tags.get("ifIndex") or (of_interface and tags.get("index"))
    found = add_port(sink, device or "", str(name or ""), time, fields, index or None)
    if device and not found:
        host_name = host_name or fields.get("sysName")
    if device and host_name and host_name != device:
        sink.report("device", device, time, {"name": str(host_name)})
    if found and 0 < len(key) < _LONGEST_TAGS and tags.get("ifName") and NextPoll.suits(fields):
        if len(sink.memo) > 2 * sink.settings.max_series:
            sink.memo.clear()
        sink.memo[key] = NextPoll(sink, (str(device), str(name)), fields, index or None)


def _add_gnmi(
    tags: dict[str, str],
    fields: Fields,
    time: float,
    sink: Sink,
    stamps: dict[tuple[Any, ...], float],
) -> None:
    name = tags.get("name") or tags.get("interface_name") or str(fields.get("name", "")).strip('"')
    if name and not _NOT_AN_INTERFACE.search(tags.get("path", "")):
        name += f".{tags['index']}" if "index" in tags else ""
        add_port(sink, tags.get("source", ""), name, time, fields, stamps=stamps)


def _add_ping(tags: dict[str, str], fields: Fields, time: float, sink: Sink) -> None:
    """Only the counts tell loss from a probe that failed: `result_code` is 1 for either."""
    sent, received = (
        number(fields.get("packets_transmitted")),
        number(fields.get("packets_received")),
    )
    if not sent or received is None:
        return
    if not (src := tags.get("source") or tags.get("host")):
        raise BadRecordError("a ping needs the tag `host` or `source`")
    # Duplicate replies count as received.
    delay = fields.get("average_response_ms")
    sink.probe((src, tags["url"]), time, sent, min(received, sent), delay, round_trip=True)
