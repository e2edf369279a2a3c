"""What the store holds, as tables that `linkcast import` reads back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forecaster.forecast import LEVELS
from graphstore.database import Store
from graphstore.forecasts import StoredForecast
from graphstore.joins import LOAD_MEASURES
from graphstore.series import backfill
from graphstore.view import View, stored_views
from ingest.files.network import joined
from netmodel.series import Series
from netmodel.settings import DAY
from netmodel.topology import Link, Node, Topology

_KINDS = {"bool": pl.Boolean, "float | None": pl.Float64}  # any other field is text
_QUANTILES = {"q10": 0.1, "q90": 0.9, "q99": 0.99}


def loads(store: Store, since: float = 0, until: float = float("inf")) -> Iterator[pl.DataFrame]:
    """`time`, `link`, `bps`, `seconds`: a row for each stored bin, and none for a gap."""
    return _history(store, LOAD_MEASURES, View.loads, ("link",), since, until)


def demands(store: Store, since: float = 0, until: float = float("inf")) -> Iterator[pl.DataFrame]:
    measures = "flow_bytes", "flow_lag", backfill.DEMANDS
    return _history(store, measures, View.demands, ("src", "dst"), since, until)


def forecast(stored: StoredForecast, step: int) -> pl.DataFrame:
    bins, columns = np.nonzero(np.isfinite(stored.values).all(0))
    layers = {name: stored.quantiles[LEVELS.index(level)] for name, level in _QUANTILES.items()}
    rates = {name: layer[bins, columns] for name, layer in {"bps": stored.point, **layers}.items()}
    return pl.DataFrame(
        {
            "time": _times(stored.start + bins * step),
            "link": pl.Series(stored.links, dtype=pl.String)[columns],
            **{name: values.round().astype(np.int64) for name, values in rates.items()},
            "start": _times(np.full(len(bins), stored.start)),
        }
    ).with_columns(model=pl.lit(stored.model))


def links(topology: Topology) -> pl.DataFrame:
    return _entities(Link, topology.links, "link").with_columns(directed=True)


def nodes(topology: Topology) -> pl.DataFrame:
    return _entities(Node, topology.nodes, "node")


def _entities(kind: type[Link | Node], entities: Sequence[Link | Node], noun: str) -> pl.DataFrame:
    def column(name: str, annotation: object) -> pl.Series:
        values = (getattr(entity, name) for entity in entities)
        cells = [joined(value) or None if isinstance(value, tuple) else value for value in values]
        return pl.Series(name, cells, _KINDS.get(str(annotation), pl.String), strict=False)

    return pl.DataFrame([column(f.name, f.type) for f in fields(kind)]).rename({"name": noun})


def _history(
    store: Store,
    measures: Sequence[str],
    read: Callable[[View, int, int], Series[Any]],
    names: Sequence[str],
    since: float,
    until: float,
) -> Iterator[pl.DataFrame]:
    with store.engine.connect() as connection:
        days = np.array(backfill.days_with(connection, measures), np.int64)
    yield _long(Series(0, store.step, (), np.empty((0, 0), np.float32)), names)
    # Years can lie between an old import and live data, and they need no reading.
    for run in np.split(days, np.flatnonzero(np.diff(days) > DAY) + 1) if len(days) else ():
        first, last = max(since, int(run[0])), min(until, int(run[-1]) + DAY)
        for view, start, end in stored_views(store, first, last, measures) if first < last else ():
            yield _long(read(view, start, end), names)


def _long(series: Series[Any], names: Sequence[str]) -> pl.DataFrame:
    bins, columns = np.nonzero(np.isfinite(series.values))
    rows = [key if isinstance(key, tuple) else (key,) for key in series.keys]
    keys = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    return pl.DataFrame(
        {
            "time": _times(series.start + bins * series.step),
            **keys[columns].to_dict(),
            "bps": series.values[bins, columns].astype(np.float64),
            "seconds": np.full(len(bins), series.step, np.int32),
        }
    )


def _times(seconds: NDArray[np.int64]) -> pl.Series:
    return pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC"))
