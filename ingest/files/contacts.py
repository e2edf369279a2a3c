"""Tables of who heard whom and when, as links that come and go."""

import numpy as np
import polars as pl

from graphstore.facts import Fact
from ingest.files.contents import Contents
from ingest.files.history import TIME, usual_interval
from ingest.files.network import DST, SRC
from ingest.files.table import Table

_PATIENCE = 1.5  # usual intervals without a sighting, after which a link counts as down


def read_contacts(table: Table, into: Contents) -> None:
    """Rows are one way each, unless none has its reverse."""
    seen = table.frame([TIME, SRC, DST]).filter(pl.col("src") != pl.col("dst"))
    back = seen.select("time", src="dst", dst="src")
    one_way = len(seen.join(back, on=["src", "dst"], how="semi"))
    into.contacts.append(seen if one_way else pl.concat([seen, back]))


def comings_and_goings(seen: pl.DataFrame, step: int, now: float) -> list[Fact]:
    """A link is up in each bin in which it was seen, and between sightings at their usual pace."""
    ends = "src", "dst"
    bins = seen.unique().sort(*ends, "time")
    gaps = bins.select(pl.col("time").diff().over(ends).drop_nulls()).to_series().to_numpy()
    lasting = step * max(1, int(np.ceil(_PATIENCE * usual_interval(gaps) / step - 0.5)))
    time = pl.col("time")
    spells = (
        bins.with_columns(time // step * step)
        .with_columns(spell=(time.diff().over(ends) > lasting).fill_null(True).cum_sum())
        .group_by("spell", maintain_order=True)
        .agg(pl.col(ends).first(), start=time.min(), end=time.max() + lasting)
    )
    last, facts = bins.select(time.max()).item(), []
    for _, src, dst, start, end in spells.iter_rows():
        fields = {"src": src, "dst": dst, "up": True, "removed": False}
        facts.append(Fact("link", f"{src}>{dst}", start, now, fields))
        if end <= last:
            facts.append(Fact("link", f"{src}>{dst}", end, now, {"up": False}))
    return facts
