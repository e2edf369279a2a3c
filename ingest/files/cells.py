"""Columns of text as names, numbers, rates and flags. An empty cell is null throughout."""

import re
from typing import Literal

import polars as pl

from ingest.index import LONGEST_NAME

DecimalMark = Literal["point", "comma"]
Scale = float | pl.Series  # for all cells, or for each

# What a spreadsheet would run. The writer puts an apostrophe before it, which `names` takes off.
FORMULA = r"'*\s*[=+\-@]"
_OVERSHOOT = 1.1  # devices round, and report a full link as a little over
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
# A capital B is bytes to some and bits to others, so it is no unit here.
_UNIT = r"(?:[kKmMgGtT]?(?:(?i:bits?(?:/s|/sec)?)|bps|b/s|b/sec|b)|[kKmMgGtT](?:b?E)?)"
_NO_VALUE = ["", "-", "nan", "na", "n/a", "#n/a", "null", "none", "unknown"]
_FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "up"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "down"), False),
}
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_SPELLINGS: dict[DecimalMark, str] = {
    "point": r"^[+-]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?([eE][+-]?\d+)?$",
    "comma": r"^[+-]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?([eE][+-]?\d+)?$",
}


class CellError(ValueError):
    """The cell at `row` cannot be read. The message follows its value: "'x' is not a number"."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def refuse(bad: pl.Series, message: str) -> None:
    if bad.any():
        raise CellError(bad.arg_true()[0], message)


def tidy(cells: pl.Series) -> pl.Series:
    """Full-width digits, no-break spaces and typographic minus signs as their plain forms."""
    plain = cells.cast(pl.String).str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    return plain.str.strip_chars()


def names(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float() and (cells == cells.round()).all():
        cells = cells.cast(pl.Int64, strict=False)  # ids that a gap turned into floats
    cells = cells.cast(pl.String)
    distinct = cells.unique().drop_nulls()
    clean = distinct.str.normalize("NFC").str.replace_all("\N{NO-BREAK SPACE}", " ")
    clean = clean.str.strip_chars().str.replace(f"^'({FORMULA})", "${1}")
    if len(bad := distinct.filter(~clean.map_elements(str.isprintable, pl.Boolean))):
        refuse(
            cells.is_in(bad.implode()),
            "holds a control character, a line break or an invisible one",
        )
    if clean.equals(distinct) and not (clean == "").any():
        return cells
    return cells.replace_strict(distinct, clean.replace("", None), default=None)


def short_names(cells: pl.Series) -> pl.Series:
    clean = names(cells)
    if (clean.str.len_bytes() > LONGEST_NAME).any():
        refuse(clean.str.len_chars() > LONGEST_NAME, f"is over {LONGEST_NAME} characters long")
    return clean


def flags(cells: pl.Series) -> pl.Series:
    words = tidy(cells).str.to_lowercase()
    values = words.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    refuse(values.is_null() & (words != ""), "is neither true nor false")
    return values


def unit_scale(unit: str) -> float | None:
    """Bit/s in one of a unit such as `Gbit/s`, `mbps` or `G`."""
    found = re.fullmatch(r"([kmgt]?)(bps|bits?(?:/?s|persec)?|b/s)?", unit.lower())
    return _PREFIXES[found[1]] if found and unit else None


def rates(cells: pl.Series, scale: Scale, mark: DecimalMark | None, plain: bool) -> pl.Series:
    """Bit/s. A cell's own unit, as in `10G` or `2.5 Gbit/s`, beats the column's `scale`."""
    if (values := _quick(cells, mark, plain)) is not None:
        return values * scale
    text = tidy(cells)
    unit = text.str.extract(rf"\d\s*({_UNIT})$")
    refuse(text.str.contains(r"\d\s*[kKMGT]?i?B"), "may be bytes or bits: write it like 10 Gbit/s")
    prefix = unit.str.extract("^([kKmMgGtT]?)").str.to_lowercase()
    scales = prefix.replace_strict(_PREFIXES, default=None, return_dtype=pl.Float64)
    scales = scales.fill_null(scale)
    return numbers(text.str.replace(rf"(\d)\s*{_UNIT}$", "${1}"), mark, plain) * scales


def shares(cells: pl.Series, scale: Scale, mark: DecimalMark | None, plain: bool) -> pl.Series:
    """Fractions. A cell with a percent sign beats the column's `scale`."""
    text = tidy(cells)
    values = numbers(text.str.strip_chars_end("% "), mark, plain)
    values = (values / 100).zip_with(text.str.ends_with("%").fill_null(False), values * scale)
    refuse(values > _OVERSHOOT, "is more than full: write a fraction, or put % in the header")
    return values


def numbers(cells: pl.Series, mark: DecimalMark | None, plain: bool) -> pl.Series:
    """Without a `mark`, the column's own cells must show which is the decimal one.

    In a `plain` file, one with no sign of another convention, `1.234` needs no such proof.
    """
    if (values := _quick(cells, mark, plain)) is not None:
        return values
    text = tidy(cells)
    text = text.set(text.str.to_lowercase().is_in(_NO_VALUE).fill_null(False), None)
    fits = {name: text.str.contains(pattern) for name, pattern in _SPELLINGS.items()}
    refuse(~(fits["point"] | fits["comma"]), "is not a number")
    if mark is None:
        # The first cell that can be read only one way decides for the rest.
        telling = (fits["point"] != fits["comma"]).arg_true()
        mark = "comma" if len(telling) and fits["comma"][telling[0]] else "point"
        if not len(telling):
            unsure = text.str.contains(_EITHER) & (text.str.contains(",") | (not plain))
            refuse(unsure, "may have a decimal or a thousands mark: give --decimal point or comma")
    refuse(~fits[mark], f"does not fit the decimal {mark} of this column")
    digits = text.str.replace_all("[, ']" if mark == "point" else "[. ']", "").str.replace(",", ".")
    values = digits.cast(pl.Float64, strict=False)
    refuse(text.is_not_null() & ~values.is_finite().fill_null(False), "is not a number")
    return values


def _quick(cells: pl.Series, mark: DecimalMark | None, plain: bool) -> pl.Series | None:
    """The values of a column that needs no interpretation, as nearly all large ones do."""
    if not cells.dtype.is_numeric():
        cells = cells.cast(pl.String)
        sure = mark == "point" or (plain and mark is None)
        if not sure and cells.str.contains(".", literal=True).any():
            return None
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        return None
    refuse(values.is_infinite(), "is not a number")
    return values.fill_nan(None)
