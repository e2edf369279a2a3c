"""gNMIc's `event` format: an array of events, or one."""

from typing import Any

from msgspec import Struct
from msgspec.json import Decoder as Json

from ingest.formats.ports import add_port
from ingest.formats.times import epoch
from ingest.settings import Source
from ingest.sink import Decoder, Sink


class _Tags(Struct, gc=False):
    source: str = ""
    interface_name: str = ""
    subinterface_index: str = ""


class _Event(Struct, gc=False):
    name: str
    tags: _Tags
    timestamp: int = 0
    values: dict[str, Any] | None = None


_EVENTS = Json(list[_Event] | _Event)


def decoder(source: Source) -> Decoder:
    stamps: dict[tuple[Any, ...], float] = {}

    def decode(value: bytes, sink: Sink) -> None:
        events = _EVENTS.decode(value)
        for event in events if isinstance(events, list) else (events,):
            tags = event.tags
            if event.values and (name := tags.interface_name):
                name += f".{tags.subinterface_index}" if tags.subinterface_index else ""
                time = epoch(event.timestamp) or sink.arrival
                add_port(sink, tags.source, name, time, event.values, stamps=stamps)

    return decode
