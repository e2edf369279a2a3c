"""Tables of links and of nodes. Graph files are read as these too."""

import re
from collections.abc import Iterator, Sequence
from ipaddress import ip_network
from typing import get_args

import msgspec
import polars as pl

from ingest.errors import BadFileError
from ingest.files.contents import Contents, Fields
from ingest.files.table import Column, Table, split_unit
from ingest.formats.native import TopologyRecord
from netmodel.topology import Role

MOST_LINKS = 200_000
MOST_NODE_ROWS = 2_000_000
_MOSTLY = 0.75

SRC = Column("src", aliases=("source", "from", "node a", "device a", "a end", "side a device"))
DST = Column(
    "dst",
    aliases=(
        "target",
        "destination",
        "dest",
        "to",
        "node b",
        "device b",
        "b end",
        "z end",
        "side b device",
    ),
)
_CAPACITY = Column("capacity_bps", "rate", ("bandwidth", "speed", "link speed"), False)
_ROLE = Column("role", required=False)
LINKS = (
    Column("link", aliases=("link name", "name"), required=False),
    SRC,
    Column("dst", aliases=DST.aliases, gaps=True),
    Column("up", "flag", required=False),
    _CAPACITY,
    Column("metric", "number", ("igp metric", "igp weight", "weight", "cost"), False),
    Column("delay_ms", "number", ("latency ms",), False, unit="ms"),
    Column("interface", "name", ("src interface", "interface a", "side a name"), False),
    Column("dst_interface", "name", ("interface b", "side b name"), False),
    Column("circuit", aliases=("circuit id",), required=False),
    Column("bundle", aliases=("lag",), required=False),
    Column("srlgs", "text", ("srlg",), False),
    Column("tags", "text", ("tag",), False),
    _ROLE,
    Column("failover_group", required=False),
    Column("directed", "flag", required=False),
)
NODE = Column("node", aliases=("device", "router", "hostname", "next hop"))
NODES = (
    NODE,
    Column("site", aliases=("pop", "city"), required=False),
    Column("lat", "number", ("latitude",), False),
    Column("lon", "number", ("longitude", "long"), False),
    Column("overload", "flag", required=False),
    Column("aliases", "text", ("alias",), False),
    Column("prefixes", "text", ("prefix",), False),
)
_LISTS = ("srlgs", "tags", "aliases", "prefixes")
# An empty cell of these clears the field. Any other keeps what telemetry may have found.
_CLEARABLE = (*_LISTS, "bundle", "failover_group")


def read_links(table: Table, unit: float | None, into: Contents) -> None:
    """Each row is one direction, unless no row has its reverse: then each is a circuit."""
    _limit(table, MOST_LINKS)
    frame = table.frame(LINKS).with_columns(
        capacity_bps=_capacities(table, unit), role=pl.col("role").str.to_lowercase()
    )
    if (place := table.find(_ROLE)) is not None:
        roles = get_args(Role)
        table.refuse(~frame["role"].is_in(roles), [place], f"is none of {', '.join(roles)}")
    _refuse_near_names(table, frame)
    directed = _is_directed(table, frame, into)
    named: dict[str, Fields] = {}
    for row, fields in _rows(table, frame, LINKS):
        src, dst, core = fields["src"], fields.get("dst"), fields.get("role", "core") == "core"
        if core and not dst:
            raise BadFileError(f"{table.where(row)}: a core link needs a dst")
        if src == dst:
            into.note(f"{table.path}: left out links from a node to itself")
            continue
        if name := fields.get("link"):
            if name in named and named[name] != fields:
                raise BadFileError(f"{table.where(row)}: {name!r} was given before, differently")
            if name in named:
                continue
            named[name] = dict(fields)
        one_way, far_port = fields.pop("directed", None), fields.pop("dst_interface", None)
        into.links.append(fields)
        if core and not (directed if one_way is None else one_way):
            back = {key: fields[key] for key in fields.keys() - {"link", "interface"}}
            back |= {"src": dst, "dst": src, "back": True}
            into.links.append(back | ({"interface": far_port} if far_port else {}))
    _note_unused(table, LINKS, into)


def read_nodes(table: Table, into: Contents) -> None:
    """A node may take many rows, as in a table of its aliases or its prefixes."""
    _limit(table, MOST_NODE_ROWS)
    owners: dict[tuple[str, str], str] = {}
    nodes: dict[str, Fields] = {}
    for row, fields in _rows(table, table.frame(NODES), NODES):
        name = fields.pop("node")
        known = nodes.setdefault(name, {})
        for key, value in fields.items():
            if key not in _LISTS:
                if known.setdefault(key, value) != value:
                    raise BadFileError(f"{table.where(row)}: {name!r} has another {key} above")
                continue
            for item in value:
                if (owner := owners.setdefault((key, item), name)) != name:
                    raise BadFileError(f"{table.where(row)}: {item!r} belongs to {owner!r} above")
            known.setdefault(key, []).extend(value)
    for name, fields in nodes.items():
        into.add_node(name, fields)
    _note_unused(table, NODES, into)


def joined(items: Sequence[str]) -> str:
    """A list as one cell: the inverse of `_split`."""
    if any(re.search(r"[;,|]|^[\s\[]|\s$", item) for item in items):
        return msgspec.json.encode(items).decode()
    return ";".join(items)


def _split(cell: str) -> list[str]:
    if cell.startswith("["):
        return msgspec.json.decode(cell, type=list[str])
    return list(filter(None, map(str.strip, re.split("[;,|]", cell))))


def _rows(
    table: Table, frame: pl.DataFrame, columns: Sequence[Column]
) -> Iterator[tuple[int, Fields]]:
    """The fields that each row gives, held to the rules of a topology message."""
    given = [column.name for column in columns if table.find(column) is not None]
    for row, cells in enumerate(frame.select(given).iter_rows(named=True)):
        fields = {key: cell for key, cell in cells.items() if cell is not None or key in _CLEARABLE}
        try:
            for key in _LISTS:
                if key in fields:
                    fields[key] = _split(fields[key] or "")
            if "prefixes" in fields:
                fields["prefixes"] = [str(ip_network(p, strict=False)) for p in fields["prefixes"]]
            msgspec.convert({"time": 0.0, **fields}, TopologyRecord)
        except ValueError as error:
            raise BadFileError(f"{table.where(row)}: {error}".replace("`$.", "`")) from None
        yield row, fields


def _is_directed(table: Table, frame: pl.DataFrame, into: Contents) -> bool:
    """Of the core links that do not say. Few reversed rows may be parallel links, or directions."""
    core = (pl.col("role").fill_null("core") == "core") & (pl.col("src") != pl.col("dst"))
    rows = frame.with_row_index().filter(core, pl.col("directed").is_null())
    paired = rows.join(frame.select(src="dst", dst="src"), on=["src", "dst"], how="semi")
    if 0 < len(paired) < _MOSTLY * len(rows):
        raise BadFileError(
            f"{table.where(paired['index'].sort()[0])}: this row has its reverse, many have not: "
            "add a column named directed, with no for a row that stands for both ways"
        )
    if len(paired) < len(rows):
        lone = "some links run one way only" if len(paired) else "took each row as a link both ways"
        into.note(f"{table.path}: {lone}, having no row for the reverse")
    return bool(len(paired))


def _refuse_near_names(table: Table, frame: pl.DataFrame) -> None:
    """`Alder` beside `alder` is a slip that would cut the network in two."""
    spelt: dict[str, str] = {}
    for row, ends in enumerate(frame.select("src", "dst").iter_rows()):
        for name in filter(None, ends):
            if (first := spelt.setdefault(name.casefold(), name)) != name:
                raise BadFileError(f"{table.where(row)}: {name!r} is spelt {first!r} above")


def _capacities(table: Table, unit: float | None) -> pl.Series:
    """Inventories write a bare 10000 or 10000000 for 10G, so a small bare number needs a unit."""
    values, place = table.read(_CAPACITY, unit or 1), table.find(_CAPACITY)
    if place is not None and not unit and not split_unit(table.headers[place])[1]:
        bare = (table.read(_CAPACITY, 0) == 0) & (values > 0)
        least = 1e5 if (bare & (values >= 1e9)).any() else 1e9
        table.refuse(bare & (values < least), [place], "has no unit: write 10G, or give --unit")
    return values.replace(0, None)


def _limit(table: Table, rows: int) -> None:
    if len(table) > rows:
        raise BadFileError(f"{table.path} has {len(table):,} rows; the limit is {rows:,}")


def _note_unused(table: Table, columns: Sequence[Column], into: Contents) -> None:
    if table.noun in ("line", "row") and (unused := table.others(columns)):
        into.note(f"{table.path}: did not use the columns {table.listing(unused)}")
