"""NetJSON NetworkGraph: each message is the whole network, as of its arrival."""

from collections import Counter
from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder as Json

from ingest.formats.native import Amount, Name
from ingest.settings import Source
from ingest.sink import Decoder, Sink

Entities = dict[str, dict[str, Any]]


class _Node(Struct):
    id: Name
    label: str | None = None
    local_addresses: list[Name] | None = None


class _Link(Struct):
    source: Name
    target: Name
    cost: Amount | None = None  # a routing metric, and never a capacity


class _Graph(Struct):
    type: Literal["NetworkGraph"]
    nodes: list[_Node]
    links: list[_Link]


_GRAPH = Json(_Graph)


def records(value: bytes) -> tuple[Entities, Entities]:
    """The fields of nodes and of directed links, by name.

    A node goes by its label, if no other has it. A link runs both ways at its cost, unless the
    way back is listed too.
    """
    graph = _GRAPH.decode(value)
    uses = Counter(text for node in graph.nodes for text in {node.id, node.label})
    names = {n.id: n.label if n.label and uses[n.label] == 1 else n.id for n in graph.nodes}
    nodes: Entities = {
        names[n.id]: {"aliases": sorted({n.id, *(n.local_addresses or ())} - {names[n.id]})}
        for n in graph.nodes
    }
    listed, mirrored = {}, {}
    parallel: Counter[tuple[str, str]] = Counter()
    for link in graph.links:
        src, dst = names.get(link.source, link.source), names.get(link.target, link.target)
        parallel[src, dst] += 1
        suffix = f"#{parallel[src, dst]}" if parallel[src, dst] > 1 else ""
        both = {"up": True, "circuit": "-".join(sorted((src, dst))) + suffix}
        cost = {"metric": link.cost} if link.cost else {}
        if src != dst:
            listed[f"{src}>{dst}{suffix}"] = {"src": src, "dst": dst, **both, **cost}
            mirrored[f"{dst}>{src}{suffix}"] = {"src": dst, "dst": src, **both, **cost}
    return nodes, mirrored | listed


def decoder(source: Source) -> Decoder:
    def decode(value: bytes, sink: Sink) -> None:
        nodes, links = records(value)
        for name, fields in nodes.items():
            sink.report("node", name, sink.arrival, {"known_as": fields["aliases"]})
        for name, fields in links.items():
            sink.report("link", name, sink.arrival, fields)
        listing = {"node": sorted(nodes), "link": sorted(links)}
        sink.report("snapshot", source.topic, sink.arrival, listing)

    return decode
