"""Tables of loads and of demands: a row for each sample, or a column for each link."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphstore.identity import Identity
from graphstore.names import unambiguous
from graphstore.series import backfill
from ingest.errors import BadFileError
from ingest.files import cells
from ingest.files.contents import Contents, Hints
from ingest.files.network import DST, SRC
from ingest.files.rates import Key, Rates
from ingest.files.table import Column, Table, split_unit
from netmodel.settings import DAY

FASTEST = 1e15
TIME = Column("time", "time", ("timestamp", "datetime", "time utc", "date", "ts", "t"))
_LINK = Column("link", aliases=("link name", "link id"))
_PORT = (
    Column("device", aliases=("node", "router", "host", "hostname")),
    Column("interface", aliases=("port", "ifname")),
)
_RATE = Column(
    "bps", "rate", ("out", "tx", "load", "demand", "traffic", "rate", "value"), gaps=True
)
_INBOUND = Column("in", "rate", ("rx",), gaps=True)
_SHARE = Column("utilization", "share", ("utilisation", "util"), gaps=True)
_SECONDS = Column("seconds", "number", required=False)
_DATE = Column("date")
AMOUNTS = (_RATE, _INBOUND, _SHARE)
KEYS = (_LINK, *_PORT, SRC, DST)


def is_long(table: Table) -> bool:
    """Whether it has a row for each sample, as opposed to a column for each link."""
    return any(table.has(*columns) for columns in ([_LINK], _PORT, [SRC, DST], [_RATE], [_SHARE]))


def read_long(table: Table, hints: Hints, identity: Identity, into: Contents) -> None:
    time = _times(table)
    measure, keys, series = _keys(table, hints, identity)
    amounts = [(_RATE if table.has(_RATE) or not table.has(_SHARE) else _SHARE, measure)]
    if measure == backfill.LOADS and table.has(_INBOUND):
        amounts = [*amounts[: table.has(amounts[0][0])], (_INBOUND, backfill.INBOUND)]
    stated = table.read(_SECONDS)
    if (place := table.find(_SECONDS)) is not None:
        table.refuse(~stated.is_between(0, DAY), [place], "is not from 0 to 86400")
    for column, name in amounts:
        values, place = table.read(column, hints.unit or 1), table.find(column) or 0
        if column is _SHARE:
            values *= _capacities(table, identity, keys, series)
        rates = _checked(table, [place], name, keys, series, time, values)
        if stated.null_count() < len(stated):
            seconds = stated.fill_null(0).to_numpy().astype(np.float32)
            rates = replace(rates, seconds=seconds)
        into.rates.append(rates.where(~np.isnan(rates.bps)) if values.has_nulls() else rates)


def read_wide(table: Table, hints: Hints, identity: Identity, into: Contents) -> None:
    """Headers name links, or with `src>dst` demands, and may end in a unit."""
    time, places = _times(table), table.others([TIME, _DATE])
    if words := [place for place in places if _holds_words(table.raw(place))]:
        into.note(f"{table.path}: did not use the columns {table.listing(words)}")
    if not (places := sorted(set(places).difference(words))):
        raise BadFileError(f"{table.path} has times, but no column of rates")
    headers, units = zip(*(split_unit(table.headers[place]) for place in places), strict=True)
    try:
        names_ = cells.short_names(pl.Series(headers)).fill_null("").to_list()
    except cells.CellError as error:
        raise BadFileError(f"{table.path}: the header {headers[error.row]!r} {error}") from None
    measure, keys = backfill.LOADS, _as_in_topology([("", name) for name in names_], identity)
    if _says(table, hints) == "demands":
        measure, keys = backfill.DEMANDS, [_pair(table, name) for name in names_]
    if len(set(keys)) < len(keys):
        twice = next(name for name in names_ if names_.count(name) > 1)
        raise BadFileError(f"{table.path} has two columns named {twice!r}")
    series = np.repeat(np.arange(len(keys), dtype=np.int32), len(table))
    scales = [unit or hints.unit or 1 for unit in units]
    scale = scales[0] if len(set(scales)) == 1 else pl.Series(scales, dtype=pl.Float64)[series]
    values = table.stacked(places, _RATE, scale)
    rates = _checked(table, places, measure, keys, series, np.tile(time, len(keys)), values)
    into.rates.append(rates.where(~np.isnan(rates.bps)))


def _times(table: Table) -> NDArray[np.float64]:
    table.join_clock(TIME, _DATE)
    return table.read(TIME).to_numpy()


def _says(table: Table, hints: Hints) -> str | None:
    """Whether the user, the file's name or the rate's header says loads or demands."""
    place = table.find(_RATE)
    for text in (hints.kind, table.path.stem, None if place is None else table.headers[place]):
        said = set(re.findall("demand|(?<![a-z])load", (text or "").lower()))
        if len(said) == 1:
            return f"{said.pop()}s"
    return None


def _keys(
    table: Table, hints: Hints, identity: Identity
) -> tuple[str, list[Key], NDArray[np.int32]]:
    """The measure, the distinct keys, and the place among them of each row's."""
    if hints.kind != "demands" and (table.has(_LINK) or not table.has(SRC, DST)):
        by_port = not table.has(_LINK) and table.has(*_PORT)
        keys, series = _distinct(table, _PORT if by_port else [_LINK])
        return backfill.LOADS, keys if by_port else _as_in_topology(keys, identity), series
    pairs, series = _distinct(table, [SRC, DST])
    node, between = identity.node, defaultdict(list)
    for link in identity.topology.links:
        between[link.src, link.dst].append(link.name)
    links = [between.get((node(src) or src, node(dst) or dst), []) for src, dst in pairs]
    said = _says(table, hints)
    if said is None and links and all(links):
        raise BadFileError(
            f"{table.path}: each src and dst are a link's ends: give --as loads or --as demands"
        )
    if said != "loads":
        return backfill.DEMANDS, pairs, series
    parallel = np.array([len(names) > 1 for names in links], bool)
    message = "has parallel links to this dst: name each in a column called link"
    table.refuse(pl.Series(parallel[series]), [table.find(SRC) or 0], message)
    names = [
        names[0] if names else ">".join(pair) for names, pair in zip(links, pairs, strict=True)
    ]
    return backfill.LOADS, [("", name) for name in names], series


def _as_in_topology(keys: list[Key], identity: Identity) -> list[Key]:
    """Links named in another case, as headers often are, unless the file has both spellings."""
    spelt = unambiguous((name.casefold(), name) for name in identity.topology.link_of_series)
    uses = Counter(name.casefold() for _, name in keys)
    return [("", spelt.get(n.casefold(), n) if uses[n.casefold()] == 1 else n) for _, n in keys]


def _distinct(table: Table, columns: Sequence[Column]) -> tuple[list[Key], NDArray[np.int32]]:
    coded = [table.coded(column) for column in columns]
    if len(coded) == 1:
        return [("", name) for name in coded[0][0]], coded[0][1]
    (firsts, first), (seconds, second) = coded
    pairs = pl.Series(first.astype(np.int64) * len(seconds) + second)
    distinct = pairs.unique().sort()
    keys = [(firsts[pair // len(seconds)], seconds[pair % len(seconds)]) for pair in distinct]
    return keys, np.searchsorted(distinct.to_numpy(), pairs.to_numpy()).astype(np.int32)


def _capacities(
    table: Table, identity: Identity, keys: Sequence[Key], series: NDArray[np.int32]
) -> pl.Series:
    links = [identity.link(*key) for key in keys]
    capacities = pl.Series([link and link.capacity_bps for link in links], dtype=pl.Float64)[series]
    message = "is of a link with no known capacity: import the topology too"
    table.refuse(capacities.is_null(), [table.find(_SHARE) or 0], message)
    return capacities


def _checked(
    table: Table,
    places: Sequence[int],
    measure: str,
    keys: Sequence[Key],
    series: NDArray[np.int32],
    time: NDArray[np.float64],
    values: pl.Series,
) -> Rates:
    """Refuses impossible and contradictory rates, and works out how long each one holds."""
    table.refuse(values < 0, places, "is negative")
    table.refuse(values >= FASTEST, places, "is impossibly large")
    bps = values.cast(pl.Float32).to_numpy()
    # Short integers sort in linear time, and most files are in order of time already.
    order = np.argsort(series.astype(np.min_scalar_type(len(keys))), kind="stable")
    same, gaps = np.diff(series[order]) == 0, np.diff(time[order])
    if (same & (gaps < 0)).any():
        order = np.lexsort((time, series))
        gaps = np.diff(time[order])
    if len(again := np.flatnonzero(same & (gaps == 0))):
        differs = np.zeros(len(bps), bool)
        differs[order[again + 1]] = np.abs(bps[order[again + 1]] - bps[order[again]]) > 0
        table.refuse(pl.Series(differs), places, "differs from an earlier row for the same time")
    seconds = np.zeros(len(bps), np.float32)
    if measure == backfill.DEMANDS:  # a pair with no traffic often has no row
        seconds[:] = usual_interval(np.diff(pl.Series(time).unique().sort().to_numpy()))
    else:
        edges = np.r_[0, np.flatnonzero(~same) + 1, len(bps)]
        usual = [usual_interval(gaps[a : b - 1]) for a, b in pairwise(edges)]
        seconds[order] = np.repeat(usual, np.diff(edges))
    if len(early := np.flatnonzero(same & (gaps > 0) & (gaps < seconds[order[:-1]]))):
        seconds[order[early]] = gaps[early]
    return Rates(measure, keys, series, time, bps, seconds)


def usual_interval(gaps: NDArray[np.float64]) -> float:
    """Seconds between samples; 0 where too few show it, or where they are over a day apart."""
    gaps = gaps[gaps > 0]
    usual = np.partition(gaps, (len(gaps) - 1) // 2)[(len(gaps) - 1) // 2] if len(gaps) > 1 else 0
    return float(usual) if usual <= DAY else 0


def _holds_words(column: pl.Series) -> bool:
    """Such as remarks: a column with text, none of which starts as a number does."""
    if column.dtype.is_numeric() or column.head(1).cast(pl.Float64, strict=False).count():
        return False
    return not cells.tidy(column).str.contains(r"^[+-]?[.,]?\d").any()


def _pair(table: Table, header: str) -> Key:
    ends = re.split(r"\s*(?:-?>|\N{RIGHTWARDS ARROW})\s*", header)
    if len(ends) != 2 or not all(ends):
        raise BadFileError(f"{table.path}: the column {header!r} is not a demand like src>dst")
    return ends[0], ends[1]
