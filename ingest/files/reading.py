"""Which kind of file each is, told by its content, and which reader takes it."""

import codecs
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from graphstore.identity import Identity
from ingest.errors import BadFileError
from ingest.files import contacts, graphs, history, network, sndlib
from ingest.files.contents import Contents, Hints
from ingest.files.history import AMOUNTS, KEYS, TIME
from ingest.files.markup import read_xml
from ingest.files.network import DST, NODE, SRC
from ingest.files.table import Table

MOST_SAMPLES = 100_000_000
TOPOHUB = "topohub:"
_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".graphml", ".gml", ".xml", ".json"}
_KNOWN = (TIME, *KEYS, *AMOUNTS, *network.NODES)


class UnknownFileError(BadFileError):
    """It is none of the kinds that can be imported, so in a folder it is passed over."""


def files_in(sources: Sequence[str]) -> list[tuple[str, bool]]:
    """Each file, and whether it was named rather than found in a folder."""
    files: dict[str, bool] = {}
    for source in sources:
        if Path(source).is_dir():
            found = [p for p in sorted(Path(source).iterdir()) if p.suffix.lower() in _SUFFIXES]
            if not (found := [p for p in found if p.is_file() and not p.name.startswith(".")]):
                raise BadFileError(f"{source} holds no file of a kind that can be imported")
            files = dict.fromkeys(map(str, found), False) | files
        elif source.startswith(TOPOHUB) or Path(source).is_file():
            files[source if source.startswith(TOPOHUB) else str(Path(source))] = True
        else:
            raise BadFileError(
                f"{source} is no file or folder, nor a name like {TOPOHUB}sndlib/polska"
            )
    return list(files.items())


def read_files(
    files: Sequence[tuple[str, bool]],
    hints: Hints,
    identity_with: Callable[[Contents], Identity],
    progress: Callable[[float, str], None] = lambda *_: None,
) -> Contents:
    """History is read last, against the topology as it will be with these files' links."""
    contents, unknown, samples = Contents(), [], 0
    identity: Identity | None = None
    queue, done = list(files), 0
    for place, (name, named) in enumerate(queue):
        progress(done, f"reading {Path(name).name}")
        before = len(contents.rates)
        try:
            if place >= len(files):
                identity = identity or identity_with(contents)
            if not _read(name, hints, identity, contents):
                queue.append((name, named))
                continue
        except UnknownFileError as error:
            if named:
                raise
            unknown.append(error)
        done, samples = done + 1, samples + sum(map(len, contents.rates[before:]))
        if samples > MOST_SAMPLES:
            raise BadFileError(
                f"one import takes {MOST_SAMPLES:,} samples: give fewer files at once"
            )
    if len(unknown) == len(files):
        raise unknown[0]
    for skipped in unknown:
        contents.note(f"passed over: {skipped}")
    if not (contents.links or contents.nodes or samples or sum(map(len, contents.contacts))):
        raise BadFileError(f"{files[0][0]} has no rows with values")
    return contents


def _read(name: str, hints: Hints, identity: Identity | None, into: Contents) -> bool:
    """False for a table of history while there is no `identity` to read it against."""
    if name.startswith(TOPOHUB):
        graphs.read_topohub(name.removeprefix(TOPOHUB), into)
        return True
    path = Path(name)
    with path.open("rb") as file:
        head = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    if head.startswith(b"<") or path.suffix.lower() in (".xml", ".graphml"):
        root = read_xml(path)
        if root.tag not in ("graphml", "network"):
            raise UnknownFileError(f"{path} is XML, but neither GraphML nor SNDlib")
        (graphs.read_graphml if root.tag == "graphml" else sndlib.read_xml)(path, root, hints, into)
    elif head.startswith(b"?SNDlib"):
        sndlib.read_native(path, hints, into)
    elif head.startswith(b"{") or path.suffix.lower() == ".json":
        graphs.read_netjson(path, into)
    elif path.suffix.lower() == ".gml" or re.search(rb"(?m)^\s*graph\s*\[", head):
        graphs.read_gml(path, hints, into)
    else:
        return _read_table(path, hints, identity, into)
    return True


def _read_table(path: Path, hints: Hints, identity: Identity | None, into: Contents) -> bool:
    kind = _kind(Table(path, _KNOWN, header_only=True), hints)
    if kind == "history" and identity is None:
        return False
    table = Table(path, _KNOWN, hints.spelling)
    if kind == "topology":
        network.read_links(table, hints.unit, into)
    elif kind == "nodes":
        network.read_nodes(table, into)
    elif kind == "contacts":
        contacts.read_contacts(table, into)
    elif identity:
        (history.read_long if history.is_long(table) else history.read_wide)(
            table, hints, identity, into
        )
    return True


def _kind(table: Table, hints: Hints) -> str:
    """`hints.kind` only chooses among tables with times, so a folder can hold others too."""
    rated = any(map(table.has, AMOUNTS))
    if table.has(TIME):
        if hints.kind == "contacts":
            return "contacts"
        if rated or not history.is_long(table):
            return "history"
        advice = "; if its rows say who heard whom, give --as contacts" * table.has(SRC, DST)
        raise UnknownFileError(f"{table.path} has times, but no column named bps{advice}")
    if table.has(SRC, DST) and not table.has(AMOUNTS[0]):
        return "topology"
    if table.has(NODE) and not rated and any(map(table.has, network.NODES[1:])):
        return "nodes"
    raise UnknownFileError(
        f"{table.path} has the columns {table.listing()}: history needs time, "
        "links need src and dst, and nodes need node beside site, alias or prefix"
    )
