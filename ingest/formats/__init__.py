"""One small decoder for each wire format.

Another package adds a format with an entry point in the group `linkcast.formats`: a function
that takes the `Source` and returns its `Decoder`.
"""

from collections.abc import Callable, Iterable
from importlib.metadata import entry_points

from ingest.errors import UnknownFormatError
from ingest.formats import (
    atlas,
    gnmic,
    gobmp,
    goflow2,
    mtr,
    native,
    netjson,
    pmacct,
    prometheus,
    pscheduler,
    telegraf,
)
from ingest.settings import Source
from ingest.sink import Decoder

Format = Callable[[Source], Decoder]

_BUILT_IN: dict[str, Format] = {
    "native-topology": lambda _: native.decode_topology,
    "native-interfaces": lambda _: native.decode_interface,
    "native-flows": lambda _: native.decode_flow,
    "native-probes": lambda _: native.decode_probe,
    "native-maintenance": lambda _: native.decode_maintenance,
    "goflow2": goflow2.decoder,
    "pmacct": pmacct.decoder,
    "telegraf": telegraf.decoder,
    "gnmic": gnmic.decoder,
    "prometheus": lambda _: prometheus.decode,
    "atlas": lambda _: atlas.decode,
    "mtr": lambda _: mtr.decode,
    "pscheduler": lambda _: pscheduler.decode,
    "gobmp": gobmp.decoder,
    "netjson": netjson.decoder,
}


def names() -> list[str]:
    return list(dict.fromkeys([*_BUILT_IN, *sorted(entry_points(group="linkcast.formats").names)]))


def decoder(source: Source) -> Decoder:
    if source.format in _BUILT_IN:
        return _BUILT_IN[source.format](source)
    for added in entry_points(group="linkcast.formats", name=source.format):
        make: Format = added.load()
        return make(source)
    known = ", ".join(sorted(names()))
    raise UnknownFormatError(
        f"topic {source.topic}: no format {source.format!r}; there are {known}"
    )


def decoders(sources: Iterable[Source]) -> dict[str, Decoder]:
    """A decoder for each topic."""
    return {source.topic: decoder(source) for source in sources}
