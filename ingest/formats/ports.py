"""Interface values, under the names that SNMP, gNMI and node_exporter give them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from math import isfinite
from typing import Any

from graphstore.inventory import Port, fact_name
from ingest.errors import BadRecordError
from ingest.sink import Sink

# The last part of a value's name, in lower case and without separators.
_MEANINGS = {
    leaf: meaning
    for meaning, leaves in {
        "out_octets": "ifhcoutoctets outoctets bytessent nodenetworktransmitbytestotal",
        "in_octets": "ifhcinoctets inoctets bytesreceived bytesrecv nodenetworkreceivebytestotal",
        "out_octets32": "ifoutoctets",
        "in_octets32": "ifinoctets",
        "discards": "ifoutdiscards outdiscards nodenetworktransmitdroptotal",
        "in_errors": "ifinerrors inerrors nodenetworkreceiveerrstotal",
        "up": "ifoperstatus operstatus operstate",
        "carrier": "nodenetworkup",
        "megabits": "ifhighspeed lagspeed",
        "bits": "speedbps",
        "bytes": "nodenetworkspeedbytes",
        "port_speed": "portspeed negotiatedportspeed",
        "narrow_speed": "ifspeed",
        "index": "ifindex snmpifindex",
        "bundle": "aggregateid",
    }.items()
    for leaf in leaves.split()
}
_COUNTERS = {"out_octets", "in_octets", "discards", "in_errors"}
_SPEED_UNITS = {"megabits": 1e6, "bits": 1, "bytes": 8}
_UP = {"1", "up"}
_DOWN = {"2", "3", "5", "6", "7", "down", "testing", "dormant", "notpresent", "lowerlayerdown"}
_ALL_ONES = 2**32 - 1
_PORT_SPEED = re.compile(r"(\d{1,6})([MG])B?$")
_BY_PROTOCOL = re.compile(r"ipv[46]/")  # counters of a part of the interface's traffic
_STUCK = 120  # seconds


@lru_cache(maxsize=8192)
def meaning(name: str) -> str | None:
    """Of a field, a metric or a gNMI path, whose parts may each name a module."""
    leaf = re.sub(r"[-_]", "", re.split(r"[/:]", name)[-1]).lower()
    return None if _BY_PROTOCOL.search(name) else _MEANINGS.get(leaf)


def number(value: object) -> int | None:
    """Exactly, whether or not it is quoted. NaN and the like are no reading."""
    if isinstance(value, str):
        try:
            return int(value) if value.isdecimal() else number(float(value))
        except ValueError:
            return None
    return int(value) if isinstance(value, int | float) and isfinite(value) else None


def add_port(
    sink: Sink,
    device: str,
    interface: str,
    time: float,
    values: Mapping[str, Any],
    index: int | None = None,
    stamps: dict[tuple[str, ...], float] | None = None,
) -> bool:
    """Returns whether any value was about an interface. It needs a name or an ifIndex.

    `stamps` is for devices that time a value by its last change, and holds their latest times.
    """
    found = {kind: value for name, value in values.items() if (kind := meaning(name))}
    if not found and index is None:
        return False
    if "index" in found:
        index = number(found.pop("index"))
    if not device or not (interface or index):
        if not found:
            return False
        raise BadRecordError("interface values need a device, and an interface's name or ifIndex")
    port = device, interface or f"#{index}"
    state: dict[str, Any] = {"index": index} if interface and index else {}
    for kind, value in found.items():
        if kind in _COUNTERS:
            count = value if type(value) is int else number(value)
            if count is not None and (stamps is None or not _idle(sink, kind, port, time, stamps)):
                sink.counter(kind, port, time, count)
        elif kind.endswith("32"):
            if kind[:-2] not in found:
                _add_narrow(sink, kind, port, time, number(value))
        elif value is not None and (said := _state(kind, value)):
            state[said[0]] = said[1]
    if state:
        sink.report("port", fact_name(*port), time, state)
    return True


def _idle(
    sink: Sink, measure: str, port: Port, time: float, stamps: dict[tuple[str, ...], float]
) -> bool:
    """An old reading, sent once more with its old time, says that nothing has passed since."""
    key = measure, *port
    if stamps.get(key) != time or sink.arrival - time < _STUCK:
        if len(stamps) > sink.settings.max_series:
            stamps.clear()
        stamps[key] = time
        return False
    if measure.endswith("_octets"):
        sink.gauge(measure.replace("octets", "idle"), port, sink.arrival, 0)
    return True


def _add_narrow(sink: Sink, measure: str, port: Port, time: float, count: int | None) -> None:
    if count is None or count == _ALL_ONES:
        return
    if count > _ALL_ONES:  # operators name the fields, and some give the wide counter this name
        sink.counter(measure[:-2], port, time, count)
    else:
        sink.counter(measure, port, time, count)
        sink.gauge("polls32", port, time, 1)


def _state(kind: str, value: Any) -> tuple[str, Any] | None:
    return _scalar_state(kind, value) if isinstance(value, str | int | float) else None


@lru_cache(maxsize=4096)
def _scalar_state(kind: str, value: str | float) -> tuple[str, Any] | None:
    count, text = number(value), str(value).rpartition(":")[2]
    if kind == "up":
        status = re.sub(r"[-_]|\(\d\)", "", text).lower() if count is None else str(count)
        return ("up", status in _UP) if status in _UP | _DOWN else None
    if kind == "carrier":
        return None if count is None else ("up", count == 1)
    if kind == "bundle":
        return "bundle", str(value)
    if kind == "port_speed":
        parts = _PORT_SPEED.search(text)
        return parts and ("speed", int(parts[1]) * (1e9 if parts[2] == "G" else 1e6))
    if not count or not 0 < count < 1e14 or count == _ALL_ONES:
        return None
    if kind == "narrow_speed":
        # No real speed is odd like one that overflowed, or as low as one that is in Mbit/s.
        return (kind, float(count)) if count % 1000 == 0 and count >= 1_000_000 else None
    return "speed", float(count * _SPEED_UNITS[kind])
