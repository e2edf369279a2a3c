"""The public traffic data in ../shared/data, as the forecaster's input."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from netmodel.history import TrafficHistory
from netmodel.routing import route
from netmodel.series import Series
from netmodel.settings import DAY
from netmodel.timeline import Timeline
from netmodel.topology import Link, Topology

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
_FLOW_NOISE = 0.1  # log-normal: flows are sampled, and counters are not


def topology(name):
    path = DATA / name / "links.csv"
    rows = pl.read_csv(path, infer_schema=False).iter_rows() if path.exists() else ()
    return Topology.of(
        Link(f"{src}>{dst}", src, dst, True, bps and float(bps), metric and float(metric))
        for src, dst, bps, metric in rows
    )


def true_demands(name, start, days):
    demands = _series(DATA / name / "demands.parquet", ["src", "dst"], start, days)
    between_nodes = demands.select([(src, dst) for src, dst in demands.keys if src != dst])
    np.nan_to_num(between_nodes.values, copy=False)
    return between_nodes


def observed(demands, network, seed=0):
    """What a network that carries these demands reports: exact loads, and sampled flows."""
    names = tuple(link.name for link in network.links)
    loads = (demands.values @ route(network, demands.keys)).astype(np.float32)
    rng = np.random.default_rng(seed)
    noise = rng.lognormal(-(_FLOW_NOISE**2) / 2, _FLOW_NOISE, demands.values.shape)
    flows = (demands.values * noise).astype(np.float32)
    return TrafficHistory(
        Series(demands.start, demands.step, names, loads),
        Series(demands.start, demands.step, demands.keys, flows),
        Timeline.constant(network),
    )


def history(name, start, days):
    """`days` of abilene, esnet or isp-link from a date such as 2004-05-01."""
    if (DATA / name / "demands.parquet").exists():
        return observed(true_demands(name, start, days), topology(name))
    loads, network = _series(DATA / name / "loads.parquet", ["link"], start, days), topology(name)
    no_flows = Series(loads.start, loads.step, (), loads.values[:, :0])
    names = [link.name for link in network.links] or loads.keys
    return TrafficHistory(loads.select(names), no_flows, Timeline.constant(network))


def _series(path, columns, start, days):
    first = int(datetime.fromisoformat(start).replace(tzinfo=UTC).timestamp())
    rows = pl.read_parquet(path).with_columns(
        pl.col("time").dt.epoch("s"), pl.col(columns).cast(pl.String)
    )
    step = int(rows["time"].unique().sort().diff().median())
    rows = rows.filter(pl.col("time").is_between(first, first + days * DAY, "left"))
    keys = rows.select(columns).unique().sort(columns)
    rows = rows.join(keys.with_row_index("column"), on=columns)
    values = np.full((days * DAY // step, len(keys)), np.nan, np.float32)
    values[(rows["time"] - first) // step, rows["column"]] = rows["bps"]
    return Series(first, step, tuple(k if len(k) > 1 else k[0] for k in keys.rows()), values)
