"""The one writer of tables. In CSV, text that a spreadsheet would run as a formula stays text."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs
import pyarrow.parquet as pq

from ingest.files.cells import FORMULA


def csv_bytes(frame: pl.DataFrame, header: bool = True) -> bytes:
    """A formula gets an apostrophe before it, which the table reader takes off again."""
    text = cs.string() | cs.categorical() | cs.enum()
    risky = [
        c.name for c in frame.select(text) if c.unique().cast(pl.String).str.contains(FORMULA).any()
    ]
    safe = frame.with_columns(_as_text(pl.col(name)) for name in risky)
    safe.columns = pl.select(_as_text(pl.lit(pl.Series(frame.columns)))).to_series().to_list()
    return safe.write_csv(include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ").encode()


def write_table(path: Path, frames: pl.DataFrame | Iterable[pl.DataFrame]) -> int:
    """Parquet if the name ends in `.parquet`, or else CSV. Times are UTC. Returns the rows."""
    rows = 0
    with _replacing(path) as file, ExitStack() as stack:
        parquet = None
        for place, frame in enumerate([frames] if isinstance(frames, pl.DataFrame) else frames):
            rows += len(frame)
            if path.suffix.lower() != ".parquet":
                file.write(csv_bytes(frame, header=place == 0))
                continue
            table = frame.to_arrow()
            parquet = parquet or stack.enter_context(
                pq.ParquetWriter(file, table.schema, compression="zstd")
            )
            parquet.write_table(table)
    return rows


def _as_text(column: pl.Expr) -> pl.Expr:
    text = column.cast(pl.String)
    runs = text.str.contains(f"^{FORMULA}") & ~text.str.contains(r"^-[0-9]+(\.[0-9]+)?$")
    return pl.when(runs).then(text.str.replace("^", "'")).otherwise(text)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A failure halfway leaves any earlier file as it was."""
    if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout
        with path.open("wb") as file:
            yield file
        return
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
