"""SNDlib, native or XML: a network, or one matrix of a series of demands."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from graphstore.series import backfill
from ingest.errors import BadFileError
from ingest.files import cells
from ingest.files.contents import Contents, Hints
from ingest.files.delimited import read_text
from ingest.files.graphs import Attributes, Edge, add_graph, position
from ingest.files.history import FASTEST
from ingest.files.markup import LARGEST_GRAPH
from ingest.files.rates import Key, Rates
from netmodel.settings import DAY, HOUR, MINUTE

_PERIODS = {"min": MINUTE, "h": HOUR, "hour": HOUR, "d": DAY, "day": DAY}


@dataclass
class _Instance:
    meta: dict[str, str] = field(default_factory=dict)
    nodes: dict[str, Attributes] = field(default_factory=dict)
    links: list[Edge] = field(default_factory=list)
    demands: list[tuple[Key, float]] = field(default_factory=list)

    def node(self, name: str, x: str | None = None, y: str | None = None) -> None:
        self.nodes[name] = position(float(x), float(y)) if x and y else {}

    def link(self, name: str, src: str, dst: str, capacity: str, routing_cost: str) -> None:
        """Capacity that could be bought does not count, and a cost of 0 is no metric."""
        said = {"circuit": name, "capacity": float(capacity), "metric": float(routing_cost) or None}
        self.links.append((src, dst, said | {"directed": False}))

    def demand(self, src: str, dst: str, value: str) -> None:
        self.demands.append(((src, dst), float(value)))


def read_native(path: Path, hints: Hints, into: Contents) -> None:
    instance, section = _Instance(), None
    for number, line in enumerate(read_text(path, LARGEST_GRAPH).split("\n"), 1):
        line = line.partition("#")[0].strip()
        words = line.replace("(", " ").replace(")", " ").split()
        try:
            if line == ")":
                section = None
            elif not words or line.startswith("?"):
                continue
            elif section is None:
                section = words[0] if line.endswith("(") else None
            elif section == "META":
                key, _, value = line.partition("=")
                instance.meta[key.strip()] = value.strip()
            elif section == "NODES":
                instance.node(*words[:3])
            elif section == "LINKS":
                instance.link(words[0], words[1], words[2], words[3], words[5])
            elif section == "DEMANDS":
                instance.demand(words[1], words[2], words[4])
        except (IndexError, ValueError):
            raise BadFileError(f"{path}, line {number}: not a line of {section}") from None
    if section:
        raise BadFileError(f"{path} ends within {section}: it may have been cut short")
    _add(path, instance, hints, into)


def read_xml(path: Path, root: Element, hints: Hints, into: Contents) -> None:
    instance = _Instance({e.tag: (e.text or "").strip() for e in root.iterfind("meta/*")})

    def text(element: Element, child: str) -> str:
        return (element.findtext(child) or "").strip()

    for tag in ("node", "link", "demand"):
        for e in root.iter(tag):
            name, ends = e.get("id", ""), (text(e, "source"), text(e, "target"))
            try:
                if tag == "demand":
                    instance.demand(*ends, text(e, "demandValue"))
                elif tag == "link":
                    capacity = text(e, "preInstalledModule/capacity") or "0"
                    instance.link(name, *ends, capacity, text(e, "routingCost") or "0")
                else:
                    instance.node(name, text(e, "coordinates/x"), text(e, "coordinates/y"))
            except ValueError as error:
                raise BadFileError(f"{path}, {tag} {name!r}: {error}") from None
    _add(path, instance, hints, into)


def _add(path: Path, instance: _Instance, hints: Hints, into: Contents) -> None:
    written = instance.meta.get("unit", "")
    unit = cells.unit_scale(written) or hints.unit
    if not unit and written:
        raise BadFileError(f"{path}: the unit {written!r} is not a bit rate: give --unit")
    if not unit:
        into.note(f"{path} names no unit, so its rates are taken as Mbit/s; --unit changes that")
        unit = 1e6
    if instance.links:
        add_graph(path, instance.nodes, instance.links, replace(hints, unit=unit), into)
        if instance.demands:
            into.note(f"{path}: left out its demands, which are one matrix and no history")
        return
    start, seconds = _period(path, instance.meta, hints.spelling.zone)
    totals: dict[Key, float] = {}
    for pair, value in instance.demands:
        if not 0 <= value * unit < FASTEST or not all(pair):
            raise BadFileError(f"{path}: the demand {pair} of {value} is impossible")
        totals[pair] = totals.get(pair, 0) + value * unit
    try:
        keys, count = _clean(tuple(totals)), len(totals)
    except cells.CellError as error:
        raise BadFileError(f"{path}: the name of a node {error}") from None
    bps, held = np.array(list(totals.values()), np.float32), np.full(count, seconds, np.float32)
    series = np.arange(count, dtype=np.int32)
    into.rates.append(Rates(backfill.DEMANDS, keys, series, np.full(count, start), bps, held))


@lru_cache(maxsize=64)
def _clean(pairs: tuple[Key, ...]) -> list[Key]:
    """Thousands of files name the same pairs, and can share one checked list of them."""
    ends = cells.short_names(pl.Series([end for pair in pairs for end in pair], dtype=pl.String))
    return list(zip(ends[::2], ends[1::2], strict=True))


def _period(path: Path, meta: dict[str, str], zone: str) -> tuple[float, int]:
    found = re.fullmatch(r"(\d{1,4})\s*(min|h|hour|d|day)s?", meta.get("granularity", "0min"))
    if not found or (seconds := int(found[1]) * _PERIODS[found[2]]) > DAY:
        raise BadFileError(f"{path}: a granularity over a day is too coarse to be a history")
    if time := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(?:-(\d\d)(\d\d))?", meta.get("time", "")):
        year, month, day, hour, minute = map(int, time.groups("0"))
        with suppress(ValueError):
            return datetime(
                year, month, day, hour, minute, tzinfo=ZoneInfo(zone)
            ).timestamp(), seconds
    raise BadFileError(f"{path} has no links, nor a time like 20040301-0000 for its demands")
