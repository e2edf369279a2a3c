"""One small decoder for each wire format."""

from collections.abc import Callable, Iterable

from ingest.batch import Decoder
from ingest.formats import native
from ingest.settings import Source

FORMATS: dict[str, Callable[[Source], Decoder]] = {
    "native-topology": lambda _: native.decode_topology,
    "native-interfaces": lambda _: native.decode_interface,
    "native-flows": lambda _: native.decode_flow,
    "native-probes": lambda _: native.decode_probe,
    "native-maintenance": lambda _: native.decode_maintenance,
}


def decoders(sources: Iterable[Source]) -> dict[str, Decoder]:
    """A decoder for each topic."""
    chosen = {}
    for source in sources:
        if source.format not in FORMATS:
            known = ", ".join(sorted(FORMATS))
            raise ValueError(
                f"topic {source.topic}: no format {source.format!r}; there are {known}"
            )
        chosen[source.topic] = FORMATS[source.format](source)
    return chosen
