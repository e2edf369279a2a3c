"""What the files of one import hold, and what the user said about them."""

from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from ingest.files.rates import Rates
from ingest.files.table import AS_FOUND, Spelling

Kind = Literal["loads", "demands", "contacts"]
Fields = dict[str, Any]  # of a link or a node, as facts hold them


@dataclass(frozen=True)
class Hints:
    kind: Kind | None = None
    unit: float | None = None  # bit/s in a rate that names no unit
    spelling: Spelling = AS_FOUND


@dataclass
class Contents:
    """Everything is read before anything is stored, so a bad file changes nothing."""

    links: list[Fields] = field(default_factory=list)  # with `link` only where a file names it
    nodes: dict[str, Fields] = field(default_factory=dict)
    rates: list[Rates] = field(default_factory=list)
    contacts: list[pl.DataFrame] = field(default_factory=list)  # time, src, dst
    notes: dict[str, None] = field(default_factory=dict)

    def note(self, text: str) -> None:
        self.notes[text] = None

    def add_node(self, name: str, fields: Fields) -> None:
        known = self.nodes.setdefault(name, {})
        for key, value in fields.items():
            known[key] = [*known.get(key, ()), *value] if isinstance(value, list) else value
