"""linkcast's own input messages: one JSON object each."""

from ipaddress import ip_network
from typing import Annotated, Any

from msgspec import Meta, Struct, structs
from msgspec.json import Decoder

from ingest.errors import BadRecordError
from ingest.formats.times import Time, epoch
from ingest.index import LONGEST_NAME
from ingest.sink import Sink
from netmodel.topology import Role

Name = Annotated[str, Meta(min_length=1, max_length=LONGEST_NAME, pattern=r"\A[^\x00-\x1f]*\Z")]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Names = tuple[Name, ...]


class TopologyRecord(Struct):
    """A directed link or a node. A field left out keeps its value."""

    time: Time
    link: Name | None = None
    src: Name | None = None
    dst: Name | None = None
    up: bool | None = None
    capacity_bps: Amount | None = None
    metric: Amount | None = None
    delay_ms: Amount | None = None
    interface: Name | None = None
    circuit: Name | None = None
    bundle: Name | None = None
    srlgs: Names | None = None
    tags: Names | None = None
    role: Role | None = None
    failover_group: Name | None = None
    removed: bool | None = None
    node: Name | None = None
    aliases: Names | None = None
    prefixes: Names | None = None
    site: Name | None = None
    lat: Annotated[float, Meta(ge=-90, le=90)] | None = None
    lon: Annotated[float, Meta(ge=-180, le=180)] | None = None
    overload: bool | None = None


class InterfaceRecord(Struct, gc=False):
    """A rate or cumulative counters, of `link` or of `device` and `interface`."""

    time: Time
    link: str | None = None
    device: str | None = None
    interface: str | None = None
    bps: float | None = None
    utilization: float | None = None
    out_octets: int | float | None = None
    in_octets: int | float | None = None
    discards: int | float | None = None
    errors: int | float | None = None


class FlowRecord(Struct, gc=False):
    """Bytes sent between two nodes or addresses, from `time` on."""

    time: Time
    src: str
    dst: str
    bytes: float
    seconds: float | None = None
    sampling_rate: Amount | None = None


class ProbeRecord(Struct, gc=False):
    """Test packets sent along a route, and how many arrived."""

    time: Time
    src: str
    dst: str
    sent: int
    received: int
    rtt_ms: float | None = None
    path: tuple[str, ...] | None = None
    round_trip: bool | None = None


class MaintenanceRecord(Struct):
    """A booked window. A later record with the same `id` replaces it."""

    time: Time
    id: Name
    start: Time | None = None
    end: Time | None = None
    links: Names | None = None
    circuits: Names | None = None
    nodes: Names | None = None
    sites: Names | None = None
    srlgs: Names | None = None
    metrics: dict[Name, Amount] | None = None
    capacities: dict[Name, Amount] | None = None
    one_way: bool | None = None
    cancelled: bool | None = None


_TOPOLOGY = Decoder(TopologyRecord)
_INTERFACE = Decoder(InterfaceRecord)
_FLOW = Decoder(FlowRecord)
_PROBE = Decoder(ProbeRecord)
_MAINTENANCE = Decoder(MaintenanceRecord)
_CHANGES = ("links", "circuits", "nodes", "sites", "srlgs", "metrics", "capacities")
_OVERSHOOT = 1.1  # devices round, and report a full link as a little over


def _given(record: Struct, *but: str) -> dict[str, Any]:
    fields = structs.asdict(record).items()
    return {name: value for name, value in fields if value is not None and name not in but}


def decode_topology(value: bytes, sink: Sink) -> None:
    add_topology(_TOPOLOGY.decode(value), sink)


def add_topology(record: TopologyRecord, sink: Sink) -> None:
    name = record.link or record.node
    if not name or (record.link and record.node):
        raise BadRecordError("needs either `link` or `node`")
    fields = _given(record, "time", "link", "node")
    if record.src or record.node:  # announcing it again brings it back
        fields.setdefault("removed", False)
    if record.prefixes:
        fields["prefixes"] = [str(ip_network(prefix, strict=False)) for prefix in record.prefixes]
    sink.fact("link" if record.link else "node", name, epoch(record.time), fields)


def decode_interface(value: bytes, sink: Sink) -> None:
    record = _INTERFACE.decode(value)
    if record.link:
        port = "", record.link
    elif record.device and record.interface:
        port = record.device, record.interface
    else:
        raise BadRecordError("needs `link`, or `device` and `interface`")
    time, measured = epoch(record.time), False
    if record.bps is not None:
        sink.gauge("bps", port, time, record.bps)
        measured = True
    if record.utilization is not None:
        if record.utilization > _OVERSHOOT:
            raise BadRecordError("utilization is over 1: it is a fraction, not a percentage")
        sink.gauge("utilization", port, time, record.utilization)
        measured = True
    for measure in ("out_octets", "in_octets", "discards", "errors"):
        if (count := getattr(record, measure)) is not None:
            sink.counter(measure, port, time, int(count))
            measured = True
    if not measured:
        raise BadRecordError("needs `bps`, `utilization` or a counter")


def decode_flow(value: bytes, sink: Sink) -> None:
    record = _FLOW.decode(value)
    size = record.bytes * (record.sampling_rate or 1)
    sink.flow(record.src, record.dst, epoch(record.time), record.seconds or 0, size)


def decode_probe(value: bytes, sink: Sink) -> None:
    record = _PROBE.decode(value)
    sink.probe(
        (record.src, record.dst),
        epoch(record.time),
        record.sent,
        record.received,
        record.rtt_ms,
        record.path or (),
        bool(record.round_trip),
    )


def decode_maintenance(value: bytes, sink: Sink) -> None:
    add_maintenance(_MAINTENANCE.decode(value), sink)


def add_maintenance(record: MaintenanceRecord, sink: Sink) -> None:
    fields = _given(record, "time", "id", "start", "end")
    if not record.cancelled:
        if record.start is None or record.end is None:
            raise BadRecordError("needs `start` and `end`")
        fields["start"], fields["end"] = epoch(record.start), epoch(record.end)
        if not 0 < fields["start"] < fields["end"] < 1e11:
            raise BadRecordError("`end` must be after `start`")
        if not any(fields.get(name) for name in _CHANGES):
            raise BadRecordError(f"changes nothing: needs one of {', '.join(_CHANGES)}")
    sink.fact("booking", record.id, epoch(record.time), fields)
