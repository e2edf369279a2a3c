"""GraphML, GML, NetJSON and topohub networks."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import polars as pl

from ingest.errors import BadFileError
from ingest.files import network
from ingest.files.contents import Contents, Hints
from ingest.files.delimited import read_text
from ingest.files.markup import LARGEST_GRAPH
from ingest.files.table import Column, Spelling, Table
from ingest.formats import netjson

Attributes = Mapping[str, Any]
Edge = tuple[Any, Any, Attributes]  # the ids of its ends, and what is said of it

_KM_PER_MS = 200
_SCALARS = (str, int, float)


def read_graphml(path: Path, root: Element, hints: Hints, into: Contents) -> None:
    keys = {key.get("id"): key for key in root.iter("key")}
    names = {id_: key.get("attr.name") or "" for id_, key in keys.items()}
    defaults = {
        kind: {
            names[id_]: default
            for id_, key in keys.items()
            if key.get("for", "all") in (kind, "all") and (default := key.findtext("default"))
        }
        for kind in ("node", "edge")
    }

    def attributes(element: Element) -> Attributes:
        given = {names.get(data.get("key"), ""): data.text for data in element.findall("data")}
        return defaults[element.tag] | given

    graph = root.find("graph")
    directed = str(graph is not None and graph.get("edgedefault") == "directed")
    edges = [
        (
            e.get("source"),
            e.get("target"),
            {"directed": e.get("directed", directed), **attributes(e)},
        )
        for e in root.iter("edge")
    ]
    add_graph(path, {n.get("id"): attributes(n) for n in root.iter("node")}, edges, hints, into)


def read_gml(path: Path, hints: Hints, into: Contents) -> None:
    import networkx

    text = read_text(path, LARGEST_GRAPH // 4)
    # Topology Zoo has parallel edges in files that do not say so.
    if not re.search(r"\bmultigraph\s+1\b", text):
        text = re.sub(r"\bmultigraph\s+0\b", "", text)
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1", text, count=1)
    try:
        graph = networkx.parse_gml(text, label=None)
    except (networkx.NetworkXError, RecursionError, AttributeError, TypeError, ValueError) as error:
        raise BadFileError(f"{path} is not GML: {str(error)[:200]!r}") from None
    edges = [(a, b, {"directed": graph.is_directed(), **e}) for a, b, e in graph.edges(data=True)]
    add_graph(path, dict(graph.nodes(data=True)), edges, hints, into)


def read_netjson(path: Path, into: Contents) -> None:
    text = read_text(path, LARGEST_GRAPH)
    try:
        nodes, links = netjson.records(text.encode())
    except (ValueError, RecursionError) as error:
        raise BadFileError(f"{path} is not a NetJSON NetworkGraph: {error}") from None
    for name, fields in nodes.items():
        into.add_node(name, fields)
    into.links += [{**fields, "link": name} for name, fields in links.items()]


def read_topohub(name: str, into: Contents) -> None:
    import topohub

    try:
        if not re.fullmatch(r"[\w-]+(/[\w-]+)+", name):
            raise KeyError(name)
        graph = topohub.get(name)
    except KeyError:
        raise BadFileError(
            f"topohub has no {name!r}; try sndlib/polska or topozoo/Abilene"
        ) from None
    nodes = {n["id"]: {"name": n.get("name"), **position(*n["pos"])} for n in graph["nodes"]}
    edges = [
        (
            e["source"],
            e["target"],
            {"directed": False, "delay_ms": round(e["dist"] / _KM_PER_MS, 3)},
        )
        for e in graph["edges"]
    ]
    add_graph(Path(name), nodes, edges, Hints(), into)


def position(lon: float, lat: float) -> Attributes:
    """Nothing for a point on a drawing rather than on the globe."""
    return {"lon": lon, "lat": lat} if abs(lon) <= 180 and abs(lat) <= 90 else {}


def add_graph(
    path: Path, nodes: Mapping[Any, Attributes], edges: Sequence[Edge], hints: Hints, into: Contents
) -> None:
    """A node is called by its label. Labels can repeat, and then each is followed by its id."""
    if not edges:
        raise BadFileError(f"{path} has no links")
    labels = {id_: str(n.get("label") or n.get("name") or id_).strip() for id_, n in nodes.items()}
    uses = Counter(map(str.casefold, labels.values()))
    names = {
        id_: name if uses[name.casefold()] == 1 else f"{name}#{id_}" for id_, name in labels.items()
    }
    links = []
    for place, (src, dst, said) in enumerate(edges):
        if unknown := [end for end in (src, dst) if end not in names]:
            raise BadFileError(f"{path}, edge {place + 1}: there is no node {unknown[0]!r}")
        link = {**said, "src": names[src], "dst": names[dst]}
        # Topology Zoo gives a speed three ways, and this one is in bit/s.
        if "LinkSpeedRaw" in link or "LinkSpeedUnits" in link:
            link.pop("LinkSpeed", None)
            link["capacity_bps"] = link.pop("LinkSpeedRaw", None)
        links.append(link)
    rows = ({**said, "node": names[id_]} for id_, said in nodes.items())
    network.read_nodes(_table(path, rows, network.NODES, "node"), into)
    network.read_links(_table(path, links, network.LINKS, "edge"), hints.unit, into)


def _table(path: Path, rows: Iterable[Attributes], known: Sequence[Column], noun: str) -> Table:
    """Attributes are matched and read as a table's columns are."""
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    cells = {
        name: [str(value) if isinstance(value := row.get(name), _SCALARS) else None for row in rows]
        for name in names
        if any(column.matches(name) for column in known)
    }
    frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    return Table(path, known, Spelling(decimal="point"), (frame, noun))
