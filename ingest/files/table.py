"""The one reader of tables: CSV as people save it, or Parquet, by the names of its columns."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ingest.errors import BadFileError
from ingest.files import cells, dates
from ingest.files.cells import CellError, DecimalMark
from ingest.files.dates import DateOrder

LARGEST_TABLE = 2**30  # bytes of CSV; a table is read whole
MOST_CELLS = 200_000_000
MOST_COLUMNS = 50_000
_HEADER_WITHIN = 50  # lines
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Column:
    """Headers match whatever their case, spaces and punctuation. A rate's may end in its unit.

    A `required` column must be there, with a value in every row unless it allows `gaps`.
    """

    name: str
    kind: Literal["name", "text", "number", "rate", "time", "flag"] = "name"
    aliases: tuple[str, ...] = ()
    required: bool = True
    gaps: bool = False

    def rank(self, header: str) -> int | None:
        """How well this header names the column, 0 being best; None if it does not."""
        keys = [_key(name, self.kind == "rate") for name in (self.name, *self.aliases)]
        key = _key(header, self.kind == "rate")
        return keys.index(key) if key in keys else None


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


def read_text(path: Path, limit: int) -> str:
    if path.stat().st_size > limit:
        raise BadFileError(f"{path} is larger than the limit of {limit >> 20:,} MiB: split it")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadFileError(
            f'{path}, line {line}: not text in UTF-8; from a spreadsheet, save as "CSV UTF-8"'
        ) from None


def split_unit(header: str) -> tuple[str, float | None]:
    """`Capacity (Gbit/s)` as `Capacity` and 1e9."""
    found = re.search(
        r"(?:^|[\s_(\[]+)((?i:[kmgt]?(?:bps|bits?[/_ ]?s|bit|b/s)))[\s)\]]*$",
        header := unicodedata.normalize("NFKC", header)[-1000:],
    )
    if not found or re.search("[kKMGT]Bps|B/s", found[1]):  # bytes
        return header, None
    return header[: found.start()], cells.unit_scale(re.sub("[_ ]", "", found[1]))


@lru_cache(2 * MOST_COLUMNS)
def _key(header: str, has_unit: bool) -> str:
    if has_unit and (split := split_unit(header))[1]:
        header = split[0] or "bps"
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


class Table:
    """A file's cells under its header, which is the row that names the most `known` columns."""

    def __init__(self, path: Path, known: Sequence[Column], spelling: Spelling = AS_FOUND) -> None:
        self.path, self._spelling = path, spelling
        self._plain = True
        self._first_line: int | None = None
        with path.open("rb") as file:
            is_parquet = path.is_file() and file.read(4) == b"PAR1"
        try:
            self.headers, self._all = self._parquet() if is_parquet else self._csv(known)
        except (pl.exceptions.PolarsError, pa.ArrowException) as error:
            raise BadFileError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None
        self._rows, self._cells = pl.int_range(len(self._all), eager=True), self._all
        if not is_parquet:
            self._drop_empty_rows()

    def __len__(self) -> int:
        return len(self._cells)

    def find(self, column: Column) -> int | None:
        """The place of this column's header."""
        ranked = sorted(
            (rank, place)
            for place, header in enumerate(self.headers)
            if (rank := column.rank(header)) is not None
        )
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            both = " and ".join(repr(self.headers[place]) for _, place in ranked[:2])
            raise BadFileError(f"{self.path}: the columns {both} both give {column.name}")
        return ranked[0][1] if ranked else None

    def frame(self, columns: Sequence[Column]) -> pl.DataFrame:
        return pl.DataFrame({column.name: self.read(column) for column in columns})

    def read(self, column: Column, scale: float = 1.0) -> pl.Series:
        """`scale` is the bit/s in a rate whose unit neither its cell nor its header gives."""
        place = self.find(column)
        if place is None and column.required:
            found = ", ".join(repr(header[:40]) for header in self.headers[:12])
            raise BadFileError(f"{self.path} has no column named {column.name}; it has {found}")
        if place is None:
            return self._convert(pl.repeat(None, len(self), dtype=pl.String, eager=True), column, 1)
        with self._blaming([place]):
            scale = split_unit(self.headers[place])[1] or scale
            values = self._convert(self._cells.to_series(place), column, scale)
            if column.required and not column.gaps:
                cells.refuse(values.is_null(), "needs a value")
        return values

    def stacked(self, places: Sequence[int], column: Column, scale: float = 1.0) -> pl.Series:
        """These columns one below the other, read as one, so that they share a decimal mark."""
        parts = [self._cells.to_series(place) for place in places]
        kind = pl.Float64 if all(part.dtype.is_numeric() for part in parts) else pl.String
        with self._blaming(places):
            return self._convert(pl.concat([part.cast(kind) for part in parts]), column, scale)

    def raw(self, place: int) -> pl.Series:
        return self._cells.to_series(place)

    def where(self, row: int) -> str:
        """The file and the line of this row, for the start of a message."""
        index = self._rows[row]
        if self._first_line is None:
            return f"{self.path}, row {index + 1}"
        breaks = self._all.head(index).select(pl.all().str.count_matches("\n").sum())
        return f"{self.path}, line {self._first_line + index + sum(breaks.row(0))}"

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
            value = self._cells[row, place]
            shown = "" if value is None else f" {str(value)[:80]!r}"
            header = self.headers[place][:80]
            raise BadFileError(f"{self.where(row)}: {header}{shown} {error}") from None
        except pl.exceptions.PolarsError:
            header, kind = self.headers[places[0]], self._cells.dtypes[places[0]]
            raise BadFileError(f"{self.path}: cannot use {header}, which holds {kind}") from None

    def _convert(self, raw: pl.Series, column: Column, scale: float) -> pl.Series:
        spelling = self._spelling
        match column.kind:
            case "name":
                return cells.short_names(raw)
            case "text":
                return cells.names(raw)
            case "number":
                return cells.numbers(raw, spelling.decimal, self._plain)
            case "rate":
                return cells.rates(raw, scale, spelling.decimal, self._plain)
            case "time":
                return dates.times(raw, spelling.dates, spelling.zone)
            case "flag":
                return cells.flags(raw)

    def _parquet(self) -> tuple[list[str], pl.DataFrame]:
        about = pq.read_metadata(self.path)
        self._check_size(about.num_rows, about.num_columns)
        frame = pl.read_parquet(self.path, glob=False)
        return frame.columns, frame

    def _csv(self, known: Sequence[Column]) -> tuple[list[str], pl.DataFrame]:
        text = read_text(self.path, LARGEST_TABLE)
        if not text or text.isspace():
            raise BadFileError(f"{self.path} is empty")
        line, separator, written = _find_header(text, known)
        headers, padded = _split(written, separator), f"{separator} " in written
        self._first_line, self._plain = line + 2, separator != ";"
        self._check_size(text.count("\n"), len(headers))
        if padded:  # a quote only counts at the very start of a cell
            text = text.replace(f'{separator} "', f'{separator}"')
        data = text.encode()
        del text
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=line + 1,
            # One column more than the header has, to catch rows that run over.
            schema={str(place): pl.String for place in range(len(headers) + 1)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
        return [header.strip() for header in headers], frame

    def _check_size(self, rows: int, columns: int) -> None:
        if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
            raise BadFileError(
                f"{self.path} has {rows:,} rows of {columns:,} columns; the limit is "
                f"{MOST_CELLS:,} cells in {MOST_COLUMNS:,} columns, so split it"
            )

    def _drop_empty_rows(self) -> None:
        """And comments, and then refuse a row with more cells than the header names."""
        suspects = self._all.to_series(0).str.contains(r"^\s*(#|$)").fill_null(True).arg_true()
        if len(suspects):
            rest = pl.all().exclude("0").str.strip_chars().fill_null("") == ""
            empty = suspects.filter(self._all[suspects].select(pl.all_horizontal(rest)).to_series())
            kept = ~self._rows.is_in(empty.cast(pl.Int64).implode())
            self._rows, self._cells = self._rows.filter(kept), self._all.filter(kept)
        named = max((place for place, header in enumerate(self.headers) if header), default=0)
        for spare in self._cells.get_columns()[named + 1 :]:
            if spare.null_count() < len(spare) and (over := spare.str.strip_chars() != "").any():
                raise BadFileError(
                    f"{self.where(over.arg_true()[0])}: more cells than the header has names; "
                    "put quotes around a value that holds the separator"
                )


def _find_header(text: str, known: Sequence[Column]) -> tuple[int, str, str]:
    """Its line from 0, its separator and its text. Titles and comments may stand above it."""
    best, header = (-1, False), (0, ",", "")
    for line, found in enumerate(islice(re.finditer(".*\n?", text), _HEADER_WITHIN)):
        for separator in _SEPARATORS:
            row = _split(found[0], separator)
            words = [cell for cell in row[:100] if 0 < len(cell) < 100 and not cell[0].isdigit()]
            matched = sum(any(column.rank(word) is not None for word in words) for column in known)
            if (score := (matched, sum(map(bool, row)) > 1)) > best:
                best, header = score, (line, separator, found[0])
        if best >= (min(2, len(known)), True):
            break
    return header


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return []
