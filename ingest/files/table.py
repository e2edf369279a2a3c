"""The one reader of tables: CSV as people save it, or Parquet, by the names of its columns."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ingest.errors import BadFileError
from ingest.files import cells, dates, delimited
from ingest.files.cells import CellError, DecimalMark, Scale
from ingest.files.dates import DateOrder


@dataclass(frozen=True)
class Column:
    """Headers match whatever their case, spaces and punctuation. A rate's may end in its unit.

    A `required` column must be there, with a value in every row unless it allows `gaps`.
    """

    name: str
    kind: Literal["name", "text", "number", "share", "rate", "time", "flag"] = "name"
    aliases: tuple[str, ...] = ()
    required: bool = True
    gaps: bool = False
    unit: str = ""  # that a number may be followed by

    @cached_property
    def keys(self) -> list[str]:
        """What its header may come to, the best first."""
        return [_key(name, self.kind == "rate") for name in (self.name, *self.aliases)]

    def matches(self, header: str) -> bool:
        return _key(header, self.kind == "rate") in self.keys


@dataclass(frozen=True)
class Spelling:
    """What a user says about a file that does not show it by itself."""

    dates: DateOrder | None = None
    zone: str = "UTC"
    decimal: DecimalMark | None = None


AS_FOUND = Spelling()


def read_table(
    path: Path, columns: Sequence[Column], spelling: Spelling = AS_FOUND
) -> pl.DataFrame:
    """These columns in the file's row order: null where a cell is empty or a column absent.

    Rates are bit/s and times epoch seconds, both as floats.
    """
    return Table(path, columns, spelling).frame(columns)


@lru_cache(2 * delimited.MOST_COLUMNS)
def split_unit(header: str) -> tuple[str, float | None]:
    """`Capacity (Gbit/s)` as `Capacity` and 1e9."""
    tail = unicodedata.normalize("NFKC", header[-32:])
    found = re.search(r"(?i)(?:^|[\s_(\[]+)([kmgt]?(?:bps|bits?[/_ ]?s|bit|b/s))[\s)\]]*$", tail)
    if not found or re.search("[kKMGT]Bps|B/s", found[1]):  # bytes
        return header, None
    return header[: -len(found[0])], cells.unit_scale(re.sub("[_ ]", "", found[1]))


@lru_cache(2 * delimited.MOST_COLUMNS)
def _key(header: str, has_unit: bool) -> str:
    if has_unit and (split := split_unit(header))[1]:
        header = split[0] or "bps"
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


class Table:
    """A file's cells under its header, which is the first row that names `known` columns.

    `given` is for a file of another kind: its cells, and what a row is called, such as "edge".
    """

    def __init__(
        self,
        path: Path,
        known: Sequence[Column],
        spelling: Spelling = AS_FOUND,
        given: tuple[pl.DataFrame, str] | None = None,
        header_only: bool = False,
    ) -> None:
        self.path, self._spelling = path, spelling
        self._plain, self._first_line = True, 1
        try:
            self._all, self.noun = given or self._load(known, header_only)
        except pl.exceptions.PolarsError as error:
            raise BadFileError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None
        self._rows: pl.Series | None = None  # places in `_all`, once some are dropped
        self._cells = self._all
        if self.noun == "line":
            self._drop_empty_rows()
        else:
            self.headers = self._all.columns
        self._places: dict[tuple[str, bool], list[int]] = defaultdict(list)
        for place, header in enumerate(self.headers):
            for is_rate in (False, True):
                self._places[_key(header, is_rate), is_rate].append(place)

    def __len__(self) -> int:
        return len(self._cells)

    def find(self, column: Column) -> int | None:
        """The place of this column's header."""
        found = (self._places.get((key, column.kind == "rate")) for key in column.keys)
        places = next(filter(None, found), [])
        if len(places) > 1:
            both = " and ".join(repr(self.headers[place]) for place in places[:2])
            raise BadFileError(f"{self.path}: the columns {both} both give {column.name}")
        return places[0] if places else None

    def has(self, *columns: Column) -> bool:
        return all(self.find(column) is not None for column in columns)

    def others(self, columns: Sequence[Column]) -> list[int]:
        """The places of the headers that name none of these."""
        used = set(map(self.find, columns))
        return [place for place, header in enumerate(self.headers) if header and place not in used]

    def listing(self, places: Sequence[int] | None = None) -> str:
        """These headers or all, for a message."""
        chosen = self.headers if places is None else [self.headers[place] for place in places]
        return ", ".join(repr(header[:40]) for header in chosen[:12]) + ", ..." * (len(chosen) > 12)

    def frame(self, columns: Sequence[Column]) -> pl.DataFrame:
        return pl.DataFrame({column.name: self.read(column) for column in columns})

    def read(self, column: Column, scale: float = 1.0) -> pl.Series:
        """`scale` is the bit/s in a rate whose unit neither its cell nor its header gives."""
        place = self.find(column)
        if place is None and column.required:
            message = f"has no column named {column.name}; it has {self.listing()}"
            raise BadFileError(f"{self.path} {message}")
        if place is None:
            empty = self._convert(pl.Series([], dtype=pl.String), column, 1)
            return pl.repeat(None, len(self), dtype=empty.dtype, eager=True)
        header = self.headers[place]
        if column.kind == "share":
            scale = 0.01 if "%" in header else 1
        with self._blaming([place]):
            values = self._convert(self.raw(place), column, split_unit(header)[1] or scale)
            if column.required and not column.gaps:
                cells.refuse(values.is_null(), "needs a value")
        return values

    def coded(self, column: Column) -> tuple[list[str], NDArray[np.int32]]:
        """A column of names as the distinct ones, and the place among them of each row's."""
        place = self.find(column)
        raw = None if place is None else self.raw(place)
        if raw is None or raw.has_nulls() or not isinstance(raw.dtype, pl.String | pl.Categorical):
            raw = self.read(column)
        raw = raw.cast(pl.Categorical)
        numbers, distinct = raw.to_physical().to_numpy(), raw.unique()
        try:
            clean = cells.short_names(distinct)
            cells.refuse(clean.is_null(), "needs a value")
        except CellError:
            self.read(column)  # which fails too, and knows the line
            raise
        names, places = np.unique(clean.to_numpy(), return_inverse=True)
        lookup = np.zeros(numbers.max(initial=0) + 1, np.int32)
        lookup[distinct.to_physical().to_numpy()] = places
        return names.tolist(), lookup[numbers]

    def stacked(self, places: Sequence[int], column: Column, scale: Scale = 1.0) -> pl.Series:
        """These columns one below the other, read as one, so that they share a decimal mark."""
        parts = [self.raw(place) for place in places]
        kind = pl.Float64 if all(part.dtype.is_numeric() for part in parts) else pl.String
        with self._blaming(places):
            whole = pl.concat([part.cast(kind) for part in parts], rechunk=True)
            return self._convert(whole, column, scale)

    def join_clock(self, time: Column, date: Column) -> None:
        """Where a date and a time of day stand in two columns, make the time whole."""
        at, on = self.find(time), self.find(date)
        if at is None or on is None or at == on:
            return
        with self._blaming([at, on]):
            clock, day = (self.raw(place).cast(pl.String) for place in (at, on))
        if clock.head(1).str.contains(r"^\s*\d\d?:").any():
            self._cells = self._cells.with_columns((day + " " + clock).alias(clock.name))

    def raw(self, place: int) -> pl.Series:
        return self._cells.to_series(place)

    def where(self, row: int) -> str:
        """The file and the line of this row, for the start of a message."""
        index = row if self._rows is None else self._rows[row]
        if self.noun == "line":
            breaks = self._all.head(index).select(pl.all().str.count_matches("\n").sum())
            index += sum(breaks.row(0))
        return f"{self.path}, {self.noun} {self._first_line + index}"

    def refuse(self, bad: pl.Series, places: Sequence[int], message: str) -> None:
        """Fail at the first bad cell of these columns, stacked."""
        with self._blaming(places):
            cells.refuse(bad, message)

    @contextmanager
    def _blaming(self, places: Sequence[int]) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            place, row = places[error.row // len(self)], error.row % len(self)
            value, header = self._cells[row, place], self.headers[place][:80]
            shown = "" if value is None else f" {str(value)[:80]!r}"
            header = header if header.isprintable() else repr(header)
            raise BadFileError(f"{self.where(row)}: {header}{shown} {error}") from None
        except pl.exceptions.PolarsError:
            header, kind = self.listing(places[:1]), self._cells.dtypes[places[0]]
            raise BadFileError(f"{self.path}: cannot use {header}, which holds {kind}") from None

    def _convert(self, raw: pl.Series, column: Column, scale: Scale) -> pl.Series:
        spelling = self._spelling
        match column.kind:
            case "name":
                return cells.short_names(raw)
            case "text":
                return cells.names(raw)
            case "number":
                if column.unit and raw.dtype == pl.String:
                    raw = raw.str.strip_chars().str.strip_suffix(column.unit)
                return cells.numbers(raw, spelling.decimal, self._plain)
            case "share":
                return cells.shares(raw, scale, spelling.decimal, self._plain)
            case "rate":
                return cells.rates(raw, scale, spelling.decimal, self._plain)
            case "time":
                return dates.times(raw, spelling.dates, spelling.zone)
            case "flag":
                return cells.flags(raw)

    def _load(self, known: Sequence[Column], header_only: bool) -> tuple[pl.DataFrame, str]:
        if self.path.is_file():  # a pipe cannot be looked into and then read
            with self.path.open("rb") as file:
                if file.read(4) == b"PAR1":
                    scan = pl.scan_parquet(self.path.absolute(), glob=False)
                    shape = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
                    delimited.check_shape(self.path, *shape)
                    return (scan.clear() if header_only else scan).collect(), "row"

        def recognised(words: Sequence[str]) -> float:
            named = sum(any(column.matches(word) for column in known) for word in set(words))
            return named / min(2, len(known) or 1)

        self.headers, frame, self._first_line, separator = delimited.read_csv(
            self.path, recognised, header_only
        )
        self._plain = separator != ";"
        return frame, "line"

    def _drop_empty_rows(self) -> None:
        """And comments, and then refuse a row with more cells than the header names."""
        suspects = self.raw(0).str.contains(r"^\s*(#|```|$)").fill_null(True).arg_true()
        if len(suspects):
            rest = pl.all().exclude("0").str.strip_chars().fill_null("") == ""
            empty = suspects.filter(self._all[suspects].select(pl.all_horizontal(rest)).to_series())
            if len(empty):
                kept = pl.repeat(True, len(self), eager=True).scatter(empty, False)
                self._rows, self._cells = kept.arg_true(), self._all.filter(kept)
        named = max((place for place, header in enumerate(self.headers) if header), default=0)
        for spare in self._cells.get_columns()[named + 1 :]:
            if spare.null_count() < len(spare) and (over := spare.str.strip_chars() != "").any():
                raise BadFileError(
                    f"{self.where(over.arg_true()[0])}: more cells than the header has names; "
                    "put quotes around a value that holds the separator"
                )
