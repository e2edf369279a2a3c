"""prometheus-kafka-adapter: one sample a message, of snmp_exporter or node_exporter."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.json import Decoder as Json

from graphstore.inventory import Port
from ingest.formats.ports import add_port, meaning, number
from ingest.formats.times import Time, epoch
from ingest.sink import Sink


class _Sample(Struct, gc=False):
    timestamp: Time
    value: str | float
    name: str
    labels: dict[str, str]


_SAMPLE = Json(_Sample)


def port_of(labels: Mapping[str, str]) -> Port | None:
    name = labels.get("ifName") or labels.get("ifDescr")
    name = name or (f"#{labels['ifIndex']}" if "ifIndex" in labels else labels.get("device"))
    return (labels["instance"], name) if name and labels.get("instance") else None


def decode(value: bytes, sink: Sink) -> None:
    sample = _SAMPLE.decode(value)
    if not meaning(sample.name):  # every series that Prometheus forwards shares the topic
        return
    labels, reading = sample.labels, sample.value
    if sample.name in labels:  # a series for each state
        if number(reading) != 1:
            return
        reading = labels[sample.name]
    device, name = port_of(labels) or ("", "")
    index = None if name.startswith("#") else labels.get("ifIndex")
    add_port(sink, device, name, epoch(sample.timestamp), {sample.name: reading}, index)
