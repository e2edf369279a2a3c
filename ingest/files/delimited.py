"""From a CSV file to its header and its cells, all as text."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ingest.errors import BadFileError

LARGEST_TABLE = 2**30  # bytes of CSV; a table is read whole
MOST_CELLS = 200_000_000
MOST_COLUMNS = 50_000
_HEADER_WITHIN, _HEAD = 50, 8 * 2**20  # lines, and bytes
_SEPARATORS = ",;\t|"

Recognised = Callable[[Sequence[str]], float]  # 1 or more if these cells are surely the header


class Delimited(NamedTuple):
    """`cells` has one column more than `headers`, which catches rows that run over."""

    headers: list[str]
    cells: pl.DataFrame
    first_line: int
    separator: str


def check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        raise BadFileError(f"{path} is larger than the limit of {limit >> 20:,} MiB")


def check_shape(path: Path, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise BadFileError(
            f"{path} has {rows:,} rows of {columns:,} columns; the limit is "
            f"{MOST_CELLS:,} cells in {MOST_COLUMNS:,} columns, so split it"
        )


def read_text(path: Path, limit: int) -> str:
    check_size(path, limit)
    return _decoded(path, _with_plain_lines(path.read_bytes()))


def read_csv(path: Path, recognised: Recognised, header_only: bool = False) -> Delimited:
    check_size(path, LARGEST_TABLE)
    with path.open("rb") as file:
        data = _with_plain_lines(file.read(_HEAD if header_only else -1))
    head = _decoded(
        path, data if len(data) < _HEAD // 2 else data[: data.rfind(b"\n", 0, _HEAD) + 1]
    )
    if not head.strip():
        cause = "has lines that are too long" if data.strip(b" \n\xef\xbb\xbf") else "is empty"
        raise BadFileError(f"{path} {cause}")
    header, separator = _find_header(head, recognised)
    headers, line = _split(header[0], separator), head.count("\n", 0, header.start()) + 1
    check_shape(path, data.count(b"\n"), len(headers))
    if f"{separator} " in header[0]:  # a quote only counts at the very start of a cell
        data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    schema = {str(place): pl.String for place in range(len(headers) + 1)}
    try:
        cells = (
            pl.DataFrame(schema=schema)
            if header_only
            else pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                skip_lines=line,
                schema=schema,
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
                raise_if_empty=False,
            )
        )
    except pl.exceptions.ComputeError:
        lines = enumerate(islice(_decoded(path, data).split("\n"), line, None), line + 1)
        if odd := next((number for number, text in lines if text.count('"') % 2), None):
            raise BadFileError(f"{path}, line {odd}: a quote is not closed") from None
        raise
    return Delimited([name.strip() for name in headers], cells, line + 1, separator)


def _with_plain_lines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _decoded(path: Path, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadFileError(
            f'{path}, line {line}: not text in UTF-8; from a spreadsheet, save as "CSV UTF-8"'
        ) from None


def _find_header(text: str, recognised: Recognised) -> tuple[re.Match[str], str]:
    """Its line and its separator. Titles and comments may stand above it."""
    candidates = []
    for line in islice(re.finditer(".*\n?", text), _HEADER_WITHIN):
        for separator in _SEPARATORS:
            row = _split(line[0], separator)
            words = [cell for cell in row[:100] if 0 < len(cell) < 100 and not cell[0].isdigit()]
            candidates.append(((recognised(words), sum(map(bool, row)) > 1), line, separator))
        if max(score for score, *_ in candidates) >= (1, True):
            break
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return []
