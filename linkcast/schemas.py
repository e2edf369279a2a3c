"""JSON Schemas of the native messages, from the types that read and describe them."""

from typing import Any

import msgspec
from pydantic import create_model

from ingest.formats import native
from linkcast import messages

_INPUTS = {
    "topology": native.TopologyRecord,
    "interfaces": native.InterfaceRecord,
    "flows": native.FlowRecord,
    "probes": native.ProbeRecord,
    "maintenance": native.MaintenanceRecord,
}


def schemas() -> dict[str, dict[str, Any]]:
    """By topic, without its prefix."""
    found = {name: _portable(msgspec.json.schema(record)) for name, record in _INPUTS.items()}
    for name, body in messages.STREAMS.items():
        whole = create_model(name, __base__=(body, messages.Envelope), __doc__=body.__doc__)
        found[name] = whole.model_json_schema()
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        name: dialect | schema | {"title": f"linkcast.{name}"} for name, schema in found.items()
    }


def _portable(schema: dict[str, Any]) -> dict[str, Any]:
    """Patterns in a schema are JavaScript's, which lacks Python's anchors."""
    text = msgspec.json.encode(schema).replace(rb"\\A", b"^").replace(rb"\\Z", b"$")
    return msgspec.json.decode(text, type=dict[str, Any])
