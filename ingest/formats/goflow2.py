"""goflow2, v1 and v2, as JSON or as protobuf with or without a length in front."""

from datetime import datetime
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder as Json

from ingest.errors import BadRecordError
from ingest.settings import Source
from ingest.sink import Decoder, Sink

_NUMBERS = {
    "received_s": 2,
    "sampling_rate": 3,
    "end_s": 5,
    "bytes": 9,
    "in_if": 18,
    "out_if": 19,
    "start_s": 38,  # v2 gives this number to another field
    "flow_direction": 42,
    "start_ms": 63,
    "end_ms": 64,
    "received_ns": 110,
    "start_ns": 111,
    "end_ns": 112,
}
_ADDRESSES = {"dst_addr": 7, "sampler_address": 11, "bgp_next_hop": 100}


class _V2(Struct, gc=False, kw_only=True):
    # A mapping can have goflow2 write any of the times as text.
    time_received_ns: int | datetime = 0
    sampling_rate: int = 0
    sampler_address: str
    time_flow_start_ns: int | datetime = 0
    time_flow_end_ns: int | datetime = 0
    bytes: int
    dst_addr: str = ""
    in_if: int = 0
    out_if: int = 0
    bgp_next_hop: str = ""
    flow_direction: int = 0


class _V1(Struct, gc=False, kw_only=True, rename="pascal"):
    time_received: int = 0
    sampling_rate: int = 0
    flow_direction: int = 0
    sampler_address: str
    time_flow_start: int = 0
    time_flow_end: int = 0
    time_flow_start_ms: int = 0
    time_flow_end_ms: int = 0
    bytes: int
    dst_addr: str = ""
    in_if: int = 0
    out_if: int = 0
    bgp_next_hop: str = ""


@cache
def _message_class() -> Any:
    """The fields that we use of both versions' messages; the parser skips the others."""
    from google.protobuf import descriptor_pb2, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="goflow.proto", syntax="proto3")
    message, kinds = file.message_type.add(name="Flow"), descriptor_pb2.FieldDescriptorProto
    for fields, kind in ((_NUMBERS, kinds.TYPE_UINT64), (_ADDRESSES, kinds.TYPE_BYTES)):
        for name, number in fields.items():
            message.field.add(name=name, number=number, type=kind)
    return message_factory.GetMessages([file])["Flow"]


def _number(time: int | datetime) -> float:
    return time.timestamp() if isinstance(time, datetime) else time


def decoder(source: Source) -> Decoder:
    from google.protobuf.message import DecodeError

    read_v2, read_v1, parse = Json(_V2).decode, Json(_V1).decode, _message_class().FromString

    def decode(value: bytes, sink: Sink) -> None:
        if value[:3] == b'{"t':  # as v2 begins, unless its fields are reordered
            return json_v2(value, sink)
        # A length of 123 looks like a brace, but no field's tag looks like what follows one.
        if value.lstrip()[:1] == b"{" and value.lstrip()[1:2] in b'" \r\n\t':
            return json_v1(value, sink) if b'"Bytes"' in value else json_v2(value, sink)
        return protobuf(value, sink)

    def json_v2(value: bytes, sink: Sink) -> None:
        r = read_v2(value)
        start: Any = r.time_flow_start_ns
        end: Any = r.time_flow_end_ns
        received: Any = r.time_received_ns
        if not type(start) is type(end) is type(received) is int:
            start, end, received = _number(start), _number(end), _number(received)
        sink.exports.add(
            source, r.sampler_address, r.in_if, r.out_if, r.flow_direction == 1, r.sampling_rate,
            r.bgp_next_hop, r.dst_addr, start, end, received, r.bytes,
        )  # fmt: skip

    def json_v1(value: bytes, sink: Sink) -> None:
        r = read_v1(value)
        start, end = (
            r.time_flow_start_ms or r.time_flow_start,
            r.time_flow_end_ms or r.time_flow_end,
        )
        sink.exports.add(
            source, r.sampler_address, r.in_if, r.out_if, r.flow_direction == 1, r.sampling_rate,
            r.bgp_next_hop, r.dst_addr, start, end, r.time_received, r.bytes,
        )  # fmt: skip

    def protobuf(value: bytes, sink: Sink) -> None:
        # A varint in front that equals the length of the rest is no field's tag.
        if (size := len(value)) < 2:
            raise BadRecordError("neither JSON nor a goflow2 protobuf message")
        if value[0] == size - 1 < 128:
            value = value[1:]
        elif value[0] >= 128 and value[0] - 128 + (value[1] << 7) == size - 2:
            value = value[2:]
        try:
            r = parse(value)
        except DecodeError:
            raise BadRecordError("neither JSON nor a goflow2 protobuf message") from None
        if len(exporter := r.sampler_address) not in (4, 16):
            raise BadRecordError("not a goflow2 message: it has no sampler address")
        if received := r.received_ns:
            start, end = r.start_ns, r.end_ns
        elif received := r.received_s:
            start, end = r.start_ms or r.start_s, r.end_ms or r.end_s
        else:
            start, end = r.start_ns, r.end_ns
        sink.exports.add(
            source, exporter, r.in_if, r.out_if, r.flow_direction == 1, r.sampling_rate,
            r.bgp_next_hop, r.dst_addr, start, end, received, r.bytes,
        )  # fmt: skip

    return decode
