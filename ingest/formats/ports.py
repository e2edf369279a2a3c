"""Interface values, under the names that SNMP, gNMI and node_exporter give them."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from math import isfinite
from operator import itemgetter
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
_MOST_VALUES = 200  # in a message whose shape is remembered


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


class _Shape:
    """What the names in a message mean. A collector sends the same few sets again and again."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        named = {kind: name for name in names if (kind := meaning(name))}
        self.is_relevant, self.index = bool(named), named.pop("index", None)
        self.measures = tuple(kind for kind in named if kind in _COUNTERS)
        self.counts = _getter([named.pop(kind) for kind in self.measures])
        narrow = {kind: named.pop(kind) for kind in list(named) if kind.endswith("32")}
        self.narrow = [item for item in narrow.items() if item[0][:-2] not in self.measures]
        self.state_kinds, self.states = tuple(named), _getter(list(named.values()))


def _getter(names: list[str]) -> Callable[[Mapping[str, Any]], tuple[Any, ...]]:
    if len(names) > 1:
        return itemgetter(*names)
    return (lambda values: (values[names[0]],)) if names else (lambda _: ())


_shape = lru_cache(maxsize=1024)(_Shape)


def add_port(
    sink: Sink,
    device: str,
    interface: str,
    time: float,
    values: Mapping[str, Any],
    index: int | str | None = None,
    stamps: dict[tuple[Any, ...], float] | None = None,
) -> bool:
    """Returns whether any value was about an interface. It needs a name or an ifIndex.

    `stamps` is for devices that time a value by its last change, and holds their latest times.
    """
    if len(values) > _MOST_VALUES:
        values = {name: value for name, value in values.items() if meaning(name)}
    shape = _shape(tuple(values)) if len(values) <= _MOST_VALUES else _Shape(tuple(values))
    if shape.index:
        index = values[shape.index]
    if not device or not (interface or number(index)):
        if shape.is_relevant:
            raise BadRecordError("interface values need a device, and a port's name or ifIndex")
        return False
    port = device, interface or f"#{number(index)}"
    if shape.measures and (stamps is None or not _idle(sink, shape.measures, port, time, stamps)):
        counts = shape.counts(values)
        if type(counts[0]) is str:
            counts = tuple(map(number, counts))
        if not sink.whole_counters(sink.counter_row(shape.measures, port), time, counts):
            for measure, count in zip(shape.measures, map(number, counts), strict=True):
                if count is not None:
                    sink.counter(measure, port, time, count)
    for measure, name in shape.narrow:
        _add_narrow(sink, measure, port, time, number(values[name]))
    if (index or shape.state_kinds) and (
        state := _state(shape.state_kinds, shape.states(values), interface and index)
    ):
        sink.report("port", fact_name(*port), time, state)
    return shape.is_relevant


class NextPoll:
    """After `add_port`: a quick way to add a poll in which only the counters have moved.

    Thousands of ports take turns, so what costs is each further object that has to be fetched.
    """

    __slots__ = ("_before", "_heard", "_known", "_row", "_shape", "_state", "_version")

    def __init__(self, sink: Sink, port: Port, values: Mapping[str, Any], index: object) -> None:
        shape = self._shape = _shape(tuple(values))
        self._row, self._before = sink.counter_row(shape.measures, port), shape.states(values)
        self._state = _state(shape.state_kinds, self._before, index)
        self._known = sink.knowledge["port", fact_name(*port)] if self._state else None
        self._version = -1  # of `_known`, when it last confirmed that state

    @staticmethod
    def suits(values: Mapping[str, Any]) -> bool:
        if len(values) > _MOST_VALUES:
            return False
        shape = _shape(tuple(values))
        return bool(shape.measures) and not (shape.narrow or shape.index)

    def add(self, sink: Sink, values: Mapping[str, Any], time: float) -> bool:
        """Returns False, having added nothing, for any other poll."""
        shape, known, arrival = self._shape, self._known, sink.arrival
        if tuple(values) != shape.names or shape.states(values) != self._before:
            return False
        if known:
            if time > arrival + sink.ahead:
                return False
            if known.version != self._version or time < known.time:
                if not known.confirms(time, arrival, self._state):
                    return False
                self._version, self._heard = known.version, known.heard[tuple(self._state)]
            elif time >= (heard := self._heard).time:
                heard.time, heard.arrival, heard.fields = time, arrival, self._state
        return sink.whole_counters(self._row, time, shape.counts(values))


def _idle(
    sink: Sink,
    measures: tuple[str, ...],
    port: Port,
    time: float,
    stamps: dict[tuple[Any, ...], float],
) -> bool:
    """An old reading, sent once more with its old time, says that nothing has passed since."""
    key = measures, port
    if stamps.get(key) != time or sink.arrival - time < _STUCK:
        if len(stamps) > sink.settings.max_series:
            stamps.clear()
        stamps[key] = time
        return False
    for measure in measures:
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


@lru_cache(maxsize=16_384)
def _state(kinds: tuple[str, ...], values: tuple[Any, ...], index: object) -> Mapping[str, Any]:
    said = (_field(kind, v) for kind, v in zip(kinds, values, strict=True) if v is not None)
    return dict(filter(None, said)) | ({"index": number(index)} if number(index) else {})


def _field(kind: str, value: str | float) -> tuple[str, Any] | None:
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
